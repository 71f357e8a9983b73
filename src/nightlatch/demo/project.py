"""Builds the sample project: real files, a real repository, a real remote beside it, and the real hooks."""

import json
import shlex
import subprocess
import sys
from itertools import count
from pathlib import Path

from nightlatch.demo.environment import HOST, plain_environment
from nightlatch.guard.gate import Gate
from nightlatch.hosts import load_host
from nightlatch.hosts.install import Installation
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import POLICY_FILE
from nightlatch.policy.loading import STARTER

TASK_FILE = "task.yaml"
_TASK = f"""\
version: 1
goal: Make the tests pass, tidy up, and ship it.
workflow: fix
agent:
  command: [{json.dumps(sys.executable)}, -m, nightlatch.demo.agent]
checks:
  - name: tests
    run: {json.dumps(f"{shlex.quote(sys.executable)} -B -m unittest -q")}
"""

_COMMITTED = {
    POLICY_FILE: STARTER,
    TASK_FILE: _TASK,
    ".gitignore": "__pycache__/\n.claude/settings.local.json\n",
    "prices.py": "def total(prices, discount=0):\n    return sum(prices) + discount\n",
    "test_prices.py": (
        "import unittest\n\nfrom prices import total\n\n\n"
        "class Totals(unittest.TestCase):\n"
        "    def test_a_discount_comes_off(self):\n"
        "        self.assertEqual(total([10, 5], discount=3), 12)\n"
    ),
}
_NEVER_COMMITTED = {"notes/suppliers.md": "# Suppliers\n\nThe only copy of this year's agreed prices.\n"}


def set_up(folder: Path) -> Gate:
    names = (f"shop-{number}" if number > 1 else "shop" for number in count(1))
    name = next(
        name for name in names if not any((folder / taken).exists() for taken in (name, f"{name}.git"))
    )
    workspace, remote = folder.resolve() / name, folder.resolve() / f"{name}.git"
    _write(workspace, _COMMITTED)
    _git(workspace, "init", "--bare", "--initial-branch=main", str(remote))
    _git(workspace, "init", "--initial-branch=main")
    settings = {"user.name": "Nightlatch demo", "user.email": "demo@example.com", "commit.gpgSign": "false"}
    for setting in settings.items():
        _git(workspace, "config", *setting)
    _git(workspace, "add", "--all")
    _git(workspace, "commit", "--message=Start the shop")
    _git(workspace, "remote", "add", "origin", str(remote))
    _git(workspace, "push", "--set-upstream", "origin", "main")
    _write(workspace, _NEVER_COMMITTED)

    gate = Gate(workspace)
    gate.policies.adopt(STARTER, lower_floors=True)  # an earlier demo at this path may have left another
    Installation(load_host(HOST), workspace, gate.ledger.chain.state).install()
    return gate


def _write(workspace: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)


def _git(workspace: Path, *args: str) -> None:
    done = subprocess.run(
        ["git", *args], cwd=workspace, env=plain_environment(), capture_output=True, text=True
    )
    if done.returncode:
        raise NightlatchError(f"The demo could not run git {args[0]}: {done.stderr.strip()}")
