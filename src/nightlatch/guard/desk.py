"""The person's side of a request: see its card, then approve, reject or edit it."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nightlatch.approvals import cautions, refusals
from nightlatch.approvals.bearings import (
    asked_before,
    joint_totals,
    left_out_beside,
    left_out_of_group,
    server_of,
    unread_settings,
    unusable_approval,
)
from nightlatch.approvals.cards import Card, describe_stage, make_card, recorded_verdict
from nightlatch.approvals.groups import is_group
from nightlatch.approvals.items import keep_chosen, not_left_out
from nightlatch.approvals.quorum import ENDORSED, LEFT_OUT, Quorum
from nightlatch.approvals.requests import (
    KEPT_SECONDS,
    UNDECIDED,
    Request,
    Stage,
    earlier_request,
    get_request,
)
from nightlatch.approvals.since import (
    earlier_approval,
    ends_a_no,
    outcome,
    overtaken_by_policy,
    reason_covered,
    reason_gone,
    what_may_pass,
)
from nightlatch.guard.admission import record_hold
from nightlatch.guard.carrying_out import CarriedOut, carry_out
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Judged
from nightlatch.guard.looks import Look, binding_of, examine_here, judge_now, look_at
from nightlatch.guard.stakes import unbound_attachments
from nightlatch.ledger.calls import call_fields, essence
from nightlatch.ledger.ledger import new_id
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import Call
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.events import Event
from nightlatch.model.people import person
from nightlatch.model.verdicts import Decision
from nightlatch.policy.entries import Approval
from nightlatch.undo.actions import title


@dataclass(frozen=True)
class Showing:
    """A card as it was shown once. A person may have several of one request open."""

    id: str
    card: Card


class Stale(Refusal):
    """The card no longer describes the call. Raising this counts as showing the fresh one."""

    def __init__(self, changes: list[str], fresh: Showing) -> None:
        super().__init__(
            f"Request {fresh.card.id} was not approved: things have changed since its card was made."
        )
        self.changes = [redact_text(change) for change in changes]
        self.fresh = fresh


@dataclass(frozen=True)
class Pending:
    """The person's yes is recorded, and the call has not run."""

    text: str
    needs: int = 0
    """How many more people have to approve it."""
    machine: str = ""
    """The one that is to carry it out, now that all have."""


