"""Claude Code's settings that switch hooks off, or that leave an unattended agent waiting at a prompt."""

import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightlatch.hosts.host import Finding, JsonObject
from nightlatch.hosts.settings import our_groups, read_settings
from nightlatch.model.errors import NightlatchError

LOCAL_SETTINGS = ".claude/settings.local.json"
MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")

HOOKLESS_MODES = {"CLAUDE_CODE_SIMPLE": "--bare", "CLAUDE_CODE_SAFE_MODE": "--safe-mode"}
MODES = ("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan")
WORKING_TOOLS = ("Bash", "Edit", "Write")

# One invalid value makes Claude Code drop the whole file, hooks and all, without a word.
TYPES: dict[str, type] = {
    "cleanupPeriodDays": int,
    "disableAllHooks": bool,
    "enableAllProjectMcpServers": bool,
    "enabledMcpjsonServers": list,
    "env": dict,
    "includeCoAuthoredBy": bool,
    "model": str,
    "outputStyle": str,
    "permissions": dict,
    "permissions.additionalDirectories": list,
    "permissions.allow": list,
    "permissions.ask": list,
    "permissions.deny": list,
    "sandbox": dict,
    "statusLine": dict,
}


@dataclass(frozen=True, slots=True)
class Layer:
    path: Path
    values: JsonObject

    def get(self, dotted: str, default: Any = None) -> Any:
        value: Any = self.values
        for key in dotted.split("."):
            if not isinstance(value, dict) or key not in value:
                return default
            value = value[key]
        return value

    def rules(self, kind: str) -> list[str]:
        rules = self.get(f"permissions.{kind}")
        return [str(rule) for rule in rules] if isinstance(rules, list) else []


def own_folder(env: Mapping[str, str]) -> str:
    return env.get("CLAUDE_CONFIG_DIR") or os.path.join(env.get("HOME") or Path.home(), ".claude")


def find_obstacles(workspace: Path, env: Mapping[str, str]) -> list[Finding]:
    managed = [
        *sorted(MANAGED.glob("managed-settings.d/*.json"), reverse=True),
        MANAGED / "managed-settings.json",
    ]
    local = workspace / LOCAL_SETTINGS
    user = Path(own_folder(env), "settings.json")
    findings, layers = [], []
    for path in (*managed, local, workspace / ".claude/settings.json", user):  # the first to set a key wins
        try:
            layers.append(Layer(path, read_settings(path)))
        except NightlatchError as error:
            findings.append(Finding(str(error), fault=path == local))
    for layer in layers:
        if layer.path == local or our_groups(layer.values, "PreToolUse"):
            findings += _invalid_values(layer)
        if layer.path in managed:
            findings += _managed_only(layer)
    return [*findings, *_disabled(layers), *_hookless_modes(env), *_prompts(layers)]


def _invalid_values(layer: Layer) -> Iterator[Finding]:
    invalid = [key for key, kind in TYPES.items() if not isinstance(layer.get(key, kind()), kind)]
    if layer.get("permissions.defaultMode", "default") not in MODES:
        invalid.append("permissions.defaultMode")
    if isinstance(days := layer.get("cleanupPeriodDays"), int) and days < 0:
        invalid.append("cleanupPeriodDays")
    if not all(_is_handler(each) for group in layer.get("hooks.PreToolUse", []) for each in group["hooks"]):
        invalid.append("hooks.PreToolUse")
    for key in invalid:
        yield Finding(f"{key} is invalid in {layer.path}, so Claude Code drops its hooks.", fault=True)


def _is_handler(handler: Any) -> bool:
    match handler:
        case {"type": "command", **rest}:
            return isinstance(rest.get("command"), str) and isinstance(rest.get("timeout", 1), int | float)
        case {"type": str()}:
            return True
    return False


def _managed_only(layer: Layer) -> Iterator[Finding]:
    if layer.get("allowManagedHooksOnly"):
        yield Finding(f"allowManagedHooksOnly in {layer.path} switches Nightlatch's hooks off.", fault=True)


def _disabled(layers: list[Layer]) -> Iterator[Finding]:
    deciding = [layer for layer in layers if layer.get("disableAllHooks") is not None]
    for layer in deciding:
        if layer.get("disableAllHooks") and deciding[0].get("disableAllHooks"):
            yield Finding(f"disableAllHooks in {layer.path} switches every hook off. Remove it.", fault=True)
        elif layer.get("disableAllHooks"):
            yield Finding(f"disableAllHooks is set in {layer.path}; only {deciding[0].path} keeps hooks on.")


def _hookless_modes(env: Mapping[str, str]) -> Iterator[Finding]:
    for name, option in HOOKLESS_MODES.items():
        if env.get(name, "").lower() in ("1", "true", "yes", "on"):
            yield Finding(f"{name} in the environment acts like {option}, which loads no hooks.", fault=True)


def _prompts(layers: list[Layer]) -> Iterator[Finding]:
    for layer in layers:
        if asks := layer.rules("ask"):
            yield Finding(f"permissions.ask in {layer.path} will stall the night on: {', '.join(asks)}.")
    setter = next((layer for layer in layers if layer.get("permissions.defaultMode")), None)
    mode = setter.get("permissions.defaultMode") if setter else "default"
    source = f"permissions.defaultMode is {mode!r}" + (f" in {setter.path}" if setter else "")
    if mode == "plan":
        yield Finding(f"{source}, so the agent will wait for its plan to be approved.")
    elif mode not in ("bypassPermissions", "auto"):
        allowed = {rule.removesuffix("(*)") for layer in layers for rule in layer.rules("allow")}
        needed = ("Bash",) if mode == "acceptEdits" else WORKING_TOOLS
        if prompted := [tool for tool in needed if tool not in allowed]:
            yield Finding(
                f"{source}, so Claude Code's own prompts will stall or refuse {', '.join(prompted)}. "
                f"Add them to permissions.allow, or start it with --allowedTools {','.join(prompted)}."
            )
