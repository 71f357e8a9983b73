"""Who is acting."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

TOKEN_VARIABLE = "NIGHTLATCH_TOKEN"

_signed_in: ContextVar[str] = ContextVar("signed_in", default="")


def signed_in() -> str:
    """The member of the team who has shown a token or a session, if anyone has."""
    return _signed_in.get()


@contextmanager
def acting_as(member: str) -> Iterator[None]:
    before = _signed_in.set(member)
    try:
        yield
    finally:
        _signed_in.reset(before)


def person() -> str:
    """That member, or else whoever is at the keyboard."""
    try:
        return signed_in() or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
