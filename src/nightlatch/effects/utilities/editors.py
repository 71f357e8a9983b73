"""sed, awk and patch, whose scripts can write files and run commands."""

import os
import re
from collections.abc import Callable

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import OPAQUE, unescape
from nightlatch.effects.utilities.filters import inputs

_SED_ADDRESS = re.compile(
    r"(?:[\s;{}!,$+~0-9IM]|\0[\ua7fb-\ua7ff]?|/(?:[^/\\\n]|\\.)*+/|\\(.)(?:(?!\1)[^\\]|\\.)*+\1)*+"
)
_SED_COMMAND = re.compile(
    r"""[sy](?P<d>[^\\\n]) (?:\[\^?\]?[^\]\n]{0,80}\]|(?!(?P=d))[^\\]|\\.)*+ (?P=d)
            (?:(?!(?P=d))[^\\]|\\.)*+ (?P=d)
            (?P<flags>[gpiImMe0-9]*+) (?:w[ ]*+(?P<written>[^\n]*+))?
      | [aic](?:[^\n\\]|\\.?)*+ | \#[^\n]*+ | [:btT][^\n;]*+
      | (?P<verb>[rRwWe])[ ]*+(?P<operand>[^\n]*+) | [=dDFgGhHlnNpPqQxz] | \Z""",
    re.VERBOSE | re.DOTALL,
)
_AWK_TOKEN = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"?|#[^\n]*+|(?<=[~(,!&|{;\n])[ ]*+/(?:[^/\\\n]|\\.)*+/?|\w+|>>|>=|\|\||\|&|\n|\S'
)
_PATCHED = re.compile(r"^(?:\+\+\+ |--- |rename to |rename from |copy to )\"?([^\t\n\"]+)", re.MULTILINE)


def _sed(run: Invocation) -> None:
    # BSD sed takes the backup suffix as a word of its own.
    args = [it for at, it in enumerate(run.args) if not (it in ("", ".bak") and run.args[at - 1] == "-i")]
    options = Options(args, "e= f= l= i? I? expression= file= in-place")
    scripts = options.values("e", "expression") + [
        run.source(it) or UNKNOWN for it in options.values("f", "file")
    ]
    paths = options.operands[0 if scripts else 1 :]
    script = "\n".join(scripts or options.operands[:1])
    if script.strip() == UNKNOWN:
        run.note("shell.unresolved", "runs a sed script that is not known until it runs")
    _sed_script(run, script)
    if not options.has("i", "I", "in-place"):
        inputs(run, paths)
        return
    for path in paths:
        real = run.change(path)
        if real and (suffix := options.value("i", "in-place")):
            run.copy_onto(path, path + suffix)


def _sed_script(run: Invocation, script: str) -> None:
    at = 0
    while at < len(script):
        address = _SED_ADDRESS.match(script, at)
        command = _SED_COMMAND.match(script, address.end() if address else at)
        if command is None:
            # sed most likely rejects it too, so only a possible w or e command is worth a person's time.
            if re.search(r"(?<![A-Za-z_])[gpI]*[wWe]( |$)", script[at:]):
                run.note("shell.unparsed", "runs a sed script that cannot be read")
            return
        at, verb, operand = command.end(), command["verb"], command["operand"]
        if "e" in (command["flags"] or "") or verb == "e":
            run.script(operand or UNKNOWN)
        if command["written"] or verb in ("w", "W"):
            run.write(command["written"] or operand)
        elif verb in ("r", "R"):
            run.read(operand)


def _awk(run: Invocation) -> None:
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


def apply_patch(run: Invocation, text: str, folder: str = "", strip: str = "1") -> None:
    """Judges each file that a diff names."""
    run.change(os.path.join(folder, "."))
    for name in dict.fromkeys(_PATCHED.findall(text)):
        if name != "/dev/null":
            stripped = name.split("/", int(strip[:3]))[-1] if strip.isdecimal() else os.path.basename(name)
            for path in {stripped, name} if name.startswith(".") else {stripped}:
                run.change(os.path.join(folder, path))


def _patch(run: Invocation) -> None:
    options = Options(run.args, "p= i= d= o= r= F= B= z= strip= input= directory= output= dry-run")
    if options.has("dry-run", "C", "check"):
        return
    folder = options.value("d", "directory")
    for path in options.operands[:1] + options.values("o", "r", "output"):
        run.change(os.path.join(folder, path))
    if not options.operands:
        apply_patch(run, inputs(run, options.values("i", "input")).text, folder, options.value("p", "strip"))


READERS: dict[str, Callable[[Invocation], None]] = {
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _awk),
    **dict.fromkeys(("sed", "gsed"), _sed),
    "patch": _patch,
}
