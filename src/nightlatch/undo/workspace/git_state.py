"""Saving git's state as a flat tree: HEAD, the index, each branch and tag, the stash, and a merge under way.

Git is asked only when the files behind an answer have changed.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from nightlatch.undo.workspace.repository import GitFailed, Repository
from nightlatch.undo.workspace.stamps import remember, seen_in, stamp_all
from nightlatch.undo.workspace.store import digest_of
from nightlatch.undo.workspace.trees import Entry, Kind, Tree, Trees

HEAD, INDEX, STASH, OPERATION, REPOSITORY = "HEAD", "index", "stash", "operation", "repository"
SYMBOLIC = "ref: "
REF_FORMAT = f"%(refname) %(if)%(symref)%(then){SYMBOLIC}%(symref)%(else)%(objectname)%(end)"
OPERATION_NAMES = (
    *("MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_AUTOSTASH", "SQUASH_MSG"),
    *("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "rebase-merge", "rebase-apply", "sequencer"),
)
INTENT_TO_ADD = "N"
"""Stands in the index listing where `git ls-files -v` has its one-letter tag."""

Index = dict[str, list[str]]
"""For each path, a "TAG MODE OBJECT STAGE" for each of its stages."""


def parse_index(listing: bytes) -> Index:
    index: Index = defaultdict(list)
    for record in os.fsdecode(listing).split("\0")[:-1]:
        details, _, path = record.partition("\t")
        index[path].append(details)
    return dict(index)


def format_index(index: Index) -> bytes:
    paths = sorted(index, key=os.fsencode)
    return os.fsencode("".join(f"{details}\t{path}\0" for path in paths for details in index[path]))


def commit_of_head(state: Tree) -> Entry | None:
    head = state.get(HEAD)
    return state.get(head.value.removeprefix(SYMBOLIC)) if head and head.value.startswith(SYMBOLIC) else head


class GitReader:
    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._names_by_folder = lru_cache(maxsize=1)(self._group_index)

    def read(self, repository: Repository) -> Tree:
        private, common = repository.private, repository.common
        ref_files = [
            *(f"{folder}/reftable/tables.list" for folder in (private, common)),
            *(f"{common}/{name}" for name in ("packed-refs", "refs/stash", "logs/refs/stash")),
            *(path for kind in ("heads", "tags") for path in _files_at(f"{common}/refs/{kind}")),
            f"{private}/HEAD",
        ]
        return {
            REPOSITORY: Entry(Kind.TEXT),
            **self._part(HEAD, ref_files, lambda: _refs(repository)),
            **self._part(INDEX, [f"{private}/index"], lambda: self._index(repository)),
            **self._operation(private),
        }

    def tracked_in(self, state: Tree, folder: str) -> Set[str]:
        """The names that the index has in a folder, given from the top of the repository."""
        index = state.get(INDEX)
        if index is None or index.kind is not Kind.FILE:
            return set()
        return self._names_by_folder(index.value).get(folder, set())

    def _group_index(self, digest: str) -> dict[str, set[str]]:
        names: dict[str, set[str]] = defaultdict(set)
        for path in parse_index(self._trees.store.get(digest)):
            while path:
                path, _, name = path.rpartition("/")
                names[path].add(name)
        return names

    def _part(self, name: str, files: list[str], ask: Callable[[], Tree]) -> Tree:
        store = self._trees.store
        stamp = stamp_all(files)
        stamp = stamp and digest_of(stamp.encode())
        known, digest = seen_in(store, "").get(name, ("", ""))
        if stamp == known:
            return self._trees.get(digest)
        try:
            part = ask()
        except GitFailed:  # a damaged repository must not block the call that would repair it
            return {name: Entry(Kind.UNSAVED)}
        if stamp:
            remember(store, "", name, stamp, self._trees.put(part))
        return part

    def _index(self, repository: Repository) -> Tree:
        listing = repository.git("ls-files", "--stage", "-v", "-z")
        if empty := re.search(r" (e69de29bb2d1d6434b8b\w{20}|473a0f4c3be8a93681a2\w{44}) ", listing):
            listing = _tag_intents(repository, listing, empty[1])
        return {INDEX: Entry(Kind.FILE, 0, self._trees.store.put(os.fsencode(listing)))}

    def _operation(self, private: Path) -> Tree:
        files = {}
        for path in (Path(path) for name in OPERATION_NAMES for path in _files_at(f"{private}/{name}")):
            with suppress(FileNotFoundError):  # git may be at work
                digest = self._trees.store.put(path.read_bytes())
                files[str(path.relative_to(private))] = Entry(Kind.FILE, 0, digest)
        return {OPERATION: Entry(Kind.FOLDER, 0, self._trees.put(files))} if files else {}


def _refs(repository: Repository) -> Tree:
    git = repository.git
    listing = git("for-each-ref", f"--format={REF_FORMAT}", "refs/heads", "refs/tags", "refs/stash")
    values = dict(line.split(" ", 1) for line in listing.split("\n")[:-1])
    if values.pop("refs/stash", None):
        values[STASH] = git("log", "--walk-reflogs", "--format=%H %gs", "refs/stash", "--")
    branch = git("symbolic-ref", "--quiet", HEAD, may_miss=True).strip()
    values[HEAD] = SYMBOLIC + branch if branch else git("rev-parse", "--verify", HEAD).strip()
    return {name: Entry(Kind.TEXT, 0, value) for name, value in values.items()}


def _tag_intents(repository: Repository, listing: str, empty_blob: str) -> str:
    """Marks what `git add -N` put in the index, which is listed just like a staged empty file."""
    empty_tree = repository.git("hash-object", "-t", "tree", "--stdin").strip()
    options = ("--cached", "--ita-invisible-in-index", "--ignore-submodules", "--name-only", "-z")
    staged = set(repository.git("diff-index", *options, empty_tree).split("\0"))
    return "\0".join(
        INTENT_TO_ADD + record[1:]
        if empty_blob in record and record.partition("\t")[2] not in staged
        else record
        for record in listing.split("\0")
    )


def _files_at(path: str) -> Iterator[str]:
    """The file at a path, or all the files below it."""
    if os.path.isdir(path):
        for folder, _, names in os.walk(path):
            yield from filter(os.path.isfile, (f"{folder}/{name}" for name in names))
    elif os.path.isfile(path):
        yield path
