"""The files that a call names. JSON has no type for a path, so this goes by names and by the disk."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

from nightlatch.model.calls import Act, Call
from nightlatch.model.places import LONGEST_PATH, POLICY_FILE

PATH_WORDS = frozenset(
    {
        "cwd",
        "dest",
        "destination",
        "dir",
        "directory",
        "dst",
        "file",
        "filename",
        "filepath",
        "folder",
        "path",
    }
    | {"dirs", "directories", "filenames", "files", "folders", "paths", "source", "sources", "src"}
)
_PROSE_WORDS = frozenset(
    {"body", "comment", "content", "contents", "description", "message", "query", "text", "title"}
    | {"pattern", "patterns", "prompt", "subject"}
)
_DESTINATIONS = frozenset({"dest", "destination", "dst", "new", "target", "to"})
DELETES = frozenset({"delete", "remove", "rm", "rmdir", "trash", "unlink"})
MOVES = frozenset({"move", "mv", "rename"})
COPIES = frozenset({"copy", "cp"})
_WRITES = frozenset({"append", "edit", "overwrite", "write"})
SENDS = frozenset({"archive", "attach", "backup", "publish", "send", "share", "sync", "upload", "zip"})
_READS = frozenset({"get", "list", "read", "search", "show", "view"})
OUTPUTS = _DESTINATIONS | {"backup", "export", "out", "outdir", "output"}
WORKED_IN = frozenset({"audit", "cache", "cwd", "database", "db", "log", "logfile", "state", "temp", "tmp"})
_ATTACHED = frozenset({"attach", "attached", "attachment", "attachments", "enclosure", "enclosures"})
_OF_FILES = _ATTACHED | {"file", "filename", "filenames", "filepath", "files", "path", "paths"}
_RECEIVES = frozenset({"download", "export", "extract", "fetch", "save", "store"})
_EXTENSION = re.compile(r"\.\w+$")
_WEB_ADDRESS = re.compile(r"(?!file:)[a-z][a-z\d+.-]+://", re.IGNORECASE)
_FILE_URI = re.compile(r"file:(?://[^/]*)?(/[^?#]*)", re.IGNORECASE)
_MOST_STARTS = 8
_MAPPINGS = (dict, Mapping)  # the first is far quicker to test for
_NUMBERS = (int, float)


@dataclass(frozen=True, slots=True)
class Reach:
    likely: tuple[Act, ...] = ()
    possible: tuple[Act, ...] = ()
    """Other readings of the same arguments. They count only where they cross a red line."""


def reach(tool: str, args: Mapping[str, object], folders: Sequence[str], *, only_reads: bool) -> Reach:
    """`folders` are those that a relative path may start from, the likeliest first."""
    texts = candidates(args)
    paths = [
        (words, path)
        for words, text in texts
        if _is_path(tool, words, path := os.path.join(folders[0], text))
    ]
    named_folders = [path for _, path in paths if os.path.isdir(path)]
    starts = dict.fromkeys((*folders, *named_folders[:_MOST_STARTS]))
    others = dict.fromkeys(path for _, text in texts for path in _readings(text, starts))
    if only_reads:
        return Reach(
            tuple(Act("read", path) for _, path in paths), tuple(Act("read", path) for path in others)
        )
    verbs = verbs_of(tool)
    possible = [Act("write", path) for path in others]
    if verbs & (DELETES | MOVES):  # a folder takes the guard's files with it
        possible += [Act("delete", path) for path in others if os.path.basename(path.rstrip("/")).strip(".")]
    return Reach(tuple(_changes(tool, paths)), tuple(possible))


def names_paths(args: Mapping[str, object], folders: Sequence[str]) -> bool:
    """Whether `reach` may find anything. For most calls it cannot."""
    for words, text in candidates(args):
        if (words and words[-1] in PATH_WORDS) or _readings(text, folders):
            return True
    return False


def folders_of(call: Call, workspace: str) -> tuple[str, ...]:
    return (workspace,) if call.cwd in ("", workspace) else (os.path.join(workspace, call.cwd), workspace)


def named_paths(args: Mapping[str, object], folders: Sequence[str]) -> list[tuple[tuple[str, ...], str]]:
    """The real path of all that exists under an argument's value, with the words of its key."""
    readings = ((key, path) for key, text in candidates(args) for path in _readings(text, folders))
    return list(
        dict.fromkeys((key, os.path.realpath(path)) for key, path in readings if os.path.exists(path))
    )


def attachments(call: Call, workspace: str) -> list[str]:
    """The real paths of what goes out with a call, whatever its tool is called."""
    start = folders_of(call, workspace)[0]
    given = (os.path.join(start, text) for key, text in candidates(call.args) if _attaches(call.tool, key))
    return list(dict.fromkeys(map(os.path.realpath, filter(os.path.exists, given))))


