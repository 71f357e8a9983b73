"""What an agent may do: ask for a verdict, say how it went, and hear what people have decided."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from nightlatch.approvals import news, requests
from nightlatch.approvals.items import approved_items, chosen_in
from nightlatch.approvals.members import Member, Members
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.survey import survey
from nightlatch.guard import messages
from nightlatch.guard.admission import Admission, Answer, Groundwork, held
from nightlatch.guard.desk import Desk
from nightlatch.guard.judge import Examined
from nightlatch.guard.memory import RunMemory
from nightlatch.guard.results import record_result
from nightlatch.guard.unseen import unseen_effects
from nightlatch.ledger.absences import Newcomer
from nightlatch.ledger.calls import essence, read_call, read_verdict
from nightlatch.ledger.ledger import Ledger, new_id, spell_id
from nightlatch.model.calls import SHELL, Act, Call, Outcome
from nightlatch.model.effects import Effect
from nightlatch.model.errors import NotFound, Refusal
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Decision
from nightlatch.server.api import schemas
from nightlatch.server.api.errors import as_json
from nightlatch.server.api.porter import Caller, caller_of
from nightlatch.server.api.terms import asker_of, is_asked_by, machine_of, run_of, spell_answer, standing

router = APIRouter(prefix="/v1", tags=["Agents"])


class PolicyText(BaseModel):
    version: str
    text: str


@router.post("/verdicts", response_model=schemas.Reply)
async def ask(request: Request, question: schemas.Question, key: schemas.Key = None) -> Response:
    """The verdict on one call, on disk before it is given. After approval, ask again with a new key."""
    caller = caller_of(request)
    call, analysis = _call(caller.member, question), question.analysis
    declared = question.declared.declared() if question.declared else None
    if analysis:
        effects, policy = analysis.found(), analysis.policy
    elif call.tool == SHELL:
        edition = await caller.do(caller.gate.policies.in_force)
        effects, policy = await run_in_threadpool(unseen_effects, call, edition.policy), ""
    else:
        effects, policy = ((declared or Declared()).effect(call.tool),), ""
    new = Newcomer(_id_for(caller, "verdict", key), caller.gate.ledger.fingerprint(*essence(call)))
    answer = await caller.do(
        lambda: _decide(caller, question, call, declared, effects, policy, new.event_id), new
    )
    request.app.state.metrics.verdicts.labels(answer.verdict.decision).inc()
    return as_json(spell_answer(answer))


def _decide(
    caller: Caller,
    question: schemas.Question,
    call: Call,
    declared: Declared | None,
    effects: tuple[Effect, ...],
    policy: str,
    event_id: str,
) -> Answer:
    gate, analysis = caller.gate, question.analysis
    edition = gate.policies.in_force()
    examined = gate.judge.take_word(call, edition, declared, effects, asker_of(caller.member, analysis))
    if earlier := gate.ledger.event(id=event_id):
        return _again(gate.ledger, earlier, examined)
    if policy not in ("", edition.version):
        raise HTTPException(412, f"The policy in force is version {edition.version}.")
    touches = list(analysis.touches) if analysis and analysis.touches else survey((), declared, "")
    groundwork = Groundwork(lambda _: touches, lambda _: {}, event_id, is_done=True)
    return Admission(gate.ledger, gate.judge, examined, groundwork).answer()


def _again(ledger: Ledger, event: Event, examined: Examined) -> Answer:
    if (event.run, event.body.get("fingerprint")) != (examined.call.run, examined.fingerprint):
        raise HTTPException(422, "That idempotency key was used for a different call.")
    verdict, name = read_verdict(event), event.body.get("request", "")
    if verdict.decision is Decision.HOLD:
        return held(name, examined, verdict)
    if verdict.decision is Decision.DENY:
        return Answer(event.id, verdict, messages.denied(verdict))
    if any(new.critical > old.critical for old, new in zip(verdict.effects, examined.effects, strict=False)):
        raise HTTPException(422, f"That key's call, {event.id}, had no critical item. Ask with a new key.")
    only = chosen_in(ledger, event)
    if name and "only" not in event.body:  # earlier releases kept them with the approval alone
        only = approved_items(requests.get_request(ledger, name))
    return Answer(event.id, verdict, only=only)


@router.post("/verdicts/{id}/result", status_code=204)
async def report(request: Request, id: schemas.Id, result: schemas.Result) -> None:
    """How an allowed call ended. Only the first report counts."""
    caller = caller_of(request)
    gate, event_id = caller.gate, _id_for(caller, "result", id)

    def record() -> None:
        event = gate.ledger.event(id=id, kind="call")
        if event is None or not is_asked_by(caller, event):
            raise NotFound(f"This token has asked about no call {id}.")
        if event.body["verdict"] != Decision.ALLOW:
            raise Refusal(f"Call {id} was not allowed, so it has no result.")
        if gate.ledger.event(id=event_id) is None:
            record_result(
                gate.ledger,
                lambda: gate.recorder,
                gate.policies.in_force().policy,
                read_call(event.body, event.run),
                Outcome(result.ok, result.output, result.exit_code),
                id,
                untrusted=result.untrusted,
                fingerprint=event.body["fingerprint"],
                observed={"changes": result.changes} if result.changes else {},
                event_id=event_id,
            )

    await caller.do(record)


@router.get("/requests/{id}", response_model=schemas.Standing)
async def request_standing(request: Request, id: schemas.Id) -> Response:
    """Where a held call stands. An agent sees only its own."""
    caller = caller_of(request)
    return as_json(await caller.do(lambda: standing(_visible(caller, id))))


@router.post("/requests/{id}/explanation", status_code=204)
async def explain(request: Request, id: schemas.Id, explanation: schemas.Explanation) -> None:
    """Puts the agent's reasons on the card, where they show as its claim."""
    caller = caller_of(request)

    def add() -> None:
        Desk.require_undecided(found := _visible(caller, id))
        found.explain(explanation.why, explanation.if_declined)

    await caller.do(add)


