"""Lays out clean copies, each with the gate's own environment.

`setup` runs once, on the files from before the agent's work, at the very path where each copy is later laid
out. So an editable install that it makes points at the copy.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import is_within
from nightlatch.scoring.belongings import is_venv, relocate
from nightlatch.scoring.files import Snapshot, digest, duplicate, remove, seal, vacate
from nightlatch.scoring.history import commit_copy
from nightlatch.scoring.paths import is_manifest, matches
from nightlatch.scoring.results import History, Pins
from nightlatch.scoring.shelf import Bundle, Shelf
from nightlatch.scoring.shell import Bounds, Shell, tail
from nightlatch.scoring.spec import GateSpec

_TOOL_CACHES = (".cache", ".vite", ".vite-temp", ".vitest")
_PIP_INSTALL = re.compile(r"\bpip3? install\b")
_HAS_OWN_PLACE = re.compile(r"venv|virtualenv|conda|uv sync|--target|--prefix| -t ")


@dataclass
class Bench:
    spec: GateSpec
    shelf: Shelf
    originals: tuple[Path, ...]
    """The project whose dependencies are borrowed, and the workspace, which differ for a worktree."""
    env: Mapping[str, str]
    bounds: Bounds
    _seals: dict[Path, str] = field(default_factory=dict)

    @contextmanager
    def copy_of(self, tree: Snapshot, origin: Snapshot, pins: Pins) -> Iterator[Shell]:
        borrowed = self.shelf.get(pins.borrowed)
        manifests = self._manifests(tree, origin, pins)
        inputs = [(path, source.files.get(path)) for path, source in sorted(manifests.items())]
        python = shutil.which("python3", path=self.env.get("PATH"))
        built_from = (self.spec.setup, inputs, python, pins.history)
        name = digest([self.originals[0], built_from if self.spec.setup else pins.borrowed])[:16]
        with self.shelf.locked(f"bench-{name}") as place:
            bundles = [borrowed]
            if self.spec.setup:
                build = partial(self._build, place, origin, manifests, borrowed, pins.history)
                bundles.insert(0, self.shelf.get(f"built-{name}", build))
            copy = _emptied(place)
            tree.export(copy)
            # What `setup` left behind never hides a file of the agent's, but a carried file does.
            parts = {p: b for b in bundles for p in b.parts if b is borrowed or not (copy / p).exists()}
            for part, bundle in parts.items():
                self._lend(bundle, part, place, is_borrowed=bundle is borrowed)
            try:
                yield self._shell(copy, list(parts), activate=pins.activate or bool(self.spec.setup))
            finally:
                for part in parts:
                    self._take_back(part, place)
                remove(copy.parent)

    def _manifests(self, tree: Snapshot, origin: Snapshot, pins: Pins) -> dict[str, Snapshot]:
        """The files that `setup` depends on, and whose version counts: the agent's only by `may_change`."""
        named = {word.removeprefix("./") for command in self.spec.setup for word in command.split()}
        paths = (p for p in origin.files | tree.files if is_manifest(p) or p in named or p in pins.scripts)
        sources = {path: tree if matches(path, self.spec.may_change) else origin for path in paths}
        return {path: source for path, source in sources.items() if path in source.files}

    def _build(
        self,
        place: Path,
        origin: Snapshot,
        manifests: Mapping[str, Snapshot],
        carried: Bundle,
        history: History | None,
        to: Path,
    ) -> list[str]:
        copy = _emptied(place)
        origin.export(copy)
        for path, source in manifests.items():
            source.restore(path, copy)
        if history:
            commit_copy(copy, [*origin.files, *manifests], history)
        for part in carried.parts:
            duplicate(carried.folder / part, vacate(copy, part))
        known = {
            Path(parent, name) for parent, folders, files in os.walk(copy) for name in (*folders, *files)
        }
        commands, script = list(self.spec.setup), "\n".join(self.spec.setup)
        if _PIP_INSTALL.search(script) and not _HAS_OWN_PLACE.search(script):
            commands.insert(0, "python3 -m venv .venv")  # or pip would install into the person's own Python
        for command in commands:
            shell = self._shell(copy, [".venv", *os.listdir(copy)], activate=True, for_setup=True)
            ran = shell.run(command, self.spec.setup_timeout)
            if ran.exit_code != 0:
                raise NightlatchError(f"setup: `{command}` {ran.ending}.\n{tail(ran.output)}")
        remove(copy / ".git")
        made = sorted(str(path.relative_to(copy)) for path in _new_below(copy, known))
        for part in made:
            (copy / part).rename(vacate(to, part))
        return made

    def _lend(self, bundle: Bundle, part: str, place: Path, *, is_borrowed: bool) -> None:
        """Large folders are copied once, and again only if a check has written to them."""
        spare, source, target = place / "spare" / part, bundle.folder / part, vacate(_copy_in(place), part)
        if source.is_symlink():
            target.symlink_to(os.readlink(source))
        elif not source.is_dir():
            duplicate(source, target)
        else:
            if not spare.is_dir() or self._seals.get(source) != seal(spare):
                (place / "spare").mkdir(exist_ok=True)
                duplicate(source, vacate(place / "spare", part))
                if is_borrowed and is_venv(spare):
                    relocate(spare, self.originals[0], _copy_in(place))
                _drop_caches(spare)
                self._seals[source] = seal(spare)
            spare.rename(target)

    def _take_back(self, part: str, place: Path) -> None:
        lent = _copy_in(place) / part
        if lent.is_dir() and lent.resolve() == lent:
            _drop_caches(lent)
            lent.rename(vacate(place / "spare", part))

    def _shell(self, copy: Path, parts: Sequence[str], *, activate: bool, for_setup: bool = False) -> Shell:
        env = {
            k: v for k, v in self.env.items() if not k.startswith(("NIGHTLATCH_", "PYTEST_", "NODE_TEST_"))
        }
        for key in env.keys() & {"PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"}:
            env[key] = os.pathsep.join(self._moved(entry, copy) for entry in env[key].split(os.pathsep))
        venvs = [copy / p for p in parts if is_venv(copy / p) or (for_setup and p == ".venv")]
        venvs.sort(key=lambda venv: (len(venv.parts), venv.name != ".venv"))
        path = [entry for entry in env.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(entry)]
        if activate and venvs:
            path.insert(0, str(venvs[0] / "bin"))
            env["VIRTUAL_ENV"] = str(venvs[0])
        env |= {
            "PATH": os.pathsep.join([*path, str(copy / "node_modules/.bin")]),
            "NO_COLOR": "1",
            "GIT_CEILING_DIRECTORIES": str(copy.parent),
            "CI": "true",
        }
        if for_setup:
            env["UV_COMPILE_BYTECODE"] = "1"  # the checks may write none, so they would compile on every run
        else:
            env |= self._python_settings(copy, venvs, env.get("PYTHONPATH", ""))
        return Shell(
            copy, self.originals, env, self.bounds, [copy / p for p in parts if matches(p, self.spec.carry)]
        )

    def _python_settings(self, copy: Path, venvs: list[Path], python_path: str) -> dict[str, str]:
        startup = copy.parent / "nightlatch-startup"
        startup.mkdir(exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("redirect.py"), startup / "sitecustomize.py")
        # A project that was installed without -e would be imported as it was before the agent's work.
        installs = (file for venv in venvs for file in venv.glob("lib/*/site-packages/*/direct_url.json"))
        urls = [f'"{folder.as_uri()}"' for folder in (copy, *self.originals)]
        frozen = any(
            "editable" not in (t := f.read_text()) and any(url in t for url in urls) for f in installs
        )
        sources = [copy / "src" if (copy / "src").is_dir() else copy] if frozen else []
        return {
            "PYTHONPATH": os.pathsep.join(map(str, filter(None, [startup, *sources, python_path]))),
            "NIGHTLATCH_GATE_FOLDERS": "\n".join(map(str, (copy, *reversed(self.originals)))),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTEST_ADDOPTS": "--continue-on-collection-errors",
            "UV_NO_SYNC": "1" if venvs else "0",
        }

    def _moved(self, entry: str, copy: Path) -> str:
        real = os.path.realpath(entry) if os.path.isabs(entry) else ""
        for original in reversed(self.originals):
            if found := next((p for p in (entry, real) if p and is_within(p, str(original))), None):
                return str(copy / os.path.relpath(found, original))
        return entry


def _copy_in(place: Path) -> Path:
    return place / "run" / "copy"


def _emptied(place: Path) -> Path:
    copy = _copy_in(place)
    remove(copy.parent)
    copy.parent.mkdir()
    return copy


def _new_below(folder: Path, known: set[Path]) -> Iterator[Path]:
    for path in folder.iterdir():
        if path not in known:
            if path.name != "__pycache__":
                yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _new_below(path, known)


def _drop_caches(folder: Path) -> None:
    if folder.name == "node_modules":
        for name in _TOOL_CACHES:
            remove(folder / name)
