"""The few programs whose arguments say more than patterns can tell."""

from collections.abc import Callable
from dataclasses import replace

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import parse, words
from nightlatch.effects.programs.catalogue import Entry
from nightlatch.effects.programs.containers import inspect_docker
from nightlatch.effects.programs.matching import asks_for_help, judge
from nightlatch.effects.programs.packages import inspect_concurrently, inspect_manager, inspect_script_runner
from nightlatch.effects.programs.requests import inspect_curl, inspect_forge_api, inspect_httpie, inspect_wget
from nightlatch.effects.programs.tasks import RUNNERS, inspect_tasks

Reader = Callable[[Command, Entry, Inspector], object]

_MAX_WORDS = 256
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


READERS: dict[str, Reader] = {
    **dict.fromkeys(RUNNERS, inspect_tasks),
    "deno": _inspect_deno,
    "bq": _inspect_bigquery,
    "concurrently": inspect_concurrently,
    "curl": _screened(inspect_curl),
    "wget": _screened(inspect_wget),
    **dict.fromkeys(("http", "https", "xh", "xhs"), _screened(inspect_httpie)),
    **dict.fromkeys(("gh", "glab"), _inspect_forge),
    **dict.fromkeys(("npm", "pnpm", "yarn", "yarnpkg", "bun"), inspect_manager),
    **dict.fromkeys(("npm-run-all", "run-s", "run-p", "turbo", "lerna", "nx"), inspect_script_runner),
    **dict.fromkeys(("docker", "podman", "nerdctl", "docker-compose", "podman-compose"), inspect_docker),
}
