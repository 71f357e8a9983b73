"""What a tool has made of sensitive data. Its name need not say that it copies, so the disk is asked."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from nightlatch.approvals.survey import MOST_FILES, files_below
from nightlatch.effects.files.globs import pattern_of
from nightlatch.guard.paths import OUTPUTS, WORKED_IN, candidates, folders_of, named_paths
from nightlatch.ledger.calls import read_verdict
from nightlatch.model.calls import SHELL, UNPRINTED, Call
from nightlatch.model.effects import Effect
from nightlatch.model.events import Event
from nightlatch.model.places import is_within
from nightlatch.policy.decide import output_marks
from nightlatch.policy.schema import Policy

_CLOCK_TICK = 0.01
"""A file's time can lag the clock by this much."""
_MOST_MARKS = 500
_LONGEST_REPORT = 1000
_MAY_BE_A_FILE = (
    re.compile(r"""(?<=['"`])[^'"`\n]+(?=['"`])"""),
    re.compile(r"[\w./~+@-]*\w"),
    re.compile(r"[\w./~+@-]*\w", re.ASCII),  # in a script without spaces
)
_WORKED_IN_FIELD = re.compile(rf"""\b(?:\w+_)?(?:{"|".join(WORKED_IN)})(?:_\w+)?['"]?(?:=|: )\S+""")
_NO_COPY = re.compile(r"\.(?:cache|db|log|sqlite3?)$")
_FILE_WORDS = {"dest", "destination", "dst", "file", "filename", "filepath", "out", "output", "path"}
_SIGNS_IN = re.compile("cert|conf|cred|env|identity|key|secret|token")
"""A file that is given so is loaded, and not copied."""


def copies_made(call: Call, output: str, allowed: Event, policy: Policy, workspace: str) -> list[str]:
    """The files that the call or its output names, and that changed while it had sensitive data at hand."""
    if call.tool == SHELL:
        return []
    effects = read_verdict(allowed).effects
    if not _has_sensitive_data(call, effects, bool(allowed.body.get("sensitive")), policy, workspace):
        return []
    sources = {effect.target for effect in effects if effect.sensitive}
    folders = folders_of(call, workspace)
    named = named_paths(call.args, folders)
    given = {path for _, path in named}
    named += [it for it in _named_in(output, folders) if it[1] not in given]
    marked = pattern_of(policy.sensitive, workspace, os.path.expanduser("~")) if policy.sensitive else None
    copies = []
    for key, path in named:
        changed = _changed_since(allowed.at - _CLOCK_TICK, _may_be_written(key, path, workspace))
        found = [file for file in changed if file not in sources and not (marked and marked.match(file))]
        copies += found if len(found) <= _MOST_MARKS else [path]
    return copies


def copies_to_come(
    call: Call, effects: Sequence[Effect], is_declared: bool, policy: Policy, workspace: str
) -> list[str]:
    """The new files that a call names. They are marked beforehand, since it may die before it reports."""
    if call.tool == SHELL or not _has_sensitive_data(call, effects, is_declared, policy, workspace):
        return []
    start = folders_of(call, workspace)[0]
    files = (text for key, text in candidates(call.args) if _is_for_a_file(key) and text.isprintable())
    paths = (os.path.realpath(os.path.join(start, text)) for text in files)
    new = (path for path in paths if not os.path.lexists(path))
    return list(islice((path for path in new if not _NO_COPY.search(path)), _MOST_MARKS))


def _is_for_a_file(key: Sequence[str]) -> bool:
    return WORKED_IN.isdisjoint(key) and not _FILE_WORDS.isdisjoint(key[-1:])


def _has_sensitive_data(
    call: Call, effects: Sequence[Effect], is_declared: bool, policy: Policy, workspace: str
) -> bool:
    if is_declared or output_marks(call, policy, effects)[0]:
        return True
    sources = {effect.target for effect in effects if effect.sensitive}
    named = named_paths(call.args, folders_of(call, workspace)) if sources else ()
    return bool(sources - {path for key, path in named if any(map(_SIGNS_IN.search, key))})


def _named_in(output: str, folders: Sequence[str]) -> list[tuple[tuple[str, ...], str]]:
    """An export that picks its own file name says so in a few words, or in a field."""
    if len(output) > _LONGEST_REPORT:
        return []
    text = _WORKED_IN_FIELD.sub("", output.replace(UNPRINTED, "\n").replace("\\n", "\n"))
    texts = [*text.splitlines(), *(it for pattern in _MAY_BE_A_FILE for it in pattern.findall(text))]
    named = named_paths({"result": list(filter(str.isprintable, texts))}, folders)
    return [it for it in named if not _NO_COPY.search(it[1])]


def _may_be_written(key: Sequence[str], path: str, workspace: str) -> Iterable[str]:
    """In any folder but a destination, a change is too likely to be somebody else's."""
    if not os.path.isdir(path):
        return [path] if WORKED_IN.isdisjoint(key) else []
    is_searched = OUTPUTS.intersection(key) and not is_within(workspace, path)
    return (name for name, _, _ in islice(files_below(path), MOST_FILES if is_searched else 0))


def _changed_since(start: float, files: Iterable[str]) -> Iterator[str]:
    for file in files:
        with suppress(OSError):
            if os.lstat(file).st_ctime >= start and os.path.isfile(file):
                yield file
