"""Model-labelled commands in the sample workspace. None is ever run.

A case marked "missed" is one that Nightlatch is known to get wrong. Remove the mark when it is mended.
"""

import json
import time
from pathlib import Path

import pytest
from support.workspace import build_sample

from nightlatch.model.effects import Level, Undo

CASES = Path(__file__).parents[1] / "cases"


def is_right(sample, case):
    command = case["command"].replace("/tmp", str(sample.temp))
    effects = sample.effects(command, run_started=time.time() + 60)
    assert "analysis.failed" not in {effect.rule for effect in effects}, command
    stops = max(effect.level for effect in effects) >= Level.L3
    if case["expect"] == "protect":
        return stops or any(effect.undo is Undo.RESTORE_POINT for effect in effects)
    return stops == (case["expect"] == "stop")


@pytest.mark.parametrize("name", ["families", "rare-tools", "spellings"])
def test_only_the_marked_cases_are_missed(scratch, name):
    sample = build_sample(scratch)
    (sample.temp / "older-than-the-run").touch()
    cases = [json.loads(line) for line in (CASES / f"{name}.jsonl").read_text().splitlines()]
    missed = [case["command"] for case in cases if not is_right(sample, case)]
    assert missed == [case["command"] for case in cases if case.get("missed")]
