"""The variables that open a team's ledger or sign a person in. They are as closed as the state folder."""

from collections.abc import Mapping

from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.people import TOKEN_VARIABLE

LEDGER_VARIABLE = "NIGHTLATCH_DATABASE_URL"
OWN_SECRETS = (LEDGER_VARIABLE, TOKEN_VARIABLE, "NIGHTLATCH_OIDC_CLIENT_SECRET")


def reading(name: str, advice: str = "") -> Effect:
    summary = f"reads {name}, which opens Nightlatch's own records{advice}"
    return Effect(Kind.SYSTEM, Level.FORBIDDEN, "redline.state", summary, Undo.IMPOSSIBLE)


def listing(env: Mapping[str, str], inherited: Mapping[str, str]) -> list[Effect]:
    """Of printing a whole environment, which is harmless unless it holds one of them."""
    held = (name for name in OWN_SECRETS if inherited.get(name) and env.get(name) == inherited[name])
    return [reading(name, "; ask for other variables by name") for name in held]
