"""Which commands an agent may use inside a run."""

import os

from nightlatch.model.errors import Refusal

FOR_AGENTS = ("ask", "check", "decide", "explain", "give-up", "hook", "mcp", "scope", "suggest")
_NEEDING_THE_STATE = ("log", "policy", "review", "stop", "verify")


def admit(command: str | None) -> None:
    """Stops a mistake. What stops a confined agent that means it is that the state is out of its reach."""
    from nightlatch.guard.run_socket import CONFINED_VARIABLE, TEAM_VARIABLE, inside_run

    if not (inside_run() and command) or command in FOR_AGENTS:
        return
    if command not in _NEEDING_THE_STATE:
        raise Refusal(f"`nightlatch {command}` is something that only a person may do, outside the run.")
    if os.environ.get(CONFINED_VARIABLE):
        raise Refusal(f"`nightlatch {command}` needs Nightlatch's state, which a confined run cannot reach.")
    if os.environ.get(TEAM_VARIABLE):
        raise Refusal(f"`nightlatch {command}` needs the team's database, which is kept from agents.")
