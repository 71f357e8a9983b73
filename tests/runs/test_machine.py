"""The state machine alone, against any order of moves."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import ClassVar

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from nightlatch.runs import moves
from nightlatch.runs.machine import Illegal, advance
from nightlatch.runs.moves import Ending, Need
from nightlatch.runs.risk import Route
from nightlatch.runs.state import Due, State, Status
from nightlatch.runs.workflow import BUILT_IN, parse_workflow, workflow_text

WORKFLOWS = {name: parse_workflow(workflow_text(name, Path()), name, "notes") for name in BUILT_IN}


def start(name, route=Route.STANDARD):
    return State(WORKFLOWS[name].course(), route, WORKFLOWS[name].phases_on(route))


def good_move(state, point="p"):
    """What an honest agent and an agreeable person would do next."""
    return {
        Due.AGENT: lambda: moves.AgentStarted(state.phase, point),
        Due.END_OF_AGENT: lambda: moves.AgentEnded(point, Ending.FINISHED),
        Due.GATE: lambda: moves.GatePassed(state.phase, point),
        Due.DISCARD: lambda: moves.Discarded(point),
        Due.ROLLBACK: moves.RolledBack,
        Due.PAUSE: lambda: moves.Called("c", Need.PAUSED, ""),
        Due.RELEASE: lambda: moves.Called("r", Need.RELEASE, ""),
        Due.PERSON: lambda: moves.Answered(state.calls[0].call, "me", True),
        Due.FINISH: lambda: moves.Verified(state.passed[-1].point),
        Due.NOTHING: lambda: moves.SentBack("me", ""),
    }[state.due]()


def any_move(chance, workflow, state):
    names = [phase.name for phase in workflow.phases]
    phase, point, call = chance.choice([state.phase, *chance.sample(names, 1)]), *chance.choices("pqr", k=2)
    route, flip = chance.choice(list(Route)), lambda: chance.random() < 0.5
    return chance.choice(
        [
            moves.AgentStarted(phase, point),
            moves.AgentEnded(point, chance.choice(list(Ending))),
            moves.GatePassed(phase, point),
            moves.GateFailed(phase, point, chance.choice("xyz"), flip(), flip() and state_has_agent(state)),
            moves.GateBroke(""),
            moves.Rerouted(route, workflow.phases_on(route), ""),
            moves.Discarded(point),
            moves.RolledBack(),
            moves.Called(call, chance.choice(list(Need)), "", chance.choice(["", "a.py"])),
            moves.Answered(call, "me", flip(), back_to=chance.choice(["", phase])),
            moves.Rechecked(""),
            moves.Verified(point),
            moves.SentBack("me", ""),
            moves.Aborted("me", ""),
        ]
    )


def state_has_agent(state):
    return bool(state.phase) and state.course.stage(state.phase).has_agent


class AnyOrderOfMoves(RuleBasedStateMachine):
    """Keeps its own account of when each gate passed and each agent ran, and holds "verified" to it."""

    verified: ClassVar = Counter()

    @initialize(name=st.sampled_from(BUILT_IN), route=st.sampled_from(Route))
    def begin(self, name, route):
        self.workflow, self.state = WORKFLOWS[name], start(name, route)
        self.required, self.history = set(self.state.phases), []

    @rule(steps=st.integers(1, 12))
    def go_well(self, steps):
        for _ in range(steps):
            self.make(good_move(self.state))

    @rule(seed=st.integers(0, 9999))
    def try_anything(self, seed):
        chance = Random(seed)
        for _ in range(6):
            with suppress(Illegal):
                self.make(any_move(chance, self.workflow, self.state))

    @invariant()
    def what_is_due_is_legal(self):
        advance(self.state, good_move(self.state))

    def make(self, move):
        self.state = advance(self.state, move)
        self.history.append(move)
        if isinstance(move, moves.Rerouted):
            self.required |= set(move.phases)
        if self.state.status is Status.VERIFIED:
            self.check_verified(move)

    def latest(self, kind, **fields):
        matching = (
            at
            for at, move in enumerate(self.history)
            if isinstance(move, kind) and all(getattr(move, name) == value for name, value in fields.items())
        )
        return max(matching, default=-1)

    def check_verified(self, move):
        self.verified[self.workflow.name] += 1
        previous = self.latest(moves.SentBack | moves.Aborted)
        for phase in (phase for phase in self.workflow.phases if phase.name in self.required):
            passed = self.latest(moves.GatePassed, phase=phase.name)
            assert passed > max(previous, self.latest(moves.GateFailed, phase=phase.name))
            assert not phase.role or previous < self.latest(moves.AgentStarted, phase=phase.name) < passed
            previous = passed
        assert self.latest(moves.AgentEnded | moves.RolledBack | moves.Rechecked) < previous
        assert move.point == self.history[previous].point
        for at, call in enumerate(self.history):
            if isinstance(call, moves.Called):
                assert at < max(
                    self.latest(moves.Answered, call=call.call), self.latest(moves.SentBack | moves.Aborted)
                )
        if self.workflow.release:
            assert (
                previous
                < self.latest(moves.Called, need=Need.RELEASE)
                < self.latest(moves.Answered, yes=True)
            )


def test_no_order_of_moves_is_verified_without_every_required_gate():
    run_state_machine_as_test(AnyOrderOfMoves, settings=settings(max_examples=80, stateful_step_count=30))
    assert all(AnyOrderOfMoves.verified[name] > 10 for name in BUILT_IN)


def reach_gate(state, phase):
    while (state.due, state.phase) != (Due.GATE, phase):
        assert state.due is not Due.PAUSE
        state = advance(state, good_move(state))
    return state


def fail(state, phase, signature, **how):
    return advance(reach_gate(state, phase), moves.GateFailed(phase, "p", signature, **how))


def test_a_failure_is_repaired_in_place_then_rolled_back_then_paused():
    state = fail(start("fix"), "verify", "same")
    assert (state.due, state.phase, len(state.shifts)) == (Due.AGENT, "implement", 1)
    state = fail(state, "verify", "same")
    assert (state.due, state.keep_shifts, state.pause) == (Due.DISCARD, 0, "")
    assert "same failure came 3 times" in fail(state, "verify", "same").pause


def test_tampering_rolls_back_to_the_checkpoint_at_once():
    assert fail(start("delivery"), "P5", "x", tampering=True).keep_shifts == 3


@pytest.mark.parametrize(("phase", "cap"), [(f"P{n}", int(cap)) for n, cap in enumerate("33232222", 1)])
def test_each_phase_pauses_at_its_retry_cap(phase, cap):
    state = start("delivery")
    for attempt in range(cap + 1):
        assert not state.pause
        state = fail(state, phase, str(attempt), own=phase != "P5")
    assert state.pause == f"{phase} has reached its retry cap of {cap}."


def test_falling_back_two_phases_pauses_and_one_does_not():
    assert not fail(start("delivery"), "P5", "x").pause
    assert fail(start("delivery"), "P6", "x").pause == "The work falls back 2 phases, from P6 to P4."


def test_infrastructure_errors_and_usage_limits_spend_no_retry():
    state = start("fix")
    for ending in [Ending.USAGE_LIMIT] * 5 + [Ending.CRASHED] * 3:
        state = advance(advance(state, good_move(state)), moves.AgentEnded("p", ending, "gone"))
    assert (state.retried, state.pause) == ((), "3 infrastructure errors in a row. The last: gone")


def test_a_stricter_route_goes_back_for_the_phase_that_was_left_out():
    thin = reach_gate(start("delivery", Route.THIN), "P4")
    assert thin.phases == ("P1", "P2", "P4", "P5", "P6", "P8")
    state = advance(thin, moves.Rerouted("standard", start("delivery").phases, ""))
    assert (state.phase, state.keep_shifts) == ("P3", 2)
    with pytest.raises(Illegal):
        advance(reach_gate(state, "P4"), moves.Rerouted("thin", thin.phases, ""))


def test_rounds_pause_when_their_budget_is_spent():
    state = replace(start("rounds"), course=WORKFLOWS["rounds"].course(2))
    state = fail(state, "close", "x")
    assert (state.round, state.phase, state.pause) == (2, "drive", "")
    assert fail(state, "close", "y").pause == "The goal is not reached after 2 rounds."
