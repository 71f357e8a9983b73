"""The little that an agent can say to the task that it works on."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.runs.journal import Journal
from nightlatch.runs.moves import KINDS, AgentStarted, Called, Need

SUGGESTED = "task.suggested"
DECIDED = "task.decided"
NO_QUESTION = "task.no-question"
GAVE_UP = "task.gave-up"

LONGEST_TEXT = 2000
MOST_MESSAGES = 50
"""From one agent process: a person has to read them all."""

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TEXT)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    verb: Literal["ask", "no-question", "suggest", "scope", "give-up", "decide"]
    text: Words
    rejected: Annotated[tuple[Words, ...], Field(max_length=20)] = ()
    why: Words | None = None
    by: Words = "agent"


def hear(journal: Journal, fields: object) -> str:
    """Records a message, and returns the reply."""
    try:
        message = Message.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise NightlatchError(f"{'.'.join(map(str, first['loc'])) or 'message'}: {first['msg']}.") from None
    with journal.ledger.transaction():
        if (
            len(_this_shift(journal, KINDS[Called], SUGGESTED, DECIDED, NO_QUESTION, GAVE_UP))
            >= MOST_MESSAGES
        ):
            raise Refusal(f"That is over the limit of {MOST_MESSAGES} messages for one phase.")
        return _record(journal, message)


def reason_for_giving_up(journal: Journal) -> str:
    return next(iter(_this_shift(journal, GAVE_UP)), "")


def _record(journal: Journal, message: Message) -> str:
    said = {"phase": journal.state.phase, "text": message.text}
    match message.verb:
        case "ask":
            call = _call_once(journal, Need.QUESTION, message.text)
            return f"NEED_CONFIRM {call}: a person will answer. Do what you can without guessing, and exit."
        case "scope":
            call = _call_once(journal, Need.SCOPE, message.text)
            return f"Raised as {call}. Leave that work alone; the gate stays shut until a person resolves it."
        case "no-question":
            journal.note(NO_QUESTION, said)
            return "NO_NEED_CONFIRM is recorded."
        case "suggest":
            journal.note(SUGGESTED, said)
            return "SUGGEST is recorded for the morning. Carry on."
        case "give-up":
            journal.note(GAVE_UP, said)
            return "A person will hear why. Exit now."
        case "decide":
            journal.note(
                DECIDED, {**said, "rejected": message.rejected, "why": message.why, "by": message.by}
            )
            return "The decision is recorded."


def _call_once(journal: Journal, need: Need, text: str) -> str:
    same = (call.call for call in journal.state.calls if (call.need, call.text) == (need, text))
    return next(same, "") or journal.call(need, text)


def _this_shift(journal: Journal, *kinds: str) -> list[str]:
    since = journal.events(KINDS[AgentStarted])[-1].seq
    return [event.body["text"] for event in journal.events(*kinds) if event.seq > since]
