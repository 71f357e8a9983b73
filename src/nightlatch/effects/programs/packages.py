"""Follows npm, yarn, pnpm and bun into the scripts of package.json."""

import glob
import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import Arguments, parse
from nightlatch.effects.programs.catalogue import Entry, built_in_name
from nightlatch.effects.programs.files import rewrite
from nightlatch.effects.programs.matching import judge
from nightlatch.effects.programs.wrappers import INTERPRETERS, project_tool, run_project_tool
from nightlatch.model.places import is_within

_RUN_VERBS = ("run", "run-script", "rum", "urn")
_NPM_SHORTCUTS = {
    "t": "test",
    "tst": "test",
    "test": "test",
    "start": "start",
    "stop": "stop",
    "restart": "restart",
}
_ON_INSTALL = ("install", "prepare")
_LIFECYCLES = {
    **dict.fromkeys(("", "install", "i", "ci", "add", "rebuild"), _ON_INSTALL),
    **dict.fromkeys(("it", "cit", "install-test"), (*_ON_INSTALL, "test")),
    "pack": ("pack", "prepare"),
    "publish": ("prepublishOnly", "pack", "prepare", "publish"),
    "version": ("version",),
}
_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_MEMBER_OPTIONS = ("-w", "--workspace", "-F", "--filter")
_PNPM_MEMBER = re.compile(r"^\s*-\s*['\"]?([^'\"\s#]+)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Package:
    folder: str
    name: str
    scripts: dict[str, str]
    members: tuple[str, ...]
    """Globs for the folders of a monorepo's packages."""

    def run(self, script: str, args: Sequence[str], inspector: Inspector) -> None:
        tools = shlex.quote(f"{self.folder}/node_modules/.bin:{inspector.scene.workspace}/node_modules/.bin")
        for name in (f"pre{script}", script, f"post{script}"):
            if name in self.scripts:
                text = f"{self.scripts[name]} {shlex.join(args if name == script else ())}"
                inspector.script(f'export PATH={tools}:"$PATH"\n{text}', cwd=self.folder)


def inspect_manager(command: Command, entry: Entry, inspector: Inspector) -> None:
    given = parse(command.args, entry.syntax)
    if command.program == "bun" and (code := given.last("-e", "--eval", "-p", "--print")):
        inspector.command(["node", "-e", code])
    actions = judge(command, entry, inspector)
    verb = given.operands[0] if given.operands else ""
    if not actions or (actions == {"read"} and verb != "pack") or verb in ("exec", "x", "dlx"):
        return
    folder = given.last(*_FOLDER_OPTIONS)
    if "install" in actions:
        rewrite(os.path.join(folder, "package.json"), inspector)
    if given.operands[:2] == ["pkg", "set"]:
        _set_scripts(given.operands[2:], folder, inspector)
    if command.program == "yarn" and verb in ("workspace", "workspaces") and len(given.operands) > 2:
        member = given.operands[1] if verb == "workspace" else "*"
        rest = command.args[given.positions[2] :]
        inspector.command(["yarn", "--filter", member, *rest], cwd=folder)
    elif verb in _LIFECYCLES:
        if not given.has("--ignore-scripts"):
            for package in _packages(given, folder, inspector):
                for script in _LIFECYCLES[verb]:
                    package.run(script, (), inspector)
    elif "run" in actions:
        _run_script(command, given, folder, inspector)


def _set_scripts(settings: list[str], folder: str, inspector: Inspector) -> None:
    """A script that is set now may be run later in the same call."""
    pairs = [it.removeprefix("scripts.").partition("=")[::2] for it in settings if it.startswith("scripts.")]
    if pairs and (package := _nearest(folder or ".", inspector)):
        manifest = {
            "name": package.name,
            "workspaces": package.members,
            "scripts": package.scripts | dict(pairs),
        }
        inspector.script(f"printf %s {shlex.quote(json.dumps(manifest))} > package.json", cwd=package.folder)


def _run_script(command: Command, given: Arguments, folder: str, inspector: Inspector) -> None:
    index = int(given.operands[:1] in ([verb] for verb in _RUN_VERBS))
    if index >= len(given.operands):
        return
    script, rest = given.operands[index], command.args[given.positions[index] + 1 :]
    if command.program == "npm":
        script = script if index else _NPM_SHORTCUTS.get(script, "")
        rest = tuple(given.operands[index + 1 :])  # npm keeps the options ahead of `--` for itself
    elif command.program == "bun" and not index and script in ("test", "build"):
        return
    args = [word for position, word in enumerate(rest) if position or word != "--"]
    packages = [it for it in _packages(given, folder, inspector) if script in it.scripts]
    for package in packages:
        package.run(script, args, inspector)
    if UNKNOWN in script or UNKNOWN in folder:
        perform("unknown", command, inspector)
    elif not packages and command.program != "npm" and _is_tool(script, folder, inspector):
        run_project_tool([script, *args], inspector, folder)


def _is_tool(name: str, folder: str, inspector: Inspector) -> bool:
    if name in ("node", "sh", "bash") or os.path.splitext(name)[1] in INTERPRETERS:
        return True
    return name not in ("init", "info") and bool(built_in_name(name) or project_tool(name, inspector, folder))


def inspect_script_runner(command: Command, entry: Entry, inspector: Inspector) -> None:
    """Tools whose operands name scripts, either of this package or of every one in a monorepo."""
    if "run" not in judge(command, entry, inspector):
        return
    given = parse(command.args, entry.syntax)
    root = _nearest(".", inspector)
    if root is None:
        return
    wanted = [word.split()[0].rpartition("#")[2] for word in given.operands if word.strip()]
    packages = [root] if command.program.startswith(("npm-", "run-")) else _members(root, inspector)
    for package in packages:
        for script in package.scripts:
            if any(fnmatchcase(script, pattern) for pattern in wanted):
                package.run(script, (), inspector)


def inspect_concurrently(command: Command, entry: Entry, inspector: Inspector) -> None:
    perform("run", command, inspector)
    for text in parse(command.args, entry.syntax).operands:
        inspector.script(re.sub(r"^(?:npm|yarn|pnpm|bun):(\S+)", r"run-p '\1'", text))


def _packages(given: Arguments, folder: str, inspector: Inspector) -> list[Package]:
    """Those that the command applies to. A filter that is not a plain name counts as all of them."""
    root = _nearest(folder or ".", inspector)
    if root is None:
        return []
    filters = given.values(*_MEMBER_OPTIONS)
    if not filters and not given.has("-r", "--recursive", "--workspaces", "-ws"):
        return [root]
    members = _members(root, inspector)
    chosen = [it for it in members if it.name in filters or os.path.basename(it.folder) in filters]
    return chosen if filters and len(chosen) == len(filters) else members


def _nearest(folder: str, inspector: Inspector) -> Package | None:
    real = inspector.resolve(folder)
    while real is not None:
        package = _read(real, inspector)
        parent = os.path.dirname(real)
        if package or parent == real or not is_within(parent, inspector.scene.workspace):
            return package
        real = parent
    return None


def _members(root: Package, inspector: Inspector) -> list[Package]:
    listed = _PNPM_MEMBER.findall(inspector.source(f"{root.folder}/pnpm-workspace.yaml") or "")
    patterns = {depth for it in (*root.members, *listed) for depth in (it, it.replace("**", "*/*"))}
    folders = {path for it in patterns for path in glob.glob(it.replace(UNKNOWN, "*"), root_dir=root.folder)}
    packages = (_read(os.path.normpath(f"{root.folder}/{path}"), inspector) for path in sorted(folders))
    return [package for package in packages if package]


def _read(folder: str, inspector: Inspector) -> Package | None:
    text = inspector.source(f"{folder}/package.json")
    if text is None:
        return None
    try:
        manifest = json.loads(text.removeprefix("\ufeff"))
        members = manifest.get("workspaces") or ()
        members = members.get("packages", ()) if isinstance(members, dict) else members
        scripts = {name: str(script) for name, script in (manifest.get("scripts") or {}).items()}
        return Package(folder, str(manifest.get("name")), scripts, tuple(map(str, members)))
    except (ValueError, AttributeError, TypeError):
        return None  # the package manager fails on it too
