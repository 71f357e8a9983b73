"""Keeps the hooks' files out of git's sight.

Or `git add -A` would commit them, and `git clean` or `git stash -u` would take them away.
"""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nightlatch.hosts.settings import read_bytes, replace_file
from nightlatch.model.places import trusted_path

_NOTE = b"# Added by `nightlatch init`: these hooks name paths on this machine.\n"


@dataclass(frozen=True, slots=True)
class Exclusions:
    workspace: Path

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            if (found := self._entry(name)) and self._git("check-ignore", name) is None:
                file, entry = found
                if entry not in (lines := read_bytes(file) or b""):
                    replace_file(file, entry + lines)

    def remove(self, names: Iterable[str]) -> None:
        for file, entry in filter(None, map(self._entry, names)):
            if entry in (lines := read_bytes(file) or b""):
                replace_file(file, lines.replace(entry, b""))

    def is_tracked(self, name: str) -> bool:
        return bool(self._git("ls-files", "--", name))

    def _entry(self, name: str) -> tuple[Path, bytes] | None:
        """The repository's private ignore file, and our lines for it."""
        file = self._git("rev-parse", "--git-path", "info/exclude")
        if file is None:
            return None
        relative = (self._git("rev-parse", "--show-prefix") or "") + name
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", relative).replace("\n", "?")
        return self.workspace / file, _NOTE + os.fsencode(f"/{pattern}\n")

    def _git(self, *args: str) -> str | None:
        env = {**os.environ, "PATH": trusted_path(str(self.workspace))}
        done = subprocess.run(["git", *args], cwd=self.workspace, env=env, capture_output=True)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
