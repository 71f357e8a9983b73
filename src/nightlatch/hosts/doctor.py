"""Whether the hooks that are installed really guard the workspace."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.client import DEADLINE_SECONDS
from nightlatch.hosts.host import Finding, Host, JsonObject
from nightlatch.hosts.settings import command_words, hook_command, our_groups, read_settings
from nightlatch.model.errors import NightlatchError

CANARY_RUN = "doctor"
CANARY = "nightlatch approve canary"
"""A red line under every policy, so it leaves nothing in the queue. It is judged and never run."""


def examine(host: Host, workspace: Path, state: Path, env: Mapping[str, str]) -> list[Finding]:
    """With no fault among the findings, a canary call went through the installed hook and was refused."""
    path = workspace / host.settings_file
    try:
        settings = read_settings(path)
    except NightlatchError as error:
        return [Finding(str(error), fault=True)]
    fault = _wiring_fault(host, settings, workspace, state) or _canary_fault(host, settings, workspace, env)
    return [*([Finding(fault, fault=True)] if fault else []), *host.obstacles(workspace, env)]


def _wiring_fault(host: Host, settings: JsonObject, workspace: Path, state: Path) -> str | None:
    expected = host.hooks(hook_command(host.name, workspace, state))
    where = f"in {workspace / host.settings_file}"
    if missing := [event for event in expected if not our_groups(settings, event)]:
        which = "Nightlatch's hooks are" if missing == list(expected) else f"The {', '.join(missing)} hook is"
        return f"{which} not installed {where}. Run `nightlatch init`."
    for event, handler in expected.items():
        found = [
            {**group, "hooks": [*map(_portable, group["hooks"])]} for group in our_groups(settings, event)
        ]
        if found != [{"hooks": [_portable(handler)]}]:
            return (
                f"The {event} hook {where} was edited, or serves another workspace or state folder "
                f"than {workspace} and {state}. Run `nightlatch init`."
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
            env=env,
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
