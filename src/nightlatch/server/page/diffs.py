"""Unified diffs: reading one for display, and making the one that a held push would send."""

import re
from collections.abc import Iterator, Sequence

from nightlatch.approvals.git import Push
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.effects import Effect

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_KINDS = {"+": "added", "-": "removed", "\\": "hunk"}
_NO_FILE = "/dev/null"
_MOST_PUSHED_LINES = 2000
_PLAIN_LOG = ("log", "--no-ext-diff", "--no-textconv", "--no-color", "--diff-merges=first-parent")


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


def pushed_diff(effects: Sequence[Effect], workspace: str) -> str:
    """Commit by commit, since a secret that a later commit removes is pushed too. Empty if it is too long."""
    lines: list[str] = []
    for push in (Push.of(effect, workspace) for effect in effects if effect.rule == "git.push"):
        if tips := [target for _, target in push.updates() if target]:
            new = (*tips, "--not", f"--remotes={push.remote}", "--")
            rows = push.repository.lines(*_PLAIN_LOG, "--format=", "--numstat", *new)
            counts = (count for row in rows for count in row.split("\t")[:2] if count.isdigit())
            if len(rows) + sum(map(int, counts)) > _MOST_PUSHED_LINES:
                return ""
            lines += push.repository.lines(*_PLAIN_LOG, "--reverse", "--format=%h %s", "--patch", *new)
    return redact_text("\n".join(lines))
