"""Whether enough of the right people have approved a request."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from nightlatch.approvals.items import chosen_in, left_out
from nightlatch.approvals.members import Member, Members
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import Request
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import Refusal
from nightlatch.model.events import Event
from nightlatch.model.people import TOKEN_VARIABLE, person
from nightlatch.model.text import one_line
from nightlatch.policy.entries import Approval

ENDORSED = "request.endorsed"
"""One person's yes, where more are needed."""


@dataclass(frozen=True)
class Quorum:
    request: Request
    demands: Mapping[str, Approval]
    """By rule."""
    endorsements: tuple[Event, ...]
    lapsed: tuple[Event, ...]
    """The last word of those whose yes no longer counts."""

    @classmethod
    def of(cls, request: Request, demands: Mapping[str, Approval], binding: str, seconds: float) -> "Quorum":
        """A yes counts while the card stays as that person saw it, and for as long as a request waits."""
        events = request.ledger.events(subject=f"request:{request.id}", kind=ENDORSED) if demands else ()
        last_round = request.latest("request.approved") if demands else None
        said = [event for event in events if last_round is None or event.seq > last_round.seq]
        standing = {
            event.body["by"]: event
            for event in said
            if event.body["binding"] == binding and time.time() - event.at < seconds
        }
        lapsed = {event.body["by"]: event for event in said if event.body["by"] not in standing}
        return cls(request, demands, tuple(standing.values()), tuple(lapsed.values()))

    def require_a_say(self) -> None:
        """Refuses the person who is acting, unless their yes would bring approval nearer."""
        if not self.demands:
            return
        wanted = "; and ".join(f"{demand} (rule {rule})" for rule, demand in self.demands.items())
        member, name = Members(self.request.ledger).acting(), self.request.id
        if member is None:
            raise Refusal(
                f"Request {name} needs {wanted}. Sign in as a member, with {TOKEN_VARIABLE} or on the page."
            )
        if not any(self._counts(member, demand) for demand in self.demands.values()):
            has_role = any(_holds_role(member, demand) for demand in self.demands.values())
            why = "requested it" if has_role else "does not hold that role"
            raise Refusal(f"Request {name} needs {wanted}, and {member.name} {why}.")

    def agreeing(self, only: str | None) -> list[str]:
        """The members who said yes to the same items. `only` is their digest, or None for all."""
        names = [event.body["by"] for event in self.endorsements if event.body.get("only") == only]
        return [name for name in names if name in Members(self.request.ledger).all()]

    def common_items(self) -> set[str] | None:
        """Those that every yes so far is for. None for all."""
        choices = (chosen_in(self.request.ledger, event) for event in self.endorsements)
        partial = [set(chosen) for chosen in choices if chosen is not None]
        return set.intersection(*partial) if partial else None

    def disagreement(self, declared: Declared | None, only: str | None) -> str:
        text = ""
        for event in self.endorsements:
            if event.body.get("only") != only:
                text += f" {_choice(event, self._left_out(declared, event))}"
        return text and f"{text} Approvals add up only if they are for the same items."

    def overruled(self, declared: Declared | None, only: Collection[str] | None, after: int) -> list[str]:
        """What others have left out since that event, and the acting person's choice would let run."""
        spared, found = set(left_out(declared, only)), []
        for event in (*self.lapsed, *self.endorsements):
            is_news = event.seq > after and event.body["by"] != person()
            if is_news and not spared.issuperset(skipped := self._left_out(declared, event)):
                found.append(_choice(event, skipped))
        return found

    def lapsed_skips(self, declared: Declared | None) -> Iterator[str]:
        for event in self.lapsed:
            if skipped := self._left_out(declared, event):
                yield f"{_choice(event, skipped)} That approval has lapsed."

    def _left_out(self, declared: Declared | None, endorsement: Event) -> list[str]:
        return left_out(declared, chosen_in(self.request.ledger, endorsement))

    def lacking(self, names: Collection[str]) -> list[Approval]:
        """Who is still needed, if these people approve. Their roles are those that they hold now."""
        members = Members(self.request.ledger).all() if self.demands else {}
        people = [members[name] for name in set(names) if name in members]
        short = (
            (demand, demand.people - sum(self._counts(member, demand) for member in people))
            for demand in self.demands.values()
        )
        return [demand.model_copy(update={"people": missing}) for demand, missing in short if missing > 0]

    def _counts(self, member: Member, demand: Approval) -> bool:
        return (
            not member.is_agent
            and _holds_role(member, demand)
            and not (demand.not_requester and member.name in self.request.asker.requesters)
        )


def _choice(endorsement: Event, skipped: list[str]) -> str:
    named = one_line(", ".join(map(redact_text, skipped)), 200) or "nothing"
    return f"{endorsement.body['by']} approved it leaving out {named}."


def _holds_role(member: Member, demand: Approval) -> bool:
    return not demand.role or not set(demand.role).isdisjoint(member.roles)
