"""A command's reads, writes and deletes, given as it spells the paths."""

import os
from collections.abc import Callable

from nightlatch.effects.files.judging import SINKS, Finding, display, judge_delete, judge_write
from nightlatch.effects.files.sensitive import taint_at, tainted_below
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.reporter import Reporter
from nightlatch.effects.text import EMPTY, OPAQUE, SECRET, SOME_FILES, Stream, taint_of
from nightlatch.model.effects import Level
from nightlatch.model.places import is_within

STDIN = ("-", "/dev/stdin", "/dev/fd/0")


class FileAccess(Reporter):
    def resolve(self, path: str, *, follow: bool = True) -> str | None:
        return None if self.remote else self.disk.resolve(path, self.cwd, follow=follow)

    def is_local(self, real: str) -> bool:
        """Whether a real path is the run's to work in: the workspace or the temp folder."""
        return is_within(real, self.scene.workspace) or self.survey.zones.is_temporary(real)

    def is_sensitive(self, path: str) -> bool:
        return bool(taint_at(self.survey, os.path.join(self.cwd, path)))

    def read(self, path: str) -> None:
        self.contents(path)

    def load(self, path: str) -> bool:
        kept = self._keeps_secret or self.taint != SECRET
        is_secret = self.contents(path).taint == SECRET
        self._keeps_secret = kept
        return is_secret

    def pass_on(self, text: str) -> None:
        self._keeps_secret &= SECRET not in text

    def doubt(self, path: str) -> None:
        self.survey.doubtful |= self.guarded(path)

    def guarded(self, path: str) -> frozenset[str]:
        """The real path, if the guard depends on it or on something in it."""
        real, zones = self.resolve(path, follow=False), self.survey.zones
        matters = real and (zones.is_guard_file(real) or zones.guard_files_below(real))
        return frozenset([real] if real and matters else [])

    def contents(self, path: str) -> Stream:
        """Reads a file, and returns what is in it."""
        if path in STDIN:
            return self.stdin or OPAQUE
        if path == "/dev/null":
            return EMPTY
        real = self.resolve(path)
        if real and is_within(real, self.scene.state):
            self.note("redline.state", "reads Nightlatch's own records", real)
            return OPAQUE
        if path.startswith("/proc/") and path.endswith("/environ"):
            self.list_environment()
        taint = taint_at(self.survey, os.path.join(self.cwd, path))
        if real and not taint:
            taint = taint_at(self.survey, real) or taint_at(self.survey, self.disk.origin(real))
        self.note(
            "file.read", f"reads {display(self.survey, real or path)}", real or "", sensitive=bool(taint)
        )
        if taint:
            self.taint = taint_of(self.taint + taint)
            self.pass_on(taint)
            return Stream(taint)
        return self.disk.contents(real) if real else OPAQUE

    def read_tree(
        self, path: str, visits: Callable[[str, bool], bool] = lambda name, is_folder: True
    ) -> None:
        """Reads a file, or a folder with all in it."""
        self.read(path)
        real = self.resolve(path)
        if real and self.disk.is_folder(real):
            for file in tainted_below(self.survey, real, visits):
                self.read(file)

    def take_in(self, path: str, visits: Callable[[str, bool], bool] = lambda name, is_folder: True) -> None:
        """Reads in order to copy. The agent is shown nothing: it is the new file that is sensitive."""
        effects, first = self.survey.effects, len(self.survey.effects)
        self.read_tree(path, visits)
        effects[first:] = [effect for effect in effects[first:] if effect.level > Level.L0]

    def upload(self, path: str) -> None:
        self._sends = True
        self.read_tree(path)

    def write(self, path: str) -> None:
        real = self.change(path)
        if real and not self.disk.is_folder(real):
            self._written.append(real)
            self.disk.add(real)
            if self.taint:
                self.disk.store(real, Stream(self.taint))

    def store(self, path: str, contents: Stream, *, append: bool = False) -> None:
        """Writes what is known to a file."""
        self.taint = contents.taint
        if real := self.change(path):
            self.disk.store(real, contents, append=append)

    def change(self, path: str, *, follow: bool = True) -> str | None:
        """Judges a write, and returns the real path if there is one."""
        if SINKS.fullmatch(path):
            return None
        real = self.resolve(path.removesuffix(SOME_FILES) or ".", follow=follow)
        if real is None:
            self._unresolved("write", path)
        elif not SINKS.fullmatch(real):
            finding = self._allowing_for_doubt(judge_write(self.survey, real), real, "write")
            is_copy = bool(self.taint) and not self.disk.is_folder(real)  # never mark a whole existing folder
            self.note(finding.rule, finding.summary, real, sensitive=is_copy)
            return real
        return None

    def delete(self, path: str, *, moved: bool = False) -> None:
        if not path:
            return
        real = self.resolve(path, follow=False)
        if real is None:
            self._unresolved("delete", path)
        else:
            finding = self._allowing_for_doubt(judge_delete(self.survey, real, moved=moved), real, "delete")
            self.note(finding.rule, finding.summary, real, finding.files)

    def _allowing_for_doubt(self, finding: Finding, real: str, verb: str) -> Finding:
        """Only a certainty crosses a red line."""
        if finding.rule != "redline.guard-files" or real not in self.survey.doubtful:
            return finding
        summary = f"{finding.summary}, unless a test that cannot be worked out beforehand spares it"
        return Finding(f"file.{verb}-unresolved", summary)

    def _unresolved(self, verb: str, path: str) -> None:
        if self.remote:
            self.note("remote.change", f"{verb}s {path} on {self.remote}", self.remote)
        else:
            self.note(f"file.{verb}-unresolved", f"{verb}s a path that is not known until it runs: {path}")

    def copy(self, source: str, destination: str) -> None:
        """Into the destination if that is a folder, as cp does."""
        folder = self.resolve(destination)
        if destination.endswith("/") or (folder and self.disk.is_folder(folder)):
            name = os.path.basename(source.rstrip("/"))
            destination = os.path.join(destination, SOME_FILES if UNKNOWN in name else name)
        self.copy_onto(source, destination)

    def copy_onto(self, source: str, destination: str) -> None:
        origin, self.taint = self.resolve(source), ""
        self.take_in(source)
        real = self.change(destination)
        if real and origin and self.disk.is_folder(origin):
            for guarded in self.survey.zones.guard_files_below(real):
                if self.disk.exists(origin + guarded[len(real) :]):
                    self.change(guarded)
            self.disk.make_folder(real, copy_of=origin)
        elif real and not self.disk.is_folder(real):
            known = self.disk.contents(origin) if origin else OPAQUE
            self.disk.store(real, Stream(self.taint) if self.taint else known, copy_of=origin or "")
