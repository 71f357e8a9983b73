"""What git would run for a held command that the agent may have put there: scripts, hooks and settings."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nightlatch.approvals.binding import Touched
from nightlatch.approvals.git import Push, Repository
from nightlatch.approvals.survey import code_in
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.effects import Effect
from nightlatch.model.places import REGENERABLE_NAMES, is_within

_TITLE = "What git would use that the agent may have written"
_INERT_SETTING = re.compile(
    r"(?:branch\.[^=]+\.(?:merge|rebase|remote)|user\.(?:name|email)|(?:remote|submodule)\.[^=]+\.(?:url|fetch"
    r"|active)|core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|worktree))=(?!.*::)[^=]*"
)
_RUNS_A_COMMAND = re.compile(
    r"(?:filter\..+|diff\..+\.(?:textconv|command)|merge\..+\.driver|alias\..+|credential\.(?:.+\.)?helper"
    r"|core\.(?:sshcommand|askpass|gitproxy)|gpg\..*program|hook\..+|remote\..+pack)=(.*)"
)
_REDIRECTS_GIT = re.compile(
    r"\b(?:GIT_(?:DIR|\w+_DIR|CONFIG\w*|EXEC_PATH)|HOME|XDG_CONFIG_HOME|PATH)=|\binclude\.path"
)


class _Find(NamedTuple):
    line: str
    script: Path | None = None


def marked_settings(ledger: Ledger, folder: str) -> list[str]:
    """Fingerprints, since a setting may hold a login."""
    return [_mark(ledger, setting) for setting in _own_settings(Repository(folder, folder))]


@dataclass(frozen=True)
class Planted:
    ledger: Ledger
    folder: str
    since: float
    known_settings: frozenset[str]

    def touches(self, command: str, effects: Sequence[Effect]) -> list[Touched]:
        """The list of them, then each script's text."""
        uses_git = [effect for effect in effects if effect.argv and os.path.basename(effect.argv[0]) == "git"]
        finds = [find for effect in uses_git for find in self._used_by(effect)]
        if any(effect.rule != "git.push" for effect in uses_git):
            finds += (find for git in self._nested_repositories() for find in self._new_settings(git))
        if uses_git and (redirect := _REDIRECTS_GIT.search(command)):
            finds.append(_Find(f"any other settings or programs that {redirect[0].rstrip('=')} leads to"))
        if not finds:
            return []
        scripts = dict.fromkeys(find.script for find in finds if find.script)
        texts = (touched for script in scripts for touched in code_in(script, self.ledger.workspace))
        return [Touched(_TITLE, tuple(dict.fromkeys(find.line for find in finds))), *texts]

    def _used_by(self, effect: Effect) -> Iterator[_Find]:
        git = Repository.of(effect, self.folder)
        yield from self._new_settings(git)
        for hook in git.hooks():
            husky = [hook.parent.parent / hook.name] if hook.parent.name == "_" else []
            for script in (hook, *husky):
                yield from self._if_changed(script, "a hook")
        top = git.first("rev-parse", "--show-toplevel") or git.folder
        for setting in git.lines("config", "--list"):
            command = _RUNS_A_COMMAND.fullmatch(setting)
            for word in re.findall(r"[\w./-]+", command[1]) if command else ():
                yield from self._if_changed(Path(top, word), f"run by {setting.partition('=')[0]}")
        if effect.rule == "git.push":
            remote = Push.of(effect, self.folder).remote
            for url in git.lines("remote", "get-url", "--push", "--all", "--", remote) or [remote]:
                yield from self._in_receiver(os.path.join(top, url.removeprefix("file://")))
        if "rebase" in effect.argv:
            todo = git.first(
                "rev-parse", "--path-format=absolute", "--git-path", "rebase-merge/git-rebase-todo"
            )
            yield from self._if_changed(Path(todo), "the steps of the rebase")

    def _in_receiver(self, path: str) -> Iterator[_Find]:
        """A repository in the agent's own folder receives a push with hooks of the agent's own."""
        for place in (path, f"{path}.git"):
            if os.path.isdir(place) and is_within(os.path.realpath(place), self.folder):
                remote = Repository(place, self.folder)
                yield from self._new_settings(remote)
                yield from (_Find(f"{hook}: a hook of the receiver", hook) for hook in remote.hooks())

    def _new_settings(self, git: Repository) -> Iterator[_Find]:
        for setting in _own_settings(git):
            if not (_mark(self.ledger, setting) in self.known_settings or _INERT_SETTING.fullmatch(setting)):
                yield _Find(f"{setting}: a setting in {git.folder} that is new since the run began")

    def _if_changed(self, path: Path, what: str) -> Iterator[_Find]:
        if os.path.isfile(path) and max(path.stat().st_ctime, path.lstat().st_ctime) >= self.since:
            yield _Find(f"{path}: {what}", path)

    def _nested_repositories(self) -> Iterator[Repository]:
        for parent, folders, files in os.walk(self.folder):
            if parent != self.folder and ".git" in (*folders, *files):
                yield Repository(parent, self.folder)
            folders[:] = sorted(set(folders) - REGENERABLE_NAMES - {".git"})


def _own_settings(git: Repository) -> list[str]:
    scopes = ("--local", "--worktree")
    return list(
        dict.fromkeys(line for scope in scopes for line in git.lines("config", scope, "--includes", "-l"))
    )


def _mark(ledger: Ledger, setting: str) -> str:
    return ledger.fingerprint(setting)[:16]
