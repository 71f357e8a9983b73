"""Makes a case of something in the ledger: a call, a request, a run, or a draft of one of them."""

from pathlib import Path
from typing import NamedTuple

from nightlatch.evals.cases import Expect
from nightlatch.evals.drafts import close_draft, find_draft
from nightlatch.evals.freezing import freeze
from nightlatch.evals.moving import renaming
from nightlatch.evals.recollection import has_run, require_whole
from nightlatch.evals.register import Register
from nightlatch.evals.spelling import AnyCase, parse_case
from nightlatch.evals.task_cases import freeze_task
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event
from nightlatch.undo.actions import title


class Added(NamedTuple):
    name: str
    case: AnyCase
    is_new: bool = True


def add_case(gate: Gate, origin: str, expect: Expect | None, why: str, name: str = "") -> Added:
    """Without `expect`, a task's run becomes an agent case."""
    if not why.strip():
        raise NightlatchError("Say with --why what was wrong, or what must stay right.")
    ledger = gate.ledger
    call = ledger.event(id=origin, kind="call") or ledger.event(subject=f"request:{origin}", kind="call")
    if call is None and ledger.subject("run", origin) is None:
        raise NightlatchError(f"There is no call, request or run {origin} here. `nightlatch log` shows them.")
    if expect is None:
        if call or ledger.subject("task", origin) is None:
            raise NightlatchError("Say what should have happened: --expect allow, hold, deny or stop.")
        task = freeze_task(gate, origin, why)
        return _register(gate, task, name or str(task.input), origin)
    if call:
        source = f"Call {call.id}, whose verdict was {call.body['verdict']} ({call.body['rule']})."
        case = freeze(gate, [require_whole(call)], expect, why, source)
        return _register(gate, case, name or title(call.body), origin)
    case = freeze(gate, _calls_of_run(gate, origin, expect), expect, why, f"Run {origin}.")
    return _register(gate, case, name or f"run {origin}", origin)


def accept_draft(
    gate: Gate, draft_id: str, expect: Expect | None = None, why: str = "", name: str = ""
) -> Added:
    """`expect` and `why` replace the draft's own."""
    draft = find_draft(gate.ledger, draft_id)
    if draft.cause == "proposal":
        case = parse_case((gate.ledger.fetch(draft.origin) or b"").decode(), f"draft {draft.id}")
        changes = {"why": why or case.why} | ({"expect": expect} if expect and case.kind == "guard" else {})
        added = _register(gate, case.model_copy(update=changes), name or draft.title, "")
    else:
        added = add_case(gate, draft.origin, expect or draft.expect, why or draft.why, name)
    close_draft(gate.ledger, draft, "accepted", case=added.name)
    return added


def _calls_of_run(gate: Gate, run: str, expect: Expect) -> list[Event]:
    """What was stopped anyway would pass a case that is about what got through."""
    calls = [require_whole(gate.ledger.whole(event)) for event in gate.ledger.events(run=run, kind="call")]
    if not calls:
        raise NightlatchError(f"Run {run} made no calls that the guard saw.")
    unasked = [call for call in calls if has_run(call) and "request" not in call.body]
    return calls if expect is Expect.ALLOW else unasked or calls


def _without_places(gate: Gate, name: str) -> str:
    places = {str(gate.workspace): "", str(Path.home()): "home", str(gate.ledger.chain.state): "state"}
    return renaming(places)(name)


def _register(gate: Gate, case: AnyCase, name: str, origin: str) -> Added:
    register = Register(gate.ledger)
    with gate.ledger.transaction():
        twin = register.twin_of(case)
        if twin and twin.case and not twin.case.retired:
            return Added(twin.name, twin.case, is_new=False)
        return Added(register.add(case, _without_places(gate, name), origin=origin), case)
