"""Starting Gemini CLI unattended, and reading its stream of JSON."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from nightlatch.hosts.gemini import HOST
from nightlatch.hosts.gemini.obstacles import own_folder
from nightlatch.hosts.presets import Needs, Preset
from nightlatch.hosts.settings import preset_command
from nightlatch.hosts.streams import StreamReader
from nightlatch.model.errors import NightlatchError

_LOGINS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_SETTINGS = ("GEMINI.md", "agents", "commands", "extensions", "policies", "settings.json", "skills")
_ACCOUNT = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")


class GeminiPreset:
    name = HOST.name
    program = "gemini"

    def command(self, hook: str, folder: Path, extra: Sequence[str]) -> list[str]:
        if fault := next((found for found in HOST.obstacles(folder, os.environ) if found.fault), None):
            raise NightlatchError(fault.text)
        if shutil.which(self.program) is None:
            raise NightlatchError(f"There is no `{self.program}` on the PATH.")
        return [
            *(sys.executable, "-EP", "-m", "nightlatch.hosts.gemini.launch", preset_command(hook)),
            *(self.program, "--output-format", "stream-json", "--approval-mode", "yolo", *extra),
        ]

    def needs(self, env: Mapping[str, str]) -> Needs:
        own = own_folder(env)
        login = own / "oauth_creds.json"
        has_login = login.exists() and not any(env.get(name) for name in _LOGINS)
        url = env.get("GOOGLE_GEMINI_BASE_URL") or "https://generativelanguage.googleapis.com"
        return Needs(
            env=_LOGINS,
            urls=(url, *(f"https://{host}" for host in _ACCOUNT if has_login)),
            readable=tuple(own / name for name in (*_SETTINGS, "trustedFolders.json")),
            writable=(login,) if has_login else (),
            private=(own,),
        )

    def reader(self) -> "_Reader":
        return _Reader()


class _Reader(StreamReader):
    def __init__(self) -> None:
        super().__init__()
        self._unshown = ""
        """Its words come a few at a time."""

    def take(self, event: object) -> str:
        match event:
            case {"type": "message", "role": "assistant", "content": str(words)}:
                self._unshown += words
                self.progress.at_work, self.progress.summary = True, self._unshown
            case {"type": "tool_use", "tool_name": str(tool), "parameters": dict(args)}:
                self.progress.at_work = True
                target = args.get("command") or args.get("file_path")
                return self._with_words(f"{tool}: {target}" if target else tool)
            case {"type": "result", **result}:
                return self._with_words(self._read_result(result))
        return ""

    def _read_result(self, result: object) -> str:
        match result:
            case {"stats": {"total_tokens": int(total), "cached": int(cached)}}:
                self.add_tokens(total - cached)
        match result:
            case {"error": {"message": str(message)}}:
                return self.fail(message)
        return ""

    def _with_words(self, line: str) -> str:
        words, self._unshown = self._unshown, ""
        return "\n".join(filter(None, (words, line)))


PRESET: Preset = GeminiPreset()
