"""Switches off Codex's terminals, since no hook sees what `write_stdin` types into one.

Without a terminal, a command's standard input is closed.
"""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.host import Finding, JsonObject
from nightlatch.hosts.settings import read_bytes
from nightlatch.model.errors import NightlatchError

CONFIG = ".codex/config.toml"
FEATURE = "unified_exec_tty"

_MARK = " # added by `nightlatch init`: no hook sees what is typed into a terminal"
_TABLE = re.compile(r"^[ \t]*\[[ \t]*features[ \t]*\].*\n", re.MULTILINE)


def forbid(config: str) -> str:
    """Leaves alone a file that has its own say, or that one more line would break. `doctor` tells of both."""
    if FEATURE in _features(config, CONFIG):
        return config
    line = _MARK + ("\r\n" if "\r\n" in config else "\n")
    if table := _TABLE.search(config):
        amended = f"{config[: table.end()]}{FEATURE} = false{line}{config[table.end() :]}"
    else:
        start = int(config.startswith("\ufeff"))
        amended = f"{config[:start]}features.{FEATURE} = false{line}{config[start:]}"
    try:
        return amended if _features(amended, CONFIG).get(FEATURE) is False else config
    except NightlatchError:
        return config


def permit(config: str) -> str:
    return re.sub(rf"(features\.)?{FEATURE} = false{re.escape(_MARK)}\r?\n", "", config)


def find_obstacles(workspace: Path, env: Mapping[str, str]) -> list[Finding]:
    files = (workspace / CONFIG, own_folder(env) / "config.toml")  # the first to set a key wins
    try:
        layers = {file: _features((read_bytes(file) or b"").decode(errors="replace"), file) for file in files}
    except NightlatchError as error:
        return [Finding(str(error), fault=True)]
    findings = []
    file = next((file for file, features in layers.items() if "hooks" in features), None)
    if file and not layers[file]["hooks"]:
        findings.append(Finding(f"features.hooks in {file} switches every hook off. Remove it.", fault=True))
    if next((features[FEATURE] for features in layers.values() if FEATURE in features), True):
        advice = f"Set {FEATURE} = false under [features] in {files[0]}."
        findings.append(Finding(f"Codex can type commands into a terminal, unjudged. {advice}", fault=True))
    return findings


def own_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex"))


def parse_config(config: str, name: str | Path) -> JsonObject:
    try:
        return tomllib.loads(config.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise NightlatchError(f"{name} is not valid TOML: {error}.") from None


def _features(config: str, name: str | Path) -> JsonObject:
    features = parse_config(config, name).get("features")
    return features if isinstance(features, dict) else {}
