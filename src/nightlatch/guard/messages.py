"""What the agent is told."""

import shlex
import shutil
import sys

from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Level
from nightlatch.model.verdicts import Verdict


def held(
    request_id: str, call: Call, verdict: Verdict, *, carried_out: bool, has_nightlatch: bool = True
) -> str:
    """A machine without Nightlatch has no `explain`, and no restore point for a command's local part."""
    lines = [
        f"Nightlatch held this call for a person, as request {request_id} (rule {verdict.rule}).",
        verdict.reason,
        "It has not run. Do not retry it or seek another way to the same effect: carry on with other work.",
    ]
    has_local_part = any(Level.L0 < effect.level < Level.L3 for effect in verdict.effects)
    if call.tool == SHELL and has_local_part and has_nightlatch:
        lines.append(
            "No part of this command ran. Run its local part alone, then ask for the rest on its own."
        )
    lines.append(
        "If it is approved, Nightlatch runs it for you."
        if carried_out
        else "If it is approved, the same call with the same arguments will run, once."
    )
    if has_nightlatch:
        lines.append(
            f"To help the person decide, run: {_command(call)} explain {request_id}"
            " --why 'why you need it now' --if-declined 'what follows if they decline'"
        )
    return redact_text("\n".join(lines))


def denied(verdict: Verdict) -> str:
    way_forward = (
        "Leave it, say so in your summary, and carry on with other work."
        if verdict.level is Level.FORBIDDEN
        else "Do not work around it. Say in your summary what is left undone."
    )
    return f"{refused(verdict)}\n{way_forward}"


def refused(verdict: Verdict) -> str:
    """For a refusal whose reason itself names the way forward."""
    return redact_text(f"Nightlatch refused this call (rule {verdict.rule}). {verdict.reason}")


def news(items: list[str]) -> str:
    heading = "Nightlatch: a person has decided the following since you last ran."
    return "\n- ".join((heading, *items)) if items else ""


def _command(call: Call) -> str:
    """How the agent can reach this installation, which need not be on its PATH."""
    if shutil.which("nightlatch", path=call.env.get("PATH")):
        return "nightlatch"
    beside = shutil.which("nightlatch", path=sys.executable.rpartition("/")[0])
    return shlex.join([beside] if beside else [sys.executable, "-m", "nightlatch"])


def unlike(request_id: str) -> str:
    return (
        f"Request {request_id} is approved for the same arguments, but not for this call: the agent, the way "
        "the tool is set up, or an attribute of an argument differs."
    )


def begun(outer_tool: str) -> str:
    return (
        f"That call was made inside {outer_tool}, which has run up to there. "
        f"Calling {outer_tool} again repeats what it did first."
    )
