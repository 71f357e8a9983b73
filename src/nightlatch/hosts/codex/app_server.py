"""Asks Codex about its hooks, since only it knows how it names and hashes them."""

import json
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightlatch.hosts.host import JsonObject
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import trusted_path

_PATIENCE_SECONDS = 30


@dataclass(frozen=True, slots=True)
class ListedHook:
    key: str
    hash: str
    command: str
    source: str
    is_live: bool


class AppServer:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        self._ask("initialize", {"clientInfo": {"name": "nightlatch", "version": "1"}})
        self._send({"method": "initialized"})

    def hooks(self, folder: Path) -> list[ListedHook]:
        (listing,) = self._ask("hooks/list", {"cwds": [str(folder)]})["data"]
        return [
            ListedHook(
                hook["key"],
                hook["currentHash"],
                hook.get("command") or "",
                hook["sourcePath"],
                hook["enabled"] and hook["trustStatus"] in ("managed", "trusted"),
            )
            for hook in listing["hooks"]
        ]

    def merge_into_config(self, table: str, entries: JsonObject) -> None:
        edit = {"keyPath": table, "mergeStrategy": "upsert", "value": entries}
        self._ask("config/batchWrite", {"edits": [edit]})

    def _ask(self, method: str, params: JsonObject) -> Any:
        self._send({"id": method, "method": method, "params": params})
        for reply in map(json.loads, self._replies):
            if reply.get("id") == method and "error" in reply:
                raise NightlatchError(f"Codex refused {method}: {reply['error']['message']}")
            if reply.get("id") == method:
                return reply["result"]
        raise EOFError("it gave no answer")

    def _send(self, message: JsonObject) -> None:
        self._requests.write(json.dumps(message).encode() + b"\n")


@contextmanager
def app_server(workspace: Path, env: Mapping[str, str], options: Sequence[str] = ()) -> Iterator[AppServer]:
    path = trusted_path(str(workspace))
    program = shutil.which("codex", path=path)
    if program is None:
        raise NightlatchError("There is no `codex` on the PATH, so its trust in the hooks is unknown.")
    with subprocess.Popen(
        [program, *options, "app-server"],
        bufsize=0,
        cwd="/",
        env={**env, "PATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        deadline = threading.Timer(_PATIENCE_SECONDS, process.terminate)
        deadline.start()
        try:
            yield AppServer(process)
        except (EOFError, OSError, ValueError, LookupError, TypeError) as error:
            raise NightlatchError(
                f"`codex app-server` could not be asked about its hooks: {error}."
            ) from None
        finally:
            with suppress(OSError):
                process.communicate()
            deadline.cancel()


def trust_entries(hooks: Sequence[ListedHook]) -> dict[str, JsonObject]:
    return {hook.key: {"trusted_hash": hook.hash, "enabled": True} for hook in hooks}
