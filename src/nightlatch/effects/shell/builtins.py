"""The commands that change the shell itself. Each returns None if it leaves the state as it was."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.own_secrets import OWN_SECRETS, reading
from nightlatch.effects.shell.redirects import Channels
from nightlatch.effects.shell.state import Flow, State, Value, union
from nightlatch.effects.text import NUMBER, OPAQUE, Stream

if TYPE_CHECKING:
    from nightlatch.effects.shell.commands import Shell

DECLARATIONS = frozenset({"export", "local", "declare", "typeset", "readonly"})

_SET_LETTERS = {"e": "errexit", "a": "allexport"}
_FOLLOWED_OPTIONS = frozenset({"allexport", "dotglob", "errexit"})
# Long scripts that only set up the environment, written by the person or by a tool.
_PROFILES = re.compile(
    r"\.(bashrc|bash_profile|profile|zshrc|zprofile|zshenv|cargo/env|nvm/nvm\.sh|asdf/asdf\.sh"
    r"|sdkman/bin/sdkman-init\.sh|local/bin/env)"
)
_ACTIVATORS = re.compile(r"(^|/)bin/activate$|(^|/)etc/(profile(\.d/[\w.-]+)?|os-release)$")


def _leaves(state: State) -> Flow:
    return Flow((state,), (state,))


def _cd(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    operands = Options(run.args).operands
    path = operands[0] if operands else state.text("HOME") if run.program == "cd" else UNKNOWN
    folders = (*state.folders, state.cwd) if run.program == "pushd" else state.folders
    if run.program == "popd":
        path, folders = (folders[-1] if folders else UNKNOWN), folders[:-1]
    elif path == "-":
        path = state.text("OLDPWD")
    elif operands[1:] or (state.get("CDPATH") and not path.startswith(("/", "."))):
        path = UNKNOWN
    # cd takes `..` off the path as it was spelled, before following any link.
    folder = os.path.join(state.cwd, path).replace(NUMBER, "…")
    folder = UNKNOWN if UNKNOWN in folder else os.path.normpath(folder)
    real = run.resolve(folder)
    folder = folder if real else UNKNOWN
    moved = replace(state.assign({"OLDPWD": state.cwd}), cwd=folder, folders=folders)
    return Flow((moved,), () if real and run.disk.is_folder(real) else (state,))


def _declare(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    options = Options(run.args)
    pairs = [operand.partition("=") for operand in options.operands]
    names = [name for name, _, _ in pairs]
    if not names and not options.has("f", "F") and run.program != "local":
        run.list_environment()
    elif options.has("p"):
        run.survey.effects += [reading(name) for name in names if name in OWN_SECRETS]
    indirect = options.has("n") and run.program != "export"
    state = state.assign({name: UNKNOWN if indirect else value for name, equals, value in pairs if equals})
    if run.program == "export" or options.has("x"):
        state = replace(state, exported=state.exported.union(name for name in names if UNKNOWN not in name))
    if run.program == "local":
        shell.locals.update(names)
    return _leaves(state)


def _unset(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    names = Options(run.args).operands
    functions = {name: function for name, function in state.functions.items() if name not in names}
    return _leaves(replace(state.assign(dict.fromkeys(names, UNKNOWN)), functions=functions))


def _read(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    options = Options(run.args, "a= d= n= N= p= t= u= i=")
    names = options.operands or ["REPLY"]
    line = (run.stdin or OPAQUE).text.partition("\n")[0]
    if options.has("a", "n", "N", "u") or (len(names) > 1 and (UNKNOWN in line or "IFS" in state.variables)):
        return _leaves(state.assign(dict.fromkeys([*names, *options.values("a")], run.taint or UNKNOWN)))
    fields = [*line.strip().split(None, len(names) - 1), *[UNKNOWN] * len(names)]
    return _leaves(state.assign(dict(zip(names, fields, strict=False))))


def _mapfile(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    options = Options(run.args, "d= n= O= s= u= C= c=")
    for callback in options.values("C"):
        shell.evaluate(callback, state, channels)
    lines = tuple((run.stdin or OPAQUE).lines())
    return _leaves(state.assign({(options.operands or ["MAPFILE"])[0]: lines}))


def _getopts(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    return _leaves(state.assign(dict.fromkeys([*run.args[1:2], "OPTARG"], UNKNOWN)))


def _let(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    return _leaves(state.assign({re.split(r"\W", argument)[0]: NUMBER for argument in run.args}))


def _printf(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow | None:
    if len(run.args) > 1 and run.args[0] == "-v":
        return _leaves(state.assign({run.args[1]: run.child(["printf", *run.args[2:]]).start().text}))
    run.survey.dispatch(run)
    channels.output.append(run.output or OPAQUE)
    return None


def _set(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    if run.argv == ["set"]:
        run.list_environment()
    options = set(state.options)
    for index, argument in enumerate(run.args):
        previous = run.args[index - 1] if index else ""
        if previous.endswith("o") or run.program == "shopt":
            names, on = {argument}, not previous.startswith("+") and "-u" not in run.args
        elif argument == "--" or not argument.startswith(("-", "+")):
            state = state.assign({"@": tuple(run.args[index + (argument == "--") :])})
            break
        else:
            names, on = {_SET_LETTERS.get(letter, "") for letter in argument}, argument[0] == "-"
        options = (options | names) & _FOLLOWED_OPTIONS if on else options - names
    return _leaves(replace(state, options=frozenset(options)))


def _shift(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    count, arguments = (run.args or ["1"])[0], state.array("@")
    known = count.isdecimal() and UNKNOWN not in arguments
    return _leaves(state.assign({"@": arguments[int(count[:6]) :] if known else (UNKNOWN,)}))


def _leave(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    if run.program == "return":
        shell.returned = union(shell.returned, (state,))
    elif run.program != "exit":
        shell.leave_loop(state)
    return Flow((), ())


def _eval(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow:
    return shell.evaluate(" ".join(run.args[run.args[:1] == ["--"] :]), state, channels)


def _trap(shell: "Shell", run: Invocation, state: State, channels: Channels) -> None:
    operands = Options(run.args).operands
    if len(operands) > 1 and operands[0] != "-":
        shell.traps.append(operands[0])


def _alias(shell: "Shell", run: Invocation, state: State, channels: Channels) -> None:
    for argument in run.args:
        if meaning := argument.partition("=")[2]:
            shell.evaluate(f"{meaning} {UNKNOWN}", state, channels)


def _source(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow | None:
    if not run.args:
        return None
    path = run.args[0]
    real = run.resolve(path)
    is_profile = _PROFILES.fullmatch((real or "").removeprefix(run.survey.zones.home + "/"))
    if (is_profile or _ACTIVATORS.search(path)) and not (real and run.disk.was_written(real)):
        if not path.endswith("/bin/activate"):
            return None
        active = state.assign({"VIRTUAL_ENV": path.removesuffix("/bin/activate")})
        return Flow((replace(active, exported=active.exported | {"VIRTUAL_ENV"}),), (state,))
    text = run.code(path)
    if text is None:
        return None
    own: dict[str, Value] = {"BASH_SOURCE": path}
    if run.args[1:]:
        own["@"] = tuple(run.args[1:])
    outer, shell.returned = shell.returned, ()
    after = union(shell.evaluate(text, state.assign(own), channels).either, shell.returned)
    shell.returned = outer
    after = tuple(inner.assign({name: state.variables[name] for name in own}) for inner in after)
    return Flow(after, after)


def _command(shell: "Shell", run: Invocation, state: State, channels: Channels) -> Flow | None:
    options = Options(run.args, "a=", in_order=True)
    if options.has("v", "V"):
        channels.output.append(Stream(f"/usr/bin/{''.join(options.operands[:1])}\n"))
    elif options.operands:
        return shell.start(options.operands, state, channels)
    return None


BUILTINS: dict[str, Callable[["Shell", Invocation, State, Channels], Flow | None]] = {
    **dict.fromkeys(("cd", "pushd", "popd"), _cd),
    **dict.fromkeys(DECLARATIONS, _declare),
    **dict.fromkeys(("exit", "return", "break", "continue"), _leave),
    **dict.fromkeys(("command", "builtin", "exec"), _command),
    **dict.fromkeys(("source", "."), _source),
    **dict.fromkeys(("set", "shopt"), _set),
    **dict.fromkeys(("mapfile", "readarray"), _mapfile),
    "alias": _alias,
    "eval": _eval,
    "getopts": _getopts,
    "let": _let,
    "printf": _printf,
    "read": _read,
    "shift": _shift,
    "trap": _trap,
    "unset": _unset,
}
