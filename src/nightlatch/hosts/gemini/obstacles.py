"""Gemini CLI's settings that switch hooks off, and the folder trust that they depend on."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.host import Finding, JsonObject, Layout, Trust
from nightlatch.hosts.settings import is_ours, read_settings, replace_file
from nightlatch.model.errors import NightlatchError

SETTINGS = ".gemini/settings.json"
LAYOUT = Layout(comments=True)
SYSTEM = Path("/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli")

_LACK = (
    "Gemini CLI does not trust this folder yet, and with --skip-trust it would work here without the "
    "workspace's hooks. Run `nightlatch init --host gemini --yes`, or set GEMINI_CLI_TRUST_WORKSPACE=true."
)


def own_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home(), ".gemini")


def find_obstacles(workspace: Path, env: Mapping[str, str]) -> list[Finding]:
    try:
        layers = _layers(workspace, env)
    except NightlatchError as error:
        return [Finding(str(error), fault=True)]
    switches = _values(layers, "hooksConfig", "enabled")
    faults = [
        f"hooksConfig.enabled in {path} switches every hook off. Remove it."
        for path, enabled in switches[:1]
        if not enabled
    ] + [
        f"hooksConfig.disabled in {path} switches Nightlatch's hooks off. Take them out of it."
        for path, names in _values(layers, "hooksConfig", "disabled")
        if isinstance(names, list) and any(is_ours({"command": name}) for name in names)
    ]
    return [Finding(fault, fault=True) for fault in faults]


def missing_trust(workspace: Path, env: Mapping[str, str]) -> Trust | None:
    file = Path(env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or own_folder(env) / "trustedFolders.json")
    layers = {
        path: values for path, values in _layers(workspace, env).items() if path != workspace / SETTINGS
    }
    checks = next((on for _, on in _values(layers, "security", "folderTrust", "enabled")), True)
    rules = read_settings(file, LAYOUT)
    if env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true" or not checks or _is_trusted(workspace, rules):
        return None

    def grant() -> None:
        replace_file(file, json.dumps({**rules, str(workspace): "TRUST_FOLDER"}, indent=2).encode())

    return Trust(Finding(_LACK), f"Trust this folder, with all in its .gemini/, in {file}?", grant)


def _is_trusted(workspace: Path, rules: JsonObject) -> bool:
    for name in sorted(rules, key=len, reverse=True):
        folder = Path(name).parent if rules[name] == "TRUST_PARENT" else Path(name)
        if workspace.is_relative_to(folder.resolve()):
            return rules[name] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _layers(workspace: Path, env: Mapping[str, str]) -> dict[Path, JsonObject]:
    """The first to set a key wins."""
    system = Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or SYSTEM / "settings.json")
    paths = (system, workspace / SETTINGS, own_folder(env) / "settings.json")
    return {path: read_settings(path, LAYOUT) for path in (*paths, system.with_name("system-defaults.json"))}


def _values(layers: Mapping[Path, JsonObject], *keys: str) -> list[tuple[Path, object]]:
    found: list[tuple[Path, object]] = list(layers.items())
    for key in keys:
        found = [(path, value[key]) for path, value in found if isinstance(value, dict) and key in value]
    return found
