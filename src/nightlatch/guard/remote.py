"""The gate of a workspace that holds only an agent's token.

The call is analysed here and decided by the team's server. The restore point, and a copy of the verdict for
`undo` to find, stay in this machine's own ledger. No answer from the server means no call.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from nightlatch.approvals.members import OWNER
from nightlatch.approvals.previews import Declared
from nightlatch.guard import messages, receipts
from nightlatch.guard.admission import Answer, held
from nightlatch.guard.judge import Examined, Judged
from nightlatch.guard.outbox import Outbox
from nightlatch.guard.team_client import PolicyChanged, TeamClient
from nightlatch.ledger.connection import Connection
from nightlatch.ledger.ledger import new_id
from nightlatch.ledger.stores import machine_name
from nightlatch.model.calls import Call, Outcome
from nightlatch.model.effects import Effect, Level
from nightlatch.model.errors import NightlatchError, Refusal, Unavailable
from nightlatch.model.events import Event
from nightlatch.model.people import TOKEN_VARIABLE
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy.decide import asks_provenance
from nightlatch.undo.actions import Action, Status, load_action

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate

_OUTPUT_SENT = 2000
_MOST_CHANGES_SENT = 1000
_DECLARED = (
    "preview",
    "digest",
    "divisible",
    "sensitive",
    "cascades",
    "lost_with",
    "tables",
    "unlisted",
    "outcome",
    "item_outcomes",
    "aim",
    "unread",
)


class Remote:
    def __init__(self, gate: "Gate", connection: Connection) -> None:
        self.gate, self.connection = gate, connection
        self.client = TeamClient(connection)
        self._outbox = Outbox(gate.ledger, self.client)
        self.place = {"machine": machine_name(gate.ledger.chain.state), "checkout": gate.ledger.workspace}

    def follow_policy(self) -> None:
        self.gate.policies.follow(self.client.get("policy")["text"], self.connection.server)

    def ask(self, call: Call, declared: Declared | None, effects: tuple[Effect, ...]) -> Answer:
        try:
            return self._ask(call, declared, effects)
        except PolicyChanged:
            self.follow_policy()
            return self._ask(call, declared, effects)

    def _ask(self, call: Call, declared: Declared | None, effects: tuple[Effect, ...]) -> Answer:
        gate = self.gate
        examined = gate.judge.examine(call, gate.policies.in_force(), declared, effects)
        if declared:
            receipts.raise_if_repeated(gate.ledger, call, examined.fingerprint)
        foreseen = gate.judge.judge(examined)
        if foreseen.verdict.decision is Decision.DENY and (foreseen.facts.stopped or foreseen.facts.frozen):
            return self._refuse(foreseen, new_id())  # this machine's own switches still count
        self._outbox.flush(call.run)
        reply = self.client.post("verdicts", self._question(examined, foreseen.verdict), key=new_id())
        judged = foreseen._replace(verdict=read_reply(reply, foreseen.verdict))
        if judged.verdict.decision is Decision.ALLOW:
            self._allow(judged, reply["id"])
            return Answer(
                reply["id"], judged.verdict, only=None if reply["only"] is None else tuple(reply["only"])
            )
        if judged.verdict.decision is Decision.DENY:
            return self._refuse(judged, reply["id"])
        with gate.ledger.transaction():
            gate.judge.record(judged, {"request": reply["id"]}, event_id=new_id())
        return held(reply["id"], examined, judged.verdict)

    def _question(self, examined: Examined, foreseen: Verdict) -> dict[str, Any]:
        """What the call touches leaves this machine only if a card is likely to need it."""
        call, declared = examined.call, examined.declared
        analysis = {
            **self.place,
            "policy": examined.edition.version,
            "effects": list(map(spell_effect, examined.effects)),
            "touches": self.gate.survey(examined) if foreseen.decision is Decision.HOLD else [],
            "acts": call.acts,
            "background": call.background,
        }
        tool = declared and {name: value for name in _DECLARED if (value := getattr(declared, name))}
        return {
            "tool": call.tool,
            "args": call.args,
            "run": call.run,
            "cwd": call.cwd,
            "subagent": call.subagent,
            "declared": tool,
            "analysis": analysis,
        }

    def _refuse(self, judged: Judged, event_id: str) -> Answer:
        subject = f"refusal:{judged.examined.call.run}"
        with self.gate.ledger.transaction():
            self.gate.judge.record(judged, {}, event_id=event_id, subject=subject, status="refused")
        return Answer(event_id, judged.verdict, messages.denied(judged.verdict))

    def _allow(self, judged: Judged, event_id: str) -> None:
        try:
            acts = judged.verdict.level > Level.L0 or judged.verdict.observed is not None
            self.record_allowed(judged, event_id, self.gate.save(judged.examined) if acts else None)
        except Exception as error:
            with suppress(NightlatchError):
                self.client.post(
                    f"verdicts/{event_id}/result", {"ok": False, "output": f"It did not run: {error}"}
                )
            raise

    def record_allowed(self, judged: Judged, event_id: str, saved: Mapping[str, Any] | None) -> None:
        """`saved` is None for a call that changes nothing."""
        ledger, examined, extra = self.gate.ledger, judged.examined, dict(saved or {})
        subject, status = ("", "") if saved is None else (f"action:{event_id}", Status.OPEN)
        with ledger.transaction():
            if examined.declared:
                receipts.raise_if_repeated(ledger, examined.call, examined.fingerprint)
                receipts.open_receipt(ledger, examined.call, examined.fingerprint)
                extra |= {"undo": examined.declared.undo} if examined.declared.undo else {}
            self.gate.judge.record(judged, extra, event_id=event_id, subject=subject, status=status)

    def report(self, result: Event, outcome: Outcome, *, untrusted: bool) -> None:
        """The output goes whole only where a rule asks where an argument came from."""
        if result.body["call"] is None:
            return
        output = outcome.output
        if not asks_provenance(self.gate.policies.in_force().policy):
            output = result.body["output"] if outcome.ok else output[-_OUTPUT_SENT:]
        body = {
            **asdict(replace(outcome, output=output)),
            "untrusted": untrusted,
            "changes": result.body.get("changes", [])[:_MOST_CHANGES_SENT],
        }
        self._outbox.send(result.run, result.body["call"], body)

    def report_undoing(self, action: Action) -> bool:
        """Returns whether the server has heard. If not, the team just goes on listing the action."""
        if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):  # it takes a person's word
            return False
        heard = True
        for name in action.undoes or (action.id,):
            if (now := load_action(self.gate.ledger, name)) and not now.undoes:
                undoing: dict[str, object] = {"undone": now.status is Status.UNDONE}
                if veto := now.marks.get("action.vetoed"):
                    undoing |= {"veto": veto.body["reason"], "told": True}
                try:
                    TeamClient(Connection(self.connection.server, token)).post(
                        f"verdicts/{name}/undoing", undoing
                    )
                except NightlatchError:
                    heard = False
            elif now:
                heard &= self.report_undoing(now)
        return heard

    def news(self, run: str) -> list[str]:
        with suppress(Unavailable):  # it keeps, and the run's first call will say what is wrong
            return list(self.client.post("news", {"run": run, "machine": self.place["machine"]})["news"])
        return []

    def note_task(self, run: str, text: str) -> None:
        """A person's words stay on this machine unless a rule needs them."""
        if asks_provenance(self.gate.policies.in_force().policy):
            with suppress(Unavailable):  # without them more is held, never less
                self.client.post("task", {"run": run, "text": text})

    def add_usage(self, run: str, money: Decimal | None, tokens: int | None) -> None:
        usage = {"run": run, "money": None if money is None else str(money), "tokens": tokens}
        self.client.post("usage", usage, key=new_id())

    def explain(self, name: str, why: str, if_declined: str) -> None:
        self.client.post(
            f"requests/{quote(name, safe='')}/explanation", {"why": why, "if_declined": if_declined}
        )

    def require_owner(self, token: str, deed: str) -> None:
        bearer = TeamClient(Connection(self.connection.server, token)).get("me") if token else {"roles": ()}
        if OWNER not in bearer["roles"]:
            raise Refusal(
                f"Only an owner of the team may {deed}. An owner signs in by setting {TOKEN_VARIABLE}."
            )


def spell_effect(effect: Effect) -> dict[str, Any]:
    return {**asdict(effect), "level": effect.level.label}


def read_reply(reply: Mapping[str, Any], foreseen: Verdict) -> Verdict:
    return Verdict(
        Decision(reply["verdict"]),
        Level.from_label(reply["level"]),
        reply["rule"],
        reply["reason"],
        reply["undoable"],
        foreseen.effects,
        reply["observed"] and Decision(reply["observed"]),
    )
