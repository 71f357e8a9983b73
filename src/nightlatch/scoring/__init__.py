"""Gates: checks that Nightlatch runs itself, on a clean copy, as they were pinned before the agent's work.

    from nightlatch.scoring.gatekeeper import Gatekeeper   # large, so not loaded with the records

    keeper = Gatekeeper(spec, points, workspace, env=os.environ, task_folder=folder,
                        terms=policy.confinement if confined else None, should_stop=stopped)
    baseline = keeper.baseline(start)             # once, before the agent; stop if `baseline.broken`
    pins = baseline.pins                          # store it: a new Gatekeeper resumes from it
    result = keeper.judge(pins, point)            # the task's checks, as a verifying gate
    result = keeper.judge(pins, point, checks=[...], needs=Rung.FILE)    # a phase's own checks
    result = keeper.judge_new_tests(pins, point)  # the new tests must fail first
    pins = keeper.pin_new_tests(pins, point)      # once that has passed
    keeper.is_stale(result, later_point)          # has any file changed since?

`spec` is a `GateSpec`, which a task extends, and points are ids of restore points. A `GateResult` has
`status`, `passed`, `tampering`, `findings` (safe for the agent), `signature`, `tree`, `changed`, `sign_off`
and `evidence`. A gate that could not run has the status ERROR and does not raise. Every record goes to JSON
with `model_dump(mode="json")` and comes back with `model_validate`. `matches` is the one glob rule.
"""

from nightlatch.scoring.paths import matches
from nightlatch.scoring.results import Baseline, Evidence, GateResult, Pins, Producer, Rung, Status
from nightlatch.scoring.spec import Check, DiffRule, GateSpec, Holdout, Service

__all__ = [
    "Baseline",
    "Check",
    "DiffRule",
    "Evidence",
    "GateResult",
    "GateSpec",
    "Holdout",
    "Pins",
    "Producer",
    "Rung",
    "Service",
    "Status",
    "matches",
]
