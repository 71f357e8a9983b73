"""sed, whose scripts can write files and run commands."""

import re
from functools import partial

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import Stream, unescape
from nightlatch.effects.utilities.filters import inputs
from nightlatch.effects.utilities.regexes import quick_regex

_SED_ADDRESS = re.compile(
    r"(?:[\s;{}!,$+~0-9IM]|\0[\ua7fb-\ua7ff]?|/(?:[^/\\\n]|\\.)*+/|\\(.)(?:(?!\1)[^\\]|\\.)*+\1)*+"
)
_SED_COMMAND = re.compile(
    r"""[sy](?P<d>[^\\\n]) (?P<old>(?:\[\^?\]?[^\]\n]{0,80}\]|(?!(?P=d))[^\\]|\\.)*+) (?P=d)
            (?P<new>(?:(?!(?P=d))[^\\]|\\.)*+) (?P=d)
            (?P<flags>[gpiImMe0-9]*+) (?:w[ ]*+(?P<written>[^\n]*+))?
      | [aic](?P<added>(?:[^\n\\]|\\.?)*+) | \#[^\n]*+ | [:btT][^\n;]*+
      | (?P<verb>[rRwWe])[ ]*+(?P<operand>[^\n]*+) | [=dDFgGhHlnNpPqQxz] | \Z""",
    re.VERBOSE | re.DOTALL,
)
_MOST_EDITS = 20
_LARGEST_EDITED = 100_000
_LONGEST_EDITED = 400


def sed(run: Invocation) -> None:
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
    commands = _sed_commands(run, script)
    if not options.has("i", "I", "in-place"):
        inputs(run, paths)
        return
    for path in paths:
        real = run.change(path)
        if real and (suffix := options.value("i", "in-place")):
            run.copy_onto(path, path + suffix)
        if real and run.disk.exists(real):
            before = run.disk.contents(real)
            edit = partial(_edited, before, commands, basic=not options.has("E", "r", "regexp-extended"))
            run.disk.store(real, Stream(edit, before.taint))


def _edited(before: Stream, commands: list[re.Match[str]], *, basic: bool) -> str:
    """The text after simple edits, in case it is then run. With addresses, the old text is kept too."""
    if len(before.text) > _LARGEST_EDITED:
        return before.text
    lines = before.lines()
    for command in commands[:_MOST_EDITS]:
        if command["added"]:
            lines.append(unescape(command["added"].lstrip("\\\n ")))
        elif command[0].startswith("s") and (old := quick_regex(command["old"], basic=basic)):
            lines = [_substituted(line, old, command["new"]) for line in lines]
    after = "".join(f"{line}\n" for line in lines)
    is_exact = all(command.start() == 0 and not command["added"] for command in commands)
    return after if is_exact or after == before.text else before.text + "\n" + after


def _substituted(line: str, old: re.Pattern[str], new: str) -> str:
    def replacement(found: re.Match[str]) -> str:
        groups = {"&": found[0], "\\n": "\n"} | {f"\\{n}": it or "" for n, it in enumerate(found.groups(), 1)}
        return re.sub(r"&|\\.", lambda token: groups.get(token[0], token[0][1:]), new)

    return old.sub(replacement, line) if len(line) + len(new) < _LONGEST_EDITED else line


def _sed_commands(run: Invocation, script: str) -> list[re.Match[str]]:
    """Judges those that reach beyond the text being edited, and returns them all."""
    at, commands = 0, []
    while at < len(script):
        address = _SED_ADDRESS.match(script, at)
        command = _SED_COMMAND.match(script, address.end() if address else at)
        if command is None:
            # sed most likely rejects it too, so only a possible w or e command is worth a person's time.
            if re.search(r"(?<![A-Za-z_])[gpI]*[wWe]( |$)", script[at:]):
                run.note("shell.unparsed", "runs a sed script that cannot be read")
            break
        commands.append(command)
        at, verb, operand = command.end(), command["verb"], command["operand"]
        if "e" in (command["flags"] or "") or verb == "e":
            run.script(operand or UNKNOWN)
        if command["written"] or verb in ("w", "W"):
            run.write(command["written"] or operand)
        elif verb in ("r", "R"):
            run.read(operand)
    return commands
