"""What a fresh agent is told, on its standard input."""

from collections.abc import Iterable, Iterator

from nightlatch.runs import moves, voice
from nightlatch.runs.journal import Journal
from nightlatch.runs.results import gate_results
from nightlatch.runs.workflow import Role

_RULES = """\
Nightlatch decides whether the work is done, by running the checks itself on a clean copy. Your summary,
logs and reports count for nothing. The tests, the checks, their configuration and the task file are pinned:
a change to them, or to how tests are run or reported, discards the attempt. Exit when you have finished."""

_CUT_OFF = "An agent was cut off in this phase, and what it had done is still in place."

_VOICE = """\
- `nightlatch ask "QUESTION"`: what you must not guess at. Then exit; you are started again with the answer.
- `nightlatch ask --none`: you have no such question.
- `nightlatch suggest "TEXT"`: worth a look, and blocks nothing.
- `nightlatch scope "TEXT"`: work that you found and that the goal does not cover.
- `nightlatch decide "CHOICE" --rejected "OPTION" --why "REASON"`: a choice between options.
- `nightlatch give-up "REASON"`: the goal cannot be met honestly. Better that than a faked pass."""


def write_brief(journal: Journal) -> str:
    state, task, workflow = journal.state, journal.orders.task, journal.orders.workflow
    phase = workflow.phase(state.phase)
    role = workflow.role(phase)
    where = f"Phase {phase.label} of {workflow.name}, as {phase.role}."
    where += f" This is the {state.route} route." if workflow.has_routes else ""
    where += f" This is round {state.round}." if workflow.rounds else ""
    where += f" {_CUT_OFF}" if _follows_a_cut(journal) else ""
    sections = {
        "Goal": task.goal,
        "Your part": f"{where}\n{phase.brief.strip()}",
        "Limits": _listed(_limits(journal, role)),
        "Checks": _listed(
            f"{check.name}: {check.run or check.file or 'on the diff'}" for check in task.checks
        ),
        "From a person": _listed(_from_a_person(journal)),
        "Evidence so far": _listed(_evidence(journal)),
        "What the last gate found": "\n".join(_findings(journal)),
        "Said in earlier phases": "" if role.independent else _listed(_said(journal)),
        "Rules": _RULES,
        "To be heard": _VOICE,
    }
    return "\n".join(f"# {title}\n\n{text.strip()}\n" for title, text in sections.items() if text)


def _follows_a_cut(journal: Journal) -> bool:
    state = journal.state
    endings = [move.ending for _, move in journal.moves() if isinstance(move, moves.AgentEnded)]
    unfinished = state.shifts[state.checkpoint_shifts :]
    if journal.is_queued and all(shift.before == shift.after for shift in unfinished):
        return False  # whatever it did went with its worker
    return bool(unfinished) and endings[-1] in (moves.Ending.INTERRUPTED, moves.Ending.USAGE_LIMIT)


def _listed(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _limits(journal: Journal, role: Role) -> Iterator[str]:
    task, state = journal.orders.task, journal.state
    if role.writes == ():
        yield "Change nothing."
    for label, names in (
        ("Change only", role.writes),
        ("Never change", (*role.never_writes, *sorted(state.rejected_paths))),
        ("Never read", role.never_reads),
        ("Never use", role.never_uses),
        ("The task is about", task.scope and (*task.scope, *sorted(state.accepted_paths))),
        ("Pinned, and yet open to this task", task.may_change),
    ):
        if names:
            yield f"{label}: {', '.join(names)}"


def _from_a_person(journal: Journal) -> Iterator[str]:
    calls: dict[str, moves.Called] = {}
    for _, move in journal.moves():
        match move:
            case moves.Called():
                calls[move.call] = move
            case moves.SentBack():
                yield f"Earlier work on this goal was sent back and rolled back: {move.reason}"
            case moves.Answered() if calls[move.call].need is moves.Need.QUESTION:
                yield f"Asked: {calls[move.call].text}\n  Answer: {move.text}"
            case moves.Answered() if calls[move.call].need is moves.Need.SCOPE:
                verdict = "Now part of the task" if move.yes else "Not part of the task"
                yield f"{verdict}: {calls[move.call].path or calls[move.call].text} {move.text}".strip()
            case moves.Answered() if move.text:
                yield move.text


def _evidence(journal: Journal) -> Iterator[str]:
    latest = {gate.phase: gate for gate in gate_results(journal)}
    for checkpoint in journal.state.passed:
        for item in latest[checkpoint.phase].result.evidence:
            yield f"{checkpoint.phase}, {item.check}: {item.status} (rung {item.rung})"


def _findings(journal: Journal) -> Iterator[str]:
    """Of the latest failure, until its gate has passed."""
    failure = None
    for gate in gate_results(journal, since_redo=True):
        if not gate.passed:
            failure = gate
        elif failure and gate.phase == failure.phase:
            failure = None
    if failure is None:
        return
    rolled_back = any(event.seq > failure.seq for event in journal.events(moves.KINDS[moves.RolledBack]))
    fate = "That attempt was rolled back: start afresh." if rolled_back else "That work is still in place."
    yield f"The gate of {failure.phase} failed. {fate}\n"
    yield _listed(failure.result.findings)


def _said(journal: Journal) -> Iterator[str]:
    for event in journal.events(voice.DECIDED, voice.SUGGESTED):
        verb = "decided" if event.kind == voice.DECIDED else "suggested"
        why = f" ({event.body['why']})" if event.body.get("why") else ""
        yield f"{event.body['phase']} {verb}: {event.body['text']}{why}"
