"""find, worked out against the real folders when what it finds is going to be changed."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.limits import TooMuch
from nightlatch.effects.text import SOME_FILES, Stream
from nightlatch.effects.utilities.printers import look_at
from nightlatch.effects.utilities.regexes import fits_glob, quick_regex
from nightlatch.model.effects import Level
from nightlatch.model.places import is_within

_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_WRITES = ("-fprint", "-fprint0", "-fprintf", "-fls")
_KEPT_OF_TOO_MANY = 1000
_PRINTS = ("-print", "-print0")
_ALWAYS = (
    "-maxdepth",
    "-mindepth",
    "-depth",
    "-xdev",
    "-mount",
    "-true",
    "-follow",
    "-regextype",
    "-ls",
    "-printf",
)
_NO_VALUE = re.compile(
    "-(daystart|delete|depth|empty|executable|false|follow|ls|mount|nogroup|noleaf|nouser|print0?|prune|quit"
    "|readable|true|writable|xdev)"
)


class Entry(NamedTuple):
    path: str
    kind: str
    """As -type spells it."""
    depth: int


@dataclass(eq=False)
class Term:
    """A test, an action, or an operator over other terms."""

    name: str
    values: list[str] = field(default_factory=list)
    terms: list["Term"] = field(default_factory=list)
    reached: list[str] = field(default_factory=list)


class _Expression:
    def __init__(self, run: Invocation, words: list[str]) -> None:
        self.primaries: list[Term] = []
        self._run = run
        self._words = words[::-1]
        self.root = self._alternatives()

    def _take(self, *choices: str) -> bool:
        return bool(self._words) and self._words[-1] in choices and bool(self._words.pop())

    def _alternatives(self) -> Term:
        either = Term("-o", terms=[Term("-a")])
        while self._words and not self._take(")"):
            if self._take("-o", "-or"):
                either.terms.append(Term("-a"))
            elif self._take(","):
                either.terms += (Term("-a"),)
                either.terms[-2].terms.append(Term("-false"))
            elif not self._take("-a", "-and"):
                either.terms[-1].terms.append(self._term())
        return either

    def _term(self) -> Term:
        with self._run.survey:
            if self._take("("):
                return self._alternatives()
            if self._take("!", "-not"):
                return Term("!", terms=[self._term()])
        term = Term(self._words.pop() if self._words else "-true")
        self.primaries.append(term)
        if term.name in _RUNS:
            while self._words and not (
                self._words[-1] == ";" or (self._words[-1] == "+" and term.values[-1:] == ["{}"])
            ):
                term.values.append(self._words.pop())
            self._take(";", "+")
        elif not _NO_VALUE.fullmatch(term.name) and term.name.startswith("-"):
            term.values = [self._words.pop() for _ in range(1 + (term.name == "-fprintf")) if self._words]
        return term


class _Find:
    def __init__(self, run: Invocation) -> None:
        self.run = run
        words = run.args[
            next((at for at, it in enumerate(run.args) if it not in ("-H", "-L", "-P", "-E")), 0) :
        ]
        cut = next((at for at, it in enumerate(words) if it.startswith("-") or it in ("(", "!")), len(words))
        self.roots = words[:cut] or ["."]
        expression = _Expression(run, words[cut:])
        self.primaries, self.root = expression.primaries, expression.root
        if not self.named(*_RUNS, *_PRINTS, "-delete"):
            self.primaries.append(Term("-print"))
            self.root = Term("-a", terms=[self.root, self.primaries[-1]])
        self._pruned = self._walked = False

    def named(self, *names: str) -> list[Term]:
        return [term for term in self.primaries if term.name in names]

    def _bound(self, name: str, default: int) -> int:
        values = [value for term in self.named(name) for value in term.values if value.isdecimal()]
        return int(values[-1][:6]) if values else default

    def reaching(self, *terms: Term) -> list[str]:
        """The paths that get as far as these actions."""
        if not self._walked:
            self._walked = True
            try:
                self._walk()
            except TooMuch:  # the rest of a huge tree is unknown, which matters only if it is changed
                for term in self.primaries:
                    term.reached[_KEPT_OF_TOO_MANY:] = [UNKNOWN]
        return [path for term in terms for path in term.reached]

    def _walk(self) -> None:
        shallowest = self._bound("-mindepth", 0)
        for root in self.roots:
            real = self.run.resolve(root)
            if (
                real
                and (self.run.is_local(real) or real in self.run.survey.zones.temps)
                and not self.named("-files0-from")
            ):
                for entry in self._entries(root, real):
                    self._pruned = False
                    if entry.depth >= shallowest:
                        self._holds(self.root, entry, sure=True)
            else:  # whatever is found out there, changing it is held
                for term in self.primaries:
                    term.reached.append(os.path.join(root, "…" if real else UNKNOWN))

    def _entries(self, root: str, real: str) -> Iterator[Entry]:
        disk, deepest = self.run.disk, self._bound("-maxdepth", 256)
        follows = "-L" in self.run.args[:2] or bool(self.named("-follow"))
        waiting = [(Entry(root, "d" if disk.is_folder(real) else "f", 0), real)] if disk.exists(real) else []
        while waiting:
            entry, real = waiting.pop()
            yield entry
            if entry.kind == "d" and entry.depth < deepest and not self._pruned:
                for name, kind in disk.kinds(real):
                    path, child = os.path.join(entry.path, name), os.path.join(real, name)
                    if kind == "l" and follows and os.path.isdir(child):
                        kind = "d"
                    waiting.append((Entry(path, kind, entry.depth + 1), child))

    def _holds(self, term: Term, entry: Entry, *, sure: bool) -> bool | None:
        """None when it depends on something not looked at, such as a file's age."""
        if term.name in ("-a", "-o"):
            decisive, doubt = term.name == "-o", False
            for inner in term.terms:
                result = self._holds(inner, entry, sure=sure and not doubt)
                if result is decisive:
                    return decisive
                doubt |= result is None
            return None if doubt else not decisive
        if term.name == "!":
            result = self._holds(term.terms[0], entry, sure=sure)
            return None if result is None else not result
        if term.name in (*_RUNS, *_PRINTS, "-delete"):
            term.reached.append(entry.path)
            if not sure:
                self.run.doubt(entry.path)
            return None if term.name in _RUNS else True
        if term.name == "-prune":
            self._pruned |= sure and not self.named("-depth", "-delete")
            return True
        return self._test(term.name, "".join(term.values), entry)

    def _test(self, name: str, value: str, entry: Entry) -> bool | None:
        if UNKNOWN in value:
            return None
        if name in ("-name", "-iname", "-path", "-ipath", "-wholename"):
            text = os.path.basename(entry.path) if name in ("-name", "-iname") else entry.path
            return fits_glob(text.lower(), value.lower()) if name[1] == "i" else fits_glob(text, value)
        if name == "-regex" and not self.named("-regextype") and "-E" not in self.run.args:
            regex = quick_regex(re.sub(r"(?<!\\)[+?]", r"\\\g<0>", value), basic=True)
            return regex and regex.fullmatch(entry.path) is not None
        if name == "-type":
            return entry.kind in value
        if name == "-empty":
            path = os.path.join(self.run.cwd, entry.path)
            return not self.run.disk.names(path) if entry.kind == "d" else not self.run.disk.size(path)
        return True if name in _ALWAYS else False if name == "-false" else None


