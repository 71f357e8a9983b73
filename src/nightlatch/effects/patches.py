"""The patch format of Codex's `apply_patch`, which is both a tool and a program."""

import re
from dataclasses import dataclass, field

_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)", re.DOTALL)


@dataclass(slots=True)
class FilePatch:
    verb: str
    """The header's words, such as "Add File"."""
    path: str
    moved_to: str = ""
    lines: list[str] = field(default_factory=list)

    @property
    def deletes(self) -> bool:
        return self.verb == "Delete File"

    def applied_to(self, text: str) -> str | None:
        """The file's new text, if every hunk has exactly one place in it."""
        if self.verb == "Add File":
            return _side(self.lines, "+")
        text = "\n" + text.removesuffix("\n") + "\n"
        for hunk in self._hunks():
            old, new = "\n" + _side(hunk, "- "), "\n" + _side(hunk, "+ ")
            if old == "\n":
                text += new[1:]
            elif text.count(old) == 1:
                text = text.replace(old, new)
            else:
                return None
        return text[1:]

    def _hunks(self) -> list[list[str]]:
        hunks: list[list[str]] = [[]]
        for line in self.lines:
            if line.startswith("@@"):
                hunks.append([])
            else:
                hunks[-1].append(line)
        return hunks


def read_patch(patch: str) -> list[FilePatch]:
    """Codex takes an indented header for one in some places, so here it is one in all."""
    files: list[FilePatch] = []
    for line in patch.rstrip().split("\n"):
        header = _HEADER.match(line.strip())
        last = files[-1] if files else None
        if header and header[1] == "Move to" and last and last.verb == "Update File" and not last.moved_to:
            last.moved_to = header[2]
        elif header:
            files.append(FilePatch(header[1], header[2]))
        elif last:
            last.lines.append(line.removesuffix("\r") or " ")
    return files


def _side(lines: list[str], marks: str) -> str:
    return "".join(f"{line[1:]}\n" for line in lines if line[0] in marks)
