"""Finds the reader for a simple command."""

import os
import re
import shutil
from collections.abc import Callable

from nightlatch.effects import fallback, guardians, processes
from nightlatch.effects.git.command import git
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.tasks.just import just
from nightlatch.effects.tasks.make import make
from nightlatch.effects.tasks.mise import mise
from nightlatch.effects.text import Stream
from nightlatch.effects.utilities import (
    archives,
    awk,
    fd,
    files,
    filters,
    find,
    patch,
    printers,
    search,
    sed,
    wrappers,
)
from nightlatch.model.places import is_within

_READERS: dict[str, Callable[[Invocation], None]] = {
    **archives.READERS,
    **files.READERS,
    **filters.READERS,
    **printers.READERS,
    **processes.READERS,
    **search.READERS,
    **wrappers.READERS,
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), awk.awk),
    **dict.fromkeys(("sed", "gsed"), sed.sed),
    "patch": patch.patch,
    **dict.fromkeys(("apply_patch", "applypatch"), patch.codex_patch),
    **dict.fromkeys(("fd", "fdfind"), fd.fd),
    "find": find.find,
    "git": git,
    "gmake": make,
    "just": just,
    "make": make,
    "mise": mise,
}
_INSTALLED = re.compile(r"/(s?bin|shims|\.bin|libexec(/[\w-]+)?)/[^/]+$")
_TOOL_FOLDERS = re.compile(r"/(node_modules/\.bin|vendor/bin|\.?venv/bin)/[^/]+$")
# Generated scripts that only find and start the tool they are named after.
_LAUNCHERS = frozenset({"gradlew", "mvnw"})
# What these print is meant for eval, and only sets up the environment.
_SHELL_SETUP = frozenset(
    {
        ("brew", "shellenv"),
        ("conda", "shell.bash"),
        ("fnm", "env"),
        ("mise", "activate"),
        ("nodenv", "init"),
        ("pyenv", "init"),
        ("rbenv", "init"),
    }
)
_LOADER_VARIABLES = ("LD_PRELOAD", "DYLD_INSERT_LIBRARIES")


def dispatch(run: Invocation) -> None:
    if UNKNOWN in run.program:
        run.note("shell.unresolved", "runs a command that is not known until it runs")
        fallback.guess_wrapped(run)
    elif not guardians.inspect(run):
        path = run.argv[0] if "/" in run.argv[0] else _from_changed_path(run)
        if path and not run.remote:
            _by_path(run, path)
        else:
            _by_name(run)


def _by_name(run: Invocation) -> None:
    if run.env is not run.survey.env and any(map(run.own_variable, _LOADER_VARIABLES)):
        run.run_opaque(f"loads a library into {run.program}")
    reader = _READERS.get(run.program)
    if run.args and (run.program, run.args[0]) in _SHELL_SETUP:
        run.output = Stream(":")
    elif reader is None:
        if not fallback.consult(run):
            path = _on_path(run)
            if path:
                _workspace_program(run, path)
            elif _only_introduces_itself(run):
                run.run_opaque(f"asks {run.program} for its version or help")
            else:
                fallback.unknown(run)
    elif run.args not in (["--help"], ["--version"]):
        reader(run)


def _only_introduces_itself(run: Invocation) -> bool:
    """Installed programs answer these two options, but a person's own shell script may ignore them."""
    if run.args not in (["--help"], ["--version"]):
        return False
    path = shutil.which(run.argv[0], path=run.env.get("PATH"))
    text = path and run.disk.text(os.path.realpath(path))
    return not text or not any(
        os.path.basename(it) in wrappers.SHELLS for it in wrappers.interpreter_of(text)
    )


def _on_path(run: Invocation) -> str | None:
    """The program's file, if the search path leads to one of the run's own."""
    search_path = run.env.get("PATH", "")
    if run.remote or not _has_own_folder(run, search_path):
        return None
    for folder in search_path.split(":"):
        path = run.resolve(os.path.join(folder, run.program), follow=False)
        if path and run.disk.exists(path) and not run.disk.is_folder(path):
            return path if run.is_local(path) else None
    return None


def _has_own_folder(run: Invocation, search_path: str) -> bool:
    known = run.survey.has_own_folder
    if search_path not in known:
        known[search_path] = any(
            not folder.startswith("/") or run.is_local(run.resolve(f"{folder}/a", follow=False) or "")
            for folder in search_path.split(":")
        )
    return known[search_path]


def _from_changed_path(run: Invocation) -> str | None:
    return _on_path(run) if run.env is not run.survey.env and run.own_variable("PATH") else None


def _by_path(run: Invocation, path: str) -> None:
    spelled = run.resolve(path, follow=False)
    if spelled is None and path.endswith(f"/bin/{run.program}") and fallback.is_listed(run.program):
        _by_name(run)  # as in $JAVA_HOME/bin/java
    elif spelled is None:
        run.note("shell.unresolved", f"runs a program whose place is not known: {path}")
        fallback.guess_wrapped(run)
    elif run.is_local(spelled):
        _workspace_program(run, spelled)
    elif is_within(spelled, run.scene.state):
        run.read(spelled)
    elif _INSTALLED.search(spelled):
        _by_name(run)
    else:
        fallback.unknown(run)


def _workspace_program(run: Invocation, path: str) -> None:
    real = run.resolve(path) or path
    is_tool = _TOOL_FOLDERS.search(path) or os.path.exists(os.path.dirname(path) + "/../pyvenv.cfg")
    if path.endswith(f"/bin/{run.program}") and run.program.startswith(("pip", "python")):
        run.env = {**run.env, "VIRTUAL_ENV": path.rpartition("/bin/")[0]}
    if (is_tool or run.program in _LAUNCHERS) and not run.disk.was_written(real):
        if not fallback.consult(run):
            run.run_opaque(f"runs {run.program}")
            fallback.guess_wrapped(run)
        return
    origin = run.disk.origin(real)
    if not run.is_local(origin):  # a link to an installed program, or a copy of one
        run.command([origin, *run.args])
        return
    text = run.code(path)
    if text is not None and "Generated by GNU Autoconf" not in text[:300]:
        run.command([*wrappers.interpreter_of(text), path, *run.args])
    # bin/rails is a stub for rails, and a binary may be a build of a tool that we know.
    if text is None or path.endswith(f"/bin/{run.program}") or run.program in run.scene.programs:
        with run.survey.only_dangers():
            fallback.consult(run)
    if text is None:
        fallback.guess_wrapped(run)
