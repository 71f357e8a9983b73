"""grep and its kin."""

import os
import re
from collections.abc import Callable

from nightlatch.effects.files.sensitive import tainted_below
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import OPAQUE, SOME_FILES, Stream
from nightlatch.effects.utilities.filters import inputs, sifted
from nightlatch.effects.utilities.printers import look_at
from nightlatch.effects.utilities.regexes import fits_glob, quick_regex

_PLAIN = re.compile(r"([\w/.-]|\\\.)+")
_SHARED = "e= f= m= A= B= C= regexp= file= max-count= context= after-context= before-context="
_GREP = _SHARED + " d= D= include= exclude= exclude-dir= recursive"
_RIPGREP = _SHARED + " g= t= T= j= M= r= E= glob= iglob= type= type-not= pre= replace= max-depth= sort="
_LISTS = ("l", "L", "files-with-matches", "files-without-match", "files")
_COUNTS = ("q", "c", "quiet", "silent", "count")
_LONGEST_LINE = 400


class _Search:
    def __init__(self, run: Invocation) -> None:
        self.run = run
        self.is_grep = run.program.endswith("grep")
        self.options = options = Options(run.args, _GREP if self.is_grep else _RIPGREP)
        has_pattern = options.has("e", "f", "regexp", "file", "files")
        self.patterns = options.values("e", "regexp") if has_pattern else options.operands[:1]
        self.paths = options.operands[0 if has_pattern else 1 :]
        self.recursive = options.has("r", "R", "recursive") or "recurse" in options.values("d", "directories")
        self.recursive |= not self.is_grep and (bool(self.paths) or run.stdin is None)

    def visits(self, name: str, is_folder: bool) -> bool:
        options = self.options
        globs = options.values("g", "glob", "iglob")
        wanted = options.values("include") + [glob for glob in globs if not glob.startswith("!")]
        unwanted = options.values("exclude-dir" if is_folder else "exclude") + [
            glob[1:] for glob in globs if glob[:1] == "!"
        ]
        if any(fits_glob(name, glob) for glob in unwanted):
            return False
        if wanted and not is_folder:
            return any(fits_glob(name, os.path.basename(glob)) for glob in wanted)
        return self.is_grep or not name.startswith(".") or options.has("hidden", ".", "u")

    def may_match(self, text: str | None) -> bool:
        options = self.options
        if text is None or UNKNOWN in text or options.has("v", "L", "f", "file", "invert-match", "files"):
            return True
        basic = self.run.program == "grep" and not options.has("E", "P", "extended-regexp", "perl-regexp")
        literal = options.has("F", "fixed-strings") or self.run.program == "fgrep"
        lines = text.split("\n")
        self.run.survey.spend(len(lines) // 8)
        for pattern in self.patterns:
            regex = quick_regex(
                re.escape(pattern) if literal else pattern, re.IGNORECASE, basic=basic and not literal
            )
            if regex is None or any(len(line) > _LONGEST_LINE or regex.search(line) for line in lines):
                return True
        return False

    def show_tree(self, path: str) -> None:
        """A sensitive file on the way counts only if a line of it could be printed."""
        run, real = self.run, self.run.resolve(path)
        run.read(path)
        if real and run.disk.is_folder(real):
            for file in tainted_below(run.survey, real, self.visits):
                if self.may_match(run.disk.text(file)):
                    run.read(file)

    def listed(self, path: str) -> list[str]:
        """Some of the files below, and by name any of the guard's that would be among them."""
        run, real = self.run, self.run.resolve(path)
        if not real or not run.disk.is_folder(real):
            return [path]
        guarded = [
            file
            for file in run.survey.zones.guard_files_below(real)
            if (text := run.disk.text(file)) is not None
            and self._reaches(file[len(real) + 1 :])
            and self.may_match(text)
        ]
        return [os.path.join(path, SOME_FILES), *guarded]

    def _reaches(self, relative: str) -> bool:
        *folders, name = relative.split("/")
        return all(self.visits(folder, True) for folder in folders) and self.visits(name, False)


def _grep(run: Invocation) -> None:
    search = _Search(run)
    options, paths = search.options, search.paths or (["."] if search.recursive else [])
    for program in options.values("pre", "hostname-bin"):
        run.command([program, *paths])
    if options.has(*_LISTS, *_COUNTS):
        look_at(run, paths)
        listing = Stream.of_lines(lambda: [file for path in paths for file in search.listed(path)])
        run.output = listing if options.has(*_LISTS) else OPAQUE
    elif search.recursive:
        for path in paths:
            search.show_tree(path)
    else:
        read = inputs(run, paths)
        if len(paths) <= 1 and not options.has("o", "n", "H", "b", "r", "only-matching", "replace"):
            kept = Stream(lambda: _kept_lines(search, read), read.taint)
            is_plain = all(map(_PLAIN.fullmatch, search.patterns)) and not options.has("f", "w", "x")
            run.output = kept if is_plain else sifted(run, kept)


def _kept_lines(search: _Search, read: Stream) -> str:
    options = search.options
    if options.has("A", "B", "C", "context", "after-context", "before-context"):
        return read.text
    if options.has("v") and not options.has("w", "x"):
        plain = [pattern.replace("\\.", ".") for pattern in search.patterns if _PLAIN.fullmatch(pattern)]
        return "".join(f"{line}\n" for line in read.lines() if not any(word in line for word in plain))
    return "".join(f"{line}\n" for line in read.lines() if search.may_match(line))


READERS: dict[str, Callable[[Invocation], None]] = dict.fromkeys(
    ("ack", "ag", "egrep", "fgrep", "grep", "pcregrep", "rg", "rga", "ugrep", "xzgrep", "zgrep", "zstdgrep"),
    _grep,
)
