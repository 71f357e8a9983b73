"""Turns what code is found to do into effects, and decides which doubts are worth a person's time."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Sequence
from itertools import islice

from nightlatch.effects.code.reading.values import FROM_WILDCARDS, STAR, has_wildcard
from nightlatch.effects.code.rules import RULES
from nightlatch.effects.files.zones import zones_in
from nightlatch.effects.http import inspect_request
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.own_secrets import OWN_SECRETS, reading
from nightlatch.model.places import is_within

_MAX_MATCHES = 5000
_UNKNOWN_STRETCH = re.compile("(?:\0[\ua7fb-\ua7ff]?)+")
_LOOPBACK = re.compile(r"(?:\w+://)?(?:localhost|127\.0\.0\.1|\[::1\]|0\.0\.0\.0)(?::|/|$)")


class Actions:
    """Paths are as the code spells them, and may hold UNKNOWN and wildcards."""

    def __init__(self, command: Command, inspector: Inspector, *, is_inline: bool) -> None:
        self.command = command
        self.inspector = inspector
        self.is_inline = is_inline
        self.is_incidental: Callable[[], bool] = lambda: False
        """Whether the code being read may well never run, so that only its certain effects count."""
        self.has_sifted: Callable[[], bool] = lambda: False
        """Whether a wildcard may by now stand for only some of its files."""
        self.folder = ""
        """Where the code has changed directory to."""
        self.serves = False
        """The code starts a server, which is then what it talks to on loopback."""
        self.peer = UNKNOWN
        """The address that a socket was last connected to."""
        self.temp_folder = command.env.get("TMPDIR") or "/tmp"
        self.own_temp = os.path.join(self.temp_folder, "tmpXXXXXXXX")
        self._judged: set[str] = set()
        """Paths whose deletion needs no further look: already reported, or made by the code itself."""
        self._zones = zones_in(inspector.scene.workspace, inspector.scene.state, command.env)

    def note(self, rule: str, summary: str, target: str = "") -> None:
        kind, level, undo = RULES[rule]
        self.inspector.emit(kind, level, rule, summary, undo, target=target)

    def unknown_code(self) -> None:
        if not self.is_incidental():
            self.note("code.unknown-source", "runs code that cannot be read beforehand")

    def too_complex(self) -> None:
        self.note("code.too-complex", "runs code that is nested too deeply to be read")

    def read_variable(self, name: str) -> None:
        if name in OWN_SECRETS and not self.is_incidental():
            found = reading(name)
            self.inspector.emit(found.kind, found.level, found.rule, found.summary, found.undo)

    def is_own(self, real: str) -> bool:
        return is_within(real, self.inspector.scene.workspace) or self._zones.is_temporary(real)

    def own_file(self, path: str) -> str | None:
        real = self.inspector.resolve(self.placed(path))
        return real if real and self.is_own(real) else None

    def placed(self, path: str) -> str:
        return os.path.join(self.folder, path)

    def change_folder(self, path: str) -> None:
        self.folder = self.placed(path)[:4096]

    def read(self, path: str) -> bool:
        """Returns whether the file holds keys or passwords."""
        placed = self.placed(path)
        return (
            bool(path) and UNKNOWN not in placed and not has_wildcard(placed) and self.inspector.load(placed)
        )

    def write(self, path: str) -> None:
        """An unknown path is taken to be in the workspace, unless its known part says otherwise."""
        placed = self.placed(path)
        if has_wildcard(placed) and UNKNOWN not in placed and self.own_file(_known_folder(placed)):
            return
        if UNKNOWN in placed and not placed.endswith(UNKNOWN):
            self._judged.add(placed)
        if path and not placed.startswith(UNKNOWN):
            self.inspector.write(_UNKNOWN_STRETCH.sub("*", placed).translate(FROM_WILDCARDS))

    def delete(self, path: str, *, is_tree: bool = False) -> None:
        placed = self.placed(path)
        folder, name = os.path.split(placed)
        if not path or placed in self._judged or (placed.startswith(self.own_temp) and ".." not in placed):
            return
        if UNKNOWN in placed and self.is_incidental():
            return
        # In "out/{name}.tmp", what is unknown is part of a file's name.
        if UNKNOWN not in folder and (
            _UNKNOWN_STRETCH.sub("", name) or (self._is_subfolder(folder) and not is_tree)
        ):
            is_anchored = folder or not name.startswith(UNKNOWN)
            placed = os.path.join(folder, _UNKNOWN_STRETCH.sub(STAR, name)) if is_anchored else placed
        self._judged.add(self.placed(path))
        for match in self.matches(placed):
            self.inspector.delete(match)

    def _is_subfolder(self, folder: str) -> bool:
        return self.inspector.resolve(folder or ".") != self.inspector.scene.workspace

    def matches(self, path: str) -> list[str]:
        """The files that a path with wildcards stands for. Only the run's own folders are searched."""
        if not has_wildcard(path):
            return [path]
        folder = _known_folder(path)
        real = self.inspector.resolve(folder or ".")
        if real is None or UNKNOWN in path or not self.is_own(real):
            return [path.translate(FROM_WILDCARDS)]
        pattern = glob.escape(path[len(folder) :].lstrip("/")).translate(FROM_WILDCARDS)
        found = list(islice(glob.iglob(pattern, root_dir=real, recursive=True), _MAX_MATCHES + 1))
        if len(found) > _MAX_MATCHES or ".." in pattern:
            return [os.path.join(folder, UNKNOWN)]
        paths = [os.path.join(folder, name) for name in found]
        for match in paths if self.has_sifted() else ():
            self.inspector.doubt(match)
        return paths

    def copy(self, source: str, destination: str) -> None:
        paths = self.placed(source) + self.placed(destination)
        if UNKNOWN in paths or has_wildcard(paths) or not (source and destination):
            self.write(destination)
        else:
            self.inspector.copy(self.placed(source), self.placed(destination))

    def move(self, source: str, destination: str) -> None:
        if not self.run_on_files(["mv", "--"], source, destination):
            self.write(source)
            self.write(destination)

    def run_on_files(self, argv: Sequence[str], *paths: str) -> bool:
        """Judges a call as the program that does the same, if its paths are known."""
        placed = [self.placed(path) for path in paths]
        is_known = all(paths) and not any(UNKNOWN in path or has_wildcard(path) for path in placed)
        if is_known:
            self.inspector.command([*argv, *placed])
        return is_known

    def shell(self, text: str, folder: str = "") -> None:
        if self._is_worth_judging(text.strip()):
            self.inspector.script(text.translate(FROM_WILDCARDS), cwd=self.placed(folder))

    def run(self, argv: Sequence[str], folder: str = "", feed: str | None = None) -> None:
        if not self._is_worth_judging(" ".join(argv)):
            return
        words = [match for word in argv for match in self.matches(word)]
        if feed is None:
            self.inspector.command(words, cwd=self.placed(folder))
        else:
            self.inspector.script(
                f"printf %s {shlex.quote(feed)} | {shlex.join(words)}", cwd=self.placed(folder)
            )

    def _is_worth_judging(self, command: str) -> bool:
        """A script that starts a program of unknown name is merely opaque. Inline code is held for it."""
        if UNKNOWN in command and self.is_incidental():
            return False
        return bool(command) and (self.is_inline or not command.startswith(UNKNOWN))

    def request(self, method: str, url: str, body: str | None = None) -> None:
        if self.serves and _LOOPBACK.match(url):
            return
        self.inspector.pass_on(url + (body or ""))
        if not (self.is_incidental() and (url.startswith(UNKNOWN) or UNKNOWN in method)):
            inspect_request(method, url, body, self.inspector)

    def send(self, address: str) -> None:
        """Bytes of unknown meaning go to "host:port"."""
        port = address.rpartition(":")[2]
        is_loopback = _LOOPBACK.match(address) is not None
        if self.serves and (is_loopback or address.startswith(UNKNOWN)):
            return
        is_own = is_loopback and port.isdecimal() and self.inspector.is_own_port(int(port[:6]))
        if not is_own and not (UNKNOWN in address and self.is_incidental()):
            self.note("code.socket", f"sends data over a socket to {address}", address)


def _known_folder(path: str) -> str:
    return os.path.dirname(re.split("[\ue000-\ue002]", path)[0])
