"""Programs whose job is to run another command: prefixes such as sudo, shells, and xargs."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import EMPTY, NO_ITEM, OPAQUE, SOME_FILES

SHELLS = ("ash", "bash", "dash", "ksh", "sh", "zsh")


class Prefix(NamedTuple):
    spec: str = ""
    operands: int = 0
    """How many come before the command."""
    detaches: bool = False
    folder_options: tuple[str, ...] = ()
    output_options: tuple[str, ...] = ()
    process_options: tuple[str, ...] = ()
    """With these it acts on a running process instead."""


_PREFIXES = {
    "busybox shx chronic unbuffer exec command builtin": Prefix(),
    "caffeinate": Prefix("t= w="),
    "chrt": Prefix(operands=1, process_options=("p", "pid")),
    "doas sudo": Prefix(
        "u= g= h= p= C= D= R= T= U= user= group= chdir= prompt=", folder_options=("D", "chdir")
    ),
    "ionice": Prefix("c= n= class= classdata=", process_options=("p", "P", "u")),
    "nice": Prefix("n= adjustment="),
    "nohup setsid": Prefix(detaches=True),
    "stdbuf": Prefix("i= o= e= input= output= error="),
    "strace ltrace": Prefix(
        "e= o= s= u= E= P= output=", output_options=("o", "output"), process_options=("p",)
    ),
    "taskset": Prefix(operands=1, process_options=("p", "pid")),
    "time gtime": Prefix("f= o= format= output=", output_options=("o", "output")),
    "timeout gtimeout": Prefix("k= s= kill-after= signal=", operands=1),
    "xvfb-run": Prefix("n= s= e= f= server-num= server-args="),
}
_SETTING = re.compile(r"[A-Za-z_][\w.]*=")
_XARGS = "a= d= E= I= J= L= n= P= s= e? i? l? arg-file= delimiter= max-args= max-procs= max-chars="
_ITEM = re.compile(r"""(?:'[^'\n]*+'|"[^"\n]*+"|\\.|\S)++""")
_ITEM_QUOTING = re.compile(r"""'([^']*)'|"([^"]*)"|\\(.)""")
_REPLACEMENTS = re.compile(r"\{[./#%\d]+\}")


def interpreter_of(script: str) -> list[str]:
    first = script.partition("\n")[0]
    return (first[2:].split() if first.startswith("#!") else []) or ["sh"]


def _run_with_settings(
    run: Invocation, words: list[str], folder: str = "", *, detaches: bool = False
) -> None:
    """Runs `NAME=value ... command ...`."""
    count = next((at for at, word in enumerate(words) if not _SETTING.match(word)), len(words))
    child = run.child(words[count:], cwd=folder)
    if count:
        child.env = {**run.env, **dict(word.partition("=")[::2] for word in words[:count])}
    child.background |= detaches
    run.adopt(child)


def _prefix(known: Prefix, run: Invocation) -> None:
    options = Options(run.args, known.spec, in_order=True)
    words = options.operands[known.operands :]
    if options.has(*known.process_options):
        run.note("process.end", f"has {run.program} act on a running process")
    for path in options.values(*known.output_options):
        run.write(path)
    if run.program == "sudo" and options.has("e", "edit"):
        words = ["touch", *words]
    elif run.program == "sudo" and options.has("s", "i") and not words:
        words = ["sh"]
    elif run.program == "command" and options.has("v", "V"):
        return
    if run.program in ("sudo", "doas"):
        run.env = {**run.env, "SUDO_COMMAND": " ".join(words[:1])}
    _run_with_settings(run, words, options.value(*known.folder_options), detaches=known.detaches)


def _env(run: Invocation) -> None:
    options = Options(run.args, "u= C= S= P= unset= chdir= split-string=", in_order=True)
    words = options.operands[options.operands[:1] == ["-"] :]
    split = [item for text in options.values("S", "split-string") for item in split_items(text)]
    gone = options.values("u", "unset")
    if options.has("i", "ignore-environment"):
        gone = list(run.env)
    if gone:
        run.env = {name: value for name, value in run.env.items() if name not in gone}
    if all(map(_SETTING.match, split + words)):
        run.list_environment()
    _run_with_settings(run, split + words, options.value("C", "chdir"))


