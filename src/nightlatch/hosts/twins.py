"""One event can reach the guard through several hooks: the workspace's, the user's and a preset's.

Each hook asks, since none can be sure that the host has loaded another. The event is acted on once.
"""

import hashlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from nightlatch.hosts.listener import Request
from nightlatch.hosts.settings import PRESET_VARIABLE

_KEPT_SECONDS = 30


@dataclass(slots=True)
class _Handling:
    hooks: set[tuple[str, bool]]
    output: Future[str] = field(default_factory=Future)
    started: float = field(default_factory=time.monotonic)


class Twins:
    def __init__(self) -> None:
        self._recent: dict[tuple[str, bytes], _Handling] = {}
        self._lock = threading.Lock()

    def once(self, request: Request, workspace: str, act: Callable[[], str]) -> tuple[str, bool]:
        """The output, and whether this request was the one acted on. A hook's own repeat is a new event."""
        key = (workspace, hashlib.sha256(request.payload).digest())
        hook = (request.workspace, PRESET_VARIABLE in request.env)
        with self._lock:
            self._forget_old()
            handling = self._recent.pop(key, None)
            if handling is None or hook in handling.hooks:
                handling = _Handling(set())
            is_first = not handling.hooks
            handling.hooks.add(hook)
            self._recent[key] = handling
        if is_first:
            try:
                handling.output.set_result(act())
            except Exception as error:
                handling.output.set_exception(error)
        return handling.output.result(), is_first

    def _forget_old(self) -> None:
        horizon = time.monotonic() - _KEPT_SECONDS
        while (oldest := next(iter(self._recent), None)) and self._recent[oldest].started < horizon:
            del self._recent[oldest]
