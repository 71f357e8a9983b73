"""fd, judged as the find command that reaches at least the same files."""

import re

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options

_SPEC = (
    "e= t= d= E= S= j= c= o= extension= type= max-depth= min-depth= exclude= size= threads= color= owner= "
    "changed-within= changed-before= max-results= search-path= base-directory="
)
_RUNS = ("-x", "--exec", "-X", "--exec-batch")
_FILTERS = ("E", "S", "o", "exclude", "size", "owner", "changed-within", "changed-before", "max-results")
_PART_OF_PATH = re.compile(r"\{(?://?|/?\.)\}")
_UNKNOWN_TEST = ["-name", UNKNOWN]


def fd(run: Invocation) -> None:
    cut = next((at for at, word in enumerate(run.args) if word in _RUNS), len(run.args))
    options = Options(run.args[:cut], _SPEC)
    pattern, *roots = options.operands or ["."]
    words = ["find", *(roots + options.values("search-path") or ["."]), "-mindepth", "1"]
    if depth := options.value("d", "max-depth"):
        words += ["-maxdepth", depth]
    if not options.has("H", "u", "hidden", "unrestricted"):
        words += ["-name", ".*", "-prune", "-o"]
    words += _tests(pattern, options)
    command = [_PART_OF_PATH.sub("{}", word) for word in run.args[cut + 1 :] if word != ";"]
    if command and not any("{}" in word for word in command):
        command.append("{}")
    words += ["-exec", *command, ";"] if command else ["-print"]
    run.command(words, cwd=options.value("base-directory"))


def _tests(pattern: str, options: Options) -> list[str]:
    words = _UNKNOWN_TEST * options.has(*_FILTERS)
    plain = re.fullmatch(r"(\^?)((?:[\w-]|\\\.)*)(\$?)", pattern)
    if options.has("p", "full-path"):
        words += _UNKNOWN_TEST
    elif options.has("g", "glob") and "{" not in pattern:
        words += ["-iname", pattern]
    elif plain:
        words += ["-iname", "*" * (not plain[1]) + plain[2].replace("\\", "") + "*" * (not plain[3])]
    elif pattern != ".":
        words += _UNKNOWN_TEST
    if kinds := [kind[0] for kind in options.values("t", "type") if kind[:1] in ("f", "d", "l")]:
        words += ["-type", ",".join(kinds)]
    if endings := options.values("e", "extension"):
        words += ["(", "-false", *(it for end in endings for it in ("-o", "-iname", f"*.{end}")), ")"]
    return words
