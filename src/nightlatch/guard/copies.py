"""What a tool has made of sensitive data. Its name need not say that it copies, so the disk is asked."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from nightlatch.approvals.survey import MOST_FILES, files_below
from nightlatch.effects.files.globs import pattern_of
from nightlatch.guard.paths import folders_of, named_paths
from nightlatch.ledger.calls import read_verdict
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.events import Event
from nightlatch.model.places import is_within
from nightlatch.policy.decide import output_marks
from nightlatch.policy.schema import Policy

_CLOCK_TICK = 0.01
"""A file's time can lag the clock by this much."""
_MOST_MARKS = 500


def copies_made(call: Call, allowed: Event, policy: Policy, workspace: str) -> list[str]:
    """The files that the call names, and that changed while it had sensitive data at hand."""
    if call.tool == SHELL:
        return []
    effects = read_verdict(allowed).effects
    sources = {effect.target for effect in effects if effect.sensitive}
    if not (sources or allowed.body.get("sensitive") or output_marks(call, policy, effects)[0]):
        return []
    marked = pattern_of(policy.sensitive, workspace, os.path.expanduser("~")) if policy.sensitive else None
    copies = []
    for path in named_paths(call.args, folders_of(call, workspace)):
        changed = _changed_since(path, allowed.at - _CLOCK_TICK, workspace)
        found = [file for file in changed if file not in sources and not (marked and marked.match(file))]
        copies += found if len(found) <= _MOST_MARKS else [path]
    return copies


def _changed_since(path: str, start: float, workspace: str) -> Iterator[str]:
    """In the workspace as a whole, a change is too likely to be somebody else's."""
    is_searched = os.path.isdir(path) and not is_within(workspace, path)
    for file in [name for name, _, _ in islice(files_below(path), MOST_FILES)] if is_searched else [path]:
        with suppress(OSError):
            if os.path.isfile(file) and os.lstat(file).st_ctime >= start:
                yield file
