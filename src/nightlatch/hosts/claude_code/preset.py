"""Starting Claude Code unattended, and reading its stream of JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from nightlatch.hosts.claude_code import HOST
from nightlatch.hosts.presets import Needs, Preset
from nightlatch.hosts.settings import preset_command, with_hooks
from nightlatch.hosts.streams import StreamReader

_TOOLS = "Agent,Bash,Edit,Glob,Grep,Monitor,NotebookEdit,Read,Skill,WebFetch,WebSearch,Write"
_LOGINS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_SETTINGS = ("CLAUDE.md", "agents", "commands", "rules", "settings.json", "skills")
_COUNTED = ("input_tokens", "output_tokens", "cache_creation_input_tokens")
_TOO_MANY_REQUESTS = 429


class ClaudeCodePreset:
    name = HOST.name
    program = "claude"

    def command(self, hook: str, folder: Path, extra: Sequence[str]) -> list[str]:
        # Settings on the command line outrank a project's, so no file can switch these hooks off.
        settings = with_hooks({"disableAllHooks": False}, HOST.hooks(preset_command(hook)))
        return [
            *(self.program, "--print", "--output-format", "stream-json", "--verbose"),
            *("--settings", json.dumps(settings)),
            *("--allowedTools", _TOOLS, "--permission-mode", "acceptEdits", *extra),
        ]

    def needs(self, env: Mapping[str, str]) -> Needs:
        own = Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        has_key = any(env.get(name) for name in _LOGINS)
        renewal = () if has_key else ("https://platform.claude.com", "https://console.anthropic.com")
        return Needs(
            env=(*_LOGINS, "ANTHROPIC_CUSTOM_HEADERS"),
            urls=(env.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com", *renewal),
            readable=tuple(own / name for name in _SETTINGS),
            writable=() if has_key else (own / ".credentials.json",),
            set_env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
            private=(own,),
        )

    def reader(self) -> "_Reader":
        return _Reader()


class _Reader(StreamReader):
    def __init__(self) -> None:
        super().__init__()
        self._tokens_by_message: dict[str, int] = {}

    def take(self, event: object) -> str:
        match event:
            case {"type": "assistant", "error": error}:
                self.progress.limited = error == "rate_limit"
            case {"type": "assistant", "message": {"id": str(name), "content": list(blocks), **message}}:
                self.progress.at_work, self.progress.limited = True, False
                self._tokens_by_message[name] = _tokens(message.get("usage"))
                self.progress.tokens = sum(self._tokens_by_message.values())
                return "\n".join(filter(None, map(_shown, blocks)))
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(at)}}:
                self.progress.resets_at = at
            case {"type": "result", **result}:
                self._read_result(result)
        return ""

    def _read_result(self, result: Mapping[Any, object]) -> None:
        progress = self.progress
        progress.summary = str(result.get("result") or "")
        progress.tokens = max(progress.tokens or 0, _tokens(result.get("usage")))
        progress.limited |= result.get("api_error_status") == _TOO_MANY_REQUESTS
        if isinstance(cost := result.get("total_cost_usd"), int | float) and 0 <= cost < math.inf:
            progress.money = Decimal(str(cost))


def _tokens(usage: object) -> int:
    counts = (usage.get(name) for name in _COUNTED) if isinstance(usage, dict) else ()
    return sum(count for count in counts if isinstance(count, int) and count > 0)


def _shown(block: object) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "tool_use", "name": str(tool), "input": {"command": target} | {"file_path": target}}:
            return f"{tool}: {target}"
        case {"type": "tool_use", "name": str(tool)}:
            return tool
    return ""


PRESET: Preset = ClaudeCodePreset()
