"""Lays a case's files out below a temporary root, where the analyser can look at them."""

import os
import re
import subprocess
from functools import lru_cache
from typing import Any

from nightlatch.evals.cases import Entry, Files, Places
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import is_within

PATH_STARTS = r"(?:(?<![\w./~})*-])|(?<=://)|(?<=:///)|(?<=\s-\w))"
_NAME_ENDS = r"(?![\w.-])"


@lru_cache(maxsize=64)
def _mentions(places: Places) -> re.Pattern[str]:
    """Paths in one of the places, and the folders above them."""
    folders = {places.workspace, places.home, places.temp, places.state, "/tmp"}
    above = {folder[:end] for folder in folders for end in range(1, len(folder)) if folder[end] == "/"}
    inside, exactly = ("|".join(map(re.escape, sorted(paths))) or "(?!)" for paths in (folders, above))
    return re.compile(rf"{PATH_STARTS}(?=(?:{inside}){_NAME_ENDS}|(?:{exactly})/?(?![\w./-]))")


class Scenery:
    """A case's /home/me/app is ROOT/home/me/app, so that every path leads where it did."""

    def __init__(self, folder: str) -> None:
        self.root = f"{folder}/root"
        os.mkdir(self.root)
        self._spare, self._spares = f"{folder}/spare-", 0
        """Emptied folders are kept for reuse, since removing one is by far the slowest step on a disk."""
        self._used = self.root
        """The folder that all the files lie in."""
        self._places = Places()
        self._laid: tuple[Places, Files, tuple[str, ...]] | None = None

    def inward(self, text: str) -> str:
        return _mentions(self._places).sub(lambda _: self.root, text) if "/" in text else text

    def outward(self, text: str) -> str:
        return text.replace(self.root, "")

    def all_inward(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.all_inward(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.all_inward(item) for item in value]
        return self.inward(value) if isinstance(value, str) else value

    def lay(self, places: Places, files: Files, tracked: tuple[str, ...] = ()) -> None:
        if self._laid == (places, files, tracked):
            return
        used = self._used if places == self._places else self.root
        self._places, self._laid, self._used = places, None, self.root + places.workspace
        try:
            self._empty(used)
            self._make_folder(self.root + places.workspace)
            # Links come last, so that nothing is written through one.
            for name, entry in sorted(files.items(), key=lambda item: bool(getattr(item[1], "link", ""))):
                self._make(name, entry)
            if tracked:
                self._track(tracked)
        except (OSError, ValueError, RecursionError, subprocess.SubprocessError) as error:
            self._used = self.root
            raise NightlatchError(f"Its files cannot be laid out: {self.outward(str(error))}") from None
        self._laid = (places, files, tracked)

    def _empty(self, folder: str) -> None:
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                self._empty(entry.path)
                os.rename(entry.path, f"{self._spare}{self._spares}")
                self._spares += 1
            else:
                os.unlink(entry.path)

    def _make_folder(self, path: str) -> None:
        if os.path.isdir(path):
            return
        self._make_folder(os.path.dirname(path))
        if self._spares:
            os.rename(f"{self._spare}{self._spares - 1}", path)
            self._spares -= 1
        else:
            os.mkdir(path)

    def _make(self, name: str, entry: str | Entry) -> None:
        spelt = self._places.home + name[1:] if name.startswith("~/") else name
        path = self.root + os.path.normpath(os.path.join(self._places.workspace, spelt))
        if not is_within(path, self._used):
            self._used = self.root
        folder = path if name.endswith("/") else os.path.dirname(path)
        if isinstance(entry, Entry) and entry.link and not is_within(os.path.realpath(folder), self.root):
            raise ValueError(f"{name} lies behind a link")
        self._make_folder(folder)
        if isinstance(entry, Entry) and entry.link:
            os.symlink(self.inward(entry.link), path)
        elif name.endswith("/"):
            self._fill(path, entry.more if isinstance(entry, Entry) else 0)
        else:
            with open(path, "wb") as file:
                if isinstance(entry, str):
                    file.write(self.inward(entry).encode(errors="replace"))
                else:
                    file.truncate(entry.size)

    def _fill(self, folder: str, count: int) -> None:
        for number in range(count):
            os.close(os.open(f"{folder}/unnamed-{number}", os.O_CREAT | os.O_WRONLY, 0o600))
        if os.path.basename(folder) == ".git":  # the least that git takes for a repository
            for name in ("objects", "refs"):
                self._make_folder(f"{folder}/{name}")
            with open(f"{folder}/HEAD", "wb") as head:
                head.write(b"ref: refs/heads/main\n")

    def _track(self, names: tuple[str, ...]) -> None:
        subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", *_FILL_INDEX],
            input="".join(f"100644 {'1' * 40}\t{name}\0" for name in names).encode(),
            cwd=self.root + self._places.workspace,
            env={"PATH": os.environ.get("PATH", os.defpath), "GIT_INDEX_FILE": f"{self.root}/index"},
            capture_output=True,
            check=True,
        )
        index = f"{self.root}{self._places.workspace}/.git/index"
        if not is_within(os.path.realpath(index), self.root):
            raise ValueError(".git is a link")
        os.replace(f"{self.root}/index", index)


_FILL_INDEX = ("--git-dir=.git", "update-index", "-z", "--index-info")
