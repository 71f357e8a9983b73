"""What each of Gemini CLI's built-in tools does."""

import re
from collections.abc import Callable
from dataclasses import replace

from nightlatch.hosts.acts import INERT, UNCLASSIFIED, Acts, Args, absolute, grep, like, resource, shell_call
from nightlatch.hosts.fields import flag, optional_text, text, texts
from nightlatch.hosts.gemini.paths import file_named, files_meant, real_spelling
from nightlatch.model.calls import Act, Call

NAME = "gemini"

INERT_TOOLS = frozenset(
    {
        *("ask_user", "complete_task", "enter_plan_mode", "exit_plan_mode", "update_topic", "write_todos"),
        *("tracker_add_dependency", "tracker_create_task", "tracker_get_task", "tracker_list_tasks"),
        *("tracker_update_task", "tracker_visualize", "list_background_processes", "read_background_output"),
        *("activate_skill", "get_internal_docs", "invoke_agent", "list_mcp_resources"),
    }
)

_URL = re.compile(r"(?<![\w+.-])[\w+.-]++://\S+")
_GLOB = re.compile(r"[*?\[{(]")


def translate(tool: str, args: Args, cwd: str) -> Call:
    if tool == "run_shell_command":
        call = shell_call(text(args, "command"), args, NAME, background=flag(args, "is_background"))
        return replace(call, cwd=absolute(cwd, optional_text(args, "dir_path")))
    acts = INERT if tool in INERT_TOOLS else READERS[tool](args, cwd) if tool in READERS else UNCLASSIFIED
    return Call(tool, args, agent=NAME, cwd=cwd, acts=acts)


def _folder(args: Args, cwd: str) -> str:
    return real_spelling(cwd, optional_text(args, "dir_path"))


def _grep(args: Args, cwd: str) -> Acts:
    pattern, glob = text(args, "pattern"), optional_text(args, "include_pattern")
    names_only, literal = flag(args, "names_only"), flag(args, "fixed_strings")
    return grep(pattern, _folder(args, cwd), glob, names_only=names_only, literal=literal)


def _read_many(args: Args, cwd: str) -> Acts:
    def read(name: str) -> Acts:
        if glob := _GLOB.search(name):
            top = name[: name.rfind("/", 0, glob.start()) + 1]
            return grep(".", absolute(cwd, top), name.rpartition("/")[2], names_only=False)
        return grep(".", file_named(cwd, name), "", names_only=False)

    return tuple(act for name in texts(args, "include") for act in read(name))


def _replace(args: Args, cwd: str) -> Acts:
    name = text(args, "file_path")
    paths = files_meant(cwd, name) if args.get("old_string") else [file_named(cwd, name)]
    return tuple(Act("write", path) for path in paths)


def _fetch(args: Args, cwd: str) -> Acts:
    """The tool fetches every URL in its prompt. A prompt with none still goes out."""
    words = " ".join(filter(None, (optional_text(args, "url"), optional_text(args, "prompt"))))
    return tuple(Act("fetch", url) for url in dict.fromkeys(_URL.findall(words)) or [text(args, "prompt")])


READERS: dict[str, Callable[[Args, str], Acts]] = {
    "read_file": lambda args, cwd: (Act("read", file_named(cwd, text(args, "file_path"))),),
    "read_many_files": _read_many,
    "glob": lambda args, cwd: like(["ls"], _folder(args, cwd)),
    "list_directory": lambda args, cwd: like(["ls"], _folder(args, cwd)),
    "grep_search": _grep,
    "search_file_content": _grep,
    "write_file": lambda args, cwd: (Act("write", file_named(cwd, text(args, "file_path"))),),
    "replace": _replace,
    "web_fetch": _fetch,
    "google_web_search": lambda args, cwd: (Act("fetch", text(args, "query")),),
    "read_mcp_resource": lambda args, cwd: resource(args),
}
