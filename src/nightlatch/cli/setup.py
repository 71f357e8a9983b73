"""Getting the guard into a workspace, proving that it is live, and taking it out."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import Yes, has_person, say, visible
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.places import POLICY_FILE, find_workspace, state_folder

if TYPE_CHECKING:
    from nightlatch.hosts.host import Finding, Host
    from nightlatch.hosts.install import Installation
    from nightlatch.policy.confinement import ConfinementTerms

DEFAULT_HOST = "claude-code"
_HOSTS = "claude-code, codex, gemini or cursor"
AnyHost = Annotated[str, typer.Option("--host", help=f"Only this agent program: {_HOSTS}.")]
User = Annotated[bool, typer.Option("--user", help="The hooks for all of this user's folders.")]


def init(
    host: Annotated[str, typer.Option(help=f"The agent program: {_HOSTS}.")] = DEFAULT_HOST,
    user: User = False,
    yes: Yes = False,
) -> None:
    """Write and adopt a policy, and install the hooks in this workspace."""
    from nightlatch.hosts import load_host
    from nightlatch.hosts.install import Installation

    adapter = load_host(host)
    workspace, state = find_workspace(Path.cwd()) or Path.cwd().resolve(), state_folder()
    installation = Installation(adapter, None if user else workspace, state)
    if not user:
        _adopt_first_policy(workspace, state)
    verb = "Installed" if installation.install() else "Already installed:"
    say(f"{verb} the {adapter.title} hooks in {installation.path}.")
    if user:
        say(f"They guard the folders that have a {POLICY_FILE}, and leave all others alone.")
        return
    trust = _seek_trust(adapter, workspace, yes)
    _tell(
        [
            *trust,
            *_exposed(workspace, state),
            *_tracked(installation),
            *adapter.obstacles(workspace, os.environ),
        ]
    )
    say("Run `nightlatch doctor` to prove that the guard is live.")


def hook(host: Annotated[str, typer.Argument(help="The agent program, such as claude-code.")]) -> None:
    """Answer one hook event from standard input. `init` installs a faster equivalent."""
    from nightlatch.hosts import client, load_host

    client.main(load_host(host).name, "", str(state_folder()))


def doctor(host: AnyHost = "") -> None:
    """Prove that the guard is live, and name the settings that would spoil the night."""
    from nightlatch.guard.gate import Gate
    from nightlatch.hosts import load_host
    from nightlatch.hosts.doctor import examine
    from nightlatch.hosts.host import Finding
    from nightlatch.hosts.install import Installation, find_installations
    from nightlatch.policy.confinement import ConfinementTerms
    from nightlatch.sandbox import probe

    workspace, state = _workspace(), state_folder()
    installations, unreadable = find_installations(host, (workspace, None), state)
    findings = [Finding(str(error), fault=True) for error in unreadable]
    if not (installations or unreadable):
        installations = [Installation(load_host(host or DEFAULT_HOST), workspace, state)]
    for installation in installations:
        findings += [*examine(installation, workspace, os.environ), *_tracked(installation)]
    findings += _exposed(workspace, state)
    policies = Gate(workspace, state).policies
    if not policies.is_adopted():
        findings.append(Finding("No policy is adopted. Run `nightlatch init`.", fault=True))
    elif policies.differs_from_file():
        findings.append(Finding(_NOT_IN_FORCE))
    terms = policies.in_force().policy.confinement if policies.is_adopted() else ConfinementTerms()
    findings += _absent(workspace, terms)
    confinement = probe()
    if not confinement.works:
        text = f"Runs are guarded but not confined. {confinement.obstacle}"
        findings.append(Finding(text, fault=terms.required))
    _tell(findings)
    if confinement.works:
        say("Runs can be confined: bubblewrap started a sandbox.")
    if any(finding.fault for finding in findings):
        raise Refusal(f"The guard is not ready in {workspace}.")
    for title in dict.fromkeys(installation.host.title for installation in installations):
        say(f"The guard is live in {workspace}: the {title} hook refused a canary call.")


def uninstall(host: AnyHost = "", user: User = False) -> None:
    """Remove the hooks. The policy, the ledger and the restore points stay."""
    from nightlatch.hosts.install import find_installations

    workspace, state = find_workspace(Path.cwd()) or Path.cwd().resolve(), state_folder()
    installations, unreadable = find_installations(host, (None if user else workspace,), state)
    for installation in installations:
        installation.uninstall()
        say(f"Removed the hooks from {installation.path}.")
    if unreadable:
        raise unreadable[0]
    if installations:
        say(f"{POLICY_FILE} and the records in {state} stay, so `review` and `undo` still work.")
    else:
        say(f"There are no Nightlatch hooks in {'your own settings' if user else workspace}.")
    for installation in [] if user else find_installations(host, (None,), state)[0]:
        say(f"The hooks in {installation.path} still guard this folder. `uninstall --user` removes them.")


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
    policies = Gate(workspace, state).policies
    if not policy_file.exists():
        is_teams = policies.is_shared and policies.is_adopted()
        policy_file.write_text(policies.in_force().text if is_teams else STARTER, encoding="utf-8")
        say(f"Wrote {policy_file}.")
    if not policies.is_adopted():
        policies.adopt(read_policy_text(policy_file))
        say(f"Adopted {policy_file}.")
    elif policies.differs_from_file():
        say(_NOT_IN_FORCE)
    policies.note_workspace()


def _seek_trust(host: "Host", workspace: Path, yes: bool) -> list["Finding"]:
    from nightlatch.hosts.host import Finding

    try:
        trust = host.missing_trust(workspace, os.environ)
        if trust and (yes or (has_person() and typer.confirm(visible(trust.question), default=False))):
            trust.grant()
            say(f"{host.title} now trusts this folder's hooks.")
            return []
    except NightlatchError as error:
        return [Finding(str(error), fault=True)]
    return [trust.lack] if trust else []


def _tracked(installation: "Installation") -> list["Finding"]:
    from nightlatch.hosts.exclusions import Exclusions
    from nightlatch.hosts.host import Finding

    workspace, name = installation.workspace, installation.host.settings_file
    if workspace and Exclusions(workspace).is_tracked(name):
        risk = "a commit would share this machine's paths, and a checkout or stash can take the hooks away"
        return [Finding(f"Git tracks {name}, so {risk}.")]
    return []


def _absent(workspace: Path, terms: "ConfinementTerms") -> list["Finding"]:
    """A run passes over them, so a typo in `hidden` would hide nothing."""
    from nightlatch.hosts.host import Finding

    return [
        Finding(f"`confinement.{key}` names {name}, which does not exist here.")
        for key in ("hidden", "readable", "writable")
        for name in getattr(terms, key)
        if not os.path.exists(workspace / os.path.expanduser(name))
    ]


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
    for finding in sorted(dict.fromkeys(findings), key=lambda finding: not finding.fault):
        say(f"{'Fault' if finding.fault else 'Warning'}: {finding.text}")
