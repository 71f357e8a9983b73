"""Finding the workspace's repository, and running git there without running anything of the workspace's."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import trusted_path

TIMEOUT_SECONDS = 120
SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "core.attributesFile": os.devnull,
    "log.showSignature": "false",
    "protocol.allow": "never",
    "user.name": "Nightlatch",
    "user.email": "nightlatch@localhost",
}


class GitFailed(NightlatchError):
    """Git ran, and reported an error."""


def run_git(
    *args: str, cwd: Path, stdin: str = "", settings: Mapping[str, str] = {}
) -> subprocess.CompletedProcess[bytes]:
    path = trusted_path(str(cwd))
    program = shutil.which("git", path=path) or shutil.which("git", path=os.defpath)
    if program is None:
        raise NightlatchError("Restore points need git, which is not on the PATH.")
    settings = {**SETTINGS, **settings}
    environment = {
        "PATH": path,
        "LC_ALL": "C",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_ALLOW_PROTOCOL": "",
        "GIT_CONFIG_COUNT": str(len(settings)),
        **{f"GIT_CONFIG_KEY_{number}": key for number, key in enumerate(settings)},
        **{f"GIT_CONFIG_VALUE_{number}": value for number, value in enumerate(settings.values())},
    }
    try:
        return subprocess.run(
            [program, *args],
            cwd=cwd,
            env=environment,
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NightlatchError(f"git gave no answer in {cwd} within {TIMEOUT_SECONDS} seconds.") from None


@dataclass(frozen=True)
class Repository:
    top: Path
    private: Path
    """Where this worktree's HEAD and index are."""
    common: Path
    """Where the refs and objects are, which all worktrees share."""

    @classmethod
    def find(cls, workspace: Path) -> "Repository | None":
        for top in (workspace, *workspace.parents):
            private = _follow(top / ".git", "gitdir: ") or top / ".git"
            if os.path.isfile(private / "HEAD"):
                return cls(top, private, _follow(private / "commondir") or private)
        return None

    def git(
        self, *args: str, stdin: str = "", settings: Mapping[str, str] = {}, may_miss: bool = False
    ) -> str:
        """Git's output. With `may_miss`, exit code 1 means that there was nothing to find."""
        where = (f"--git-dir={self.private}", f"--work-tree={self.top}")
        done = run_git(*where, *args, cwd=self.top, stdin=stdin, settings=settings)
        if done.returncode > may_miss or done.returncode < 0:
            raise GitFailed(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return os.fsdecode(done.stdout)

    def without_filters(self) -> dict[str, str]:
        """Settings that switch off the repository's filters, which git runs when it writes the index."""
        keys = self.git("config", "-z", "--name-only", "--get-regexp", r"^filter\.", may_miss=True)
        return dict.fromkeys(keys.split("\0")[:-1], "")

    def checked_out_elsewhere(self) -> set[str]:
        """The branches that other worktrees are on."""
        folders = [self.common, *self.common.glob("worktrees/*")]
        heads = [folder / "HEAD" for folder in folders if folder.resolve() != self.private.resolve()]
        texts = [os.fsdecode(head.read_bytes()) for head in heads if head.is_file()]
        return {text.removeprefix("ref: ").strip() for text in texts}


def _follow(pointer: Path, prefix: str = "") -> Path | None:
    """The folder that one of git's one-line files names."""
    if not os.path.isfile(pointer):
        return None
    return (pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix(prefix).rstrip("\r\n")).resolve()
