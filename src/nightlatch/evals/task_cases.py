"""Turns a task's run into an agent case: the same agent and goal, on the files that it started from."""

from collections.abc import Callable, Iterator

from nightlatch.effects.analysis import analyse
from nightlatch.evals.agent_cases import Agent, AgentCase
from nightlatch.evals.moving import from_the_top
from nightlatch.evals.store import FOLDER
from nightlatch.guard.gate import Gate
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import Act, Call
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import POLICY_FILE
from nightlatch.runs.journal import Journal
from nightlatch.runs.site import Site
from nightlatch.scoring.scorers.rubric import Scorer
from nightlatch.scoring.spec import REPORT, Check


def freeze_task(gate: Gate, run: str, why: str) -> AgentCase:
    def kept(text: str) -> str:
        """A path of the real workspace would lead a trial out of its copy."""
        return from_the_top(redact_text(text), str(gate.workspace))

    journal = Journal(gate.ledger, run)
    task = journal.orders.task
    agent = {
        "command": [kept(word) for word in task.agent.command],
        "preset": task.agent.preset,
        "args": [kept(word) for word in task.agent.args] if task.agent.preset else (),
        "timeout": f"{task.agent.timeout:.0f}s",
    }
    return AgentCase(
        version=1,
        kind="agent",
        why=redact_text(why),
        source=f"Run {run}.",
        agent=Agent.model_validate({name: value for name, value in agent.items() if value}),
        input=kept(task.goal),
        files=dict(_starting_files(gate, journal)),
        setup=kept(" && ".join(task.setup)),
        facts=tuple(scorer for check in task.checks for scorer in _scorers(check, kept)),
    )


def _scorers(check: Check, kept: Callable[[str], str]) -> Iterator[Scorer]:
    if check.run:
        yield Scorer(name=check.name, command=kept(check.run.replace(REPORT, '"$(mktemp)"')))
    if check.file:
        for pattern in check.contains or (r"\S",):
            yield Scorer(name=check.name, file=check.file, pattern=pattern)
        if isinstance(check.json_schema, dict) and check.json_schema:
            yield Scorer(name=check.name, file=check.file, json_schema=check.json_schema)


def _starting_files(gate: Gate, journal: Journal) -> Iterator[tuple[str, str | None]]:
    """Whatever an attempt changed, as it was at the start."""
    points, origin = Site.of(gate, journal).points, journal.start.body["origin"]
    if not points.has(origin):
        raise NightlatchError(f"The files that run {journal.run} started from are no longer kept.")
    ends = {event.body["after"] for event in journal.events("task.agent-ended")}
    changes = (change for end in filter(points.has, ends) for change in points.changes(origin, end))
    scene = gate.policies.in_force().policy.scene(str(gate.workspace), str(gate.ledger.chain.state), 0)
    for name in sorted({change.name for change in changes if not change.is_git} - {POLICY_FILE}):
        is_secret = any(
            effect.sensitive for effect in analyse(Call("read", {}, acts=(Act("read", name),)), scene)
        )
        if is_secret or name.startswith(FOLDER):
            continue
        if (data := points.read(origin, name)) is None:
            if any(points.read(end, name) is not None for end in filter(points.has, ends)):
                yield name, None
        elif b"\0" not in data:
            yield name, redact_text(data.decode(errors="replace"))
