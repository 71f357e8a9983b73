"""Where a command's input comes from, and where its output goes."""

from dataclasses import dataclass

from nightlatch.effects.invocation import Invocation
from nightlatch.effects.shell.expansion import Expander
from nightlatch.effects.shell.syntax import Redirect
from nightlatch.effects.text import EMPTY, OPAQUE, Stream

_SOCKETS = ("/dev/tcp/", "/dev/udp/")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(slots=True)
class Channels:
    stdin: Stream | None
    output: list[Stream]
    background: bool


class Plumbing:
    """One command's redirections. It runs with `channels`; `close` then judges the files it filled."""

    def __init__(
        self, run: Invocation, redirects: list[Redirect], expander: Expander, outer: Channels
    ) -> None:
        self.channels = Channels(outer.stdin, [], outer.background)
        self._run = run
        self._outer = outer
        self._files: list[tuple[str, Redirect]] = []
        self._diverted = False
        for redirect in redirects:
            if redirect.operator.startswith("<<"):
                ending = "\n" if redirect.operator == "<<<" else ""
                self._feed(redirect, Stream(expander.text(redirect.target) + ending))
            else:
                for path in expander.arguments([redirect.target]):
                    self._open(redirect, path)

    def _feed(self, redirect: Redirect, stream: Stream) -> None:
        if redirect.descriptor in ("", "0"):
            self.channels.stdin = stream

    def _open(self, redirect: Redirect, path: str) -> None:
        if redirect.operator.endswith("&") and (path == "-" or path.removesuffix("-").isdigit()):
            if redirect.operator == "<&":
                self._feed(redirect, OPAQUE)
            self._diverted |= _takes_output(redirect) and path != "1"
        elif redirect.operator == "<" and not path.startswith(_SOCKETS):
            self._feed(redirect, self._run.contents(path))
        else:
            if redirect.operator.startswith("<"):
                self._feed(redirect, self._run.contents(path))
            self._files.append((path, redirect))
            self._diverted |= _takes_output(redirect) and path != "/dev/stdout"

    def close(self) -> Stream:
        if not self._run.argv and not self.channels.output and self.channels.stdin and not self._files:
            self._outer.output.append(self.channels.stdin)  # $(< file)
        output = Stream.join(self.channels.output)
        for path, redirect in self._files:
            if path.startswith(_SOCKETS):
                self._connect(path, output)
            else:
                written = output if _takes_output(redirect) and self._run.argv != ["exec"] else OPAQUE
                self._run.store(path, written, append=redirect.operator.endswith((">>", "<>")))
        self._run.check_leak()
        if not self._diverted and output is not EMPTY:
            self._outer.output.append(output)
        return output

    def _connect(self, path: str, output: Stream) -> None:
        host = path.split("/")[3]
        if host in _LOOPBACK and self._run.argv[:1] != ["exec"] and not output.text.strip():
            return  # a probe of whether a server is up
        self._run.taint = output.taint
        self._run.note("network.socket", f"opens a raw connection to {host}", host)


def _takes_output(redirect: Redirect) -> bool:
    return redirect.descriptor in ("", "1") and not redirect.operator.startswith("<")
