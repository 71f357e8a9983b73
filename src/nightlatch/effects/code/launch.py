"""What every interpreter does with its command line: it runs inline text, a file, or its input."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nightlatch.effects.code.actions import Actions
from nightlatch.effects.code.reading.library import Language
from nightlatch.effects.code.reading.reader import Reader
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.catalogue import built_in_name
from nightlatch.effects.programs.wrappers import program_in_package

_FRAMEWORK_SCRIPTS = frozenset({"ace", "artisan", "craft", "spark", "yii"})
_IN_PACKAGE = re.compile(r".*node_modules/((?:@[^/]+/)?[^/]+)")
_INSTALLED = re.compile(r"(?:^|/)(?:bin|\.yarn/releases)/[^/]+$")


@dataclass(frozen=True, slots=True)
class Launch:
    language: Language
    command: Command
    inspector: Inspector

    def actions(self, *, is_inline: bool = True) -> Actions:
        return Actions(self.command, self.inspector, is_inline=is_inline)

    def inert(self, summary: str) -> None:
        self.actions().note("code.inert", summary)

    def inline(self, text: str, arguments: Sequence[str] = ()) -> None:
        self.inspector.run_opaque(f"runs inline {self.language.name}")
        self._read(text, "", arguments)

    def operands(self, words: Sequence[str]) -> None:
        """A script and its arguments. With no script, the program comes on standard input."""
        if not words or words[0] in ("-", "/dev/stdin"):
            self.inline(self.command.stdin or "", words[1:])
        else:
            self.script(words[0], words[1:])

    def script(self, path: str, arguments: Sequence[str] = ()) -> None:
        real, text, actions = self.inspector.resolve(path), self.inspector.source(path), self.actions()
        if real is None:
            actions.unknown_code()
            return
        self.inspector.run_opaque(f"runs {path}")
        is_foreign = not actions.is_own(real) and not real.startswith("/dev/fd/")
        if is_foreign and os.path.exists(real) and not self.inspector.scene.confined:
            actions.note("program.unknown", f"runs {real}, from outside the workspace", real)
        if text is not None:
            self._read(text, real, arguments)
        if tool := _tool_started_by(path):
            self.inspector.guess([tool, *arguments])

    def _read(self, text: str, file: str, arguments: Sequence[str]) -> None:
        actions = self.actions(is_inline=not file)
        if text.lstrip().startswith(UNKNOWN):
            actions.unknown_code()
            return
        try:
            Reader(self.language, actions, file, arguments).read(text)
        except (RecursionError, MemoryError):  # the latter is how Python's parser reports deep nesting
            actions.too_complex()


def _tool_started_by(path: str) -> str | None:
    """The known program that a script merely starts, as `ace` and `node_modules/knex/bin/cli.js` do."""
    name = re.sub(r"\.(?:[cm]?js|ts|php|phar|rb|py)$", "", os.path.basename(path))
    if package := _IN_PACKAGE.match(path):
        return built_in_name(program_in_package(package[1])) or built_in_name(name)
    return built_in_name(name) if name in _FRAMEWORK_SCRIPTS or _INSTALLED.search(path) else None
