"""Errors whose message is written for the person or the agent who will read it."""


class NightlatchError(Exception):
    """Bad usage, a bad file, or something that could not run. Commands exit 2."""


class Unavailable(NightlatchError):
    """The ledger, or the team's server, cannot be used now. Trying again later may work."""


class NotFound(NightlatchError):
    """An id names nothing, or nothing that is the asker's to see."""


class Refusal(NightlatchError):
    """Nightlatch understood the request and declines it. Commands exit 1."""


class Denied(Refusal):
    """A call was refused, and waiting will not change that."""

    def __init__(self, message: str, rule: str = "") -> None:
        super().__init__(message)
        self.rule = rule


class Held(Refusal):
    """A call waits for a person. After approval the same call runs, once."""

    def __init__(self, message: str, request_id: str = "", rule: str = "") -> None:
        super().__init__(message)
        self.request_id = request_id
        self.rule = rule
