import pytest

from nightlatch.model.errors import NightlatchError
from nightlatch.runs.reliability import Attempt, chain_rate, measure, what_if


def test_twenty_steps_with_four_checkpoints():
    answer = what_if(20, 0.95, checkpoints=4, retries=1)
    assert (round(answer.unchecked, 2), round(answer.checkpointed, 2)) == (0.36, 0.81)


def test_a_checkpoint_without_a_retry_gains_nothing():
    answer = what_if(7, 0.9, checkpoints=3, retries=0)
    assert answer.checkpointed == pytest.approx(0.9**7)


def test_the_weakest_phase_gains_most():
    outcomes = {"design": [1, 1, 1, 0], "build": [0, 1], "verify": [1]}
    found = measure(Attempt(phase, bool(ok)) for phase, results in outcomes.items() for ok in results)
    assert [phase.rate for phase in found.phases] == [0.75, 0.5, 1]
    assert (found.chain, found.best_checkpoint) == (0.375, "build")
    assert found.chain + found.phases[1].gain == chain_rate([0.5, 0.75, 1], checkpoints=[1])


def test_no_attempts_give_no_rate():
    assert measure([]).chain is None
    assert measure([Attempt("build", True)]).best_checkpoint is None


@pytest.mark.parametrize(
    "question", [(0, 0.9), (10**9, 0.9), (5, 95), (5, float("nan")), (5, 0.9, 6), (5, 0.9, 1, -1)]
)
def test_impossible_questions_are_refused(question):
    with pytest.raises(NightlatchError):
        what_if(*question)
