"""Moves one person's history into a team's database: whole, with its key, or not at all.

The work is done on a copy of the source, so the source keeps its events as they are.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from nightlatch.ledger import derived, projects, queries
from nightlatch.ledger.backups import back_up
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.head import START, head_line
from nightlatch.ledger.integrity import Integrity, examine, verify
from nightlatch.ledger.ledger import EVERYWHERE, Ledger
from nightlatch.ledger.payloads import payload_rows
from nightlatch.ledger.stores import MOVED_FILE
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.faults import crash_point
from nightlatch.model.people import person

IMPORTED = "ledger.imported"
"""Its `machine` made every event up to the number `imported`."""


@dataclass(frozen=True)
class Imported:
    events: int
    project: str
    workspace: str
    """The one whose history is now the project's."""
    others: list[str]


def is_imported(source: Chain, target: Chain) -> bool:
    end = source.end()
    row = next(queries.event_rows(target.database, {"seq": end.seq}), None)
    return row is not None and row[-1] == end.mac


def main_workspace(source: Chain, current: str) -> str:
    """The one whose history is to be the project's."""
    workspaces = _workspaces(source)
    if current in workspaces:
        return current
    if not workspaces:
        raise NightlatchError(f"The ledger in {source.state} has no history to import.")
    if len(workspaces) > 1:
        advice = f"Run this in the workspace that is to be the project `{projects.project_name()}`:"
        raise NightlatchError("\n  ".join((advice, *workspaces)))
    return workspaces[0]


def import_history(source: Chain, target: Chain, workspace: str) -> Imported:
    """Afterwards `target` has to be opened again, since its key is the source's."""
    _require_empty(source, target)
    name = projects.project_name()
    with tempfile.TemporaryDirectory(dir=source.state) as folder:
        staged = back_up(source, Path(folder, "staged"))
        _require_whole(verify(staged), f"The ledger in {source.state}")
        events = staged.end().seq
        ledger = Ledger(staged, EVERYWHERE)
        ledger.append(projects.NAMED, {"by": person(), "filed_under": workspace}, subject=f"project:{name}")
        body = {"by": person(), "machine": target.machine, "imported": events}
        ledger.append(IMPORTED, body, subject="ledger:imported")
        with target.transaction():
            _require_empty(source, target)
            _copy(staged, target)
            _require_whole(examine(staged, target.database, [staged.end()]), "The copy")
            crash_point("import.before-commit")
        retire(source, target)
        return Imported(
            events, name, workspace, [other for other in _workspaces(staged) if other != workspace]
        )


def retire(source: Chain, target: Chain) -> None:
    (source.state / MOVED_FILE).write_text(target.database.place)


def _workspaces(chain: Chain) -> list[str]:
    rows = chain.database.run("SELECT DISTINCT workspace FROM events WHERE workspace <> '' ORDER BY 1")
    return [workspace for (workspace,) in rows]


def _require_empty(source: Chain, target: Chain) -> None:
    if target.end() == START:
        return
    if target.key.secret == source.key.secret:
        raise Refusal(
            f"This history was imported into {target.database.place} before, and has gone on here since. "
            "Two chains cannot be joined, so the later events stay on this machine."
        )
    raise Refusal(f"The ledger at {target.database.place} has events already. Import into a new database.")


def _require_whole(found: Integrity, what: str) -> None:
    if found.faults:
        raise Refusal("\n".join((f"{what} does not verify, so nothing was imported.", *found.faults)))


def _copy(staged: Chain, target: Chain) -> None:
    source, database = staged.database, target.database
    database.load("events", queries.event_rows(source, {}))
    database.run("DELETE FROM payloads")  # sealed with the key that goes
    database.load("payloads", payload_rows(source))
    for table in derived.TABLES:
        database.load(table, source.run(f"SELECT * FROM {table}"))
    database.run(
        "UPDATE anchor SET secret = :secret, head = :head",
        secret=staged.key.secret,
        head=head_line(staged.key, staged.end()),
    )