class Desk:
    def __init__(self, gate: Gate, named: str = "") -> None:
        """`named` is the id that the person gave. That of a group is kept with each approval."""
        self._group = {"group": named} if is_group(named) else {}
        self._gate = gate
        self._ledger = gate.ledger

    def show(self, request: Request) -> Card:
        if request.stage not in UNDECIDED:
            return self.as_recorded(request)
        return self.present(request).card

    def as_recorded(self, request: Request) -> Card:
        """Judges nothing and records nothing."""
        is_unused = request.stage is Stage.APPROVED
        notes = overtaken_by_policy(request, self._gate.policies.in_force().version) if is_unused else ()
        approval = request.latest("request.approved") if is_unused else None
        is_kept = approval and self._ledger.fetch(approval.body["binding"])
        binding = request.binding(approval) if approval and is_kept else None
        return make_card(request, recorded_verdict(request), binding, notes=(*notes, *outcome(request)))

    def present(self, request: Request) -> Showing:
        """From here on, an approval is for the state that this card shows."""
        return self._present(request, look_at(self._gate, request))

    def about_group(self, requests: Sequence[Request]) -> list[str]:
        """What no member's card says."""
        return list(joint_totals(requests, self._gate.policies.in_force().policy)) if requests[1:] else []

    def approve(
        self,
        request: Request,
        on_output: Callable[[str], None],
        *,
        only: Collection[str] | None = None,
        showing: str | None = None,
    ) -> CarriedOut | Pending | None:
        """Carries out a shell command. Any other call is let through, once, when the agent makes it again.

        `showing` is the id of the showing that the person answers. Without it, that is their latest.
        """
        self.require_undecided(request)
        look = look_at(self._gate, request)
        self.require_undecided(request.reloaded())  # or a rival approval's work would read as a change
        if look.judged.verdict.decision is Decision.DENY:
            raise Refusal(f"Request {request.id} cannot be approved now. {look.judged.verdict.reason}")
        self._quorum(request, look).require_a_say()
        if changes := self._changes(request, look, showing):
            raise Stale(changes, self._present(request, look))
        if only is None:  # it may be back in the queue for a reason that has nothing to do with its items
            only = not_left_out(request, look.original.declared)
        if only is not None and not (look.original.declared and look.original.declared.divisible):
            raise NightlatchError("This call cannot be approved in part.")
        runs_here = look.original.is_command and request.is_from_here
        with self._ledger.transaction():
            _, yes, lacking = self._say_yes(request, look, only)
            if lacking:
                return self._endorse(request, look, yes, only, lacking)
            shown, quorum = self._shown(request, showing), self._quorum(request, look)
            seen_to = shown.seq if shown and shown.body["by"] == person() else 0
            unheard = quorum.overruled(look.original.declared, only, after=seen_to)
            if not (runs_here or unheard):
                return self._leave_approved(request, look, {**yes, "shown": shown is not None}, only)
        if unheard:
            raise Stale(unheard, self._present(request, look))

        def claim(started: Mapping[str, object]) -> Judged:
            judged, yes, lacking = self._say_yes(request, look, None)
            if lacking:
                raise _changed(request)
            request.note("request.approved", {**yes, **started}, Stage.RUNNING)
            return judged

        return carry_out(self._gate, request, look.judged, claim, on_output)

    def leave_out_all(self, request: Request) -> None:
        """For a member of a group: it goes on waiting, and its items are spared like any others."""
        self.require_undecided(request)
        look = look_at(self._gate, request)
        self._quorum(request, look).require_a_say()
        examined = look.judged.examined
        with self._ledger.transaction():
            self.require_undecided(request.reloaded())
            request.note(LEFT_OUT, {"by": person(), "only": keep_chosen(self._ledger, ())})
            cautions.note_skipped(request, examined.attempt, (), examined.edition.policy)

    def _say_yes(
        self, request: Request, look: Look, only: Collection[str] | None
    ) -> tuple[Judged, dict[str, Any], list[Approval]]:
        """In the transaction that acts on it, so that of racing approvals one wins."""
        current = request.reloaded()
        self.require_undecided(current)
        judged = judge_now(self._gate, look.judged.examined)
        if judged.verdict.decision is Decision.DENY or (
            current.asked.body["original"] != request.asked.body["original"]
            or binding_of(request, judged, list(look.binding.touches)) != look.binding
        ):
            raise _changed(request)
        yes: dict[str, Any] = {
            "by": person(),
            "binding": self._ledger.keep(look.binding.encode(), KEPT_SECONDS),
            **self._group,
        }
        if only is not None:
            yes["only"] = keep_chosen(self._ledger, only)
        quorum = self._quorum(current, look)
        quorum.require_a_say()
        yes["approvers"] = list(dict.fromkeys((*quorum.agreeing(only), person())))
        return judged, yes, quorum.lacking(yes["approvers"])

    def _leave_approved(
        self, request: Request, look: Look, yes: dict[str, Any], only: Collection[str] | None
    ) -> Pending | None:
        policy = look.judged.examined.edition.policy
        yes["expires"] = time.time() + policy.approvals.expire_seconds
        if look.original.is_command and request.asker.runs_errands:
            request.note("request.approved", {**yes, "errand": True}, Stage.APPROVED)
            machine = request.asker.machine
            return Pending(f"Approved {request.id}. It runs once, on {machine}.", machine=machine)
        request.note("request.approved", yes, Stage.APPROVED)
        cautions.note_skipped(request, look.judged.examined.attempt, only, policy)
        extent = "" if only is None else f", for {len(only)} of its items"
        request.tell(
            f"was approved{extent}. Make the same call again, with the same arguments: it runs once."
            + request.where_arguments_are,
            invites_retry=True,
        )
        return None

    def _endorse(
        self,
        request: Request,
        look: Look,
        yes: dict[str, Any],
        only: Collection[str] | None,
        lacking: list[Approval],
    ) -> Pending:
        request.note(ENDORSED, yes)
        quorum, examined = self._quorum(request, look), look.judged.examined
        cautions.note_skipped(request, examined.attempt, quorum.common_items(), examined.edition.policy)
        text = (
            f"Your approval of {request.id} is recorded. It still needs {'; and '.join(map(str, lacking))}."
        )
        text += quorum.disagreement(look.original.declared, only)
        return Pending(text, needs=max(demand.people for demand in lacking))

    def _quorum(self, request: Request, look: Look) -> Quorum:
        seconds = look.judged.examined.edition.policy.approvals.expire_seconds
        binding = self._ledger.chain.payloads.digest(look.binding.encode())
        return Quorum.of(request, look.judged.demands, binding, seconds)

    def reject(self, request: Request, reason: str) -> None:
        with self._ledger.transaction():
            current = request.reloaded()
            if current.stage is not Stage.APPROVED:
                self.require_undecided(current)
            told = request.tell(f"was rejected, and did not run. The reason: {reason}")
            request.note("request.rejected", {"by": person(), "reason": reason, "told": told}, Stage.REJECTED)
            self._gate.hold_in_other_runs(request, reason)

    def edit(self, request: Request, call: Call, reason: str) -> Request | None:
        """Sends a call back with changes. Returns the request for the new call, if that needs approving.

        Only the machine that asked can analyse the new call, and only the agent's program can describe it.
        Without those, a card would not say what the call does, so the agent is told to make it.
        """
        original = request.original()
        if essence(call) == essence(original.call):
            raise NightlatchError("The edited call is the same as the one that was asked for.")
        if not request.is_from_here:
            with self._ledger.transaction():
                self.require_undecided(request.reloaded())
                self._send_back(request, call, reason, "")
            return None
        edited = original.edited(call)
        declared = edited.declared
        examined, touches = examine_here(self._gate, edited)
        examined = examined._replace(asker=replace(examined.asker, requesters=_authors(request)))
        with self._ledger.transaction():
            self.require_undecided(request.reloaded())
            judged = self._gate.judge.judge(examined, for_person=True)
            if judged.verdict.decision is Decision.DENY:
                raise Refusal(
                    f"The edited call would be refused, so the request stands. {judged.verdict.reason}"
                )
            into, twin = "", earlier_request(self._ledger, call, examined.fingerprint, declared=declared)
            is_approved = twin is not None and twin.stage is Stage.APPROVED
            needs_a_yes = judged.verdict.decision is Decision.HOLD and not is_approved
            # Nobody would make a command again, so even a harmless one waits here to be carried out.
            if (needs_a_yes and original.vouches_for(call)) or edited.is_command:
                held = judged.overruled(Decision.HOLD, judged.verdict.reason)
                merged = twin if twin and twin.stage in UNDECIDED else None
                # The agent's own work moves some things all night, so those are bound once the card is shown.
                bound = [touched for touched in touches if not touched.from_showing]
                into = record_hold(self._ledger, self._gate.judge, held, bound, merged, event_id=new_id())
            self._send_back(request, call, reason, into)
        return get_request(self._ledger, into) if into else None

    def _send_back(self, request: Request, call: Call, reason: str, into: str) -> None:
        next_step = f"That is now request {into}." if into else "Make that call instead."
        change = f"`{title(call_fields(call))}`{f' ({reason})' if reason else ''}"
        told = request.tell(f"did not run, and was sent back as {change}. {next_step}")
        awaits = self._ledger.fingerprint(*essence(call))
        edit = {"by": person(), "into": into, "told": told, "awaits": awaits, "authors": _authors(request)}
        request.note("request.edited", edit, Stage.EDITED)
        self._gate.hold_in_other_runs(request, f"it was sent back as {change}")

    def _changes(self, request: Request, look: Look, showing: str | None) -> list[str]:
        if request.stage is Stage.EXPIRED:
            return ["The request had expired. It is pending again, with this card."]
        shown, approval = self._shown(request, showing), request.latest("request.approved")
        if showing and shown and approval and approval.seq > shown.seq:  # which may have left other items out
            return ["It has been approved since, and has come back to the queue."]
        return look.binding.changes_since(request.binding(shown or request.asked), shown=shown is not None)

    def _shown(self, request: Request, showing: str | None) -> Event | None:
        subject = f"request:{request.id}"
        if showing is None:
            showings = self._ledger.events(subject=subject, kind="request.shown", newest_first=True)
            return next((event for event in showings if event.body["by"] == person()), None)
        shown = self._ledger.event(id=showing, kind="request.shown")
        if shown is None or shown.subject != subject:
            raise Refusal(f"That approval was not made from a card of request {request.id}.")
        return shown

    def _present(self, request: Request, look: Look) -> Showing:
        with self._ledger.transaction():
            if request.reloaded().stage is Stage.EXPIRED:
                request.renew(look.judged.examined.edition.policy.approvals.expire_seconds)
            binding = self._ledger.keep(look.binding.encode(), KEPT_SECONDS)
            shown = request.note("request.shown", {"by": person(), "binding": binding})
        current, policy = request.reloaded(), look.judged.examined.edition.policy
        quorum = self._quorum(request, look)
        # A skip may hold the agent's call, though not the person who decides on this card.
        for_agent = self._gate.judge.judge(look.judged.examined)
        needless = (
            look.judged.verdict.decision is Decision.ALLOW and for_agent.verdict.decision is not Decision.HOLD
        )
        may_pass = not needless and refusals.may_pass(look.judged.examined.attempt, look.judged.facts, policy)
        card = make_card(
            current,
            look.judged.verdict,
            look.binding,
            declared=look.original.declared,
            quorum=quorum,
            needless=needless,
            may_pass=may_pass,
            notes=(
                *server_of(current),
                *asked_before(current, look.judged.verdict),
                *(reason_gone(current, look.judged.verdict) if needless else ()),
                *reason_covered(current, look.judged.verdict),
                *((what_may_pass(look.judged.verdict),) if may_pass else ()),
                *earlier_approval(current, look.original.declared),
                *ends_a_no(self._ledger, look.judged.examined.attempt, look.judged.verdict),
                *joint_totals([current], policy),
                *unusable_approval(current),
                *left_out_of_group(current),
                *left_out_beside(current, for_agent.facts, look.judged.facts),
                *quorum.unlisted_choices(look.original.declared),
                *unread_settings(look.original.declared),
                *unbound_attachments(look.original, request.ledger.workspace),
            ),
        )
        return Showing(shown.id, card)

    @staticmethod
    def require_undecided(request: Request) -> None:
        if request.outcome_unknown:
            raise Refusal(
                f"Request {request.id}: outcome unknown. It was being carried out when Nightlatch stopped, "
                "and is never run again. Check by hand whether it took effect."
            )
        if request.stage not in UNDECIDED:
            withdrawal = request.latest("request.withdrawn")
            why = f" {withdrawal.body['reason']}" if withdrawal else ""
            raise Refusal(f"Request {request.id} is already {describe_stage(request)}.{why}")


def _authors(edited: Request) -> tuple[str, ...]:
    return (*edited.asker.requesters, person())


def _changed(request: Request) -> Refusal:
    return Refusal(f"Request {request.id} changed while it was being approved. Look at it again.")
