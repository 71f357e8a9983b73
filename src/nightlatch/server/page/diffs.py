"""Reads a unified diff for display."""

import re
from collections.abc import Iterator

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_KINDS = {"+": "added", "-": "removed", "\\": "hunk"}
_NO_FILE = "/dev/null"


def diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each line with its kind. A hunk's lines are counted off, so that no content can pass for a heading."""
    old = new = 0
    old_name = ""
    for line in diff.rstrip("\n").split("\n"):
        if line[:1] not in " +-\\":  # redacting a key can leave a hunk shorter than it says
            old = new = 0
        if old > 0 or new > 0 or line.startswith("\\"):
            old -= line[:1] not in ("+", "\\")
            new -= line[:1] not in ("-", "\\")
            yield _KINDS.get(line[:1], "same"), line
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
            yield "hunk", line
        elif line.startswith("--- "):
            old_name = line[4:].removeprefix("a/")
        elif line.startswith("+++ "):
            yield "file", old_name if line[4:] == _NO_FILE else line[4:].removeprefix("b/")
        elif line and not line.startswith(("diff --git ", "index ")):
            yield "note", line
