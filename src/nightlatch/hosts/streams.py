"""What the presets' readers have in common: output with one JSON event a line."""

import json
import re
from abc import ABC, abstractmethod

from nightlatch.hosts.presets import Progress

_LIMIT = re.compile(r"\b429\b|usage limit|rate limit|quota|RESOURCE_EXHAUSTED", re.IGNORECASE)


class StreamReader(ABC):
    def __init__(self) -> None:
        self.progress = Progress()

    def read(self, line: bytes) -> str:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return line.decode(errors="replace").rstrip()
        return self.take(event)

    @abstractmethod
    def take(self, event: object) -> str:
        """Returns what a person would want to see of it."""

    def add_tokens(self, fresh: int) -> None:
        """Input read from the provider's cache is left out, as it costs little."""
        self.progress.tokens = (self.progress.tokens or 0) + max(0, fresh)

    def fail(self, message: str) -> str:
        self.progress.summary, self.progress.limited = message, bool(_LIMIT.search(message))
        return message
