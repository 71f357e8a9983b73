"""Finding out afterwards whether the guard's own files were changed."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from nightlatch.effects.files.zones import zones_for
from nightlatch.guard.gate import Gate
from nightlatch.ledger.integrity import verify
from nightlatch.model.errors import NightlatchError, Unavailable
from nightlatch.runs.supervision.jobs import Job
from nightlatch.sandbox.litter import is_placeholder
from nightlatch.sandbox.repository import GitStorage

_BRANCH_SECTIONS = re.compile(rb'(?m)^\[branch "[^"\n]*"\]\n(?:\t(?:remote|merge) = [\w./-]+\n)*')
_IN_HOST_FOLDERS = ("config.toml", "hooks.json")


class Seals:
    def __init__(self, gate: Gate, job: Job) -> None:
        self._gate, self._confined = gate, job.confined
        state, home = str(gate.ledger.chain.state), str(Path.home())
        folders = {str(job.folder.resolve()), *(() if job.confined else (str(gate.workspace),))}
        guarded = {Path(path) for top in folders for path in zones_for(top, state, home, "").guard_files}
        if git := GitStorage.of(job.folder):
            guarded |= {git.common / name for name in ("hooks", "config", "commondir")}
        reach = (job.folder.resolve(), *((git.common,) if git else ()))
        self._paths = {path for path in guarded if not job.confined or any(map(path.is_relative_to, reach))}
        self._digests = self._read()
        self._inodes = {path: _inode(path) for path in self._digests}
        self._placeholders = set(filter(is_placeholder, self._digests))  # left by a power cut
        self._policy = gate.policies.in_force().version

    def broken(self) -> tuple[str, ...]:
        now = self._read()
        changed = sorted(path for path in {*now, *self._digests} if now.get(path) != self._digests.get(path))
        if self._confined:
            # No mount can protect a link, and replacing a file from outside lifts the mount over it.
            return tuple(
                f"{path} was replaced during the run, which took it out of the sandbox's protection."
                for path in changed
                if self._inodes.get(path) != _inode(path) and (path in now or path not in self._placeholders)
            )
        verbs = (
            "created" if path not in self._digests else "changed" if path in now else "removed"
            for path in changed
        )
        files = (f"{path} was {verb} during the run." for path, verb in zip(changed, verbs, strict=True))
        return (*files, *self._state_faults())

    def _state_faults(self) -> list[str]:
        chain = self._gate.ledger.chain
        try:
            gate = Gate(self._gate.workspace, chain.state, chain.url)  # with nothing remembered
            faults = [f"The ledger does not verify: {fault}" for fault in verify(gate.ledger.chain).faults]
            if gate.policies.in_force().version != self._policy:
                faults.append("Another policy was adopted during the run.")
        except (NightlatchError, OSError) as error:
            if isinstance(error, Unavailable) and chain.url:
                raise  # an outage is not the agent's doing
            return [f"Nightlatch's state was damaged during the run: {error}"]
        return faults

    def _read(self) -> dict[Path, str]:
        files = (file for path in self._paths for file in _files(path))
        return {file: digest for file in files if (digest := _digest(file))}


def _files(path: Path) -> list[Path]:
    if path.name == ".codex":  # which also holds its sessions
        return [path / name for name in _IN_HOST_FOLDERS]
    if path.name == "nightlatch":  # our own code, which is for the installer to check
        return []
    return list(path.iterdir()) if path.is_dir() else [path]


def _digest(file: Path) -> str:
    """Without the upstreams that git notes in its config whenever a branch is made or pushed."""
    with suppress(OSError):
        if file.is_file():
            content = _BRANCH_SECTIONS.sub(b"", file.read_bytes())
            return f"{hashlib.sha256(content).hexdigest()} {os.access(file, os.X_OK)}"
    return ""


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None
