"""A connected workspace's errands, as its server has them."""

from dataclasses import asdict
from typing import Any

from nightlatch.approvals.requests import Stage
from nightlatch.guard.errands import Attempt, Errand, Survey
from nightlatch.guard.remote import Remote, read_reply, spell_effect
from nightlatch.ledger.calls import essence
from nightlatch.model.calls import SHELL, Call, Outcome
from nightlatch.model.verdicts import Verdict


class RemoteErrands:
    def __init__(self, remote: Remote) -> None:
        self._remote, self._gate = remote, remote.gate
        self._running: dict[str, str] = {}

    def waiting(self, *, approved_only: bool) -> list[Errand]:
        listed = self._remote.client.get("errands", approved_only=approved_only, **self._remote.place)
        if listed["errands"] and listed["policy"] != self._gate.policies.in_force().version:
            self._remote.follow_policy()
        errands = (
            Errand(
                fields["id"],
                Stage(fields["status"]),
                Call(SHELL, fields["args"], run=fields["run"], cwd=fields["cwd"]),
                fields["process"] and tuple(fields["process"]),
            )
            for fields in listed["errands"]
        )
        return [errand for errand in errands if self._was_asked_here(errand)]

    def resurvey(self, errand: Errand, survey: Survey) -> None:
        self._post(errand, "survey", _spell(survey))

    def collect(self, errand: Errand, survey: Survey, attempt: Attempt) -> Verdict | None:
        claim = {"action": attempt.action, "process": attempt.process, "rollback": attempt.fields["rollback"]}
        reply = self._post(errand, "collection", {**_spell(survey), **claim})["verdict"]
        if reply is None:
            return None
        judge = self._gate.judge
        foreseen = judge.judge(
            judge.examine(errand.call, self._gate.policies.in_force(), None, survey.effects)
        )
        judged = foreseen._replace(verdict=read_reply(reply, foreseen.verdict))
        self._remote.record_allowed(judged, attempt.action, {**attempt.fields, "request": errand.id})
        self._running[errand.id] = attempt.action
        return judged.verdict

    def hand_back(self, errand: Errand, why: str) -> None:
        self._post(errand, "return", {"why": why})

    def finish(self, errand: Errand, outcome: Outcome | None) -> None:
        self._post(errand, "ending", {"outcome": outcome and asdict(outcome)})
        action = self._running.pop(errand.id, "")
        if outcome and action:
            self._gate.report(errand.call, outcome, action)

    def _was_asked_here(self, errand: Errand) -> bool:
        """So that neither the server nor another holder of the token can put a command on this machine."""
        ledger = self._gate.ledger
        wanted = (errand.id, ledger.fingerprint(*essence(errand.call)), errand.call.cwd)
        holds = ledger.events(run=errand.call.run, kind="call", containing=errand.id, newest_first=True)
        return any(
            (e.body.get("request"), e.body.get("fingerprint"), e.body.get("cwd", "")) == wanted for e in holds
        )

    def _post(self, errand: Errand, step: str, body: dict[str, Any]) -> Any:
        return self._remote.client.post(f"errands/{errand.id}/{step}", {**self._remote.place, **body})


def _spell(survey: Survey) -> dict[str, Any]:
    return {"effects": list(map(spell_effect, survey.effects)), "touches": survey.touches}
