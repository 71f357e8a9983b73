"""Calls that start or end a process, or run more code."""

import base64
import re
import shlex

from nightlatch.effects.code.calls.files import FILE
from nightlatch.effects.code.reading.library import Call
from nightlatch.effects.code.reading.values import (
    ANYTHING,
    MAX_CHOICES,
    Function,
    Items,
    Ref,
    Scope,
    Value,
    flattened,
    options,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN

OUTPUT = Ref("output")
"""What a process printed or a server answered."""
_UNSEEN_SOURCE = re.compile(r"output|input|sys\.stdin|zlib|gzip|lzma|bz2|marshal|codecs|environment|socket")


def shell(call: Call) -> Value:
    text = call.text(0, "args", "cmd", "command")
    assignments = "".join(f"export {shlex.quote(setting)}; " for setting in _settings(call))
    if (feed := call.value(None, "input")) is not None:
        text = f"printf %s {shlex.quote(text_of(feed))} | {text}"
    call.actions.shell(text if text.startswith(UNKNOWN) else assignments + text, call.text(None, "cwd"))
    return OUTPUT


def program(call: Call) -> Value:
    """The program and its arguments come in a list, one by one, or both."""
    given = [value for value in call.args if not isinstance(value, Scope | Function)]
    words = flattened(given or [call.value(None, "args", "cmd")])
    if "args" not in call.keywords and isinstance(more := call.value(None, "args"), Items) and given:
        words += more.values
    run(call, words)
    return OUTPUT


def shell_or_program(call: Call) -> Value:
    """One string goes to the shell, and anything else straight to a program."""
    given = [value for value in call.args if not isinstance(value, Scope | Function)]
    return shell(call) if len(given) == 1 and not isinstance(given[0], Items) else program(call)


def run(call: Call, words: list[Value]) -> None:
    feed, settings = call.value(None, "input"), _settings(call)
    choices = [options(word) for word in words]
    for index in range(min(MAX_CHOICES, max(map(len, choices), default=0))):
        argv = [text_of(choice[index % len(choice)]) for choice in choices if choice != (None,)]
        if call.value(None, "shell") and argv:
            argv = ["sh", "-c", " ".join(argv)] if UNKNOWN not in argv[0] else argv
        prefix = ["env", *settings] if settings and argv and UNKNOWN not in argv[0] else []
        call.actions.run(
            [*prefix, *argv], call.text(None, "cwd", "chdir"), None if feed is None else text_of(feed)
        )


def _settings(call: Call) -> list[str]:
    """The variables that the code sets for the process."""
    given = call.value(None, "env")
    names = (given if isinstance(given, Scope) else call.reader.environment).names
    inherited = call.actions.command.env
    return [
        f"{name}={text_of(value)}"
        for name, value in names.items()
        if name.isidentifier() and inherited.get(name) != value
    ]


def kill(call: Call) -> None:
    pids = [value for value in call.args if isinstance(value, int | Ref) or text_of(value).isdecimal()]
    pid = pids[-1] if call.reader.language.name in ("Ruby", "Perl") and pids else call.value(0)
    is_own = isinstance(pid, Ref) and re.search(
        r"getpid|getpgid|fork|^output|process\.pid|Process|\$\$", pid.name
    )
    if not is_own and call.value(1) != 0:
        call.actions.run(["kill", "--", text_of(pid)])


def evaluate(call: Call) -> Value:
    """Code that the program works out for itself is merely opaque. Code from elsewhere is held."""
    code = call.value(0)
    if isinstance(code, Ref) and code.name.startswith(FILE):
        code = call.actions.inspector.source(call.actions.placed(code.subject)) or ""
        if code.startswith(UNKNOWN):
            call.actions.unknown_code()
    elif isinstance(code, Ref) and _UNSEEN_SOURCE.match(code.name):
        call.actions.unknown_code()
    if isinstance(code, str):
        had_unknown = call.reader.has_unknown_statement
        value = call.reader.evaluate_more(code)
        call.reader.has_unknown_statement = had_unknown
        return ANYTHING if value is None else value
    return ANYTHING


def decode_base64(call: Call) -> Value:
    text = call.text(0)
    try:
        decoded = base64.b64decode(text + "==", altchars="-_").decode()
    except ValueError:
        return OUTPUT
    return OUTPUT if UNKNOWN in text else decoded


def quote(call: Call) -> Value:
    return shlex.quote(call.text(0))