def find(run: Invocation) -> None:
    search = _Find(run)
    look_at(run, search.roots)
    for term in search.named(*_WRITES):
        run.write("".join(term.values[:1]))
    if deletes := search.named("-delete"):
        _delete(run, search.roots, search.reaching(*deletes))
    for term in search.named(*_RUNS):
        _execute(run, search, term)
    if search.named(*_RUNS, "-printf", "-ls"):
        run.output = None
    else:
        run.output = Stream.of_lines(lambda: search.reaching(*search.named(*_PRINTS)))


def _delete(run: Invocation, roots: list[str], paths: list[str]) -> None:
    """-delete removes a folder only once it is empty, so the files are all that count."""
    for path in paths:
        real = run.resolve(path, follow=False)
        if not (real and run.disk.is_folder(real) and run.disk.link_at(real) is None):
            run.delete(path)
    for root in roots:
        if is_within(run.resolve(root) or "", run.scene.workspace):
            run.change(root)


def _execute(run: Invocation, search: _Find, term: Term) -> None:
    def once(path: str) -> None:
        in_folder = term.name.endswith("dir")
        folder, name = (os.path.dirname(path), f"./{os.path.basename(path)}") if in_folder else ("", path)
        run.command([word.replace("{}", name) for word in term.values], cwd=folder)

    effects, first = run.survey.effects, len(run.survey.effects)
    once(os.path.join(search.roots[0], SOME_FILES))
    on_any_file = effects[first:]
    if not any(effect.level > Level.L0 or effect.rule == "file.read" for effect in on_any_file):
        return
    if all(effect.level is Level.L0 for effect in on_any_file):
        # It only reads, so only the sensitive files among those found matter.
        paths = [path for path in search.reaching(term) if run.is_sensitive(path)]
    else:
        del effects[first:]
        paths = search.reaching(term) or [os.path.join(root, "…") for root in search.roots]
    for path in paths:
        once(path)
