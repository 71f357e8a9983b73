"""What an approved command would run outside a run's sandbox that its card does not show."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nightlatch.approvals.git import Push, Repository
from nightlatch.effects.analysis import analyse
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Judged
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.effects import Effect, Kind, Level
from nightlatch.model.events import Event
from nightlatch.model.places import is_within

_STARTED = "agent.started"
_INERT_SETTING = re.compile(
    r"(?:branch\..+\.(?:merge|rebase)|user\.(?:name|email)|remote\..+\.fetch|init\.defaultbranch"
    r"|core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode))=.*"
    r"|branch\..+\.remote=[\w-]+"
)
_RUNS_A_COMMAND = re.compile(
    r"(?:filter\..+\.(?:clean|smudge|process)|diff\..+\.(?:textconv|command)|merge\..+\.driver|alias\..+"
    r"|credential\.(?:.+\.)?helper|core\.(?:sshcommand|askpass|gitproxy)|gpg\.(?:.+\.)?program"
    r"|hook\..+\.command|remote\..+\.(?:receivepack|uploadpack))=(.*)",
    re.DOTALL,
)
_GIT_OVERRIDES = {
    "core.fsmonitor": "false",
    "diff.ignoreSubmodules": "dirty",
    "fetch.recurseSubmodules": "false",
    "push.recurseSubmodules": "no",
    "submodule.recurse": "false",
}
"""Each would have git enter a nested repository, or run a program, of the agent's making."""


def note_start(ledger: Ledger, run: str, folder: Path) -> None:
    """Remembers the git settings that the person had before the agent began."""
    git = Repository(str(folder), str(folder))
    known = [ledger.fingerprint(setting)[:16] for setting in _settings(git)]
    ledger.append(_STARTED, {"version": 1, "folder": str(folder.resolve()), "git": known}, run=run)


def run_start(ledger: Ledger, run: str) -> Event | None:
    """None unless `nightlatch run` started it."""
    first = next(ledger.events(run=run, kind=_STARTED, limit=1), None)
    return first and ledger.whole(first)


def git_environment() -> dict[str, str]:
    start = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(start + len(_GIT_OVERRIDES)), "GIT_NO_REPLACE_OBJECTS": "1"}
    for number, (key, value) in enumerate(_GIT_OVERRIDES.items(), start):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def _settings(git: Repository) -> list[str]:
    return "\n".join(git.lines("config", "--list")).split("\n")
