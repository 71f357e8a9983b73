"""One simple command under inspection: what its reader may ask, and where it reports."""

import os
import re
from collections.abc import Callable, Mapping, Sequence

from nightlatch.effects.files.judging import SINKS, display, judge_delete, judge_write
from nightlatch.effects.files.losses import predates_run
from nightlatch.effects.files.sensitive import taint_at, tainted_below
from nightlatch.effects.inspection import UNKNOWN, Command
from nightlatch.effects.rules import RULES
from nightlatch.effects.scene import Scene
from nightlatch.effects.survey import Survey
from nightlatch.effects.text import EMPTY, OPAQUE, SECRET, SOME_FILES, Stream, shown, taint_of
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.places import is_within

_STDIN = ("-", "/dev/stdin", "/dev/fd/0")
_KEPT_ARGUMENTS = 50
"""A command with many files has as many effects, which must not each repeat them all."""
_LOOPBACK = re.compile(r"(\w+://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")


class Invocation:
    """The Inspector that readers are given, with more for those of this package."""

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
        self._started_in = "" if remote else cwd
        self._sends = self._fetches = False
        self._written: list[str] = []
        self._shown: tuple[str, ...] | None = None

    @property
    def scene(self) -> Scene:
        return self.survey.scene

    def own_variable(self, name: str) -> str:
        """Its value if the call itself set it, and otherwise nothing."""
        value = self.env.get(name, "")
        return "" if value == self.survey.env.get(name) else value

    def as_command(self) -> Command:
        stdin = self.stdin.text if self.stdin else None
        return Command(self.program, tuple(self.args), self.cwd, self.env, stdin, self.remote)

    def start(self) -> Stream:
        """Finds the command's effects, and returns what it prints."""
        self.survey.spend(1 + len(self.argv) // 8)
        with self.survey:
            self.survey.dispatch(self)
        if self._sends or self._fetches:
            self.check_leak()
            for path in self._written:  # downloaded, so nobody has seen it
                self.disk.store(path, OPAQUE)
        return self.output or (Stream(self.taint) if self.taint else OPAQUE)

    def check_leak(self) -> None:
        """A request that only reads may use a key to sign in, but must not be handed one."""
        if (self._sends and self.taint == SECRET) or (self._fetches and self._given == SECRET):
            self.note("redline.credentials", "sends keys or passwords off this machine")

    # Reporting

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

    # Files

    def resolve(self, path: str, *, follow: bool = True) -> str | None:
        return None if self.remote else self.disk.resolve(path, self.cwd, follow=follow)

    def is_local(self, real: str) -> bool:
        """Whether a real path is the run's to work in: the workspace or the temp folder."""
        return is_within(real, self.scene.workspace) or self.survey.zones.is_temporary(real)

    def is_sensitive(self, path: str) -> bool:
        return bool(taint_at(self.survey, os.path.join(self.cwd, path)))

    def read(self, path: str) -> None:
        self.contents(path)

    def contents(self, path: str) -> Stream:
        """Reads a file, and returns what is in it."""
        if path in _STDIN:
            return self.stdin or OPAQUE
        if path == "/dev/null":
            return EMPTY
        real = self.resolve(path)
        if real and is_within(real, self.scene.state):
            self.note("redline.state", "reads Nightlatch's own records", real)
            return OPAQUE
        taint = taint_at(self.survey, os.path.join(self.cwd, path))
        if real and not taint:
            taint = taint_at(self.survey, real) or taint_at(self.survey, self.disk.origin(real))
        self.note(
            "file.read", f"reads {display(self.survey, real or path)}", real or "", sensitive=bool(taint)
        )
        if taint:
            self.taint = taint_of(self.taint + taint)
            return Stream(taint)
        return self.disk.contents(real) if real else OPAQUE

    def read_tree(
        self, path: str, visits: Callable[[str, bool], bool] = lambda name, is_folder: True
    ) -> None:
        """Reads a file, or a folder with all in it."""
        self.read(path)
        real = self.resolve(path)
        if real and self.disk.is_folder(real):
            for file in tainted_below(self.survey, real, visits):
                self.read(file)

    def take_in(self, path: str, visits: Callable[[str, bool], bool] = lambda name, is_folder: True) -> None:
        """Reads in order to copy. The agent is shown nothing: it is the new file that is sensitive."""
        effects, first = self.survey.effects, len(self.survey.effects)
        self.read_tree(path, visits)
        effects[first:] = [effect for effect in effects[first:] if effect.level > Level.L0]

    def upload(self, path: str) -> None:
        self._sends = True
        self.read_tree(path)

    def write(self, path: str) -> None:
        real = self.change(path)
        if real and not self.disk.is_folder(real):
            self._written.append(real)
            self.disk.add(real)
            if self.taint:
                self.disk.store(real, Stream(self.taint))

    def store(self, path: str, contents: Stream, *, append: bool = False) -> None:
        """Writes what is known to a file."""
        self.taint = contents.taint
        if real := self.change(path):
            self.disk.store(real, contents, append=append)

    def change(self, path: str, *, follow: bool = True) -> str | None:
        """Judges a write, and returns the real path if there is one."""
        if SINKS.fullmatch(path):
            return None
        real = self.resolve(path.removesuffix(SOME_FILES) or ".", follow=follow)
        if real is None:
            self._unresolved("write", path)
        elif not SINKS.fullmatch(real):
            finding = judge_write(self.survey, real)
            is_copy = bool(self.taint) and not self.disk.is_folder(real)  # never mark a whole existing folder
            self.note(finding.rule, finding.summary, real, sensitive=is_copy)
            return real
        return None

    def delete(self, path: str, *, moved: bool = False) -> None:
        if not path:
            return
        real = self.resolve(path, follow=False)
        if real is None:
            self._unresolved("delete", path)
        else:
            finding = judge_delete(self.survey, real, moved=moved)
            self.note(finding.rule, finding.summary, real, finding.files)

    def _unresolved(self, verb: str, path: str) -> None:
        if self.remote:
            self.note("remote.change", f"{verb}s {path} on {self.remote}", self.remote)
        else:
            self.note(f"file.{verb}-unresolved", f"{verb}s a path that is not known until it runs: {path}")

    def copy(self, source: str, destination: str) -> None:
        """Into the destination if that is a folder, as cp does."""
        folder = self.resolve(destination)
        if destination.endswith("/") or (folder and self.disk.is_folder(folder)):
            name = os.path.basename(source.rstrip("/"))
            destination = os.path.join(destination, SOME_FILES if UNKNOWN in name else name)
        self.copy_onto(source, destination)

    def copy_onto(self, source: str, destination: str) -> None:
        origin, self.taint = self.resolve(source), ""
        self.take_in(source)
        real = self.change(destination)
        if real and origin and self.disk.is_folder(origin):
            for guarded in self.survey.zones.guard_files_below(real):
                if self.disk.exists(origin + guarded[len(real) :]):
                    self.change(guarded)
            self.disk.make_folder(real, copy_of=origin)
        elif real and not self.disk.is_folder(real):
            known = self.disk.contents(origin) if origin else OPAQUE
            self.disk.store(real, Stream(self.taint) if self.taint else known, copy_of=origin or "")

    # Code

    def source(self, path: str) -> str | None:
        if path in _STDIN:
            return (self.stdin or OPAQUE).text
        real = self.resolve(path)
        if real is None:
            return None
        if is_within(real, self.scene.state):
            self.read(path)
            return None
        text = self.disk.text(real)
        if text is not None and not real.startswith("/dev/"):
            self.note("code.workspace", f"runs {display(self.survey, real)}", real)
        return text

    def code(self, path: str) -> str | None:
        """Like `source`, and also reports what it means to run a file that is foreign or unreadable."""
        text, real = self.source(path), self.resolve(path)
        if real is None:
            self.note("shell.unresolved", f"runs a script that cannot be read beforehand: {path}")
        elif not self.is_local(real) and path not in _STDIN and not real.startswith("/dev/fd/"):
            self.run_unknown(f"runs {real}, from outside the workspace")
        elif (
            text is None
            and self.survey.zones.is_temporary(real)
            and predates_run(self.survey, real, deep=False)
        ):
            self.run_unknown(f"runs {real}, which was there before this run")
        elif text is None:
            self.run_opaque(f"runs {display(self.survey, real)}")
        return text

    def is_own_port(self, port: int) -> bool:
        from nightlatch.effects import processes

        return not self.remote and processes.is_own_port(self.survey, port)

    def child(self, argv: Sequence[str], *, remote: str = "", cwd: str = "") -> "Invocation":
        elsewhere = bool(remote) and remote != self.remote
        folder = os.path.join(UNKNOWN if elsewhere else self.cwd, cwd or ".")
        folder = UNKNOWN if UNKNOWN in folder else os.path.normpath(folder)
        env = {} if elsewhere else self.env
        return Invocation(self.survey, argv, folder, env, self.stdin, remote or self.remote, self.background)

    def adopt(self, child: "Invocation") -> None:
        """Runs another command, whose output becomes part of this one's."""
        if child.argv:
            self._print(child.start())

    def command(self, argv: Sequence[str], *, remote: str = "", cwd: str = "") -> None:
        self.adopt(self.child(argv, remote=remote, cwd=cwd))

    def script(self, text: str, *, remote: str = "", cwd: str = "", arguments: Sequence[str] = ()) -> None:
        shell = self.child(self.argv, remote=remote, cwd=cwd)
        key = (text, shell.cwd, shell.remote, *arguments)
        if key in self.survey.following:
            return
        self.survey.following.add(key)
        self.survey.run_script(shell, text, arguments or ("sh",))
        self.survey.following.remove(key)
        self._print(shell.output or EMPTY)

    def _print(self, output: Stream) -> None:
        self.output = Stream(taint_of(self.output.taint + output.taint) or UNKNOWN) if self.output else output
