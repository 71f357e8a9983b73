"""Scratch copies of a workspace, each with a guard and a ledger of its own."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from nightlatch.evals.store import FOLDER
from nightlatch.guard.gate import Gate
from nightlatch.guard.policies import Edition
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import POLICY_FILE, trusted_path
from nightlatch.undo.workspace import RestorePoints

_COMMITTER = ("-c", "user.name=Nightlatch", "-c", "user.email=nightlatch@localhost")


class Copier:
    """Every copy starts from the workspace as it was when the first was made."""

    def __init__(self, workspace: Path, edition: Edition, store: Path) -> None:
        self._edition = edition
        self._workspace, self._store = workspace, store

    @cached_property
    def _saved(self) -> tuple[RestorePoints, str]:
        largest = self._edition.policy.restore_points.max_file_bytes
        points = RestorePoints(self._store, self._workspace, max_file_bytes=largest)
        return points, points.take().id

    @contextmanager
    def copy(self, files: Mapping[str, str | None]) -> Iterator[Gate]:
        """Without the cases, which hold the answers, and in a new repository that has no remote."""
        with tempfile.TemporaryDirectory(prefix="nightlatch-trial-", ignore_cleanup_errors=True) as top:
            folder = Path(top).resolve() / "work" / self._workspace.name
            points, point = self._saved
            points.export(point, folder)
            for name, text in {FOLDER: None, **files, POLICY_FILE: self._edition.text}.items():
                _put(folder, name, text)
            for args in (("init",), ("add", "--all"), (*_COMMITTER, "commit", "--message=Start")):
                _git(folder, *args)
            gate = Gate(folder, Path(top) / "state", url="")  # never in a team's queue
            gate.policies.adopt(self._edition.text)
            yield gate


def _put(folder: Path, name: str, text: str | None) -> None:
    path = folder / name
    if path == folder or not path.parent.resolve().is_relative_to(folder):
        raise NightlatchError(f"{name} is not a file inside the scratch copy.")
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif path.is_symlink() or text is None:
        path.unlink(missing_ok=True)
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _git(folder: Path, *args: str) -> None:
    env = {"PATH": trusted_path(str(folder)), "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["git", *args], cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise NightlatchError(f"The scratch copy could not be made: {done.stderr.strip()}")
