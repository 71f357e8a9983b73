"""The few programs whose arguments say more than patterns can tell."""

import os
from collections.abc import Callable
from dataclasses import replace

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import Syntax, parse, words
from nightlatch.effects.programs.builds import BUILDERS, inspect_build
from nightlatch.effects.programs.catalogue import Entry, built_in_name
from nightlatch.effects.programs.containers import inspect_docker
from nightlatch.effects.programs.frameworks import inspect_django, inspect_rails
from nightlatch.effects.programs.matching import asks_for_help, judge
from nightlatch.effects.programs.packages import inspect_concurrently, inspect_manager, inspect_script_runner
from nightlatch.effects.programs.requests import inspect_curl, inspect_forge_api, inspect_httpie, inspect_wget
from nightlatch.effects.programs.tasks import RUNNERS, inspect_tasks
from nightlatch.effects.programs.wrappers import INTERPRETERS, program_in_package

Reader = Callable[[Command, Entry, Inspector], object]

_MAX_WORDS = 256
_OBSERVERS = words(
    "nyc c8 py-spy memray scalene kernprof pyinstrument viztracer perf gdb lldb heaptrack samply"
)
_OBSERVER_WORDS = 12
_API_OPTIONS = words(
    "-X --method -f --raw-field -F --field -H --header --input --cache -p --preview --template"
)


def _screened(reader: Reader) -> Reader:
    """Answers for help, and for more words than a reader that pairs them up should be given."""

    def read(command: Command, entry: Entry, inspector: Inspector) -> None:
        if len(command.args) > _MAX_WORDS:
            perform("unknown", command, inspector)
        elif asks_for_help(command, entry, parse(command.args, entry.syntax)):
            perform("read", command, inspector)
        else:
            reader(command, entry, inspector)

    return read


def _inspect_forge(command: Command, entry: Entry, inspector: Inspector) -> None:
    if command.args[:1] == ("api",):
        given = parse(command.args, replace(entry.syntax, options=entry.syntax.options | _API_OPTIONS))
        if not asks_for_help(command, entry, given):
            inspect_forge_api(command, given, inspector)
            return
    judge(command, entry, inspector)


def _inspect_bigquery(command: Command, entry: Entry, inspector: Inspector) -> None:
    given = parse(command.args, entry.syntax)
    if given.operands[:1] == ["query"] and not given.has("--destination_table", "--schedule"):
        from nightlatch.effects.data.sql import Sort, statements

        text = " ".join(given.operands[1:]) or command.stdin or UNKNOWN
        # Of the dialects known here, MySQL's has BigQuery's quotes and comments.
        if UNKNOWN not in text and all(it.sort is Sort.READ for it in statements(text, "mysql")):
            perform("fetch", command, inspector, ["query"])
            return
    judge(command, entry, inspector)


def _inspect_deno(command: Command, entry: Entry, inspector: Inspector) -> None:
    from nightlatch.effects.code import inspect_interpreter

    if command.args[:1] == ("task",) or not inspect_interpreter(command, inspector):
        inspect_tasks(command, entry, inspector)


def _inspect_java(command: Command, entry: Entry, inspector: Inspector) -> None:
    judge(command, entry, inspector)
    if "-jar" in command.args[:-1]:
        jar, *arguments = command.args[command.args.index("-jar") + 1 :]
        if tool := built_in_name(os.path.basename(jar).removesuffix(".jar")):
            inspector.guess([tool, *arguments])


def _inspect_observer(command: Command, entry: Entry, inspector: Inspector) -> None:
    """Profilers, debuggers and the like, which find the command to watch in many ways."""
    if judge(command, entry, inspector):
        for index, word in enumerate(command.args[:_OBSERVER_WORDS]):
            if not word.startswith("-") and word not in _OBSERVERS:
                interpreter = INTERPRETERS.get(os.path.splitext(word)[1])
                inspector.guess([*filter(None, [interpreter]), *command.args[index:]])


def _inspect_corepack(command: Command, entry: Entry, inspector: Inspector) -> None:
    if command.args and (manager := program_in_package(command.args[0])) in ("npm", "npx", "pnpm", "yarn"):
        inspector.command([manager, *command.args[1:]])
    else:
        judge(command, entry, inspector)


def _inspect_cargo(command: Command, entry: Entry, inspector: Inspector) -> None:
    judge(command, entry, inspector)
    if command.args[:1] == ("watch",):
        given = parse(command.args, Syntax(words("-x --exec -s --shell")))
        for text in given.values("-s", "--shell") + [f"cargo {it}" for it in given.values("-x", "--exec")]:
            inspector.script(text)
        if "--" in command.args:
            inspector.command(command.args[command.args.index("--") + 1 :])


READERS: dict[str, Reader] = {
    **dict.fromkeys(RUNNERS, inspect_tasks),
    **dict.fromkeys(BUILDERS, inspect_build),
    **dict.fromkeys(("django-admin", "django", "manage.py"), inspect_django),
    "rails": inspect_rails,
    "deno": _inspect_deno,
    "bq": _inspect_bigquery,
    **dict.fromkeys(_OBSERVERS, _inspect_observer),
    "corepack": _inspect_corepack,
    "cargo": _inspect_cargo,
    "java": _inspect_java,
    "concurrently": inspect_concurrently,
    "curl": _screened(inspect_curl),
    "wget": _screened(inspect_wget),
    **dict.fromkeys(("http", "https", "xh", "xhs"), _screened(inspect_httpie)),
    **dict.fromkeys(("gh", "glab"), _inspect_forge),
    **dict.fromkeys(("npm", "pnpm", "yarn", "yarnpkg", "bun"), inspect_manager),
    **dict.fromkeys(("npm-run-all", "run-s", "run-p", "turbo", "lerna", "nx"), inspect_script_runner),
    **dict.fromkeys(("docker", "podman", "nerdctl", "docker-compose", "podman-compose"), inspect_docker),
}
