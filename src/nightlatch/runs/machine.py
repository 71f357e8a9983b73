"""The state machine: a state and a move give the next state, or `Illegal`.

Invariants:
- Gates pass in order, and going back to a phase forgets its pass and every later one.
- A task is verified only on the very point that its last gate passed, with no call for a person open.
- A release is for one pass of the last gate.
- Each failed attempt spends a retry or a round. Only a person gives those back.
"""

from dataclasses import replace
from typing import assert_never

from nightlatch.model.errors import Refusal
from nightlatch.runs import moves
from nightlatch.runs.moves import Ending, Move, Need
from nightlatch.runs.state import Checkpoint, Due, Shift, State, Status

SAME_FAILURE_CAP = 3
ERROR_CAP = 3
FALLBACK_CAP = 2

_LEGAL_WHEN: dict[type[Move], tuple[Due, ...]] = {
    moves.AgentStarted: (Due.AGENT,),
    moves.AgentEnded: (Due.END_OF_AGENT,),
    moves.GatePassed: (Due.GATE,),
    moves.GateFailed: (Due.GATE,),
    moves.GateBroke: (Due.GATE,),
    moves.Stalled: (Due.AGENT, Due.GATE, Due.RELEASE, Due.FINISH),
    moves.Rerouted: (Due.AGENT, Due.GATE),
    moves.Discarded: (Due.DISCARD,),
    moves.RolledBack: (Due.ROLLBACK,),
    moves.Called: (Due.END_OF_AGENT, Due.GATE, Due.PAUSE, Due.RELEASE, Due.PERSON),
    moves.Answered: (Due.END_OF_AGENT, Due.PAUSE, Due.PERSON),
    moves.Rechecked: (Due.AGENT, Due.GATE, Due.RELEASE, Due.FINISH, Due.NOTHING),
    moves.Verified: (Due.FINISH,),
    moves.SentBack: (Due.NOTHING, Due.PERSON),
    moves.Aborted: (Due.AGENT, Due.GATE, Due.PAUSE, Due.RELEASE, Due.PERSON, Due.FINISH),
}


class Illegal(Refusal):
    """The move cannot be made from where the task stands."""


def advance(state: State, move: Move) -> State:  # noqa: C901 (one line for each move)
    _require(state.due in _LEGAL_WHEN[type(move)], state)
    if isinstance(move, moves.AgentStarted | moves.GatePassed | moves.GateFailed):
        _require(move.phase == state.phase, state)
    match move:
        case moves.AgentStarted():
            return replace(state, working_from=move.before, not_before=0)
        case moves.AgentEnded():
            return _agent_ended(state, move)
        case moves.GatePassed():
            checkpoint = state.again or Checkpoint(move.phase, move.point, len(state.shifts))
            return replace(state, passed=(*state.passed, checkpoint), worked=False, again=None, errors=0)
        case moves.GateFailed():
            return _gate_failed(replace(state, errors=0), move)
        case moves.GateBroke():
            return _error(state, move.detail)
        case moves.Stalled():
            return replace(state, pause=move.reason)
        case moves.Rerouted():
            return _rerouted(state, move)
        case moves.Discarded():
            return replace(state, discarded=True)
        case moves.RolledBack():
            return replace(state, shifts=state.shifts[: state.keep_shifts], keep_shifts=None, discarded=False)
        case moves.Called():
            return _called(state, move)
        case moves.Answered():
            return _answered(state, move)
        case moves.Rechecked():
            return _rechecked(state)
        case moves.Verified():
            _require(move.point == state.passed[-1].point, state)
            return replace(state, outcome=Status.VERIFIED)
        case moves.SentBack():
            return _roll_back(State(state.course, state.route, state.phases, shifts=state.shifts))
        case moves.Aborted():
            return _aborted(state)
        case _:
            assert_never(move)


def _require(condition: bool, state: State) -> None:
    if not condition:
        raise Illegal(f"That cannot be done now: the task is {state.status}.")


def _back_to(state: State, phase: str) -> State:
    passed = state.passed[: state.phases.index(phase)]
    return replace(state, passed=passed, worked=False, again=None, released=False)


def _rechecked(state: State) -> State:
    _require(bool(state.passed) and not state.again, state)
    last = state.passed[-1]
    again = last if last.shifts < len(state.shifts) else None
    return replace(_back_to(state, last.phase), worked=True, again=again, outcome=None)


def _roll_back(state: State) -> State:
    """To the latest checkpoint, if any work lies after it."""
    keep = state.checkpoint_shifts
    return replace(state, keep_shifts=keep) if keep < len(state.shifts) else state


def _aborted(state: State) -> State:
    return _roll_back(replace(state, outcome=Status.ABORTED, passed=(), round_shifts=0, calls=(), pause=""))


def _error(state: State, detail: str) -> State:
    errors = state.errors + 1
    pause = f"{errors} infrastructure errors in a row. The last: {detail}" if errors >= ERROR_CAP else ""
    return replace(state, errors=errors, pause=pause)


