"""What a command from a supervised run would do in the person's hands, beyond what its card shows.

It was judged as part of the run, perhaps in a sandbox. Approved, it runs outside, among files that the agent
has had its hands on.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from nightlatch.approvals.git import Push, Repository
from nightlatch.effects.analysis import analyse
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Judged
from nightlatch.guard.memory import RunMemory
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.effects import Effect, Level
from nightlatch.model.errors import Refusal
from nightlatch.model.places import REGENERABLE_NAMES, is_within
from nightlatch.policy.decide import decide

_STARTED = "agent.started"
_MOST_LINES_SHOWN = 30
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
_GIT_OVERRIDES = {"core.fsmonitor": "false", "push.recurseSubmodules": "no", "submodule.recurse": "false"}
"""Each could have git run a program, or enter a nested repository, of the agent's making."""


def note_start(ledger: Ledger, run: str, folder: Path) -> None:
    """Remembers the repository's settings as the person had them."""
    known = [_mark(ledger, setting) for setting in _own_settings(Repository(str(folder), str(folder)))]
    ledger.append(_STARTED, {"version": 1, "folder": str(folder.resolve()), "git": known}, run=run)


@dataclass(frozen=True)
class Outside:
    gate: Gate
    folder: str
    started: float
    known_settings: frozenset[str]

    @classmethod
    def of(cls, gate: Gate, run: str) -> "Outside | None":
        """None unless `nightlatch run` started the run."""
        first = next(gate.ledger.events(run=run, kind=_STARTED, limit=1), None)
        if first is None:
            return None
        body = gate.ledger.whole(first).body
        return cls(gate, body["folder"], first.at, frozenset(body["git"]))

    @staticmethod
    def environment() -> dict[str, str]:
        start = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        env = {"GIT_CONFIG_COUNT": str(start + len(_GIT_OVERRIDES))}
        for number, (key, value) in enumerate(_GIT_OVERRIDES.items(), start):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env

    def surprises(self, judged: Judged, *, card_shown: bool) -> list[str]:
        """Raises Refusal if the command crosses a red line out here."""
        found = list(self._graver_effects(judged))
        uses_git = [e for e in judged.examined.effects if e.argv and os.path.basename(e.argv[0]) == "git"]
        for effect in uses_git:
            found += self._git_would_run(effect)
            found += () if card_shown else self._changed_hooks(effect)
        if any(effect.rule != "git.push" for effect in uses_git):
            found += (line for git in self._nested_repositories() for line in self._new_settings(git))
        if uses_git and (redirect := _REDIRECTS_GIT.search(judged.examined.call.args["command"])):
            found.append(f"It sets {redirect[0].rstrip('=')}, so git may use other settings or programs.")
        return list(dict.fromkeys(found))

    def _graver_effects(self, judged: Judged) -> Iterator[str]:
        ledger, call, policy = self.gate.ledger, judged.examined.call, judged.examined.edition.policy
        standing = RunMemory(ledger, call.run).standing()
        if not standing.confined:
            return
        scene = policy.scene(
            self.folder, str(ledger.chain.state), self.started, standing.marked, env=os.environ
        )
        # The sandbox's temp folder and processes are gone, so nothing out here is the run's own.
        effects = analyse(call, replace(scene, run_started=float("inf")))
        verdict = decide(call, effects, judged.facts, policy)
        if verdict.level is Level.FORBIDDEN:
            raise Refusal(f"Outside its sandbox, this command is refused. {verdict.reason}")
        shown = {
            (effect.rule, effect.target) for effect in judged.verdict.effects if effect.level >= Level.L3
        }
        for effect in verdict.effects:
            if effect.level >= Level.L3 and (effect.rule, effect.target) not in shown:
                yield f"Outside the sandbox, it {effect.summary} (rule {effect.rule})."

    def _git_would_run(self, effect: Effect) -> Iterator[str]:
        git = Repository.of(effect, self.folder)
        yield from self._new_settings(git)
        top = git.first("rev-parse", "--show-toplevel") or git.folder
        for setting in git.lines("config", "--list"):
            command = _RUNS_A_COMMAND.fullmatch(setting)
            for word in re.findall(r"[\w./-]+", command[1]) if command else ():
                yield from self._changed_script(Path(top, word), f"git's {setting.partition('=')[0]} runs")
        if effect.rule == "git.push":
            remote = Push.of(effect, self.folder).remote
            for url in git.lines("remote", "get-url", "--push", "--all", "--", remote) or [remote]:
                yield from self._remote_would_run(os.path.join(top, url.removeprefix("file://")))
        for name in ("rebase-merge/git-rebase-todo",) if "rebase" in effect.argv else ():
            todo = git.first("rev-parse", "--path-format=absolute", "--git-path", name)
            yield from self._changed_script(Path(todo), "The rebase follows")

    def _changed_hooks(self, effect: Effect) -> Iterator[str]:
        """The card has these, but `approve --yes` does not wait for it to be read."""
        for hook in Repository.of(effect, self.folder).hooks():
            husky = [hook.parent.parent / hook.name] if hook.parent.name == "_" else []
            for script in (hook, *husky):
                yield from self._changed_script(script, "git runs the hook")

    def _remote_would_run(self, path: str) -> Iterator[str]:
        """A repository in the agent's own folder receives a push with hooks of the agent's own."""
        for place in (path, f"{path}.git"):
            if os.path.isdir(place) and is_within(os.path.realpath(place), self.folder):
                remote = Repository(place, self.folder)
                yield from self._new_settings(remote)
                for hook in remote.hooks():
                    yield from _script(hook, "The receiving repository runs")

    def _new_settings(self, git: Repository) -> Iterator[str]:
        for setting in _own_settings(git):
            is_known = _mark(self.gate.ledger, setting) in self.known_settings
            if not (is_known or _INERT_SETTING.fullmatch(setting)):
                yield f"git in {git.folder} has a setting that was not there when the run began: {setting}"

    def _changed_script(self, path: Path, what: str) -> Iterator[str]:
        if os.path.isfile(path) and max(path.stat().st_ctime, path.lstat().st_ctime) >= self.started:
            yield from _script(path, what)

    def _nested_repositories(self) -> Iterator[Repository]:
        for parent, folders, files in os.walk(self.folder):
            if parent != self.folder and ".git" in (*folders, *files):
                yield Repository(parent, self.folder)
            folders[:] = sorted(set(folders) - REGENERABLE_NAMES - {".git"})


def _script(path: Path, what: str) -> Iterator[str]:
    with path.open("rb") as file:
        lines = file.read(1 << 16).decode(errors="replace").splitlines()
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    more = [f"and {len(lines) - _MOST_LINES_SHOWN} more lines"] if len(lines) > _MOST_LINES_SHOWN else []
    heading = f"{what} {path} (SHA-256 {digest}), which the agent may have written:"
    yield "\n  │ ".join((heading, *lines[:_MOST_LINES_SHOWN], *more))


def _own_settings(git: Repository) -> list[str]:
    scopes = ("--local", "--worktree")
    return list(
        dict.fromkeys(line for scope in scopes for line in git.lines("config", scope, "--includes", "-l"))
    )


def _mark(ledger: Ledger, setting: str) -> str:
    return ledger.fingerprint(setting)[:16]
