"""Lets a confined process commit, without letting it plant anything that git would run outside."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from nightlatch.approvals.git import Repository
from nightlatch.sandbox.litter import is_placeholder

_PERSONAL_SETTINGS = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol)|pull\.rebase)$"
_LOGIN_IN_URL = re.compile(rb"(?<=://)[^/@\s]*:[^/@\s]*@|(?<=https://)[^/@\s]+@")
_SECRET_SETTING = re.compile(rb"(?im)^[ \t]*(?:extraheader|\w*(?:token|password|pass))[ \t]*=.*$")


@dataclass(frozen=True, slots=True)
class GitStorage:
    top: Path
    own: Path
    """The checkout's git folder. For a linked worktree, it lies in the common one."""
    common: Path

    @classmethod
    def of(cls, folder: Path) -> "GitStorage | None":
        """None also where git would fall back on another repository, or on one that holds the whole home."""
        asked = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
        found = _git(folder).lines("-c", "safe.bareRepository=explicit", "rev-parse", *asked)
        if len(found) != 3:
            return None
        top, own, common = map(Path, found)
        passed = (place / ".git" for place in (folder, *folder.parents) if top in place.parents)
        has_own = any(os.path.lexists(path) and not is_placeholder(path) for path in passed)
        is_home = top != folder and Path.home().resolve().is_relative_to(top)
        return None if has_own or is_home or not folder.is_relative_to(top) else cls(top, own, common)

    def reserved(self) -> dict[Path, bytes | None]:
        """`commondir` would send git to another folder for its config and hooks. "." sends it nowhere."""
        paths: dict[Path, bytes | None] = dict.fromkeys(
            self.common / name for name in ("hooks", "modules", "worktrees")
        )
        for folder in (self.common, self.own):
            paths |= {folder / "commondir": b".\n", folder / "config.worktree": b""}
        if self.own != self.common:
            paths |= {self.own / "gitdir": b"", self.own / "modules": None}
        if (self.top / ".git").is_file():
            paths[self.top / ".git"] = b""
        return paths | dict.fromkeys((self.common / "config", *self._included()), b"")

    def config_without_logins(self) -> dict[Path, bytes]:
        file = self.common / "config"
        config = file.read_bytes() if file.is_file() else b""
        shown = _SECRET_SETTING.sub(b"", _LOGIN_IN_URL.sub(b"", config))
        return {file: shown} if shown != config else {}

    def tracked(self, paths: Collection[Path]) -> set[Path]:
        names = ("--literal-pathspecs", "ls-files", "--", *map(str, paths))
        return {self.top / name for name in _git(self.top).lines(*names)} if paths else set()

    def _included(self) -> list[Path]:
        settings = _git(self.top).lines(
            "config", "--includes", "--show-origin", "--get-regexp", r"^include(if\..*)?\.path$"
        )
        found = []
        for origin, _, setting in (line.removeprefix("file:").partition("\t") for line in settings):
            target = (self.top / origin).parent / os.path.expanduser(setting.partition(".path ")[2])
            found.append(Path(os.path.realpath(target)))
        return [path for path in found if path.is_relative_to(self.top) or path.is_relative_to(self.common)]


def git_home(top: Path, unseen: Collection[Path], unchanged: Collection[Path]) -> dict[str, bytes]:
    """The person's name and ignore list, and what keeps git from committing the sandbox's stand-ins.

    `unseen` paths are ignored. `unchanged` ones read as they stand in the index.
    """
    git = _git(top)
    config = '[filter "nightlatch"]\nclean = git cat-file blob :%f\n[gc]\nautoDetach = false\n'
    for name, _, value in (
        line.partition(" ") for line in git.lines("config", "--get-regexp", _PERSONAL_SETTINGS)
    ):
        quoted = value.replace("\\", "\\\\").replace('"', '\\"')
        config += '[{}]\n{} = "{}"\n'.format(*name.split("."), quoted)
    ignore = Path(git.first("config", "--path", "core.excludesFile") or Path.home() / ".config/git/ignore")
    personal = ignore.read_bytes() if ignore.is_file() else b""
    return {
        ".gitconfig": config.encode(),
        ".config/git/ignore": personal + b"\n" + _patterns(top, unseen, ""),
        ".config/git/attributes": _patterns(top, unchanged, " filter=nightlatch"),
    }


def _git(folder: Path) -> Repository:
    return Repository(str(folder), str(folder))


def _patterns(top: Path, paths: Collection[Path], suffix: str) -> bytes:
    names = (str(path.relative_to(top)) for path in paths if path.is_relative_to(top))
    return os.fsencode("".join("/" + re.sub(r"[][*?\\\s]", "?", name) + suffix + "\n" for name in names))
