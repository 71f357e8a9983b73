"""Which of a tool's paths an approval binds, going by its name and those of its arguments.

A file that it only works in is left out: of ten approved calls that add a row, the first would void nine.
"""

import os
from collections.abc import Iterator

from nightlatch.approvals.requests import Original
from nightlatch.effects.programs.arguments import words
from nightlatch.guard import paths
from nightlatch.model.calls import Call
from nightlatch.model.places import is_within

_SENDS = paths.SENDS | paths.COPIES | words("deploy email mail")
_RUNS = words("apply execute run")
_TAKES_WHOLE = paths.DELETES | paths.MOVES | words("import post purge submit wipe")
_SCRIPTS = (".js", ".py", ".rb", ".sh", ".sql", ".ts")
_PREPOSITIONS = words("from in into to")


def paths_at_stake(call: Call, workspace: str) -> list[str]:
    """Beside a file, a folder is most likely where that goes."""
    found = list(_named(call, workspace))
    is_deletion = paths.verbs_of(call.tool) & paths.DELETES
    found = found if is_deletion else list(filter(os.path.isfile, found)) or found
    return list(dict.fromkeys((*found, *_attached(call, workspace))))


def unbound_attachments(original: Original, workspace: str) -> Iterator[str]:
    if original.declared and original.declared.preview and _attached(original.call, workspace):
        yield "An approval binds the tool's preview, not the content of its attachments, which may change."


def _attached(call: Call, workspace: str) -> list[str]:
    found = paths.attachments(call, workspace)
    return [it for it in found if os.path.isfile(it) or (os.path.isdir(it) and not is_within(workspace, it))]


def _named(call: Call, workspace: str) -> Iterator[str]:
    verbs, start = paths.verbs_of(call.tool), paths.folders_of(call, workspace)[0]
    is_about_files = (verbs & paths.PATH_WORDS or len(call.args) == 1) and not verbs & _PREPOSITIONS
    takes_whole = is_about_files and verbs & _TAKES_WHOLE
    beside_the_point = paths.WORKED_IN if verbs & paths.DELETES else paths.WORKED_IN | paths.OUTPUTS
    for key, text in paths.candidates(call.args):
        if not os.path.exists(given := os.path.join(start, text)):
            continue
        path = os.path.realpath(given)
        if verbs & _RUNS and path.endswith(_SCRIPTS) and os.path.isfile(path):
            yield path
        elif (takes_whole or verbs & _SENDS) and (len(call.args) == 1 or beside_the_point.isdisjoint(key)):
            is_folder = paths.PATH_WORDS.intersection(key[-1:]) and os.path.isdir(path)
            if os.path.isfile(path) or (is_folder and not is_within(workspace, path)):
                yield path
