"""A command in its surroundings, and how its effects are recorded."""

import re
from collections.abc import Mapping, Sequence

from nightlatch.effects import own_secrets
from nightlatch.effects.rules import RULES
from nightlatch.effects.scene import Scene
from nightlatch.effects.survey import Survey
from nightlatch.effects.text import SECRET, Stream, shown, taint_of
from nightlatch.model.effects import Effect, Kind, Level, Undo

_KEPT_ARGUMENTS = 50
"""A command with many files has as many effects, which must not each repeat them all."""
_LOOPBACK = re.compile(r"(\w+://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")
_ON_FILES = frozenset({Kind.READ, Kind.WRITE, Kind.DELETE})


def is_counted(effect: Effect) -> bool:
    """Whether doing it twice is more than doing it once, as sending is and deleting is not."""
    return effect.kind not in _ON_FILES and not (effect.kind is Kind.RUN and effect.target)


class Reporter:
    def __init__(
        self,
        survey: Survey,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        stdin: Stream | None = None,
        remote: str = "",
        background: bool = False,
    ) -> None:
        self.survey = survey
        self.disk = survey.disk
        self.argv = list(argv)
        self.program = argv[0].rpartition("/")[2] if argv else ""
        self.args = self.argv[1:]
        survey.commands.append(self.argv)
        self.cwd = cwd
        self.env = env
        self.stdin = stdin
        self.remote = remote
        self.background = background
        self.output: Stream | None = None
        """What it prints, if its reader can tell."""
        self.taint = taint_of("".join(argv) + (stdin.taint if stdin else ""))
        """The most sensitive thing that it has been given or has read."""
        self._given = self.taint
        self._keeps_secret = False
        """Code has loaded a secret, and has not been seen to pass it on."""
        self._started_in = "" if remote else cwd
        self._sends = self._fetches = False
        self._written: list[str] = []
        self._counted: set[Effect] = set()
        self._shown: tuple[str, ...] | None = None

    @property
    def scene(self) -> Scene:
        return self.survey.scene

    def own_variable(self, name: str) -> str:
        """Its value if the call itself set it, and otherwise nothing."""
        value = self.env.get(name, "")
        return "" if value == self.survey.env.get(name) else value

    def list_environment(self) -> None:
        self.survey.effects += own_secrets.listing(self.env, self.survey.env)

    def check_leak(self) -> None:
        """A request that only reads may use a key to sign in, but must not be handed one."""
        carries = self.taint == SECRET and not self._keeps_secret
        if (self._sends and carries) or (self._fetches and self._given == SECRET):
            self.note("redline.credentials", "sends keys or passwords off this machine")

    def emit(
        self,
        kind: Kind,
        level: Level,
        rule: str,
        summary: str,
        undo: Undo,
        *,
        target: str = "",
        count: int = 0,
        sensitive: bool = False,
    ) -> None:
        if self._shown is None:
            self._shown = tuple(map(shown, self.argv))
        if kind in (Kind.FETCH, Kind.SEND) and not _LOOPBACK.match(target):
            self._sends |= kind is Kind.SEND
            self._fetches |= kind is Kind.FETCH
        effect = Effect(
            kind,
            level,
            rule,
            shown(summary),
            undo,
            shown(target),
            self._shown[:_KEPT_ARGUMENTS] if rule.startswith("file.") else self._shown,
            shown(self._started_in),
            count,
            sensitive=sensitive,
            background=self.background,
        )
        if is_counted(effect):  # only another command makes it happen again
            if effect in self._counted:
                return
            self._counted.add(effect)
        self.survey.effects.append(effect)

    def note(
        self, rule: str, summary: str, target: str = "", count: int = 0, *, sensitive: bool = False
    ) -> None:
        kind, level, undo = RULES[rule]
        self.emit(kind, level, rule, summary, undo, target=target, count=count, sensitive=sensitive)

    def run_opaque(self, summary: str) -> None:
        if self.remote:
            self.note("remote.change", f"{summary} on {self.remote}", self.remote)
        else:
            self.note("code.workspace", summary)

    def run_unknown(self, summary: str) -> None:
        """Code from outside the workspace runs, which only confinement makes safe."""
        self.note(
            "program.confined" if self.scene.confined and not self.remote else "program.unknown", summary
        )