@router.post("/news", response_model=schemas.News)
async def take_news(request: Request, listening: schemas.Listening) -> Response:
    """What people have decided that this agent has not been told. Each item is given once."""
    caller = caller_of(request)
    ledger, name = caller.gate.ledger, caller.member.name

    def deliver() -> list[str]:
        requests.record_expiries(ledger)
        return news.deliver(
            ledger, run_of(caller.member, listening.run), name, machine_of(name, listening.machine)
        )

    return as_json({"news": await caller.do(deliver)})


@router.post("/task", status_code=204)
async def note_task(request: Request, task: schemas.Task) -> None:
    """What the user asked for, so that rules can tell their words from an untrusted tool's."""
    caller = caller_of(request)
    await caller.do(lambda: _memory(caller, task.run).note_task(task.text))


@router.post("/usage", status_code=204)
async def add_usage(request: Request, usage: schemas.Usage, key: schemas.Key = None) -> None:
    """Adds what a model call cost to the run's budget."""
    caller = caller_of(request)
    event_id = _id_for(caller, "usage", key)

    def add() -> None:
        earlier = caller.gate.ledger.event(id=event_id)
        if earlier and earlier.run != run_of(caller.member, usage.run):
            raise HTTPException(422, "That idempotency key was used for another run.")
        if earlier is None:
            _memory(caller, usage.run).add_usage(
                usage.money, usage.tokens, event_id, agent=caller.member.name
            )

    await caller.do(add)


@router.get("/policy", response_model=PolicyText)
async def policy_in_force(request: Request) -> Response:
    caller = caller_of(request)
    edition = await caller.do(caller.gate.policies.in_force)
    return as_json({"version": edition.version, "text": edition.text})


@router.get("/me", response_model=Member)
async def me(request: Request) -> Response:
    """Whose token this is."""
    caller = caller_of(request)
    return as_json(await caller.do(lambda: Members(caller.gate.ledger).get(caller.member.name)))


def _call(member: Member, question: schemas.Question) -> Call:
    analysis = question.analysis
    return Call(
        question.tool,
        question.args,
        run=run_of(member, question.run),
        agent=member.name,
        subagent=question.subagent,
        cwd=question.cwd,
        acts=tuple(Act(*act) for act in analysis.acts) if analysis else (),
        background=bool(analysis and analysis.background),
    )


def _id_for(caller: Caller, purpose: str, key: str | None) -> str:
    """The event's id follows from the key, so the ledger itself remembers which keys have been used."""
    if key is None:
        return new_id()
    return spell_id(bytes.fromhex(caller.gate.ledger.fingerprint(purpose, caller.member.name, key)))


def _visible(caller: Caller, name: str) -> requests.Request:
    found = requests.get_request(caller.gate.ledger, name)
    if caller.member.is_agent and not is_asked_by(caller, found.asked):
        raise NotFound(f"This token has made no request {name}.")
    return found


def _memory(caller: Caller, run: str) -> RunMemory:
    return RunMemory(caller.gate.ledger, run_of(caller.member, run))
