"""How risky a change is, by five signals, and so which route through `delivery` it must take."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePosixPath

from nightlatch.effects.files.globs import pattern_of
from nightlatch.scoring.diffs import count_lines
from nightlatch.scoring.paths import is_manifest, is_test, matches


class Grade(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Route(StrEnum):
    THIN = "thin"
    STANDARD = "standard"
    FULL = "full"

    def is_lighter_than(self, other: "Route") -> bool:
        return list(Route).index(self) < list(Route).index(other)


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    grade: Grade
    why: str


@dataclass(frozen=True, slots=True)
class Risk:
    signals: tuple[Signal, ...]
    route: Route

    def too_light(self, declared: Route | None) -> bool:
        return declared is not None and declared.is_lighter_than(self.route)

    @property
    def reasons(self) -> tuple[str, ...]:
        """The signals that rule out a lighter route."""
        deciding = Grade.HIGH if self.route is Route.FULL else Grade.MEDIUM
        return tuple(f"{signal.name}: {signal.why}" for signal in self.signals if signal.grade is deciding)


# The counts from which a signal is medium, and high.
FILES = (4, 16)
LINES = (51, 401)
DEPENDENTS = (3, 10)

_PROSE = (".md", ".rst", ".txt", ".adoc", ".png", ".jpg", ".svg", ".css")
_OPERATIONS = (
    *("migrations/", "migrate/", "*.sql", "*.proto", "*.tf", "Dockerfile*", "*compose.y*ml"),
    *(".github/workflows/", ".gitlab-ci.yml", ".ci/", "Jenkinsfile", "k8s/", "helm/", "deploy/"),
)
_SENSITIVE = re.compile(
    r"o?auth[nz]?|authenticat\w+|authori[sz]\w+|login|passwords?|secrets?|credentials?|crypto\w*|security"
    r"|permissions?|acl|rbac|payments?|billing|refunds?|pii|privacy"
)
_GRAVE_DOMAINS = re.compile(r"financ\w+|money|health\w*|medical|safety|legal|compliance|infra\w*|production")
_LIGHT_DOMAINS = re.compile(r"docs?|documentation|tests?|tooling|internal|examples?|style")
_IMPORT = re.compile(r"^[ \t]*(?:from|import|use|#include)\b.*|\b(?:require\(|from )['\"].*", re.MULTILINE)
_PACKAGE_FILES = ("__init__", "index", "mod")


def assess(
    paths: Collection[str],
    diff: str = "",
    *,
    domain: str = "",
    sensitive: Collection[str] = (),
    sources: Mapping[str, str] | None = None,
) -> Risk:
    """`paths` are declared or changed files, and `sources` the text of the project's code, by path."""
    signals = (
        _kind(paths),
        _sensitivity(paths, sensitive),
        _size(paths, diff),
        _dependents(paths, sources or {}),
        _domain(domain),
    )
    grades = {signal.grade for signal in signals}
    lightest = Route.THIN if grades == {Grade.LOW} else Route.STANDARD
    return Risk(signals, Route.FULL if Grade.HIGH in grades else lightest)


def stricter(first: Route, second: Route) -> Route:
    return second if first.is_lighter_than(second) else first


def _kind(paths: Collection[str]) -> Signal:
    shipped = sorted(path for path in paths if not _is_inert(path))
    if found := [path for path in shipped if matches(path, _OPERATIONS) or matches(f"{path}/", _OPERATIONS)]:
        return Signal("kind of file", Grade.HIGH, f"{found[0]} changes a schema, a deployment or CI")
    if shipped:
        return Signal("kind of file", Grade.MEDIUM, f"{shipped[0]} is code or configuration")
    return Signal("kind of file", Grade.LOW, "only documents, styles and tests")


def _is_inert(path: str) -> bool:
    folder = path.removesuffix("**").rstrip("/") + "/"
    prose = path.endswith(_PROSE) or folder in ("doc/", "docs/")
    return not is_manifest(path) and (prose or is_test(path) or is_test(folder))


def _sensitivity(paths: Collection[str], globs: Collection[str]) -> Signal:
    covered = pattern_of((*globs, ".env", ".env.*", "*.pem", "*.key"), "/workspace", "~")
    for path in sorted(paths):
        by_name = not _is_inert(path) and any(map(_SENSITIVE.fullmatch, _words(path)))
        if by_name or covered.match(f"/workspace/{path}"):
            return Signal("sensitive paths", Grade.HIGH, f"{path} is sensitive")
    return Signal("sensitive paths", Grade.LOW, "none")


def _size(paths: Collection[str], diff: str) -> Signal:
    lines = count_lines(diff)
    grade = max(_grade(len(paths), FILES), _grade(lines, LINES), key=list(Grade).index)
    return Signal("size", grade, f"{len(paths)} files, {lines} lines")


def _dependents(paths: Collection[str], sources: Mapping[str, str]) -> Signal:
    importers: dict[str, set[str]] = defaultdict(set)
    for path, text in sources.items():
        if not is_test(path):
            for word in re.findall(r"[\w-]+", " ".join(_IMPORT.findall(text))):
                importers[word].add(path)
    counts = ((len(importers[_module(path)] - {path}), path) for path in paths if not _is_inert(path))
    count, path = max(counts, default=(0, ""))
    return Signal(
        "dependents", _grade(count, DEPENDENTS), f"{count} files import {path}" if count else "none"
    )


def _module(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem in _PACKAGE_FILES or "*" in file.name else file.stem


def _domain(domain: str) -> Signal:
    words = _words(domain)
    if any(_SENSITIVE.fullmatch(word) or _GRAVE_DOMAINS.fullmatch(word) for word in words):
        return Signal("domain", Grade.HIGH, domain)
    grade = Grade.LOW if all(map(_LIGHT_DOMAINS.fullmatch, words)) else Grade.MEDIUM
    return Signal("domain", grade, domain or "none declared")


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]


def _grade(count: int, thresholds: tuple[int, int]) -> Grade:
    return list(Grade)[sum(count >= threshold for threshold in thresholds)]
