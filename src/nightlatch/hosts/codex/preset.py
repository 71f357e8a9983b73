"""Starting Codex unattended, and reading its stream of JSON."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from nightlatch.hosts.codex import HOST
from nightlatch.hosts.codex.app_server import app_server, trust_entries
from nightlatch.hosts.codex.terminals import FEATURE, own_folder, parse_config
from nightlatch.hosts.presets import Needs, Preset
from nightlatch.hosts.settings import preset_command, read_bytes
from nightlatch.hosts.streams import StreamReader
from nightlatch.model.errors import NightlatchError

_LOGINS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_SETTINGS = ("AGENTS.md", "config.toml", "rules", "skills")
_OVERRIDES = {
    "features.hooks": True,
    f"features.{FEATURE}": False,
    "approval_policy": "never",
    # Its own sandbox would keep the agent from committing and from the run's socket, and cannot nest in ours.
    "sandbox_mode": "danger-full-access",
}


class CodexPreset:
    name = HOST.name
    program = "codex"

    def command(self, hook: str, folder: Path, extra: Sequence[str]) -> list[str]:
        """Trusts these hooks alone, for this process alone. Bypassing trust would run everybody's."""
        handlers = HOST.hooks(preset_command(hook))
        hooks = {event: [{"hooks": [handler]}] for event, handler in handlers.items()}
        commands = {handler["command"] for handler in handlers.values()}
        with app_server(folder, os.environ, _options({"hooks": hooks})) as server:
            ours = [listed for listed in server.hooks(folder) if listed.command in commands]
        if len(ours) != len(handlers):
            raise NightlatchError("Codex does not load hooks from its command line, so it cannot be guarded.")
        options = _options({**_OVERRIDES, "hooks": {**hooks, "state": trust_entries(ours)}})
        return [self.program, *options, "exec", "--json", "--skip-git-repo-check", *extra]

    def needs(self, env: Mapping[str, str]) -> Needs:
        own = own_folder(env)
        file = own / "config.toml"
        config = parse_config((read_bytes(file) or b"").decode(errors="replace"), file)
        provider = config.get("model_providers", {}).get(config.get("model_provider"), {})
        keys = (*_LOGINS, *filter(None, [provider.get("env_key")]))
        url = provider.get("base_url") or config.get("openai_base_url") or env.get("OPENAI_BASE_URL")
        has_login = (own / "auth.json").exists()
        account = ("https://chatgpt.com", "https://auth.openai.com") if has_login else ()
        return Needs(
            env=keys,
            urls=(url or "https://api.openai.com", *account),
            readable=tuple(own / name for name in _SETTINGS),
            writable=(own / "auth.json",) if has_login else (),
            private=(own,),
        )

    def reader(self) -> "_Reader":
        return _Reader()


def _options(overrides: Mapping[str, object]) -> list[str]:
    return [word for key, value in overrides.items() for word in ("--config", f"{key}={_toml(value)}")]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


class _Reader(StreamReader):
    def take(self, event: object) -> str:
        match event:
            case {"type": "turn.completed", "usage": dict(usage)}:
                fresh = usage.get("input_tokens", 0) - usage.get("cached_input_tokens", 0)
                self.add_tokens(fresh + usage.get("output_tokens", 0))
                self.progress.limited = False
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                return self.fail(message)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.progress.at_work, self.progress.summary = True, text
                return text
            case {"type": "item.started", "item": dict(item)}:
                self.progress.at_work = True
                return _shown(item)
        return ""


def _shown(item: object) -> str:
    match item:
        case {"type": "command_execution", "command": str(command)}:
            return f"shell: {command}"
        case {"type": "file_change", "changes": list(changes)}:
            return "apply_patch: " + ", ".join(str(change.get("path")) for change in changes)
        case {"type": "mcp_tool_call", "server": str(server), "tool": str(tool)}:
            return f"mcp__{server}__{tool}"
    return ""


PRESET: Preset = CodexPreset()
