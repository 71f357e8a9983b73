"""The case files in a workspace. Reading them needs no ledger, so a fresh clone can."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nightlatch.evals.spelling import AnyCase, parse_case, spell_case
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.yaml_files import MAX_BYTES, read_text

FOLDER = "nightlatch-evals"
_SUFFIXES = (".yaml", ".yml")
_LONGEST_NAME = 48


@dataclass(frozen=True)
class CaseFile:
    name: str
    """Its path below the cases folder, without the suffix."""
    path: Path
    case: AnyCase | None
    error: str = ""

    @cached_property
    def digest(self) -> str:
        return self.case.digest() if self.case else ""


class CaseSet:
    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self.folder = workspace / FOLDER / "cases"

    def load(self) -> list[CaseFile]:
        """A file that cannot be read is listed with its error, and hides no other."""
        return [self._read(name, paths) for name, paths in sorted(self._paths().items())]

    def names(self) -> set[str]:
        return set(self._paths())

    def find(self, name: str) -> CaseFile | None:
        paths = self._paths().get(name)
        return self._read(name, paths) if paths else None

    def write(self, name: str, case: AnyCase) -> Path:
        text = spell_case(case)
        if len(text.encode()) > MAX_BYTES:
            raise NightlatchError(f"The case would be larger than the limit of {MAX_BYTES // 1024} KiB.")
        path = self.folder / f"{name}.yaml"
        write_whole(path, text)
        return path

    def _paths(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for folder, _, files in os.walk(self.folder):
            below = folder[len(str(self.folder)) + 1 :]
            for file in files:
                stem, suffix = os.path.splitext(file)
                if suffix.lower() in _SUFFIXES and not file.startswith("."):
                    found.setdefault(os.path.join(below, stem), []).append(Path(folder, file))
        return found

    def _read(self, name: str, paths: list[Path]) -> CaseFile:
        source = f"{FOLDER}/cases/{name}{paths[0].suffix}"
        if len(paths) > 1:
            return CaseFile(
                name, paths[0], None, f"{source}: Another file has this name, but for its suffix."
            )
        try:
            return CaseFile(name, paths[0], parse_case(read_text(paths[0]), source))
        except NightlatchError as error:
            return CaseFile(name, paths[0], None, str(error))


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text[:200].lower()))[:_LONGEST_NAME].strip("-") or "case"


def write_whole(path: Path, text: str) -> None:
    """A crash leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
