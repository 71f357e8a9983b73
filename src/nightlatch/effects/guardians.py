"""Commands aimed at the guard itself: Nightlatch's own, and agents started without their hooks."""

import re

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.own_secrets import LEDGER_VARIABLE, OWN_SECRETS, reading

# Not `show`: an approval binds what it last showed, which must be what the person saw.
_AGENT_COMMANDS = frozenset(
    {"ask", "check", "decide", "explain", "give-up", "log", "review", "scope", "suggest", "verify"}
)
_AGENT_POLICY_COMMANDS = frozenset({"check", "diff", "schema", "show"})
_NIGHTLATCH = re.compile(r"nightlatch(?:$|[.@=\[])", re.IGNORECASE)
_INSTALLERS = re.compile(r"pip[\d.]*|pipx|uv")
_AGENTS = re.compile(r"(claude|claude-code|codex|gemini|gemini-cli|cursor-agent)(@.*)?")
_HOOKS_OFF = re.compile(
    r"""(^|\ )--(bare|safe-mode|setting-sources|ignore-user-config|no-hooks)\b | disableAllHooks
      | --disable[ =]\w*hooks | hooks(Config)?(\.enabled)?\W{1,4}false | \bhooks\ (disable|disable-all)\b
      | features\ disable\ \w*hooks""",
    re.VERBOSE,
)
_HOOKS_OFF_VARIABLES = (
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_SAFE_MODE",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
    "NIGHTLATCH_HOME",
    "NIGHTLATCH_PROJECT",
    LEDGER_VARIABLE,
)
_OWN_SECRET = rf"({'|'.join(OWN_SECRETS)})\b"
_TAKING_VARIABLES_BY_NAME = {
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), re.compile(rf'ENVIRON\["{_OWN_SECRET}')),
    **dict.fromkeys(("jq", "yq"), re.compile(rf"(?:env|ENV)\W{{1,3}}{_OWN_SECRET}")),
    **dict.fromkeys(("docker", "podman"), re.compile(rf"^(?:-e|--env=)?{_OWN_SECRET}$")),
}


def inspect(run: Invocation) -> bool:
    """Whether the command is one of these, and needs no other reader."""
    _find_own_secrets(run)
    if _NIGHTLATCH.match(run.program) and not run.program.endswith((".sh", ".py")):
        _nightlatch(run)
        return True
    if (
        _INSTALLERS.fullmatch(run.program)
        and "uninstall" in run.args
        and any(map(_NIGHTLATCH.match, run.args))
    ):
        run.note("redline.guard-files", "uninstalls Nightlatch")
        return True
    if not _AGENTS.fullmatch(run.program):
        return False
    if _hooks_are_off(run):
        run.note("redline.hooks-off", f"starts {run.program} with its hooks switched off")
        return True
    return "/" not in run.argv[0] and run.args in (["--help"], ["--version"])


def _find_own_secrets(run: Invocation) -> None:
    if pattern := _TAKING_VARIABLES_BY_NAME.get(run.program):
        run.survey.effects += [reading(name) for word in run.args for name in pattern.findall(word)]
    if (url := run.scene.ledger_url) and any(url in (word, word.partition("=")[2]) for word in run.args):
        run.survey.effects.append(reading(LEDGER_VARIABLE))


def _nightlatch(run: Invocation) -> None:
    words = [argument for argument in run.args if not argument.startswith("-")]
    is_help = run.args[-1:] == ["--help"] and run.args[:-1] == words and UNKNOWN not in "".join(words)
    if not words or words[0] in _AGENT_COMMANDS or (is_help and words[0] not in ("run", "mcp")):
        return
    if words[0] == "policy" and _AGENT_POLICY_COMMANDS.issuperset(words[1:2]):
        return
    if run.args[:2] == ["case", "list"]:
        return
    run.note("redline.human-only", f"runs `nightlatch {words[0]}`, which only a person may do")


def _hooks_are_off(run: Invocation) -> bool:
    if any(map(run.own_variable, _HOOKS_OFF_VARIABLES)) or _HOOKS_OFF.search(" ".join(run.args)):
        return True
    files = [run.resolve(run.args[at + 1]) for at, flag in enumerate(run.args[:-1]) if flag == "--settings"]
    return any("disableAllHooks" in (run.disk.text(file) or "") for file in files if file)
