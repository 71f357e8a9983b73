"""A git worktree for one run. It lies inside the workspace, so the same policy, limits and queue cover it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import WORKTREES
from nightlatch.undo.workspace.repository import GitFailed, Repository

BRANCHES = "nightlatch/"

_KEEP_OUT = {
    ".gitignore": "*\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",  # not part of the workspace's points
}


def head_of(workspace: Path) -> str:
    """The commit that a new worktree starts from."""
    repository = Repository.find(workspace)
    commit = repository and repository.git("rev-parse", "--verify", "--quiet", "HEAD", may_miss=True).strip()
    if not commit:
        raise NightlatchError(f"A worktree needs a git repository with a commit, and {workspace} has none.")
    return commit


@dataclass(frozen=True)
class Worktree:
    workspace: Path
    run: str
    base: str

    @property
    def branch(self) -> str:
        return BRANCHES + self.run

    @property
    def top(self) -> Path:
        return self.workspace / WORKTREES / self.run

    @property
    def folder(self) -> Path:
        """What stands for the workspace, which need not be the top of its repository."""
        return self.top / self.workspace.relative_to(_repository(self.workspace).top)

    def open(self) -> None:
        if (self.top / ".git").exists():
            return
        self.top.parent.mkdir(exist_ok=True)
        for name, text in _KEEP_OUT.items():
            (self.top.parent / name).write_text(text)
        repository = _repository(self.workspace)
        add = ("worktree", "add", "--force", "--detach", str(self.top), self.base)
        repository.git(*add, settings=repository.without_filters())

    def commit(self, message: str) -> None:
        """Puts all that the worktree holds on the run's branch. Nothing of the agent's runs on the way."""
        inside = self._own_repository()
        settings = inside.without_filters()
        inside.git("add", "--all", settings=settings)
        tree = inside.git("write-tree", settings=settings).strip()
        commit = inside.git("rev-parse", "HEAD").strip()
        if tree != inside.git("rev-parse", "HEAD^{tree}").strip():
            commit = inside.git("commit-tree", "--no-gpg-sign", tree, "-p", commit, stdin=message).strip()
        inside.git("update-ref", "--create-reflog", f"refs/heads/{self.branch}", commit)

    def tip(self) -> str:
        name = f"refs/heads/{self.branch}"
        return (
            _repository(self.workspace).git("rev-parse", "--verify", "--quiet", name, may_miss=True).strip()
        )

    def close(self) -> None:
        if not self.top.exists():
            return
        try:
            _repository(self.workspace).git("worktree", "remove", "--force", str(self.top))
        except GitFailed:  # it was cut off halfway, or the agent has damaged it
            shutil.rmtree(self.top, ignore_errors=True)
        if {path.name for path in self.top.parent.iterdir()} <= _KEEP_OUT.keys():
            shutil.rmtree(self.top.parent)

    def _own_repository(self) -> Repository:
        found, main = _repository(self.top), _repository(self.workspace)
        if found.top != self.top or found.private.parent != main.common.resolve() / "worktrees":
            raise NightlatchError(f"{self.top} is no longer a worktree of this repository.")
        return found


def _repository(folder: Path) -> Repository:
    repository = Repository.find(folder)
    if repository is None:
        raise NightlatchError(f"The git repository of {folder} is gone.")
    return repository
