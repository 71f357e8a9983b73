"""What a tool has made of sensitive data. Its name need not say that it copies, so the disk is asked."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from nightlatch.approvals.survey import MOST_FILES, files_below
from nightlatch.effects.files.globs import pattern_of
from nightlatch.guard.paths import OUTPUTS, WORKED_IN, folders_of, named_paths
from nightlatch.ledger.calls import read_verdict
from nightlatch.model.calls import SHELL, UNPRINTED, Call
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
_SIGNS_IN = re.compile("cert|conf|cred|env|identity|key|secret|token")
"""A file that is given so is loaded, and not copied."""


def copies_made(call: Call, output: str, allowed: Event, policy: Policy, workspace: str) -> list[str]:
    """The files that the call or its output names, and that changed while it had sensitive data at hand."""
    if call.tool == SHELL:
        return []
    effects = read_verdict(allowed).effects
    sources = {effect.target for effect in effects if effect.sensitive}
    gives_data = allowed.body.get("sensitive") or output_marks(call, policy, effects)[0]
    if not (sources or gives_data):
        return []
    folders = folders_of(call, workspace)
    named = named_paths(call.args, folders)
    if not (gives_data or sources - {path for key, path in named if any(map(_SIGNS_IN.search, key))}):
        return []
    given = {path for _, path in named}
    named += [it for it in _named_in(output, folders) if it[1] not in given]
    marked = pattern_of(policy.sensitive, workspace, os.path.expanduser("~")) if policy.sensitive else None
    copies = []
    for key, path in named:
        changed = _changed_since(allowed.at - _CLOCK_TICK, _may_be_written(key, path, workspace))
        found = [file for file in changed if file not in sources and not (marked and marked.match(file))]
        copies += found if len(found) <= _MOST_MARKS else [path]
    return copies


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
