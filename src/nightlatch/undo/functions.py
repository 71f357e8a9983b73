"""A Python tool's own undo: where its function lives, and calling it from another process.

Run as a module, this is that other process. It reads the place and the arguments from standard input.
"""

import ast
import hashlib
import importlib
import inspect
import json
import pickle
import subprocess
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightlatch.model.errors import Refusal
from nightlatch.undo.failures import reports_failure

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Place = Mapping[str, str]


def locate(function: Callable[..., object]) -> Place:
    """With no "file", only the program that holds the function can call it."""
    name = getattr(function, "__qualname__", repr(function))
    module = sys.modules.get(getattr(function, "__module__", ""))
    file = Path(getattr(module, "__file__", None) or "").resolve()
    if module is None or "<" in name or inspect.ismethod(function) or not file.is_file():
        return {"name": name}
    source = file.read_bytes()
    if module.__name__ == "__main__" and not _is_safe_to_import(source):
        return {"name": name}
    return {
        "name": name,
        "module": module.__name__,
        "file": str(file),
        "digest": hashlib.sha256(source).hexdigest(),
        "python": sys.executable,
        "cwd": str(Path.cwd()),
    }


def has_changed(place: Place) -> bool:
    file = Path(place["file"])
    return not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != place["digest"]


def call_here(function: Callable[..., object], returned: bytes) -> None:
    """`returned` is the pickled result, positional arguments and keyword arguments of the tool's call."""
    result, args, kwargs = pickle.loads(returned)
    outcome = function(*_in_order(function, result, args), **kwargs)
    if inspect.iscoroutine(outcome):
        outcome = _run_to_its_end(outcome)
    if inspect.isgenerator(outcome) or inspect.isasyncgen(outcome):
        raise Refusal("a generator, which does nothing until it is read")
    if reports_failure(outcome):
        raise Refusal(f"the report {outcome}. If that is only what it put back, do not try again.")


def on_loop(function: Callable[..., object], loop: "AbstractEventLoop") -> Callable[..., object]:
    """For calling from another thread a function that may be async, with clients that belong to that loop."""
    import asyncio

    @wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        outcome = function(*args, **kwargs)
        return (
            asyncio.run_coroutine_threadsafe(outcome, loop).result()
            if inspect.iscoroutine(outcome)
            else outcome
        )

    return call


def call_elsewhere(place: Place, returned: bytes) -> None:
    """In the interpreter that ran the tool, which has the tool's dependencies."""
    done = subprocess.run(
        [place["python"], "-P", "-m", __name__],
        input=json.dumps(dict(place)).encode() + b"\n" + returned,
        cwd=place["cwd"],
        capture_output=True,
    )
    if done.returncode:
        raise Refusal(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])


def _in_order(function: Callable[..., object], result: object, args: Sequence[object]) -> Sequence[object]:
    """A method of the tool's own class takes its `self` before the result."""
    kind = type(args[0]) if args else object
    method = inspect.unwrap(function)
    members = (it for base in kind.__mro__ for it in vars(base).values() if inspect.isfunction(it))
    is_sibling = any(inspect.unwrap(it) is method for it in members) and not isinstance(result, kind)
    if is_sibling and next(iter(inspect.signature(method).parameters), "") == "self":
        return args[0], result, *args[1:]
    return result, *args


def _run_to_its_end(coroutine: Coroutine[Any, Any, object]) -> object:
    import asyncio

    with suppress(RuntimeError):  # no loop is running
        asyncio.get_running_loop()
        coroutine.close()
        raise Refusal("an event loop that is already running. Use `await guard.undo_async(ID)` there.")
    return asyncio.run(coroutine)


def _is_safe_to_import(source: bytes) -> bool:
    """A script that does not test `__name__` would start its agent again."""
    tests = (node.test for node in ast.parse(source).body if isinstance(node, ast.If))
    return any(ast.unparse(test) == "__name__ == '__main__'" for test in tests)


def _load(place: Place) -> Any:
    file, name = Path(place["file"]), place["module"]
    depth = name.count(".") + (file.stem == "__init__")
    sys.path.insert(0, str(file.parents[depth]))
    module = importlib.import_module(file.stem if name == "__main__" else name)
    if name == "__main__":
        sys.modules[name] = module  # where pickle looks for the script's own classes
    return reduce(getattr, place["name"].split("."), module)


if __name__ == "__main__":
    try:
        call_here(_load(json.loads(sys.stdin.buffer.readline())), sys.stdin.buffer.read())
    except Refusal as refusal:
        sys.exit(str(refusal))
