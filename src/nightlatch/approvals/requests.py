"""A request is a held call. This is its life in the ledger.

pending ─┬─ approved ── used | pending     a tool's call, which the agent makes again, unless things move
         ├─ running ─── done | failed      a shell command, which `approve` carries out
         ├─ approved ── running | pending  another machine's command, which that carries out or hands back
         ├─ rejected | edited | withdrawn
         └─ expired ─── pending            with a fresh card
"""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from nightlatch.approvals import news
from nightlatch.approvals.binding import Binding, Touched
from nightlatch.approvals.previews import READS, Declared
from nightlatch.ledger.askers import Asker, queued_as
from nightlatch.ledger.calls import call_fields, effect_fields, read_call, read_effect
from nightlatch.ledger.connection import connection_of
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect
from nightlatch.model.errors import NightlatchError, NotFound, Refusal
from nightlatch.model.events import Event, Subject
from nightlatch.model.people import person
from nightlatch.undo.actions import Status, carried_out_as, title

KEPT_SECONDS = 30 * 86400
"""How long the exact call is kept, and so how long an expired request can be renewed."""

_UNHEARD_SECONDS = 3600
_LONGEST_TITLE = 200


class Stage(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    USED = "used"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    REJECTED = "rejected"
    EDITED = "edited"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"


UNDECIDED = (Stage.PENDING, Stage.EXPIRED)
NOES = ("request.rejected", "request.edited", "request.mistaken")
"""The events in which a person says no."""


@dataclass(frozen=True)
class Original:
    """The call exactly as it was made, secrets and all. Kept encrypted, and never shown."""

    call: Call
    effects: tuple[Effect, ...]
    declared: Declared | None

    def encode(self) -> bytes:
        fields = {
            "call": call_fields(self.call),
            "effects": [effect_fields(effect) for effect in self.effects],
            "declared": self.declared and asdict(self.declared),
        }
        return json.dumps(fields).encode()

    @classmethod
    def decode(cls, data: bytes, run: str) -> "Original":
        fields = json.loads(data)
        declared = fields["declared"] and Declared.from_json(fields["declared"])
        return cls(read_call(fields["call"], run), tuple(map(read_effect, fields["effects"])), declared)

    @property
    def is_command(self) -> bool:
        """A host's shell command, which Nightlatch can carry out itself."""
        return self.call.tool == SHELL and self.declared is None

    @property
    def is_statement(self) -> bool:
        """Of the SQL tool, which finds its own effect."""
        is_own = self.declared is not None and self.call.tool != SHELL
        return is_own and any(effect.rule.startswith("data.") for effect in self.effects[:1])

    def vouches_for(self, edited: Call) -> bool:
        """Whether a card could be true. A preview is of one call, and a set-up of one tool."""
        if self.declared is None:
            return True
        if edited.tool != self.call.tool:
            return not self.declared.aims
        return not (self.is_statement or self.declared.preview)

    def edited(self, call: Call) -> "Original":
        """With what still holds for the call that a person has made of it. Empty effects get analysed."""
        if self.declared is None:
            return Original(call, (), None)
        declared = self.declared.without_items()
        if call.tool != self.call.tool:
            return Original(call, (), replace(declared, undo={}))
        if self.is_statement:
            return Original(call, (replace(self.effects[0], count=0, critical=False),), declared)
        return Original(
            call, () if call.tool == SHELL or call.acts else (declared.effect(call.tool),), declared
        )


@dataclass(frozen=True)
class Request:
    ledger: Ledger
    subject: Subject
    asked: Event
    """The latest time that the call was held."""

    @classmethod
    def load(cls, ledger: Ledger, subject: Subject) -> "Request":
        asked = ledger.event(subject=f"request:{subject.name}", kind="call")
        if asked is None:
            raise NightlatchError(f"Request {subject.name} has lost its events. Run `nightlatch verify`.")
        return cls(ledger, subject, asked)

    @property
    def id(self) -> str:
        return self.subject.name

    @property
    def run(self) -> str:
        return self.asked.run

    @property
    def server(self) -> str:
        """The MCP server whose tool it calls, if it came through the proxy."""
        kind, _, name = str(self.asked.body.get("agent", "")).partition(":")
        return name if kind == "mcp" else ""

    @property
    def predecessor(self) -> "Request | None":
        """The request that the same agent opened for the same call, last before this one."""
        same_call = self.ledger.requests_for(self.asked.body["fingerprint"])
        earlier = [it for it in same_call if it.opened < self.subject.opened and it.status not in UNDECIDED]
        for request in (Request.load(self.ledger, it) for it in reversed(earlier)):
            if all(request.asked.body.get(it) == self.asked.body.get(it) for it in ("agent", "aim")):
                return request
        return None

    @property
    def refused_twin(self) -> "Request | None":
        """The request for the same call, of any agent, that was decided last, if that was a no.

        A yes to another agent does not hide a no to this one.
        """
        same_call = self.ledger.requests_for(self.asked.body["fingerprint"])
        others = (Request.load(self.ledger, it) for it in same_call if it.name != self.id)
        place = (self.server, self.asked.body.get("aim"))
        alike = (it for it in others if (it.server, it.asked.body.get("aim")) == place)
        last = max(alike, key=Request._decided_at, default=None)
        if last is None or last.no:
            return last
        own = self.predecessor
        return own if own and own.no else None

    def _decided_at(self) -> int:
        decision = self.no or self.latest("request.approved")
        return decision.seq if decision and self.stage not in UNDECIDED else 0

    @property
    def no(self) -> Event | None:
        """A person's rejection or edit, or their word that approving it was a mistake."""
        return next(filter(None, map(self.latest, NOES)), None)

    def is_for(self, call: Call, asker: Asker) -> bool:
        """Given the same arguments. An approval is of no use on another machine, unless its run has moved."""
        asked, same_checkout = self.asked.body, self.asker.is_at(asker)
        if asked.get("agent", "") != call.agent:
            return False
        if call.tool == SHELL or call.acts:
            return same_checkout and asked.get("cwd", "") == call.cwd
        if same_checkout or self.run == call.run:
            return True
        task = queued_as(self.ledger, self.run)
        return bool(task) and task == queued_as(self.ledger, call.run)

    def is_declined_for(self, run: str) -> bool:
        """A no is for each run whose call was merged into the request."""
        return self.stage in (Stage.REJECTED, Stage.EDITED) and has_asked(self.ledger, run, self.id)

    def binds(self, touched: Touched, declared: Declared | None) -> bool:
        """An earlier release bound less, and what was approved under it still holds."""
        if "aim" not in self.asked.body:
            return not (declared and touched in declared.aims)
        return touched.title != READS or "set_up" in self.asked.body

    def is_aimed_like(self, declared: Declared | None) -> bool:
        aims = [aim for aim in declared.aims if self.binds(aim, declared)] if declared else []
        return bool(self.asked.body.get("aim", "") == _aim_of(self.ledger, aims))

    @property
    def asker(self) -> Asker:
        return Asker.of(self.ledger, self.asked)

    @property
    def is_from_here(self) -> bool:
        return self.asker.is_at(Asker.here(self.ledger))

    @property
    def surveyed(self) -> Event:
        """The latest word on its effects and what it touches, from the machine that asked."""
        again = self.latest("request.surveyed")
        return again if again and again.seq > self.asked.seq else self.asked

    @property
    def started(self) -> Event | None:
        """The event with which it began to be carried out."""
        return self.latest("request.collected") or self.latest("request.approved")

    @property
    def expires(self) -> float:
        renewed = self.latest("request.renewed")
        return float(max(self.asked.body["expires"], renewed.body["expires"] if renewed else 0))

    @property
    def stage(self) -> Stage:
        """A request is expired from the moment its time is up, before any event says so."""
        stage = Stage(self.subject.status)
        if stage is Stage.APPROVED and (approval := self.latest("request.approved")):
            return Stage.EXPIRED if time.time() > approval.body["expires"] else stage
        return Stage.EXPIRED if stage is Stage.PENDING and time.time() > self.expires else stage

    @property
    def outcome_unknown(self) -> bool:
        """The process that was carrying it out died on the way."""
        started = self.started if self.stage is Stage.RUNNING else None
        if started is None:
            return False
        if self.asker.machine == self.ledger.chain.machine:
            return not is_alive(*started.body["process"])
        return self.latest("request.lost") is not None or time.time() - started.at > _UNHEARD_SECONDS

    @property
    def is_undone(self) -> bool:
        names = carried_out_as(self.ledger, f"request:{self.id}")
        actions = filter(None, (self.ledger.subject("action", name) for name in names))
        return any(action.status == Status.UNDONE for action in actions)

    def latest(self, kind: str) -> Event | None:
        return self.ledger.event(subject=f"request:{self.id}", kind=kind)

    def original(self) -> Original:
        return Original.decode(self._fetch(self.surveyed.body["original"]), self.run)

    def original_if_kept(self) -> Original | None:
        try:
            return self.original()
        except Refusal:
            return None

    def binding(self, event: Event) -> Binding:
        return Binding.decode(self._fetch(event.body["binding"]))

    def note(self, kind: str, body: Mapping[str, Any], stage: Stage | None = None) -> Event:
        return self.ledger.append(kind, body, run=self.run, subject=f"request:{self.id}", status=stage or "")

    def renew(self, seconds: float) -> None:
        self.note("request.renewed", {"by": person(), "expires": time.time() + seconds}, Stage.PENDING)

    def explain(self, why: str, if_declined: str) -> None:
        """The agent's claims. One that is left empty stays as it was."""
        earlier = self.latest("request.explained")
        claims = {"why": why, "if_declined": if_declined}
        kept = {name: text or (earlier.body[name] if earlier else "") for name, text in claims.items()}
        self.note("request.explained", kept)

    def tell(self, what_happened: str, *, invites_retry: bool = False) -> str:
        """Leaves word for the agent, and returns it."""
        call = title(self.asked.body)
        call = call if len(call) <= _LONGEST_TITLE else f"{call[:_LONGEST_TITLE]}…"
        text = f"Request {self.id} (`{call}`) {what_happened}"
        agent, approval = self.asked.body.get("agent", ""), self.id if invites_retry else ""
        news.post(self.ledger, self.run, agent, text, machine=self.asker.machine, approval=approval)
        return text

    @property
    def where_arguments_are(self) -> str:
        """For a later session, where `tell` gives only part of the call. Not if it may be sensitive."""
        call = self.asked.body
        is_whole = len(title(call)) <= _LONGEST_TITLE and not call.get("acts")
        if is_whole or call.get("facts", {}).get("tainted") or not self.asker.runs_errands:
            return ""
        return f" `nightlatch log --json --search {self.id}` has them, less any secret."

    def reloaded(self) -> "Request":
        return get_request(self.ledger, self.id)

    def _fetch(self, digest: str) -> bytes:
        if (data := self.ledger.fetch(digest)) is None:
            raise Refusal(f"Request {self.id} is too old to act on. The agent has to ask again.")
        return data


def get_request(ledger: Ledger, event_id: str) -> Request:
    """By its own id, or by that of any call that was merged into it."""
    event = ledger.event(id=event_id)
    topic, _, name = event.subject.partition(":") if event else ("", "", "")
    subject = ledger.subject("request", name) if topic == "request" else None
    if subject is None:
        if connection := connection_of(ledger):
            raise NotFound(
                f"This workspace's requests wait at {connection.server}, where a person decides them."
            )
        raise NotFound(f"There is no request {event_id} in this workspace. `nightlatch review` lists them.")
    return Request.load(ledger, subject)


def has_asked(ledger: Ledger, run: str, request_id: str) -> bool:
    """Whether that run opened the request, or had a call merged into it."""
    return ledger.event(subject=f"request:{request_id}", kind="call", run=run) is not None


def find_requests(ledger: Ledger, *, after: int = 0, **where: str) -> list[Request]:
    return [Request.load(ledger, subject) for subject in ledger.subjects("request", after=after, **where)]


def queue(ledger: Ledger) -> list[Request]:
    return unexpired(ledger, Stage.PENDING)


def unused_approvals(ledger: Ledger) -> list[Request]:
    return unexpired(ledger, Stage.APPROVED)


def unexpired(ledger: Ledger, stage: Stage, **where: str) -> list[Request]:
    return [it for it in find_requests(ledger, after=0, status=stage, **where) if it.stage is stage]


def earlier_request(
    ledger: Ledger, call: Call, fingerprint: str, asker: Asker | None = None, declared: Declared | None = None
) -> Request | None:
    """The latest request for this very call.

    A no stands whatever the tool reads from its module since, unless the call now has a request of its own.
    """
    declined = None
    for subject in reversed(ledger.requests_for(fingerprint)):
        request = Request.load(ledger, subject)
        if not request.is_for(call, asker or Asker.here(ledger)):
            continue
        if request.is_aimed_like(declared):
            return request
        if (
            request.is_declined_for(call.run)
            and declared
            and request.asked.body.get("set_up") == _set_up(ledger, declared)
        ):
            declined = declined or request
    return declined


def approved_twin(ledger: Ledger, fingerprint: str) -> Request | None:
    """A request for the same arguments to a Python tool, whose approval has not been used."""
    subjects = ledger.requests_for(fingerprint)
    approved = (Request.load(ledger, subject) for subject in subjects if subject.status == Stage.APPROVED)
    return next((it for it in approved if it.stage is Stage.APPROVED and "aim" in it.asked.body), None)


def aim_fields(ledger: Ledger, declared: Declared | None) -> dict[str, object]:
    """Keep apart two calls that differ only beyond their arguments, as on two instances."""
    return {"aim": _aim_of(ledger, declared.aims), "set_up": _set_up(ledger, declared)} if declared else {}


def _set_up(ledger: Ledger, declared: Declared) -> str:
    return _aim_of(ledger, [aim for aim in declared.aims if aim.title != READS])


def _aim_of(ledger: Ledger, aims: Sequence[Touched]) -> str:
    return ledger.fingerprint(list(map(asdict, aims))) if aims else ""


def record_expiries(ledger: Ledger, stages: Sequence[Stage] = (Stage.PENDING, Stage.APPROVED)) -> None:
    for stage in stages:
        for request in find_requests(ledger, status=stage):
            if request.stage is Stage.EXPIRED:
                with ledger.transaction():
                    if request.reloaded().subject == request.subject:
                        request.note("request.expired", {}, Stage.EXPIRED)
                        request.tell("expired without having run. Ask again if it is still needed.")


def this_process() -> tuple[int, float]:
    import psutil

    return psutil.Process().pid, psutil.Process().create_time()


def is_alive(pid: int, created: float) -> bool:
    import psutil

    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - created) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
