"""Getting the guard into a workspace, proving that it is live, and taking it out."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import say
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.places import POLICY_FILE, find_workspace, state_folder

if TYPE_CHECKING:
    from nightlatch.hosts.host import Finding

DEFAULT_HOST = "claude-code"
HostOption = Annotated[str, typer.Option("--host", help="The agent program.")]


def init(host: HostOption = DEFAULT_HOST) -> None:
    """Write and adopt a policy, and install the hooks in this workspace."""
    from nightlatch.hosts import load_host
    from nightlatch.hosts.install import Installation

    adapter = load_host(host)
    workspace, state = find_workspace(Path.cwd()) or Path.cwd().resolve(), state_folder()
    installation = Installation(adapter, workspace, state)
    _adopt_first_policy(workspace, state)
    verb = "Installed" if installation.install() else "Already installed:"
    say(f"{verb} the {adapter.title} hooks in {installation.path}.")
    _tell([*_exposed(workspace, state), *adapter.obstacles(workspace, os.environ)])
    say("Run `nightlatch doctor` to prove that the guard is live.")


def hook(host: Annotated[str, typer.Argument(help="The agent program, such as claude-code.")]) -> None:
    """Answer one hook event from standard input. `init` installs a faster equivalent."""
    from nightlatch.hosts import client, load_host

    client.main(load_host(host).name, "", str(state_folder()))


def doctor(host: HostOption = DEFAULT_HOST) -> None:
    """Prove that the guard is live, and name the settings that would spoil the night."""
    from nightlatch.guard.gate import Gate
    from nightlatch.hosts import load_host
    from nightlatch.hosts.doctor import examine
    from nightlatch.hosts.host import Finding
    from nightlatch.sandbox import probe

    adapter, workspace, state = load_host(host), _workspace(), state_folder()
    findings = [*examine(adapter, workspace, state, os.environ), *_exposed(workspace, state)]
    policies = Gate(workspace, state).policies
    if not policies.is_adopted():
        findings.append(Finding("No policy is adopted. Run `nightlatch init`.", fault=True))
    elif policies.differs_from_file():
        findings.append(Finding(_NOT_IN_FORCE))
    confinement = probe()
    if not confinement.works:
        required = policies.is_adopted() and policies.in_force().policy.confinement.required
        findings.append(Finding(f"Runs are guarded but not confined. {confinement.obstacle}", fault=required))
    _tell(findings)
    if confinement.works:
        say("Runs can be confined: bubblewrap started a sandbox.")
    if any(finding.fault for finding in findings):
        raise Refusal(f"The guard is not ready in {workspace}.")
    say(f"The guard is live in {workspace}: the {adapter.title} hook refused a canary call.")


def uninstall(host: HostOption = DEFAULT_HOST) -> None:
    """Remove the hooks. The policy, the ledger and the restore points stay."""
    from nightlatch.hosts import load_host
    from nightlatch.hosts.install import Installation

    workspace = find_workspace(Path.cwd()) or Path.cwd().resolve()
    installation = Installation(load_host(host), workspace, state_folder())
    if installation.uninstall():
        say(f"Removed the hooks from {installation.path}.")
        say(f"{POLICY_FILE} and the records in {state_folder()} stay, so `review` and `undo` still work.")
    else:
        say(f"There are no Nightlatch hooks in {installation.path}.")


_NOT_IN_FORCE = (
    f"{POLICY_FILE} differs from the adopted policy, which stays in force. "
    "To put the file in force, run `nightlatch policy adopt`."
)


def _workspace() -> Path:
    if workspace := find_workspace(Path.cwd()):
        return workspace
    raise NightlatchError(f"There is no {POLICY_FILE} in or above this folder. Run `nightlatch init`.")


def _adopt_first_policy(workspace: Path, state: Path) -> None:
    from nightlatch.guard.gate import Gate
    from nightlatch.policy.loading import STARTER, read_policy_text

    policy_file = workspace / POLICY_FILE
    if not policy_file.exists():
        policy_file.write_text(STARTER, encoding="utf-8")
        say(f"Wrote {policy_file}.")
    policies = Gate(workspace, state).policies
    if not policies.is_adopted():
        policies.adopt(read_policy_text(policy_file))
        say(f"Adopted {policy_file}.")
    elif policies.differs_from_file():
        say(_NOT_IN_FORCE)


def _exposed(workspace: Path, state: Path) -> list["Finding"]:
    """The parts of the guard that lie where the agent works."""
    from nightlatch.hosts.host import Finding

    parts = (
        ("The hook's interpreter", Path(sys.prefix), "Install Nightlatch elsewhere, as pipx does."),
        ("The state folder", state, "Point NIGHTLATCH_HOME elsewhere."),
    )
    return [
        Finding(f"{name} ({path}) lies inside the workspace, where the agent's code can change it. {advice}")
        for name, path, advice in parts
        if path.resolve().is_relative_to(workspace)
    ]


def _tell(findings: list["Finding"]) -> None:
    for finding in sorted(findings, key=lambda finding: not finding.fault):
        say(f"{'Fault' if finding.fault else 'Warning'}: {finding.text}")