def _attaches(tool: str, words: Sequence[str]) -> bool:
    """Not `attachment_id`, nor where `save_attachment` puts one."""
    if _ATTACHED.isdisjoint(words) or words[-1] not in _OF_FILES:
        return False
    # `save_draft` has them too
    return not _stores(tool) or (_is_the_attachment(words) and _OF_FILES.isdisjoint(verbs_of(tool)))


def _is_the_attachment(words: Sequence[str]) -> bool:
    """Unlike `attachment_path`, which may say where one is to be put."""
    return words[-1] in _ATTACHED or "attachments" in words


def _stores(tool: str) -> bool:
    return changes_files(tool) or not _RECEIVES.isdisjoint(verbs_of(tool))


def _is_path(tool: str, words: Sequence[str], path: str) -> bool:
    is_named_so = bool(PATH_WORDS.intersection(words[-1:]))
    return is_named_so or os.path.isfile(path) or (_attaches(tool, words) and os.path.isdir(path))


def changes_files(tool: str) -> bool:
    """Going by its name."""
    return not (_WRITES | DELETES | MOVES | COPIES).isdisjoint(verbs_of(tool))


def only_looks(tool: str) -> bool:
    """Going by its name."""
    return not _READS.isdisjoint(verbs_of(tool)) and not changes_files(tool)


def takes_paths(parameters: Iterable[str]) -> bool:
    return any(PATH_WORDS.intersection(_words(name)[-1:]) for name in parameters)


def candidates(value: object, words: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], str]]:
    """Each string that could be a path, with the words of the nearest key. A key can be a path too."""
    last = words[-1] if words else ""
    if isinstance(value, str):
        if last in _PROSE_WORDS or not 0 < len(value) <= LONGEST_PATH:
            return []
        if "://" in value and _WEB_ADDRESS.match(value) and "/../" not in value:
            return []
        if last not in _ATTACHED:
            return [(words, _as_path(value))]
        return [(words, _as_path(text)) for text in dict.fromkeys((value, *_listed_files(value)))]
    found = []
    if isinstance(value, _MAPPINGS):
        within = words if last in _ATTACHED else ()
        for key, item in value.items():
            if "." in key or "/" in key:
                found += candidates(key)
            if not isinstance(item, _NUMBERS):
                found += candidates(item, within + _words(key))
    elif isinstance(value, list):
        for item in value:
            found += candidates(item, words)
    return found


def _listed_files(text: str) -> list[str]:
    """As in "a.pdf, b.csv". An attachment may also be its own content, with commas of another kind."""
    names = [name for piece in re.split("[,;]", text) if (name := piece.strip())]
    return names if all(map(_EXTENSION.search, names)) else []


def _readings(given: str, starts: Iterable[str]) -> list[str]:
    tidied = given.strip(" \t\r\n'\"")  # as some tools do first
    found = []
    for text in (given,) if tidied == given else (given, _as_path(tidied)):
        for start in starts:
            if "/" in text or text.lower() == POLICY_FILE or _is_there(f"{start}/{text}"):
                found.append(os.path.join(start, text))
    return found


def _is_there(path: str) -> bool:
    """As `os.path.lexists`, without the cost of an exception for every argument that is no file."""
    try:
        return os.access(path, os.F_OK, effective_ids=True, follow_symlinks=False)
    except ValueError:  # no file can have that name
        return False


def _changes(tool: str, paths: Sequence[tuple[Sequence[str], str]]) -> Iterator[Act]:
    verbs = verbs_of(tool)
    destinations = [path for words, path in paths if _DESTINATIONS.intersection(words)]
    sources = [path for words, path in paths if not _DESTINATIONS.intersection(words)]
    if verbs & (MOVES | COPIES) and sources and len(destinations) == 1:
        program = ["mv"] if verbs & MOVES else ["cp", "-r"]
        yield Act("shell", shlex.join([*program, "--", *sources, *destinations]))
        return
    for words, path in paths:
        if verbs & DELETES:
            yield Act("delete", path)
            continue
        is_attached = _attaches(tool, words)
        if (is_attached or verbs & SENDS) and os.path.isdir(path):  # with all that is in it, hidden files too
            yield Act("shell", shlex.join(["tar", "-cf", "-", path]))
        elif is_attached or "write" not in verbs:  # it may show the file, or send it
            yield Act("read", path)
        is_only_sent = is_attached and (verbs & SENDS or _is_the_attachment(words))
        if _stores(tool) or not is_only_sent:
            yield Act("write", path)


def verbs_of(tool: str) -> set[str]:
    """Without the server's name, which a host puts in front."""
    return set(_words(tool.split("__", 2)[-1] if tool.startswith("mcp__") else tool))


@lru_cache(maxsize=1024)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))


def _as_path(text: str) -> str:
    if ":" in text and (uri := _FILE_URI.match(text)):
        text = unquote(uri[1])
    if "\0" in text:
        text = text.partition("\0")[0]
    return os.path.expanduser(text) if text.startswith("~") else text
