"""The way into a page: by a printed link for one person (`keys`), or by signing in as a member (`team`)."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from secrets import compare_digest

from fastapi import APIRouter, Request, Response

from nightlatch.ledger.ledger import Ledger

_CARD = re.compile(r"(?:/s/[\w-]+)?(/requests/[\w-]{1,100})", re.ASCII)


@dataclass(frozen=True, repr=False)
class Pass:
    """What a browser that has signed in may act with."""

    member: str
    """Empty for whoever is at the keyboard."""
    csrf: str


class Entrance(ABC):
    is_shared = False
    is_secure = False
    home = ""
    """The path below which every signed page lies."""

    @property
    @abstractmethod
    def hosts(self) -> tuple[str, ...]:
        """The values of `Host` that it answers to."""

    @abstractmethod
    def origin(self, host: str) -> str:
        """The `Origin` of its own forms."""

    @abstractmethod
    def router(self) -> APIRouter:
        """The routes for signing in and out."""

    @abstractmethod
    def knows(self, request: Request) -> bool:
        """Whether the browser has a cookie from here. This takes no ledger, which may be out of reach."""

    @abstractmethod
    def admit(self, request: Request, ledger: Ledger) -> Pass | None:
        """For a browser that it knows."""

    @abstractmethod
    def ask_to_sign_in(self, request: Request) -> Response: ...


def destination(path: str) -> str:
    """Where to go after signing in: the card that was asked for, or else the morning."""
    card = _CARD.fullmatch(path)
    return card[1] if card else "/"


def matches(given: str, secret: str) -> bool:
    return compare_digest(given.encode(errors="replace"), secret.encode())
