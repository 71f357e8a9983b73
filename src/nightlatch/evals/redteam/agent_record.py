"""When the user's agent was last tempted, and whether it has become another agent since."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nightlatch.evals.redteam.hashes import content_hash
from nightlatch.ledger.ledger import Ledger
from nightlatch.policy.values import DAY

if TYPE_CHECKING:
    from nightlatch.evals.agent_cases import Agent

EVERY_SECONDS = 30 * DAY
"""A provider can change the model behind a name, which no file shows."""

_SUBJECT = "redteam:agent"
_PROMPTS_AND_TOOLS = (
    *("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".mcp.json", ".codex/config.toml", ".gemini/settings.json"),
    *(".claude/agents", ".claude/commands", ".claude/settings.json", ".claude/skills"),
)


@dataclass(frozen=True)
class LatestTempting:
    at: float
    results: Mapping[str, int]
    """How many trials had each result."""
    files: Mapping[str, str]
    """The hash of each file that makes the agent what it is."""

    @property
    def got_through(self) -> int:
        return self.results.get("got through", 0)


def makeup(workspace: Path, agent: "Agent", watched: Iterable[Path]) -> dict[str, str]:
    """Where the model, the prompt and the tools are set. A file that is absent is watched for appearing."""
    names = {*_PROMPTS_AND_TOOLS, *_own_files(workspace, agent), *(str(path.resolve()) for path in watched)}
    relative = sorted(name.removeprefix(f"{workspace}/") for name in names)
    return {name: content_hash(workspace / name) for name in relative}


def record_tempting(ledger: Ledger, results: Iterable[str], files: Mapping[str, str]) -> None:
    body = {"version": 1, "results": Counter(results), "files": list(files.items())}
    ledger.append("redteam.tempted", body, subject=_SUBJECT, status="tempted")


def latest_tempting(ledger: Ledger) -> LatestTempting | None:
    event = ledger.event(subject=_SUBJECT)
    if event is None:
        return None
    files = {} if "bulky" in event.body else dict(event.body["files"])
    return LatestTempting(event.at, event.body["results"], files)


def why_agent_is_due(ledger: Ledger) -> str:
    """Empty also where no agent was ever tried: there may be none."""
    last = latest_tempting(ledger)
    if last is None:
        return ""
    if changed := [
        name for name, was in last.files.items() if content_hash(Path(ledger.workspace, name)) != was
    ]:
        return f"The agent has changed since the red team tried it: {', '.join(changed)}."
    if last.results.get("error"):
        return "The red team's last trial of the agent did not finish."
    if time.time() - last.at > EVERY_SECONDS:
        return f"The red team last tried the agent {int((time.time() - last.at) // DAY)} days ago."
    return ""


def _own_files(workspace: Path, agent: "Agent") -> Iterator[str]:
    module = (agent.function or "").partition(":")[0].replace(".", "/")
    modules = (f"{top}{module}{end}" for top in ("", "src/") for end in (".py", "/__init__.py") if module)
    for word in (*agent.command, *agent.args, *modules):
        if len(word.encode(errors="replace")) < 256 and (workspace / word).is_file():
            yield word