def _agent_ended(state: State, move: moves.AgentEnded) -> State:
    shift = Shift(state.phase, state.working_from, move.after, move.theirs)
    state = replace(state, shifts=(*state.shifts, shift), working_from="")
    match move.ending:
        case Ending.FINISHED:
            return replace(state, worked=not state.needs(Need.QUESTION))
        case Ending.GAVE_UP:
            return replace(state, pause=f"The agent gave up: {move.detail}")
        case Ending.OVER_BUDGET:
            return replace(state, pause=f"The budget is spent: {move.detail} Raise it before you resume.")
        case Ending.UNGUARDED:
            return replace(state, pause=f"The guard cannot vouch for the agent: {move.detail}")
        case Ending.CRASHED:
            return state if state.needs(Need.QUESTION) else _error(state, move.detail)
        case Ending.USAGE_LIMIT | Ending.INTERRUPTED:
            return replace(state, not_before=move.not_before)


def _gate_failed(state: State, move: moves.GateFailed) -> State:
    stuck = state.failures[-1:] == (move.signature,)
    built_upon = state.again is not None
    state = replace(state, failures=(*state.failures, move.signature))
    if state.course.rounds and move.phase == state.phases[-1] and not (move.tampering or move.own):
        state = _next_round(state)
    else:
        state = _retry(
            state, move.phase, move.phase if move.own else state.course.stage(move.phase).returns_to
        )
        if move.tampering or stuck or built_upon:
            state = _roll_back(state)
    if state.failures.count(move.signature) >= SAME_FAILURE_CAP:
        return replace(state, pause=f"The same failure came {SAME_FAILURE_CAP} times, at {move.phase}.")
    return state


def _next_round(state: State) -> State:
    spent = state.round % state.course.rounds == 0
    pause = f"The goal is not reached after {state.round} rounds." if spent else ""
    state = _back_to(state, state.phases[0])
    return replace(state, round=state.round + 1, round_shifts=len(state.shifts), retried=(), pause=pause)


def _retry(state: State, failed: str, returns_to: str) -> State:
    """Every phase that has to run again spends one of its retries."""
    names = [stage.name for stage in state.course.stages]
    span = names[names.index(returns_to) : names.index(failed) + 1]
    again = [name for name in span if name in state.phases]
    capped = [name for name in again if state.retried.count(name) >= state.course.stage(name).retries]
    pause = ""
    if len(again) > FALLBACK_CAP:
        pause = f"The work falls back {len(again) - 1} phases, from {failed} to {again[0]}."
    elif capped:
        pause = f"{capped[0]} has reached its retry cap of {state.course.stage(capped[0]).retries}."
    return replace(_back_to(state, again[0]), retried=(*state.retried, *again), pause=pause)


def _rerouted(state: State, move: moves.Rerouted) -> State:
    """A phase that the lighter route left out is done in its place, before the work that follows it."""
    names = [stage.name for stage in state.course.stages]
    _require(
        set(state.phases) <= set(move.phases) and [n for n in names if n in move.phases] == [*move.phases],
        state,
    )
    reached = move.phases[: move.phases.index(state.phase)]
    skipped = [name for name in reached if name not in state.phases]
    state = replace(state, route=move.route, phases=move.phases)
    return _roll_back(_back_to(state, skipped[0])) if skipped else state


def _called(state: State, move: moves.Called) -> State:
    legal = {
        Need.PAUSED: (Due.PAUSE,),
        Need.RELEASE: (Due.RELEASE,),
        Need.QUESTION: (Due.END_OF_AGENT,),
        Need.SCOPE: (Due.END_OF_AGENT, Due.GATE, Due.PERSON),
    }
    _require(state.due in legal[move.need] and all(call.call != move.call for call in state.calls), state)
    _require(move.need is Need.PAUSED or not state.again, state)
    return replace(state, calls=(*state.calls, move), pause="")


def _answered(state: State, move: moves.Answered) -> State:
    call = next((call for call in state.calls if call.call == move.call), None)
    if call is None:
        raise Illegal(f"Call {move.call} is already closed.")
    state = replace(state, calls=tuple(other for other in state.calls if other is not call))
    if call.path:
        if move.yes:
            return replace(state, accepted_paths=state.accepted_paths | {call.path})
        return replace(state, rejected_paths=state.rejected_paths | {call.path})
    if call.need in (Need.QUESTION, Need.SCOPE):
        return replace(state, worked=state.worked and not move.yes)
    if not move.yes:
        return _aborted(state)
    if move.back_to:
        _require(move.back_to in state.phases[: len(state.passed) + 1], state)
        return replace(_back_to(state, move.back_to), retried=(), failures=(), errors=0)
    if call.need is Need.RELEASE:
        return replace(state, released=True)
    return replace(state, retried=(), failures=(), errors=0)
