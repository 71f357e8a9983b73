"""Git's own options and aliases, which come before the subcommand."""

import os

from nightlatch.effects.git import settings
from nightlatch.effects.git.repo import Git
from nightlatch.effects.git.verbs import VERBS
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.utilities.printers import look_at
from nightlatch.effects.utilities.wrappers import split_items

_GLOBAL = "C= c= git-dir= work-tree= namespace= config-env= attr-source="


def git(run: Invocation) -> None:
    options = Options(run.args, _GLOBAL, in_order=True)
    if folders := options.values("C"):
        run.cwd = run.resolve(os.path.join(*folders)) or UNKNOWN
        look_at(run, ["."])
    aliases = settings.apply_for_one_command(run, _settings_in(options))
    if not options.operands or options.has("help", "version"):
        return
    named = options.values("git-dir", "work-tree") + [
        run.env[it] for it in ("GIT_DIR", "GIT_WORK_TREE") if it in run.env
    ]
    look_at(run, named)
    _follow(Git(run, options.operands[0], options.operands[1:], named), aliases)


def _settings_in(options: Options) -> list[str]:
    if not options.has("c", "config-env", "exec-path"):
        return []
    from_variables = [f"{it.partition('=')[0]}={UNKNOWN}" for it in options.values("config-env")]
    programs = [f"include.path={it}" for it in options.values("exec-path")]
    return options.values("c") + from_variables + programs


def _follow(command: Git, aliases: dict[str, str]) -> None:
    run, name = command.run, command.verb.lower()
    if command.args[:1] == ["--help"] or (
        command.verb in VERBS and command.args[-1:] in (["-h"], ["--help"]) and _only_words(command.args[:-1])
    ):
        run.note("git.read", "shows git's help")
        return
    if verb := VERBS.get(command.verb):
        verb(command)
        return
    meaning = aliases.get(name) or run.survey.git_aliases.get(name)
    if not meaning and UNKNOWN not in name:
        meaning = "".join(command.ask("config", "-z", "--get", f"alias.{name}") or [])
    if not meaning:
        run.note("git.unknown", f"runs git {command.verb}, which is not known to be safe")
    elif meaning.startswith("!"):
        run.script(f'{meaning[1:]} "$@"', cwd=command.top() or UNKNOWN, arguments=["git", *command.args])
    else:
        settings_given = [it for key, value in aliases.items() for it in ("-c", f"alias.{key}={value}")]
        folders = [f"--git-dir={folder}" for folder in command.named_folders]
        run.command(["git", *settings_given, *folders, *split_items(meaning), *command.args])


def _only_words(args: list[str]) -> bool:
    """After an option, `-h` could be that option's value."""
    return not any(argument.startswith("-") or UNKNOWN in argument for argument in args)
