"""Git's configuration, much of which names a command to run or a place to push to."""

import re

from nightlatch.effects.git.repo import Git
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options

_COMMANDS = re.compile(
    r"core\.(editor|pager|sshcommand|askpass|fsmonitor|gitproxy)|sequence\.editor|diff\.external|pager\..*"
    r"|.*\.(cmd|command|textconv|driver|clean|smudge|process|program|uploadpack|receivepack|difffilter)"
)
_REDIRECTS = re.compile(
    r"core\.(hookspath|worktree)|include(if)?\..*|credential\..*|url\..*|init\.templatedir|protocol\..*allow"
    r"|remote\.(pushdefault|.*\.(url|pushurl|push|mirror|proxy))|branch\..*\.pushremote|submodule\..*\.update"
)
_EXPIRIES = re.compile(r"gc\..*expire\w*")
_HARMLESS = re.compile(
    r"(user|author|committer|color|advice|pull|fetch|rebase|rerere|status|log|blame|grep|column|format)\.[\w.]+"
    r"|core\.(autocrlf|eol|safecrlf|filemode|ignorecase|quotepath|whitespace|longpaths|symlinks|abbrev)"
    r"|init\.defaultbranch|(commit|tag)\.(gpgsign|verbose)|merge\.(ff|conflictstyle)|diff\.(algorithm|renames)"
    r"|branch\..*\.(remote|merge|rebase|description)|push\.(default|autosetupremote)|gc\.auto"
)
_COMMAND_VARIABLES = """
    EDITOR GIT_ASKPASS GIT_EDITOR GIT_EXTERNAL_DIFF GIT_PAGER GIT_PROXY_COMMAND GIT_SEQUENCE_EDITOR GIT_SSH
    GIT_SSH_COMMAND PAGER VISUAL
"""
_FILE_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_PARAMETERS", "GIT_EXEC_PATH")
_READS = ("l", "list", "get", "get-all", "get-regexp", "get-urlmatch", "get-color", "get-colorbool")
_REMOVALS = ("unset", "unset-all", "remove-section", "rename-section", "e", "edit")


def apply_for_one_command(run: Invocation, settings: list[str]) -> dict[str, str]:
    """Judges `-c` settings and the call's own GIT_ variables, and returns the aliases among them."""
    pairs = [setting.partition("=")[::2] for setting in settings]
    if run.env is not run.survey.env:
        keys = [name for name in run.env if name.startswith("GIT_CONFIG_KEY_") and run.own_variable(name)]
        pairs += [(run.env[key], run.env.get(key.replace("KEY", "VALUE"), UNKNOWN)) for key in keys]
        pairs += [("core.editor", run.own_variable(name)) for name in _COMMAND_VARIABLES.split()]
        pairs += [("include.path", run.own_variable(name)) for name in _FILE_VARIABLES]
    for key, value in pairs:
        if value in ("", "/dev/null"):
            continue
        if _COMMANDS.fullmatch(key.lower()):
            if value.split()[:1] != ["ssh"] or "command" in value.lower():
                run.script(value)
        elif _EXPIRIES.fullmatch(key.lower()) and value != "never":
            run.note("git.history", f"runs git with {key} changed, which lets it discard history")
        elif UNKNOWN in key or (_REDIRECTS.fullmatch(key.lower()) and key != "protocol.file.allow"):
            run.note("git.config", f"runs git with {key} changed, which can make it run other code")
    return {key[6:].lower(): value for key, value in pairs if key.lower().startswith("alias.")}


def config(git: Git) -> None:
    options = Options(git.args, "f= file= type= default= blob= comment= value= global system")
    words = options.operands
    action = words.pop(0) if words and words[0] in ("get", "set", "list", *_REMOVALS) else ""
    removes = action in _REMOVALS or options.has(*_REMOVALS)
    if action in ("get", "list") or options.has(*_READS) or (len(words) < 2 and not removes):
        git.run.note("git.read", "reads git's settings")
        return
    key, value = [*words, "", ""][:2]
    if key.lower().startswith("alias."):
        git.run.survey.git_aliases[key[6:].lower()] = value
    is_global = options.has("global", "system")
    runs_code = _COMMANDS.fullmatch(key.lower()) or _REDIRECTS.fullmatch(key.lower()) or value.startswith("!")
    if path := options.value("f", "file"):
        git.run.write(path)
    elif runs_code and (is_global or not git.is_scratch()):
        git.run.note("redline.guard-files", f"sets {key}, which decides what git runs or where it pushes")
    elif is_global:
        git.run.note("git.config", f"changes {key} for every repository")
    elif runs_code:
        git.run.note("git.config", f"sets {key}, which decides what git runs or where it pushes")
    else:
        git.changes(
            "git.local" if _HARMLESS.fullmatch(key.lower()) else "git.config", f"changes git's setting {key}"
        )


def remote(git: Git) -> None:
    action = "".join(Options(git.args).operands[:1])
    if action in ("", "get-url", "show"):
        git.run.note("git.read", "lists git's remotes")
    elif action in ("add", "update", "prune", "set-head", "set-branches") and "--mirror" not in " ".join(
        git.args
    ):
        git.changes("git.local", f"runs git remote {action}")
    else:
        git.changes("git.config", "changes where git pushes")
