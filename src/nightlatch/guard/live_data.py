"""SQLite files in the workspace, which are both databases and part of its restore points."""

import os
from collections.abc import Iterator
from pathlib import Path

from nightlatch.guard.databases import production_files, url_named
from nightlatch.guard.gate import Gate
from nightlatch.guard.paths import named_paths
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect, Kind
from nightlatch.undo import saved_rows
from nightlatch.undo.actions import Action
from nightlatch.undo.attribution import changes_to_live_data


def only_file_of(gate: Gate, action: Action) -> str:
    """The file that holds all that a statement did, though its rows could not be saved."""
    match action.effects:
        case [Effect(kind=Kind.DATA, rule=rule)] if not rule.endswith("unknown"):
            return next(_changed_as_databases(gate, action), "")
    return ""


def unnamed_live_data(gate: Gate, action: Action) -> set[str]:
    """The production files that changed during a call that does not name them."""
    files = production_files(gate.policies.in_force().policy.databases, gate.workspace, action.folder)
    if not files or action.undoes:
        return set()
    body, folder = action.start.body, os.path.realpath(action.folder)
    args = {} if body["tool"] == SHELL else body["args"]
    named = {
        os.path.relpath(path, folder) for _, path in named_paths(args, (body.get("cwd") or folder, folder))
    }
    urls = (it for it in args.values() if isinstance(it, str) and it.isprintable())
    named.update(saved_rows.file_in(folder, url) for url in urls)
    named.update(_changed_as_databases(gate, action))
    return changes_to_live_data(action, files - named)


def _changed_as_databases(gate: Gate, action: Action) -> Iterator[str]:
    """A client's effect has the file's path, and the SQL tool's a name or a URL."""
    entries = gate.policies.in_force().policy.databases
    for effect in action.effects:
        if effect.kind is Kind.DATA:
            name = f"sqlite:///{effect.target}" if os.path.isabs(effect.target) else effect.target
            yield saved_rows.file_in(action.folder, url_named(name, entries, Path(action.folder)))
