"""Parses Python, and finds the modules that it imports from the workspace."""

import ast
import os
import re
import sys
import warnings

from nightlatch.effects.code.reading.reader import Reader
from nightlatch.effects.code.reading.values import Ref, Value, text_of

_MAX_REPAIRS = 20
# The agent's Python may be newer than ours. Each pair respells syntax that ours may not know.
_NEWER_SYNTAX = (
    (re.compile(r"^(\s*)type\s+(\w+)[^=]*="), r"\1\2 ="),
    (re.compile(r"\b(def|class)\s+(\w+)\[.*?\](?=\s*[(:])"), r"\1 \2"),
    (re.compile(r"^(\s*except\*?)\s+([\w., ]+):"), r"\1 (\2):"),
    (re.compile(r"""\bt(?=["'])"""), "f"),
    (re.compile(r"""\{[^{}]*["'\\][^{}]*\}"""), "{_}"),
)
# Known by name, which says more than their source would, even in a workspace that holds it.
_KNOWN_PACKAGES = frozenset({"django", "httpx", "nightlatch", "requests", "sqlalchemy", "urllib3"})


def parse(text: str, extension: str) -> ast.Module | None:
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff").lstrip(" \t"))
    for _ in range(_MAX_REPAIRS):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(lines))
        except SyntaxError as error:
            if "too many" in error.msg:
                raise RecursionError from error
            if not _respell(lines, (error.lineno or 1) - 1):
                return None
        except ValueError:
            return None
    raise RecursionError("too much syntax that this Python does not know")


def _respell(lines: list[str], index: int) -> bool:
    for pattern, respelling in _NEWER_SYNTAX if index < len(lines) and len(lines[index]) < 2000 else ():
        line = pattern.sub(respelling, lines[index])
        if line != lines[index]:
            lines[index] = line
            return True
    return False


def load(reader: Reader, name: str) -> Value:
    relative = name.lstrip(".")
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or top in _KNOWN_PACKAGES:
        return Ref(name)
    if top:
        roots = [*map(text_of, reader.search_path.values[:10]), "src"]
        roots += filter(None, reader.actions.command.env.get("PYTHONPATH", "").split(":"))
    else:
        roots = [
            os.path.join(os.path.dirname(reader.current_file), *[".."] * (len(name) - len(relative) - 1))
        ]
    stems = [os.path.join(root, *relative.split(".")) for root in roots]
    return reader.module((stem + end for stem in stems for end in (".py", "/__init__.py")), name) or Ref(name)
