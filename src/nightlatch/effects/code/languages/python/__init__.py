"""Python's command line: inline code, scripts, and modules that are tools of their own."""

import os
import sys
from collections.abc import Sequence

from nightlatch.effects.code.languages.python.library import CALLS, CONSTANTS
from nightlatch.effects.code.languages.python.source import load, parse
from nightlatch.effects.code.launch import Launch
from nightlatch.effects.code.reading.library import Language
from nightlatch.effects.inspection import Command, Inspector

PYTHON = Language("Python", parse, CALLS, CONSTANTS, load)

_TOOLS = {"django": "django-admin", "nightlatch.cli": "nightlatch", "sqlite3": "sqlite3", "IPython": "python"}
_TOOLS |= {name: name for name in ("pip", "twine", "nightlatch", "pytest")}
_TOOLS |= {"ensurepip": "true", "build": "pyproject-build", "sphinx": "sphinx-build"}
_INERT_MODULES = frozenset(
    {
        "ast",
        "base64",
        "calendar",
        "dis",
        "platform",
        "site",
        "sysconfig",
        "tabnanny",
        "this",
        "tokenize",
        "uuid",
    }
)
_RUNNERS = frozenset({"cProfile", "profile", "pdb", "trace", "runpy"})


def inspect(command: Command, inspector: Inspector) -> bool:
    launch = Launch(PYTHON, command, inspector)
    mode, words = _split(command.args)
    if mode in ("V", "h", "?"):
        launch.inert("prints Python's version or help")
    elif mode == "c" and words:
        launch.inline(words[0], words[1:])
    elif mode == "m" and words:
        _module(launch, words[0], words[1:])
    else:
        _script(launch, words)
    if mode == "c" and "-i" in command.args[:1] and command.stdin:
        launch.inline(command.stdin)
    return True


def _split(args: Sequence[str]) -> tuple[str, list[str]]:
    """The letter of the option that ends the interpreter's own, if any, and the words from there on."""
    words = list(reversed(args))
    while words and words[-1].startswith("-") and words[-1] != "-":
        option = words.pop()
        if option.startswith("--"):
            if option.startswith(("--version", "--help")):
                return "h", []
            if option == "--check-hash-based-pycs":
                del words[-1:]
            continue
        for index, letter in enumerate(option[1:], start=2):
            if letter in "cmVh?":
                return letter, [*filter(None, [option[index:]]), *reversed(words)]
            if letter in "WX":
                del words[len(words) - (index == len(option)) :]
                break
    return "", words[::-1]


def _script(launch: Launch, words: Sequence[str]) -> None:
    name, arguments = os.path.basename(words[0]) if words else "", words[1:]
    real = launch.inspector.resolve(words[0]) if words else None
    if name in ("manage.py", "django-admin.py"):
        launch.inspector.command(["django-admin", *arguments])
    elif name == "setup.py" and {"upload", "register", "upload_docs"} & set(arguments):
        launch.inspector.command(["twine", "upload", "dist"])
    elif name == "setup.py" and {"install", "develop"} & set(arguments):
        launch.inspector.command(["pip", "install", "."])
    elif real and os.path.isdir(real):
        words = [os.path.join(words[0], "__main__.py"), *arguments]
    if name != "django-admin.py":
        launch.operands(words)


def _module(launch: Launch, name: str, arguments: Sequence[str]) -> None:
    inspector, name = launch.inspector, name.removesuffix(".__main__")
    if name in _TOOLS:
        inspector.command([_TOOLS[name], *arguments])
    elif path := _workspace_module(launch, name):
        _script(launch, [path, *arguments])
    elif name.partition(".")[0] in sys.stdlib_module_names:
        _standard_module(launch, name, arguments)
    elif name.startswith("django.") or _workspace_module(launch, name.partition(".")[0]):
        inspector.run_opaque(f"runs {name}")
    else:
        inspector.command([name.partition(".")[0].replace("_", "-"), *arguments])


def _workspace_module(launch: Launch, name: str) -> str | None:
    roots = (".", *filter(None, launch.command.env.get("PYTHONPATH", "").split(":")), "src")
    for root in roots:
        for ending in (".py", "/__main__.py", "/__init__.py"):
            path = os.path.join(root, name.replace(".", "/") + ending)
            if launch.inspector.source(path) is not None:
                return path
    return None


def _standard_module(launch: Launch, name: str, arguments: Sequence[str]) -> None:
    inspector = launch.inspector
    operands = [word for word in arguments if not word.startswith("-") and not word.isdecimal()]
    if name in _INERT_MODULES or name in ("json.tool", "json"):
        launch.inert(f"runs Python's {name}")
        for path in operands[:1]:
            inspector.read(path)
        for path in operands[1:2] if name.startswith("json") else ():
            inspector.write(path)
    elif name in _RUNNERS and "-m" in arguments:
        inspector.command(["python", *arguments[arguments.index("-m") :]])
    elif name in _RUNNERS and (scripts := [word for word in operands if word.endswith(".py")]):
        _script(launch, arguments[arguments.index(scripts[0]) :])
    elif name == "timeit":
        launch.inline("\n".join(operands))
    else:
        inspector.run_opaque(f"runs Python's {name}")
        for path in operands[-1:] if name == "venv" or {"-e", "--extract"} & set(arguments) else ():
            (inspector.delete if "--clear" in arguments else inspector.write)(path)
