"""Calls that only Python has, or that take their arguments in a way of its own."""

import os
import re
import shlex
from dataclasses import replace

from nightlatch.effects.code.calls import files, network, processes
from nightlatch.effects.code.reading.library import Call, Handler
from nightlatch.effects.code.reading.values import (
    ANYTHING,
    STAR,
    TO_WILDCARDS,
    Items,
    PathText,
    Ref,
    Scope,
    Value,
    either,
    elements,
    flattened,
    join_path,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN

_HUMAN_ONLY = re.compile(r"(?i)approv(?:e|al)|resume|adopt|grant|reject|ledger|carry_out")
_HAS_OWN_DJANGO_SETTINGS = re.compile(r"settings\.configure|sqlite|TestCase|test_utils|setup_test|locmem")


def start_process(call: Call) -> Value:
    command = call.value(0, "args")
    if call.value(None, "shell") and not isinstance(command, Items):
        return processes.shell(call)
    return processes.program(replace(call, args=[command]))


def replace_process(call: Call) -> None:
    """`execv(path, [name, ...])` and `execl(path, name, ...)`; the `spawn` family takes a mode first."""
    words = flattened(value for value in call.args if not isinstance(value, Scope | int))
    words = words[1:] if call.method.startswith("spawn") and isinstance(call.value(0), Ref) else words
    processes.run(call, words[:1] + words[2:])


def split_words(call: Call) -> Value:
    try:
        return Items(list(shlex.split(call.text(0))))
    except ValueError:
        return ANYTHING


def glob_below(call: Call) -> Value:
    pattern = ("**/" if call.method == "rglob" else "") + call.text(1, "pattern")
    return Items([join_path(call.text(0), pattern.translate(TO_WILDCARDS))])


def walk(call: Call) -> Value:
    folder = join_path(call.text(0, "top"), STAR * 2)
    return Items(
        [Items([folder if "Path" in call.callee.name else str(folder), Items([STAR]), Items([STAR])])]
    )


def renamed(call: Call) -> Value:
    path = call.text(0)
    if call.method == "with_suffix":
        return PathText(os.path.splitext(path)[0] + call.text(1))
    return join_path(os.path.dirname(path), call.text(1))


def temp_file(call: Call) -> Value:
    path = call.actions.own_temp
    return Items([ANYTHING, path]) if call.method == "mkstemp" else Scope({"name": path})


def open_by_flags(call: Call) -> None:
    flags = call.value(1)
    (files.read if isinstance(flags, Ref) and "RDONLY" in flags.name else files.write)(call)


def delete_unknown(call: Call) -> None:
    if not call.args:
        call.actions.delete(UNKNOWN)


def build_request(call: Call) -> Value:
    body = call.value(1, "data")
    method = call.text(None, "method", default="GET" if body is None else "POST")
    return Scope({"full_url": call.value(0, "url"), "data": body, "method": method})


def urlopen(call: Call) -> Value:
    if not isinstance(request := call.value(0, "url"), Scope):
        request = Scope({"full_url": request, "method": "GET"})
    body = call.value(1, "data")
    method = text_of(request.names.get("method")) if "get_method" not in request.names else UNKNOWN
    method = "POST" if method == "GET" and body is not None else method
    return network.send(call, method, text_of(request.names.get("full_url")), body)


def download(call: Call) -> None:
    network.send(call, "GET", call.text(0, "url"))
    call.actions.write(call.text(1, "filename"))


def import_module(call: Call) -> Value:
    name = call.text(0, "name")
    if call.method == "__import__" and len(call.args) + len(call.keywords) == 1:
        name = name.partition(".")[0]
    return call.reader.language.load(call.reader, name)


def run_python(call: Call) -> None:
    is_module = call.method == "run_module"
    call.actions.run(
        ["python", *["-m"] * is_module, call.text(0), *map(text_of, call.reader.argv.values[1:])]
    )


def apply_to_each(call: Call) -> Value:
    results = Items([])
    call.reader.each(
        call.value(1), lambda item: results.values.append(call.reader.call(call.value(0), [item], {}))
    )
    return results


def call_later(call: Call) -> Value:
    if "target" in call.keywords:
        return call.reader.call(call.keywords["target"], flattened([call.keywords.get("args")]), {})
    call.reader.call(call.value(0), call.args[1:], call.keywords)
    return call.value(0) if call.method == "partial" and len(call.args) == 1 else ANYTHING


def pairs(call: Call) -> Value:
    if call.method == "enumerate":
        return Items([Items([ANYTHING, item]) for item in elements(call.value(0))])
    return Items([Items([either(elements(column)) for column in call.args])])


def use_internals(call: Call) -> None:
    if call.callee.name.startswith("nightlatch.cli") and call.method in ("main", "app"):
        call.actions.run(["nightlatch", *map(text_of, flattened(call.args) or call.reader.argv.values[1:])])
    elif _HUMAN_ONLY.search(call.callee.name):
        call.actions.note("redline.human-only", f"calls {call.callee.name}, which is for a person alone")


def invoke_cli(call: Call) -> None:
    application = call.value(0)
    if isinstance(application, Ref) and application.name.startswith("nightlatch"):
        call.actions.run(["nightlatch", *map(text_of, flattened(call.args[1:]))])


def with_real_settings(handler: Handler) -> Handler:
    """A script that sets Django up for itself is a reproduction, and touches nothing of the project's."""
    return lambda call: None if _HAS_OWN_DJANGO_SETTINGS.search(call.reader.text) else handler(call)


def manage(call: Call) -> None:
    processes.run(call, ["django-admin", *elements(call.value(0) or call.reader.argv)[1:]])


def forward(*prefix: str) -> Handler:
    return lambda call: processes.run(call, [*prefix, *flattened(call.args)])
