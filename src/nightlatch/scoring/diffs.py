"""Reads a unified diff. Hunks are followed by their counts, since a changed line can look like a header."""

import re
from collections.abc import Iterator

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")


def changed_lines(diff: str) -> Iterator[str]:
    """Each added or removed line, with its sign."""
    left = 0
    for line in diff.split("\n"):
        if left > 0 and line.startswith(("+", "-")):
            left -= 1
            yield line
        elif hunk := _HUNK.match(line):
            left = int(hunk[1] or 1) + int(hunk[2] or 1)
        elif line.startswith(" "):
            left -= 2


def count_lines(diff: str) -> int:
    return sum(1 for _ in changed_lines(diff))