def _shell(run: Invocation) -> None:
    args = ["-" + it[1:] if re.fullmatch(r"\+[a-zA-Z]+", it) else it for it in run.args]
    options = Options(args, "o= O= rcfile= init-file=", in_order=True)
    operands = options.operands[options.operands[:1] == ["-"] :]
    if options.has("n") and "+n" not in run.args:
        return
    for path in filter(None, [run.own_variable("BASH_ENV"), *options.values("rcfile", "init-file")]):
        run.script(run.code(path) or "")
    if options.has("c"):
        run.script("".join(operands[:1]), arguments=operands[1:])
    elif operands and not options.has("s"):
        run.script(run.code(operands[0]) or "", arguments=operands)
    elif run.stdin is not None:
        text, run.stdin = run.stdin.text, None
        run.script(text, arguments=[run.program, *operands])
    elif not options.has("version", "help"):
        run.note("shell.unresolved", "opens a shell whose commands cannot be seen")


def _command_option(run: Invocation) -> None:
    """su, script and flock, which take shell text after -c."""
    options = Options(run.args, "c= command= u= s= g= w= E= timeout= shell=")
    if run.program != "su" and options.operands and not options.operands[0].isdigit():
        run.change(options.operands[0])
    if options.has("c", "command") and (run.program == "su" or len(options.operands) <= 1):
        run.script(options.value("c", "command"))
    elif run.program == "su":
        run.script((run.stdin or OPAQUE).text)
    else:
        run.command(Options(run.args, "w= E= timeout=", in_order=True).operands[1:])


def _watch(run: Invocation) -> None:
    options = Options(run.args, "n= interval= d?", in_order=True)
    if options.has("x", "exec"):
        run.command(options.operands)
    else:
        run.script(" ".join(options.operands))


def split_items(text: str) -> list[str]:
    return [
        _ITEM_QUOTING.sub(lambda quoted: quoted[quoted.lastindex or 0], item) for item in _ITEM.findall(text)
    ]


def _xargs(run: Invocation) -> None:
    options = Options(run.args, _XARGS, in_order=True)
    source = run.contents(options.value("a", "arg-file") or "-")
    words, run.stdin = options.operands or ["echo"], EMPTY
    slot = options.value("I", "J", "i", "replace") or ("{}" if options.has("i", "replace") else "")
    delimiter = options.value("d", "delimiter")
    if delimiter not in ("", "\n", "\\n"):
        items = source.text.rstrip("\n").split(delimiter)
    else:
        items = source.lines() if slot or delimiter or options.has("0", "null") else split_items(source.text)
    if not (items or slot or options.has("r", "no-run-if-empty")):
        run.command(words)  # GNU xargs runs it once all the same, with its own last operand as the target
    # With nothing to act on today, the command is still judged by what it is.
    items = items or [NO_ITEM]
    if slot:
        for item in items:
            run.command([word.replace(slot, item) for word in words])
        return
    size = options.value("n", "max-args", "L")
    step = int(size[:6]) if size.isdecimal() and int(size[:6]) else len(items)
    for start in range(0, len(items), step):
        run.command(words + items[start : start + step])


def _parallel(run: Invocation) -> None:
    options = Options(run.args, "j= n= N= P= jobs= halt= timeout=", in_order=True)
    words = options.operands
    cut = words.index(":::") if ":::" in words else len(words)
    items = words[cut + 1 :] or (run.stdin or OPAQUE).lines() or [SOME_FILES]
    template = _REPLACEMENTS.sub(UNKNOWN, " ".join(words[:cut]))
    if options.has("S", "sshlogin", "a", "I") or "::::" in words:
        run.run_unknown("runs parallel with inputs or hosts that cannot be followed")
    for item in items:
        slotted = template.replace("{}", '"$1"') if "{}" in template else f'{template} "$1"'
        run.script(slotted if template else item, arguments=["sh", item])


def _hyperfine(run: Invocation) -> None:
    spec = "w= m= M= r= n= u= S= warmup= runs= min-runs= max-runs= command-name= time-unit= shell= style="
    steps = ("p", "c", "s", "prepare", "cleanup", "setup", "conclude")
    exports = ("export-json", "export-csv", "export-markdown")
    options = Options(run.args, " ".join([spec, *(f"{name}=" for name in (*steps, *exports))]))
    for text in options.values(*steps) + options.operands:
        run.script(text)
    for path in options.values(*exports):
        run.write(path)


READERS: dict[str, Callable[[Invocation], None]] = {
    **{name: partial(_prefix, known) for names, known in _PREFIXES.items() for name in names.split()},
    **dict.fromkeys(SHELLS, _shell),
    **dict.fromkeys(("flock", "script", "su"), _command_option),
    "env": _env,
    "hyperfine": _hyperfine,
    "parallel": _parallel,
    "watch": _watch,
    "xargs": _xargs,
}
