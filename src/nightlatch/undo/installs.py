"""Undoing an install: restore points bring back the manifest and lockfile, and this installs again."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nightlatch.model.effects import Effect, Kind
from nightlatch.undo.actions import Action

# These run with the person's credentials, so the project's own install scripts are left out.
_SYNC: dict[str, list[tuple[str, ...]]] = {
    "npm": [
        ("rm", "-f", "node_modules/.package-lock.json"),  # with it and no lockfile, npm removes nothing
        ("npm", "install", "--ignore-scripts", "--no-save", "--no-audit", "--no-fund"),
    ],
    "pnpm": [("pnpm", "install", "--ignore-scripts")],
    "yarn": [("yarn", "install", "--ignore-scripts")],
    "bun": [("bun", "install", "--ignore-scripts")],
    "composer": [("composer", "install", "--no-scripts", "--no-plugins")],
    "poetry": [("poetry", "sync", "--no-root")],
    "pdm": [("pdm", "sync", "--clean", "--no-self")],
}
_PIP_LIKE = ("pip", "uv")
_ENVIRONMENT_NAMES = (".venv", "venv", "env")

Packages = dict[str, list[str]]
"""For each Python environment's folder, its packages as `name==version`."""


class Reinstall(NamedTuple):
    argv: tuple[str, ...]
    cwd: str


def python_packages(effects: Sequence[Effect], workspace: Path, env: Mapping[str, str]) -> Packages:
    """pip keeps no lockfile, so what was installed is noted for each environment that it may be aimed at."""
    using_pip = [effect for effect in effects if _program(effect).startswith(_PIP_LIKE)]
    if not using_pip:
        return {}
    folders = {Path(effect.cwd or workspace) for effect in using_pip} | {workspace}
    candidates = {folder / name for folder in folders for name in _ENVIRONMENT_NAMES}
    candidates |= {
        Path(entry).parent for entry in env.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)
    }
    return {str(folder): _installed(folder) for folder in candidates if (folder / "pyvenv.cfg").is_file()}


def python_packages_now(before: Packages) -> Packages:
    return {folder: _installed(Path(folder)) for folder in before}


def reinstalls(action: Action) -> list[Reinstall]:
    """The commands that bring what is installed back in line, once the action's files are restored."""
    steps = [
        Reinstall(argv, effect.cwd or action.folder)
        for effect in action.effects
        for argv in _SYNC.get(_program(effect), ())
    ]
    after: Packages = action.result.body.get("packages", {}) if action.result else {}
    for folder, now in after.items():
        then = action.start.body["packages"][folder]
        uses_uv = (
            "\nuv =" in Path(folder, "pyvenv.cfg").read_text()
            if Path(folder, "pyvenv.cfg").is_file()
            else False
        )
        python = f"{folder}/bin/python"
        pip, aim = (("uv", "pip"), ("--python", python)) if uses_uv else ((python, "-m", "pip"), ())
        if added := sorted({package.partition("==")[0] for package in set(now) - set(then)}):
            steps.append(Reinstall((*pip, "uninstall", *(aim or ("--yes",)), "--", *added), folder))
        if removed := sorted(set(then) - set(now)):
            steps.append(Reinstall((*pip, "install", *aim, "--no-deps", "--", *removed), folder))
    return list(dict.fromkeys(steps))


def _program(effect: Effect) -> str:
    return os.path.basename(effect.argv[0]) if effect.kind is Kind.INSTALL and effect.argv else ""


def _installed(environment: Path) -> list[str]:
    records = environment.glob("lib/python*/site-packages/*.dist-info")
    return sorted("==".join(record.stem.split("-", 1)) for record in records)
