"""Whether the hooks that are installed really guard the workspace."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.client import DEADLINE_SECONDS
from nightlatch.hosts.host import Finding, Host, JsonObject
from nightlatch.hosts.install import Installation
from nightlatch.hosts.settings import command_words, our_groups
from nightlatch.model.errors import NightlatchError

CANARY_RUN = "doctor"
CANARY = "nightlatch approve canary"
"""A red line under every policy, so it leaves nothing in the queue. It is judged and never run."""


def examine(installation: Installation, workspace: Path, env: Mapping[str, str]) -> list[Finding]:
    """With no fault among the findings, a canary call went through the installed hook and was refused."""
    host = installation.host
    fault = _wiring_fault(installation) or _canary_fault(host, installation.settings, workspace, env)
    findings = [*([Finding(fault, fault=True)] if fault else []), *host.obstacles(workspace, env)]
    try:
        trust = host.missing_trust(workspace, env) if installation.is_hooked else None
    except NightlatchError as error:
        return [*findings, Finding(str(error), fault=True)]
    return [*findings, *([trust.lack] if trust else [])]


def _wiring_fault(installation: Installation) -> str | None:
    expected, settings = installation.handlers, installation.settings
    where = f"in {installation.path}"
    repair = (
        f"Run `nightlatch init --host {installation.host.name}{'' if installation.workspace else ' --user'}`."
    )
    if missing := [event for event in expected if not our_groups(settings, event)]:
        which = "Nightlatch's hooks are" if missing == list(expected) else f"The {', '.join(missing)} hook is"
        return f"{which} not installed {where}. {repair}"
    for event, handler in expected.items():
        found = [
            {**group, "hooks": [*map(_portable, group["hooks"])]} for group in our_groups(settings, event)
        ]
        if found != [{"hooks": [_portable(handler)]}]:
            return (
                f"The {event} hook {where} was edited, or serves another workspace or state folder. {repair}"
            )
    return None


def _portable(handler: JsonObject) -> JsonObject:
    """Without the interpreter and the script, since another installation's serve as well."""
    return {**handler, "command": command_words(handler)[3:]}


def _canary_fault(host: Host, settings: JsonObject, workspace: Path, env: Mapping[str, str]) -> str | None:
    (group,) = our_groups(settings, host.guard_event)
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", group["hooks"][0]["command"]],
            input=host.shell_event(CANARY, CANARY_RUN, workspace),
            cwd=workspace,
            env={**env, "CLAUDE_PROJECT_DIR": str(workspace)},
            capture_output=True,
            timeout=DEADLINE_SECONDS + 5,
        )
    except subprocess.TimeoutExpired:
        return "The hook did not answer the canary call."
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        return f"The hook cannot run, so every call is blocked: {cause}. Run `nightlatch init`."
    message = host.refusal_in(done.stdout.decode(errors="replace"))
    if message is None:
        return "The hook let the canary call through, so nothing is guarded."
    if "redline." not in message:
        return f"The canary call was refused, but not on its merits, so others will be too: {message}"
    return None
