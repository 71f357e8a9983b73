"""Putting git's state back, through git, so that its own locks and reflogs apply."""

import shutil
from collections.abc import Sequence

from nightlatch.model.errors import Refusal
from nightlatch.undo.workspace.git_plan import index_of, stashes_of
from nightlatch.undo.workspace.git_state import (
    HEAD,
    INDEX,
    INTENT_TO_ADD,
    OPERATION,
    OPERATION_NAMES,
    STASH,
    SYMBOLIC,
    Index,
)
from nightlatch.undo.workspace.records import GIT_PREFIX, Reversal
from nightlatch.undo.workspace.repository import Repository
from nightlatch.undo.workspace.trees import Entry, Trees

REASON = ("-m", "nightlatch: undo")


def refuse_if_busy(repository: Repository, reversals: Sequence[Reversal]) -> None:
    """Stops an undo before it starts, where one of git's locks would stop it halfway."""
    for name in (reversal.name.removeprefix(GIT_PREFIX) for reversal in reversals):
        for lock in (repository.private / f"{name}.lock", repository.common / f"{name}.lock"):
            if lock.exists() and (name not in (HEAD, INDEX) or lock.parent == repository.private):
                raise Refusal(f"Git is at work here, or has crashed: {lock} exists. Nothing was changed.")


def write_git(trees: Trees, repository: Repository, reversals: Sequence[Reversal]) -> None:
    # Deletions go first: a branch "a" cannot come back while "a/b" is there.
    for reversal in sorted(reversals, key=lambda reversal: reversal.wanted is not None):
        name, now, wanted = reversal.name.removeprefix(GIT_PREFIX), reversal.now, reversal.wanted
        if name == INDEX:
            _write_index(repository, index_of(trees.store, now), index_of(trees.store, wanted))
        elif name == STASH:
            _write_stashes(repository, stashes_of(wanted))
        elif name == OPERATION:
            _write_operation(trees, repository, wanted)
        else:
            _write_ref(repository, name, now, wanted)


def _write_ref(repository: Repository, name: str, now: Entry | None, wanted: Entry | None) -> None:
    old = now.value if now else ""
    expected = () if old.startswith(SYMBOLIC) else (old,)  # git refuses if the ref has moved from there
    if wanted is None:
        repository.git("update-ref", *REASON, "--no-deref", "-d", name, *expected)
    elif wanted.value.startswith(SYMBOLIC):
        repository.git("symbolic-ref", *REASON, name, wanted.value.removeprefix(SYMBOLIC))
    else:
        repository.git("update-ref", *REASON, "--no-deref", name, wanted.value, *expected)


def _write_index(repository: Repository, now: Index, wanted: Index) -> None:
    settings = repository.without_filters()

    def feed(*command: str, records: list[str]) -> None:
        if records:
            repository.git(*command, stdin="".join(f"{record}\0" for record in records), settings=settings)

    changed = [path for path in now.keys() | wanted.keys() if now.get(path) != wanted.get(path)]
    rows = [(details[0], details[2:], path) for path in changed for details in wanted.get(path, ())]
    removals = [f"0 {now[path][0].split()[2]}\t{path}" for path in changed if path in now]
    entries = [f"{details}\t{path}" for tag, details, path in rows if tag != INTENT_TO_ADD]
    feed("update-index", "-z", "--index-info", records=removals + entries)
    for flag, tags in (("--skip-worktree", "Ss"), ("--assume-unchanged", "hs")):
        feed("update-index", flag, "-z", "--stdin", records=[path for tag, _, path in rows if tag in tags])
    intents = [
        f":(literal){p}" for tag, _, p in rows if tag == INTENT_TO_ADD and (repository.top / p).exists()
    ]
    feed(
        "add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul", records=intents
    )
    # Without this, commands such as `git merge --abort` take the restored files for edited ones.
    refresh = ("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    repository.git(*refresh, settings=settings, may_miss=True)


def _write_stashes(repository: Repository, stashes: list[str]) -> None:
    repository.git("update-ref", "-d", "refs/stash")
    for stash in reversed(stashes):
        commit, _, message = stash.partition(" ")
        repository.git("update-ref", "--create-reflog", "-m", message or "stash", "refs/stash", commit)


def _write_operation(trees: Trees, repository: Repository, wanted: Entry | None) -> None:
    for path in (repository.private / name for name in OPERATION_NAMES):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for name, entry in trees.children(wanted).items():
        (repository.private / name).parent.mkdir(parents=True, exist_ok=True)
        (repository.private / name).write_bytes(trees.store.get(entry.value))
