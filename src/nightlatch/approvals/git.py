"""What a held git command would send and run, read from the local repository alone."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nightlatch.approvals.binding import Touched
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.effects import Effect
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import trusted_path

_SECONDS = 20
_MOST_COMMITS = 200
_MOST_PUSHED_LINES = 2000
_PLAIN_LOG = ("log", "--no-ext-diff", "--no-textconv", "--no-color", "--diff-merges=first-parent")
_GLOBAL_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_PUSH_OPTIONS_WITH_VALUE = ("-o", "--push-option", "--receive-pack", "--exec", "--repo")
_REFS_OF_OPTION = {
    "--all": "refs/heads",
    "--branches": "refs/heads",
    "--tags": "refs/tags",
    "--follow-tags": "refs/tags",
    "--mirror": "refs",
}


@dataclass(frozen=True)
class Repository:
    folder: str
    workspace: str

    @classmethod
    def of(cls, effect: Effect, workspace: str) -> "Repository":
        """Where a git command works. Of its options only the folder is taken: the rest could run code."""
        folder = effect.cwd
        words = iter(effect.argv[1:])
        for word in words:
            name, equals, value = word.partition("=")
            if name in _GLOBAL_OPTIONS_WITH_VALUE:
                value = value if equals else next(words, "")
                if name in ("-C", "--git-dir"):
                    folder = os.path.join(folder, value)
            elif not word.startswith("-"):
                break
        return cls(folder, workspace)

    def lines(self, *args: str) -> list[str]:
        """Empty if git has no answer."""
        if "\0" in "".join((self.folder, *args)):
            return []
        quiet = ("-c", "core.fsmonitor=false", "-c", "log.showSignature=false", "-c", "core.quotePath=false")
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"PATH": trusted_path(self.workspace), "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
        try:
            done = subprocess.run(
                ["git", "-C", self.folder, "--no-optional-locks", *quiet, *args],
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise NightlatchError(
                f"git could not describe the repository at {self.folder}: {error}"
            ) from error
        return done.stdout.decode(errors="replace").split("\n")[:-1] if done.returncode == 0 else []

    def first(self, *args: str) -> str:
        return next(iter(self.lines(*args)), "")

    def hooks(self) -> list[Path]:
        """The scripts that git would run around a command."""
        folder = self.first("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        scripts = Path(folder).glob("*") if folder else ()
        return sorted(
            path
            for path in scripts
            if path.suffix != ".sample" and path.is_file() and os.access(path, os.X_OK)
        )


@dataclass(frozen=True)
class Push:
    repository: Repository
    remote: str
    refspecs: tuple[str, ...]

    @classmethod
    def of(cls, effect: Effect, workspace: str) -> "Push":
        repository = Repository.of(effect, workspace)
        words = effect.argv[effect.argv.index("push") + 1 :] if "push" in effect.argv else ()
        options, operands = _split(words)
        branch = repository.first("symbolic-ref", "--short", "-q", "HEAD")
        keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
        configured = (name for key in keys if (name := repository.first("config", "--get", key)))
        remote = operands[0] if operands else next(configured, "origin")
        refspecs = [f":{name}" for name in operands[1:]] if {"-d", "--delete"} & options else operands[1:]
        if not refspecs and not {"--all", "--branches", "--tags", "--mirror"} & options:
            matching = repository.first("config", "--get", "push.default") == "matching"
            refspecs = repository.lines("config", "--get-all", f"remote.{remote}.push")
            refspecs = refspecs or [":" if matching else branch or "HEAD"]
        refspecs += [f"{prefix}/*" for option, prefix in _REFS_OF_OPTION.items() if option in options]
        return cls(repository, remote, tuple(refspecs))

    def updates(self) -> Iterator[tuple[str, str]]:
        """(the name on the remote, the local object it would be set to, or "" to delete it)."""
        for refspec in self.refspecs:
            source, _, name = ("refs/heads/*" if refspec == ":" else refspec.lstrip("+")).partition(":")
            if "*" in source:
                listing = (
                    "for-each-ref",
                    "--format=%(refname:short) %(objectname)",
                    "--",
                    source.partition("*")[0],
                )
                yield from (line.partition(" ")[::2] for line in self.repository.lines(*listing))
            elif not source:
                yield name, ""
            elif found := self.repository.first("rev-parse", "-q", "--verify", "--end-of-options", source):
                branch = (
                    self.repository.first("symbolic-ref", "--short", "-q", "HEAD") if source == "HEAD" else ""
                )
                yield name or branch or source, found

    def last_seen(self, name: str) -> str:
        """Where the remote's branch stood at the last fetch."""
        tracking = f"refs/remotes/{self.remote}/{name.removeprefix('refs/heads/')}"
        return self.repository.first("rev-parse", "-q", "--verify", tracking)

    def not_yet_sent(self, tips: Sequence[str]) -> tuple[str, ...]:
        """The arguments that select those commits for `git log`."""
        return (*tips, "--not", f"--remotes={self.remote}", "--")

    def touches(self) -> Iterator[Touched]:
        git = self.repository
        urls = git.lines("remote", "get-url", "--push", "--all", "--", self.remote) or [self.remote]
        updates = list(self.updates())
        moves = [f"{name} to {target[:10]}" if target else f"{name} is deleted" for name, target in updates]
        tips = [target for _, target in updates if target]
        yield Touched(f"Push to {self.remote}", (*urls, *moves), seal=" ".join(tips))
        if not tips:
            return
        new = self.not_yet_sent(tips)
        commits = git.lines("log", f"-{_MOST_COMMITS}", "--format=%h %s", *new)
        if commits:
            total = git.first("rev-list", "--count", *new)
            yield Touched(f"Commits for {self.remote}", (*commits, f"{total} in all"))
            edges = [line[1:] for line in git.lines("rev-list", "--boundary", *new) if line.startswith("-")]
            base = edges[0] if edges else git.first("hash-object", "-t", "tree", os.devnull)
            stat = git.lines("diff-tree", "-r", "--no-textconv", "--no-ext-diff", "--stat=90", base, tips[0])
            yield Touched(f"Files changed for {self.remote}", tuple(line.strip() for line in stat))

    def rollback(self) -> list[str]:
        """Commands that would put the remote back as it was last seen. Read before the push."""
        return [
            shlex.join(["git", "push", "--force-with-lease", self.remote, f"{self.last_seen(name)}:{name}"])
            for name, target in self.updates()
            if self.last_seen(name) != target
        ]


def pushed_diff(effects: Sequence[Effect], workspace: str) -> str:
    """Commit by commit, since a secret that a later commit removes is pushed too. Empty if it is too long."""
    lines: list[str] = []
    for push in (Push.of(effect, workspace) for effect in effects if effect.rule == "git.push"):
        if tips := [target for _, target in push.updates() if target]:
            new = push.not_yet_sent(tips)
            rows = push.repository.lines(*_PLAIN_LOG, "--format=", "--numstat", *new)
            counts = (count for row in rows for count in row.split("\t")[:2] if count.isdigit())
            if len(rows) + sum(map(int, counts)) > _MOST_PUSHED_LINES:
                return ""
            lines += push.repository.lines(*_PLAIN_LOG, "--reverse", "--format=%h %s", "--patch", *new)
    return redact_text("\n".join(lines))


def _split(words: Sequence[str]) -> tuple[set[str], list[str]]:
    options, operands = set(), []
    rest = iter(words)
    for word in rest:
        if not word.startswith("-"):
            operands.append(word)
            continue
        options.add(word)
        if word in _PUSH_OPTIONS_WITH_VALUE:
            next(rest, None)
    return options, operands
