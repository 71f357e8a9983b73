"""Notices what the analyser looks at, through Python's audit events, so that a case can keep just that."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any


@dataclass
class Looks:
    opened: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)
    asked_git: bool = False


_looks: ContextVar[Looks | None] = ContextVar("looks", default=None)


@contextmanager
def watching() -> Iterator[Looks]:
    _listen()
    looks = Looks()
    token = _looks.set(looks)
    try:
        yield looks
    finally:
        _looks.reset(token)


@cache
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""
    sys.addaudithook(_notice)


def _notice(event: str, args: tuple[Any, ...]) -> None:
    if (looks := _looks.get()) is None:
        return
    if event == "subprocess.Popen":
        looks.asked_git = True
    elif event in ("open", "os.scandir", "os.listdir") and isinstance(args[0], str | os.PathLike):
        (looks.opened if event == "open" else looks.listed).append(os.fsdecode(args[0]))
