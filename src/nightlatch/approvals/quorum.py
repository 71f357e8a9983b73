"""Whether enough of the right people have approved a request."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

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
LEFT_OUT = "request.left-out"
"""One person approved its group with none of its items."""
APPROVER_GONE = "An approver has left the team, or lost the role."


@dataclass(frozen=True)
class Quorum:
    request: Request
    demands: Mapping[str, Approval]
    """By rule."""
    said: tuple[Event, ...]
    """Every choice since the request was last approved, oldest first."""
    standing: tuple[Event, ...]
    """Each person's last word, if it still counts."""

    @classmethod
    def of(cls, request: Request, demands: Mapping[str, Approval], binding: str, seconds: float) -> "Quorum":
        """A yes counts while the card stays as that person saw it, and for as long as a request waits."""
        last_round = request.latest("request.approved")
        since = partial(
            request.ledger.events, subject=f"request:{request.id}", after=last_round.seq if last_round else 0
        )
        said = sorted((*since(kind=ENDORSED), *since(kind=LEFT_OUT)), key=attrgetter("seq"))
        counting = (
            event
            for event in said
            if time.time() - event.at < seconds
            and (event.kind == LEFT_OUT or event.body["binding"] == binding)
            and (event.kind == LEFT_OUT or not Members(request.ledger).has_left(event.body["by"], event.seq))
        )
        return cls(request, demands, tuple(said), tuple(_last_words(counting).values()))

    @property
    def endorsements(self) -> list[Event]:
        return [event for event in self.standing if event.kind == ENDORSED]

    @property
    def _lapsed(self) -> list[Event]:
        heard = _last_words(self.standing)
        return [event for name, event in _last_words(self.said).items() if name not in heard]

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
        if not self._has_a_say(member):
            has_role = any(_holds_role(member, demand) for demand in self.demands.values())
            why = "requested it" if has_role else "does not hold that role"
            raise Refusal(f"Request {name} needs {wanted}, and {member.name} {why}.")

    def agreeing(self, only: Collection[str] | None) -> list[str]:
        """Those who said yes to the same items, where None is all, and still have a say."""
        names = [event.body["by"] for event in self.endorsements if self._is_for(event, only)]
        members = Members(self.request.ledger).all() if names else {}
        return [name for name in names if name in members and self._has_a_say(members[name])]

    def _is_for(self, yes: Event, only: Collection[str] | None) -> bool:
        chosen = chosen_in(self.request.ledger, yes)
        return chosen is only if chosen is None or only is None else set(chosen) == set(only)

    def common_items(self) -> set[str] | None:
        """Those that nobody has left out so far. None for all."""
        choices = (chosen_in(self.request.ledger, event) for event in self.standing)
        in_part = [set(chosen) for chosen in choices if chosen is not None]
        return set.intersection(*in_part) if in_part else None

    def disagreement(self, declared: Declared | None, only: Collection[str] | None) -> str:
        text = ""
        for event in self.endorsements:
            if not self._is_for(event, only):
                text += f" {_choice(event, self._left_out(declared, event))}"
        return text and f"{text} Approvals add up only if they are for the same items."

    def overruled(self, declared: Declared | None, only: Collection[str] | None, after: int) -> list[str]:
        """What others have left out since that event, and the acting person's choice would let run."""
        spared, found = set(left_out(declared, only)), []
        seen = _last_words(event for event in self.said if event.seq <= after)
        for event in (*self._lapsed, *self.standing):
            name = event.body["by"]
            if event.seq <= after or name == person():
                continue
            known = self._left_out(declared, seen[name]) if name in seen else ()
            if not spared.union(known).issuperset(skipped := self._left_out(declared, event)):
                found.append(_choice(event, skipped))
        return found

    def unlisted_choices(self, declared: Declared | None) -> Iterator[str]:
        """Those that the card's list of approvals does not show."""
        for event in (*self._lapsed, *self.standing):
            if event.kind == LEFT_OUT:
                yield f"{_choice(event, [])} Approving it takes that back."
            elif event not in self.standing:
                skipped = self._left_out(declared, event)
                said = _choice(event, skipped) if skipped else f"{event.body['by']} approved it before."
                yield f"{said} That approval has lapsed."

    def _left_out(self, declared: Declared | None, choice: Event) -> list[str]:
        return left_out(declared, chosen_in(self.request.ledger, choice))

    def lacking(self, names: Collection[str]) -> list[Approval]:
        """Who is still needed, if these people approve. Their roles are those that they hold now."""
        members = Members(self.request.ledger).all() if self.demands else {}
        people = [members[name] for name in set(names) if name in members]
        short = (
            (demand, demand.people - sum(self._counts(member, demand) for member in people))
            for demand in self.demands.values()
        )
        return [demand.model_copy(update={"people": missing}) for demand, missing in short if missing > 0]

    def _has_a_say(self, member: Member) -> bool:
        return any(self._counts(member, demand) for demand in self.demands.values())

    def _counts(self, member: Member, demand: Approval) -> bool:
        return (
            not member.is_agent
            and _holds_role(member, demand)
            and not (demand.not_requester and member.name in self.request.asker.requesters)
        )


def is_still_met(request: Request, approval: Event, demands: Mapping[str, Approval]) -> bool:
    """An approver may have left, or lost a role, before the call is made."""
    members = Members(request.ledger)
    names = [
        name for name in approval.body["approvers"] if demands and not members.has_left(name, approval.seq)
    ]
    return not Quorum(request, demands, (), ()).lacking(names)


def latest_yeses(request: Request) -> list[Event]:
    """Each person's part of the latest approval, or of the next if it has any. Newest first."""
    if (last := latest_yes(request)) is None:
        return []
    earlier = partial(request.ledger.events, subject=last.subject, before=last.seq, newest_first=True)
    round_before = next(iter(earlier(kind="request.approved")), None)
    others = earlier(kind=ENDORSED, after=round_before.seq if round_before else 0)
    on_that_card = (yes for yes in others if yes.body["binding"] == last.body["binding"])
    is_open = last.kind == ENDORSED
    return [last, *(yes for yes in on_that_card if is_open or yes.body["by"] in last.body["approvers"])]


def latest_yes(request: Request) -> Event | None:
    """An approval, or one person's part of the next."""
    said = filter(None, map(request.latest, ("request.approved", ENDORSED)))
    return max(said, key=attrgetter("seq"), default=None)


def _last_words(events: Iterable[Event]) -> dict[str, Event]:
    return {event.body["by"]: event for event in events}


def _choice(event: Event, skipped: list[str]) -> str:
    if event.kind == LEFT_OUT:
        return f"{event.body['by']} approved its group leaving out all its items."
    named = one_line(", ".join(map(redact_text, skipped)), 200) or "nothing"
    return f"{event.body['by']} approved it leaving out {named}."


def _holds_role(member: Member, demand: Approval) -> bool:
    return not demand.role or not set(demand.role).isdisjoint(member.roles)
