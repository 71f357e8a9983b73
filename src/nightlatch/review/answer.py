"""The report's first line: can I use last night's work?"""

from collections.abc import Sequence
from typing import Literal

from nightlatch.model.effects import Level
from nightlatch.model.text import counted
from nightlatch.review.sections import Answer, Red, Refused, Run, Stopped
from nightlatch.review.work import is_unaccounted
from nightlatch.runs.summaries import TaskSummary

_OPENINGS = {
    "yes": "Yes, you can use last night's work",
    "unverified": "Unverified. Nothing is red, but some of the work has met no gate",
    "not-yet": "Not yet",
    "no": "No, not as it stands",
    "nothing": "There is no new work",
}


def answer(
    waiting: int,
    approved: int,
    red: Sequence[Red],
    stopped: Sequence[Stopped],
    refused: Sequence[Refused],
    tasks: Sequence[TaskSummary],
    runs: Sequence[Run],
) -> Answer:
    """Yes needs evidence. Work that no gate has checked is unverified, however well it went."""
    verified = {task.run for task in tasks if task.verified}
    rolled_back = {task.run for task in tasks if _is_wholly_rolled_back(task)}
    left_work = [run for run in runs if run.id not in rolled_back or _outlasts_a_rollback(run)]
    files = _count_files(tasks, left_work)
    actions = (action for run in runs for action in run.actions)
    refusals = sum(refusal.times for refusal in refused)

    code: Literal["yes", "unverified", "not-yet", "no", "nothing"]
    if red:
        code = "no"
    elif waiting or stopped or any(task.status == "running" or task.sign_off for task in tasks):
        code = "not-yet"
    elif any(run.id not in verified and _has_acted(run) for run in left_work) or (runs and not verified):
        code = "unverified"
    else:
        code = "yes" if verified else "nothing"
    facts = (
        red and f"{len(red)} red",
        waiting and f"{waiting} waiting for you",
        approved and f"{approved} approved and yet to run",
        (signs := sum(len(task.sign_off) for task in tasks)) and f"{counted(signs, 'file')} to sign off",
        stopped and f"{counted(len(stopped), 'run')} stopped halfway",
        (unknown := sum(map(is_unaccounted, actions))) and f"{counted(unknown, 'call')} of unknown outcome",
        verified and f"{counted(len(verified), 'task')} verified",
        refusals and f"{refusals} refused",
        (held := sum(run.would_hold for run in runs)) and f"{held} would have been held",
        (denied := sum(run.would_deny for run in runs)) and f"{denied} would have been refused",
        files and f"{counted(files, 'file')} changed",
    )
    listed = ", ".join(fact for fact in facts if fact)
    text = f"{_OPENINGS[code]}{': ' if listed else ''}{listed}."
    return Answer(code, text, len(verified), waiting, len(red), len(stopped), refusals, files)


def _count_files(tasks: Sequence[TaskSummary], runs: Sequence[Run]) -> int:
    """Those that stay changed. A gate has the sum of a verified task, without its discarded attempts."""
    summed = {task.run for task in tasks if task.verified}
    actions = (action for run in runs if run.id not in summed for action in run.actions)
    standing = (action for action in actions if action.status != "undone" and not action.undoes)
    changed = {change.name for action in standing for change in action.changes}
    changed.update(name for task in tasks for name in task.changed)
    folders = {name.rpartition("/")[0] for name in changed}
    return sum(not name.startswith("git:") for name in changed - folders)


def _has_acted(run: Run) -> bool:
    return bool(run.actions or run.earlier_actions or run.without_hooks)


def _is_wholly_rolled_back(task: TaskSummary) -> bool:
    """Another machine may have yet to roll its task back."""
    return task.status == "aborted" and not (task.elsewhere or task.not_rolled_back)


def _outlasts_a_rollback(run: Run) -> bool:
    """A rollback restores files, and takes back no push, install or row."""
    beyond_files = (it.level != Level.L1.label or it.rows or not it.changes for it in run.actions)
    return bool(run.earlier_actions) or any(beyond_files)
