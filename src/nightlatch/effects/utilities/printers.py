"""Programs that change nothing. What some of them print decides a later command's target."""

import os
import re
from collections.abc import Callable

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.limits import MAX_BYTES
from nightlatch.effects.options import Options
from nightlatch.effects.own_secrets import OWN_SECRETS, reading
from nightlatch.effects.text import EMPTY, NUMBER, SOME_FILES, Stream, unescape
from nightlatch.model.places import is_within

_SILENT = ": [ bg clear disown false fg hash sleep sync test true ulimit umask unalias wait"
_INERT = "caller compgen dirs expr help history times tput tty type yes"
_PLACEHOLDER = re.compile(r"%[-+ #0-9.]*+([a-zA-Z%])")


def _silent(run: Invocation) -> None:
    run.output = EMPTY


def _inert(run: Invocation) -> None:
    pass


def _echo(run: Invocation) -> None:
    flags = 0
    while flags < len(run.args) and re.fullmatch("-[neE]+", run.args[flags]):
        flags += 1
    letters, text = "".join(run.args[:flags]), " ".join(run.args[flags:])
    run.output = Stream((unescape(text) if "e" in letters else text) + ("" if "n" in letters else "\n"))


def _printf(run: Invocation) -> None:
    template, *values = run.args[run.args[:1] == ["--"] :] or [""]
    values.reverse()

    def fill(found: re.Match[str]) -> str:
        if found[1] == "%":
            return "%"
        value = values.pop() if values else ""
        return unescape(value) if found[1] == "b" else value if found[0] in ("%s", "%d") else UNKNOWN

    if len(template) * len(values) > MAX_BYTES:
        return
    template, pieces = unescape(template), []
    while True:  # the template is used again until the values run out
        left = len(values)
        pieces.append(_PLACEHOLDER.sub(fill, template))
        if len(values) in (0, left):
            break
    run.output = Stream("".join(pieces), run.taint)


def _printenv(run: Invocation) -> None:
    names = Options(run.args).operands
    run.survey.effects += [reading(name) for name in names if name in OWN_SECRETS]
    if not names:
        run.list_environment()


def _pwd(run: Invocation) -> None:
    run.output = Stream(run.cwd + "\n")


def _number(run: Invocation) -> None:
    run.output = Stream(NUMBER + "\n")


def _seq(run: Invocation) -> None:
    if not Options(run.args).has("f", "s", "format", "separator"):
        _number(run)


def _date(run: Invocation) -> None:
    options = Options(run.args, "d= r= f= v= I? date= reference= file= set")
    layouts = [operand[1:] for operand in options.operands if operand.startswith("+")]
    if options.has("s", "set") or (len(layouts) < len(options.operands) and not options.has("j")):
        run.run_unknown("sets the system clock")
    elif layouts and not re.search("%[Dx]", layouts[0]):
        run.output = Stream(re.sub("%-?.", NUMBER, layouts[0]) + "\n")


def _path_part(run: Invocation) -> None:
    options = Options(run.args, "s= suffix=")
    if options.operands and not options.has("s", "a", "suffix"):
        path, suffix = options.operands[0].rstrip("/"), "".join(options.operands[1:2])
        name = os.path.basename(path).removesuffix(suffix)
        folder = UNKNOWN if UNKNOWN in path else os.path.dirname(path) or ("." if path else "/")
        run.output = Stream((name if run.program == "basename" else folder) + "\n")


def _realpath(run: Invocation) -> None:
    options = Options(run.args)
    if not options.has("relative-to", "relative-base", "s"):
        run.output = Stream.of_lines(lambda: [run.resolve(path) or UNKNOWN for path in options.operands])


def _which(run: Invocation) -> None:
    run.output = Stream.of_lines(lambda: [f"/usr/bin/{name}" for name in Options(run.args).operands])


def look_at(run: Invocation, paths: list[str]) -> None:
    """Even the names of the files in the state folder are not the agent's business."""
    for path in paths:
        if is_within(run.resolve(path) or "", run.scene.state):
            run.read(path)


def _ls(run: Invocation) -> None:
    options = Options(run.args, "I= w= T= ignore= hide=")
    paths = options.operands or ["."]
    look_at(run, paths)

    def listing(path: str) -> list[str]:
        real = run.resolve(path)
        if options.has("d") or (real and not run.disk.is_folder(real) and run.disk.exists(real)):
            return [path]
        if not real or not run.disk.is_folder(real):
            return [path if run.is_local(real or "/") else SOME_FILES]
        return [name for name in run.disk.names(real) if options.has("a", "A") or name[0] != "."]

    if not options.has("l", "R", "s", "i", "F"):
        run.output = Stream.of_lines(lambda: [name for path in paths for name in listing(path)])


def _describe(run: Invocation) -> None:
    look_at(run, Options(run.args).operands)


READERS: dict[str, Callable[[Invocation], None]] = {
    **dict.fromkeys(_SILENT.split(), _silent),
    **dict.fromkeys(_INERT.split(), _inert),
    **dict.fromkeys(("du", "file", "stat"), _describe),
    **dict.fromkeys(("basename", "dirname"), _path_part),
    **dict.fromkeys(("readlink", "realpath"), _realpath),
    **dict.fromkeys(("nproc", "uuidgen"), _number),
    "date": _date,
    "echo": _echo,
    "ls": _ls,
    "printenv": _printenv,
    "printf": _printf,
    "pwd": _pwd,
    "seq": _seq,
    "which": _which,
}
