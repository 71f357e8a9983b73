"""Locks that an interrupt cannot leave held.

Ctrl-C may land as `with` enters or leaves a generator. That then stays paused, with its lock, for as long as
the program keeps the exception.
"""

import threading
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

Block = Generator[None, None, None]


class _Thread(threading.local):
    blocks: list[Block] | None = None


_thread = _Thread()


def holding(function: Callable[P, Block]) -> Callable[P, AbstractContextManager[None]]:
    """As `contextmanager`, for a block that `leaving_nothing_held` is to end."""

    def start(*args: P.args, **kwargs: P.kwargs) -> Block:
        block = function(*args, **kwargs)
        if _thread.blocks is not None:
            _thread.blocks.append(block)
        return block

    return contextmanager(start)


def leaving_nothing_held(work: Callable[[], T]) -> T:
    """No context manager, which would have the same gap."""
    outer = _thread.blocks
    blocks: list[Block] = []
    try:
        _thread.blocks = blocks
        return work()
    except BaseException:
        for block in reversed(blocks):
            block.close()
        raise
    finally:
        _thread.blocks = outer
