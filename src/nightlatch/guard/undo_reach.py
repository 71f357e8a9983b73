"""What an action did that no undo takes back."""

from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Level, Undo
from nightlatch.policy.subject import UNKNOWN_TOOL
from nightlatch.undo.actions import Action, Status


def beyond_reach(action: Action) -> list[str]:
    if action.undoes:
        return []
    what, lost = f"`{action.title[:80]}` {'may have' if action.is_in_doubt else 'has'} run", []
    for effect in action.effects:
        if effect.undo is Undo.TOOL and action.status is Status.FAILED and action.level > Level.L1:
            lost.append(
                f"{what} and failed, so its undo has no result to go on. Check what it did before that."
            )
        if effect.rule == "data.disposable" and action.status is Status.DONE and _saved_nothing(action):
            lost.append(f"{what}, and the rows that it changed were not saved.")
        if effect.undo is not Undo.IMPOSSIBLE:
            continue
        if effect.rule != UNKNOWN_TOOL:
            lost += (
                [f"{what}, and this part has no undo: it {effect.summary}."]
                if action.level > Level.L1
                else []
            )
        elif action.level > Level.L1 or action.before == action.after:  # an L1 tool may only change files
            lost.append(f"{what}, and the tool has no undo for what it did beyond the workspace's files.")
    by_hand = "To move the remote back by hand, though others may have fetched from it since"
    return [*dict.fromkeys(lost), *(f"{by_hand}: {line}" for line in action.start.body.get("rollback", ()))]


def _saved_nothing(action: Action) -> bool:
    return action.start.body["tool"] != SHELL and not action.rows and action.before == action.after
