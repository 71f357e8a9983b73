"""The person's side of a request: see its card, then approve, reject or edit it."""

import json
import os
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from nightlatch.approvals.binding import Binding, Touched
from nightlatch.approvals.cards import Card, describe_stage, make_card
from nightlatch.approvals.requests import (
    KEPT_SECONDS,
    UNDECIDED,
    Original,
    Request,
    Stage,
    earlier_request,
    get_request,
)
from nightlatch.approvals.survey import depends_on_workspace, survey
from nightlatch.guard.admission import record_hold
from nightlatch.guard.carrying_out import CarriedOut, carry_out
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Examined, Judged
from nightlatch.guard.outside import Outside
from nightlatch.ledger.calls import call_fields, read_verdict
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.people import person
from nightlatch.model.verdicts import Decision
from nightlatch.undo.actions import find_actions, title

_MOST_FILES_LISTED = 200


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
class _Look:
    """A request as things stand now."""

    original: Original
    judged: Judged
    binding: Binding


class Desk:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._ledger = gate.ledger

    def show(self, request: Request) -> Card:
        if request.stage not in UNDECIDED:
            return make_card(request, read_verdict(request.asked), None)
        return self.present(request).card

    def present(self, request: Request) -> Showing:
        """From here on, an approval is for the state that this card shows."""
        return self._present(request, self._look(request))

    def approve(
        self,
        request: Request,
        on_output: Callable[[str], None],
        *,
        only: Collection[str] | None = None,
        showing: str | None = None,
    ) -> CarriedOut | None:
        """Carries out a shell command. Any other call is let through, once, when the agent makes it again.

        `showing` is the id of the showing that the person answers. Without it, that is the latest.
        """
        self.require_undecided(request)
        look = self._look(request)
        if look.judged.verdict.decision is Decision.DENY:
            raise Refusal(f"Request {request.id} cannot be approved now. {look.judged.verdict.reason}")
        if changes := self._changes(request, look, showing):
            raise Stale(changes, self._present(request, look))
        if only is not None and not (look.original.declared and look.original.declared.divisible):
            raise NightlatchError("This call cannot be approved in part.")

        def claim(stage: Stage, extra: dict[str, object]) -> Judged:
            """In the transaction that acts on it, so that of racing approvals one wins."""
            current = request.reloaded()
            self.require_undecided(current)
            judged = self._judge(request, look.judged)
            if judged.verdict.decision is Decision.DENY or (
                current.asked.body["original"] != request.asked.body["original"]
                or judged.binding(list(look.binding.touches)) != look.binding
            ):
                raise Refusal(f"Request {request.id} changed while it was being approved. Look at it again.")
            binding = self._ledger.keep(look.binding.encode(), KEPT_SECONDS)
            request.note("request.approved", {"by": person(), "binding": binding, **extra}, stage)
            return judged

        if look.original.is_command:
            return carry_out(self._gate, request, look.judged, claim, on_output)
        with self._ledger.transaction():
            expires = time.time() + look.judged.examined.edition.policy.approvals.expire_seconds
            part = (
                {}
                if only is None
                else {"only": self._ledger.keep(json.dumps(list(only)).encode(), KEPT_SECONDS)}
            )
            claim(Stage.APPROVED, {"expires": expires, **part})
            extent = "" if only is None else f", for {len(only)} of its items"
            request.tell(
                f"was approved{extent}. Make the same call again, with the same arguments: it runs once.",
                invites_retry=True,
            )
        return None

    def reject(self, request: Request, reason: str) -> None:
        with self._ledger.transaction():
            current = request.reloaded()
            if current.stage is not Stage.APPROVED:
                self.require_undecided(current)
            told = request.tell(f"was rejected, and did not run. The reason: {reason}")
            request.note("request.rejected", {"by": person(), "reason": reason, "told": told}, Stage.REJECTED)

    def edit(self, request: Request, call: Call, reason: str) -> Request | None:
        """Sends a call back with changes. Returns the request for the new call, if that needs approving."""
        original = request.original()
        declared = original.declared and replace(original.declared, preview=None, digest="", divisible=False)
        examined, touches = self._examine(Original(call, (), declared))
        with self._ledger.transaction():
            self.require_undecided(request.reloaded())
            judged = self._gate.judge.judge(examined)
            if judged.verdict.decision is Decision.DENY:
                raise Refusal(
                    f"The edited call would be refused, so the request stands. {judged.verdict.reason}"
                )
            if examined.fingerprint == request.asked.body["fingerprint"]:
                raise NightlatchError("The edited call is the same as the one that was asked for.")
            new_id = ""
            # Nobody would make a command again, so even a harmless one waits here to be carried out.
            if judged.verdict.decision is Decision.HOLD or (call.tool == SHELL and not declared):
                twin = earlier_request(self._ledger, call, examined.fingerprint)
                held = judged.overruled(Decision.HOLD, judged.verdict.reason)
                merged = twin if twin and twin.stage in UNDECIDED else None
                new_id = record_hold(self._ledger, self._gate.judge, held, touches, merged)
            next_step = f"That is now request {new_id}." if new_id else "Make that call instead."
            change = f"`{title(call_fields(call))}`{f' ({reason})' if reason else ''}"
            told = request.tell(f"did not run, and was sent back as {change}. {next_step}")
            request.note("request.edited", {"by": person(), "into": new_id, "told": told}, Stage.EDITED)
        return get_request(self._ledger, new_id) if new_id else None

    def _look(self, request: Request) -> _Look:
        original = request.original()
        examined, touches = self._examine(original)
        judged = self._gate.judge.judge(examined, waited=time.time() - request.asked.at)
        if original.is_command and depends_on_workspace(examined.effects, self._ledger.workspace):
            touches.append(self._workspace(request))
        return _Look(original, judged, judged.binding(touches))

    def _examine(self, original: Original) -> tuple[Examined, list[Touched]]:
        """As it would run: a command in the person's hands, and any other call in the agent's."""
        call, edition = replace(original.call, env=os.environ), self._gate.policies.in_force()
        known = original.effects if original.declared else ()
        outside = Outside.of(self._ledger, call.run) if original.is_command else None
        effects = outside.effects(call, edition.policy) if outside else known
        examined = self._gate.judge.examine(call, edition, original.declared, effects)
        touches = survey(examined.effects, original.declared, self._ledger.workspace)
        return examined, list(dict.fromkeys((*touches, *(outside.touches(examined) if outside else ()))))

    def _judge(self, request: Request, judged: Judged) -> Judged:
        examined = replace(judged.examined, edition=self._gate.policies.in_force())
        return self._gate.judge.judge(examined, waited=time.time() - request.asked.at)

    def _workspace(self, request: Request) -> Touched:
        points = self._gate.recorder.points
        now = points.take().id
        actions = find_actions(self._ledger, run=request.run)
        start = next((action.before for action in actions if points.has(action.before)), now)
        files = [
            f"{change.name} ({change.what})" for change in points.changes(start, now) if not change.is_git
        ]
        lines = (f"{len(files)} changed since the run began", *files[:_MOST_FILES_LISTED])
        return Touched("Workspace files, which it may run or send", lines, now, from_showing=True)

    def _changes(self, request: Request, look: _Look, showing: str | None) -> list[str]:
        if request.stage is Stage.EXPIRED:
            return ["The request had expired. It is pending again, with this card."]
        if showing is None:
            shown = request.latest("request.shown")
        else:
            shown = self._ledger.event(id=showing, kind="request.shown")
            if shown is None or shown.subject != f"request:{request.id}":
                raise Refusal(f"That approval was not made from a card of request {request.id}.")
        return look.binding.changes_since(request.binding(shown or request.asked), shown=shown is not None)

    def _present(self, request: Request, look: _Look) -> Showing:
        with self._ledger.transaction():
            if request.reloaded().stage is Stage.EXPIRED:
                expires = time.time() + look.judged.examined.edition.policy.approvals.expire_seconds
                request.note("request.renewed", {"by": person(), "expires": expires}, Stage.PENDING)
            binding = self._ledger.keep(look.binding.encode(), KEPT_SECONDS)
            shown = request.note("request.shown", {"by": person(), "binding": binding})
        divisible = bool(look.original.declared and look.original.declared.divisible)
        card = make_card(request.reloaded(), look.judged.verdict, look.binding, divisible=divisible)
        return Showing(shown.id, card)

    @staticmethod
    def require_undecided(request: Request) -> None:
        if request.outcome_unknown:
            raise Refusal(
                f"Request {request.id}: outcome unknown. It was being carried out when Nightlatch stopped, "
                "and is never run again. Check by hand whether it took effect."
            )
        if request.stage not in UNDECIDED:
            raise Refusal(f"Request {request.id} is already {describe_stage(request)}.")
