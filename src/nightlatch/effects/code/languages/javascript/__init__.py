"""The command lines of Node, Deno, Bun and the TypeScript runners."""

import os
from collections.abc import Sequence

from nightlatch.effects.code.languages.javascript.library import CALLS, CONSTANTS, ENDINGS
from nightlatch.effects.code.languages.javascript.syntax import parse as parse_source
from nightlatch.effects.code.launch import Launch
from nightlatch.effects.code.reading.library import Language
from nightlatch.effects.inspection import Command, Inspector
from nightlatch.effects.programs.arguments import Syntax, parse, words

JAVASCRIPT = Language("JavaScript", parse_source, CALLS, CONSTANTS)

_INLINE = ("-e", "--eval", "-p", "--print", "-pe")
_PRELOAD = ("-r", "--require", "--import", "--preload")
_SYNTAX = Syntax(
    words(
        "--loader --experimental-loader --input-type --env-file --conditions -C --title --run --project -P"
        " --tsconfig --compiler-options -O --config --import-map --test-reporter --test-name-pattern"
    )
    | {*_INLINE, *_PRELOAD},
    bundling=False,
)
_SOURCES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", "-")


def inspect(command: Command, inspector: Inspector) -> bool:
    args = command.args[command.args[:2] == ("-p", "-e") :]
    if args[:1] == ("eval",) and command.program == "deno":
        args = ("-e", *(word for word in args[1:] if not word.startswith("-")))
    elif args[:1] in (("run",), ("watch",)) and command.program in ("deno", "bun", "tsx"):
        args = args[1:]
    given = parse(args, _SYNTAX, max_operands=1)
    operands = args[given.positions[0] :] if given.operands else ()
    is_inline = given.has(*_INLINE)
    if command.program in ("deno", "bun") and not is_inline and not "".join(operands[:1]).endswith(_SOURCES):
        return False  # they are package managers and task runners too
    launch = Launch(JAVASCRIPT, command, inspector)
    for path in given.values(*_PRELOAD):
        if path.startswith((".", "/")):
            _script(launch, [path])
    if is_inline:
        launch.inline(given.last(*_INLINE), operands)
    elif given.has("-v", "--version", "-h", "--help", "-c", "--check") and command.program != "deno":
        launch.inert("prints the version or help, or checks syntax")
    elif given.has("--run"):
        inspector.command(["npm", "run", given.last("--run")])
    elif given.has("--test"):
        inspector.run_opaque("runs tests")
    else:
        _script(launch, operands)
    return True


def _script(launch: Launch, operands: Sequence[str]) -> None:
    path = operands[0] if operands else "-"
    if "://" in path or path.startswith(("npm:", "jsr:")):
        launch.actions().unknown_code()
    elif "node_modules/.bin/" in path:
        launch.inspector.command([os.path.basename(path), *operands[1:]])
    else:
        real = launch.inspector.resolve(path)
        ending = next((ending for ending in ENDINGS if real and os.path.isfile(real + ending)), "")
        launch.operands([path + ending, *operands[1:]])
