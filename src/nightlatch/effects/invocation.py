"""One simple command under inspection: what its reader may ask, and where it reports."""

import os
from collections.abc import Sequence

from nightlatch.effects.files.access import STDIN, FileAccess
from nightlatch.effects.files.judging import display
from nightlatch.effects.files.losses import predates_run
from nightlatch.effects.files.sight import is_in_sight
from nightlatch.effects.inspection import UNKNOWN, Command
from nightlatch.effects.text import EMPTY, OPAQUE, Stream, taint_of
from nightlatch.model.places import is_within

_STEPS_TO_READ = 10
_REMEMBERED_COMMANDS = 100


class Invocation(FileAccess):
    """The Inspector that readers are given, with more for those of this package."""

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

    def source(self, path: str) -> str | None:
        if path in STDIN:
            return (self.stdin or OPAQUE).text
        real = self.resolve(path)
        if real is None:
            return None
        if is_within(real, self.scene.state):
            self.read(path)
            return None
        self.survey.spend(_STEPS_TO_READ)
        text = self.disk.text(real)
        if text is not None and not real.startswith("/dev/"):
            self.note("code.workspace", f"runs {display(self.survey, real)}", real)
        return text

    def code(self, path: str) -> str | None:
        """Like `source`, and also reports what it means to run a file that is foreign or unreadable."""
        text, real = self.source(path), self.resolve(path)
        if real is None:
            self.note("shell.unresolved", f"runs a script that cannot be read beforehand: {path}")
        elif not self.is_local(real) and path not in STDIN and not real.startswith("/dev/fd/"):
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

    def peek(self, path: str) -> str:
        real = self.resolve(path) if is_in_sight() else None
        if real is None or is_within(real, self.scene.state):
            return ""
        self.survey.spend(_STEPS_TO_READ)
        return self.disk.text(real) or ""

    def commands_so_far(self) -> list[list[str]]:
        latest = self.survey.commands[-_REMEMBERED_COMMANDS:]
        return [[os.path.basename(argv[0]), *argv[1:]] for argv in latest if argv]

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

    def guess(self, argv: Sequence[str]) -> None:
        with self.survey.only_dangers():
            self.command(argv)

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
