"""awk, whose programs can write files and run commands."""

import re

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import OPAQUE, unescape
from nightlatch.effects.utilities.filters import inputs

_AWK_TOKEN = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"?|#[^\n]*+|(?<=[~(,!&|{;\n])[ ]*+/(?:[^/\\\n]|\\.)*+/?|\w+|>>|>=|\|\||\|&|\n|\S'
)


def awk(run: Invocation) -> None:
    options = Options(run.args, "F= v= f= e= i= file= source= include= assign=", in_order=True)
    programs = options.values("e", "source") + [
        run.source(it) or UNKNOWN for it in options.values("f", "file")
    ]
    paths = [it for it in options.operands[0 if programs else 1 :] if not re.match(r"\w+=", it)]
    inputs(run, paths)
    for program in programs or options.operands[:1]:
        if program.strip() == UNKNOWN:
            run.note("shell.unresolved", "runs an awk program that is not known until it runs")
        _awk_program(run, [token for token in _AWK_TOKEN.findall("\n" + program) if token[0] != "#"])
    if "inplace" in options.values("i", "include"):
        for path in paths:
            run.change(path)
    run.output = OPAQUE if not run.taint else None


def _awk_program(run: Invocation, tokens: list[str]) -> None:
    printing, depth = False, 0
    for at, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if token in ("print", "printf", ";", "\n", "}"):
            continued = token == "\n" and tokens[at - 1] == ","
            printing = printing if continued else token.startswith("print")
        elif token == "system":
            run.script(_awk_string(tokens, at + 2))
        elif token in ("|", "|&") and tokens[at + 1 : at + 2] == ["getline"]:
            run.script(_awk_string(tokens, at - 1) if tokens[at - 2] in "({;\n" else UNKNOWN)
        elif token in ("|", "|&") and printing:
            piped = run.child(run.argv)
            piped.stdin = OPAQUE
            piped.script(_awk_string(tokens, at + 1))
        elif token in (">", ">>") and printing and not depth:
            run.write(_awk_string(tokens, at + 1))
        elif token == "<" and "getline" in tokens[max(at - 2, 0) : at]:
            run.read(_awk_string(tokens, at + 1))


def _awk_string(tokens: list[str], start: int) -> str:
    """An expression that joins strings, with its other terms unknown."""
    pieces = []
    for token in tokens[start : start + 50]:
        if token in (")", ";", "}", "\n", "|", "|&"):
            break
        pieces.append(unescape(token[1:-1]) if token.startswith('"') else UNKNOWN)
    return "".join(pieces)
