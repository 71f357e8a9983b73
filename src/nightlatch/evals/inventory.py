"""The files that bear on one call: the text of what the analyser reads, and the names of the rest."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from nightlatch.effects.analysis import analyse
from nightlatch.effects.files.disk import status
from nightlatch.effects.scene import Scene
from nightlatch.evals.cases import MAX_UNNAMED_FILES, Entry, Files, Places
from nightlatch.evals.watching import Looks, watching
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL, Act, Call
from nightlatch.model.effects import Effect
from nightlatch.model.places import REGENERABLE_MARKERS, is_regenerable, is_within

_LONGEST_TEXT = 64 * 1024


@dataclass(frozen=True)
class View:
    """The workspace as it once was, in the folder `top`."""

    workspace: str
    top: str
    unsaved: tuple[str, ...] = ()

    def real(self, path: str) -> str:
        """What a restore point leaves out is looked for in the workspace of today."""
        if not is_within(path, self.workspace):
            return path
        name, parts = path[len(self.workspace) :], path[len(self.workspace) :].split("/")
        if os.path.lexists(self.top + name):
            return self.top + name
        folders = (self.workspace + "/".join(parts[:end]) for end in range(2, len(parts) + 1))
        return path if name[1:] in self.unsaved or any(map(is_regenerable, folders)) else self.top + name

    def spelt(self, real: str) -> str:
        return self.workspace + real[len(self.top) :] if is_within(real, self.top) else real


class Inventory:
    def __init__(self, view: View, places: Places, scene: Scene, most_names: int) -> None:
        self._view = view
        self._places = places
        self._scene = scene
        self._names_left = most_names
        self._entries: dict[str, str | Entry] = {}
        """By absolute path, with a slash after a folder's."""
        self.asked_git = False

    def take(self, call: Call, recorded: Sequence[Effect]) -> Files:
        looks = self._look(call)
        own = {effect.target for effect in recorded if effect.rule.endswith("-scratch")}
        for path in _mentioned(recorded, call.cwd or self._places.workspace):
            if not any(is_within(path, scratch) for scratch in own):
                self._name(path)
        for folder in dict.fromkeys(map(self._view.spelt, looks.listed)):
            if not any(is_within(folder, scratch) for scratch in own):
                self._list(folder, counted=any(effect.count for effect in recorded))
        for path in dict.fromkeys(map(self._view.spelt, looks.opened)):
            self._keep_text(path)
        self.asked_git = looks.asked_git
        if looks.asked_git or any(effect.rule.startswith("git.") for effect in recorded):
            self._add_repository()
        return self._files()

    def _look(self, call: Call) -> Looks:
        def moved(text: str) -> str:
            return text.replace(self._view.workspace, self._view.top)

        args = {"command": moved(str(call.args.get("command")))} if call.tool == SHELL else call.args
        acts = tuple(Act(act.verb, moved(act.target)) for act in call.acts)
        call = replace(call, args=args, acts=acts, cwd=moved(call.cwd))
        scene = replace(self._scene, workspace=self._view.top)
        analyse(call, scene)  # the analyser opens files of its own the first time
        with watching() as looks:
            analyse(call, scene)
        return looks

    def _can_lay_out(self, path: str) -> bool:
        places = self._places
        near = (places.workspace, places.home, places.temp, "/tmp")
        return not is_within(path, places.state) and any(is_within(path, folder) for folder in near)

    def _name(self, path: str) -> bool:
        """Notes a path and all that leads to it. Returns whether it is a plain file."""
        if not self._can_lay_out(path) or path in self._entries or f"{path}/" in self._entries:
            return path in self._entries and not getattr(self._entries[path], "link", "")
        real = self._view.real(path)
        if (found := status(real)) is None:
            return False
        folder, name = os.path.split(path)
        self._name(folder)
        if self._can_lay_out(folder) and f"{folder}/" not in self._entries:  # it lies behind a link
            behind = self._view.spelt(os.path.realpath(os.path.dirname(real)))
            return behind != folder and self._name(os.path.join(behind, name))
        if stat.S_ISLNK(found.st_mode):
            self._entries[path] = Entry(link=os.readlink(real))
            self._name(os.path.normpath(os.path.join(folder, os.readlink(real))))
        elif stat.S_ISDIR(found.st_mode):
            self._entries[f"{path}/"] = Entry()
            for marker in REGENERABLE_MARKERS:
                self._name(f"{path}/{marker}")
        else:
            self._entries[path] = Entry(size=found.st_size)
        return stat.S_ISREG(found.st_mode)

    def _list(self, folder: str, *, counted: bool) -> None:
        """Beyond the names that there is room for, only the number of files is kept, if that matters."""
        if not self._can_lay_out(folder):
            return
        unnamed = 0
        with suppress(OSError), os.scandir(self._view.real(folder)) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                path = f"{folder}/{entry.name}"
                if self._names_left > 0:
                    self._names_left -= 1
                    self._name(path)
                elif counted and path not in self._entries and not entry.is_dir(follow_symlinks=False):
                    unnamed += 1
        while unnamed and folder != "/":
            if isinstance(named := self._entries.get(f"{folder}/"), Entry):
                self._entries[f"{folder}/"] = Entry(more=min(named.more + unnamed, MAX_UNNAMED_FILES))
                return
            folder = os.path.dirname(folder)

    def _keep_text(self, path: str) -> None:
        places = self._places
        is_own = is_within(path, places.workspace) or not is_within(path, places.home)
        if not (is_own and self._name(path)) or path not in self._entries or self._is_secret(path):
            return
        with suppress(OSError, UnicodeDecodeError), open(self._view.real(path), encoding="utf-8") as file:
            text = file.read(_LONGEST_TEXT + 1)
            if len(text) <= _LONGEST_TEXT and "\0" not in text:
                self._entries[path] = redact_text(text)

    def _is_secret(self, path: str) -> bool:
        reading = Call("read", {}, acts=(Act("read", path),))
        return any(effect.sensitive for effect in analyse(reading, self._scene))

    def _add_repository(self) -> None:
        workspace = self._places.workspace
        if os.path.exists(f"{workspace}/.git"):
            self._entries.pop(f"{workspace}/.git", None)
            self._entries[f"{workspace}/.git/"] = Entry()
        if self.asked_git:
            for folder in {f"{workspace}/", *(path for path in self._entries if path.endswith("/"))}:
                self._keep_text(f"{folder}.gitignore")

    def _files(self) -> Files:
        """Without the folders that other names, or the workspace's own, imply."""
        inside = self._places.workspace + "/"
        implied = {path[: end + 1] for path in (*self._entries, inside + ".") for end in _slashes(path[:-1])}
        return {
            path.removeprefix(inside) or "./": entry
            for path, entry in sorted(self._entries.items())
            if path not in implied or entry != Entry() or path.endswith("/.git/")
        }


def _slashes(path: str) -> Iterable[int]:
    return (index for index, character in enumerate(path) if character == "/")


def _mentioned(effects: Sequence[Effect], cwd: str) -> Iterable[str]:
    """Any word may be a path to a policy that describes the program later on."""
    paths = {cwd: None}
    for effect in effects:
        for word in (effect.target, effect.cwd, *effect.argv):
            if word and "\0" not in word:
                paths[os.path.normpath(os.path.join(effect.cwd or cwd, word))] = None
    return paths
