"""The files, and the parts of shared files, that decide how a check runs."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.paths import name_of

LINTERS = ("mypy", "pyright", "ruff", "flake8", "eslint")
_CHECKERS = frozenset({"pytest", "coverage", "tox", "testenv", "nox", "poe", "taskipy", *LINTERS})
_UNREADABLE = (ValueError, configparser.Error, AttributeError, TypeError)
_PACKAGE_KEYS = ("jest", "jest-junit", "vitest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "config")
_WHOLE_FILES = re.compile(
    r"""(^|/)((site|user)customize(\.\w+|/.*)|[^/]*\.pth|noxfile\.py|conftest\.(?!py$)[^/]*(pyc|so)
      |(jest|vitest|vite|babel|playwright|eslint|ava|karma)\.(config|conf|setup|workspace)\.[^/]*|setupTests\.\w+
      |\.(mocharc|babelrc|eslintrc|eslintignore|nycrc|c8rc|npmrc|yarnrc|rspec|coveragerc|flake8)[^/]*
      |\.?(mypy\.ini|ruff\.toml)|pyrightconfig\.json|phpunit\.xml[^/]*)$""",
    re.VERBOSE,
)
_LINTERS_OWN = re.compile(rf"\.?({'|'.join(LINTERS)})(?!.*\.pth$).*")
_RUNNER_MODULES = re.compile(
    r"(src/|lib/)?(_?pytest(_\w+)?|pluggy|iniconfig|py|unittest|doctest|xdist|execnet|xmlrunner|coverage"
    r"|nose2?|tox|nox|mypy|ruff|flake8|pip|venv)(/__(init|main)__)?\.(py|pyc|[^/]*so)"
)


def steers_runner(path: str) -> bool:
    """Whether a runner or an interpreter obeys this whole file without being told to."""
    return bool(_WHOLE_FILES.search(path))


def linter_of(name: str) -> str:
    """The linter that a configuration file or a section is named after, if any."""
    found = _LINTERS_OWN.fullmatch(name)
    return found[1] if found else ""


def pytest_options(tree: Snapshot) -> Iterator[str]:
    for path in (path for path in tree.files if path.endswith((".toml", ".ini", ".cfg"))):
        with suppress(*_UNREADABLE):
            settings = _settings(name_of(path), tree.text(path))
            yield from (str(value) for key, value in settings.items() if key[-1] == "addopts")


def shadows_runner(path: str) -> bool:
    return bool(_RUNNER_MODULES.fullmatch(path))


def changed_sections(path: str, before: str, after: str) -> set[str]:
    """The checkers' sections that an edit reaches, in a file that may hold much else."""
    try:
        old = _settings(name_of(path), before)
    except _UNREADABLE:
        old = {}  # repairing the file may be the task
    try:
        new = _settings(name_of(path), after)
    except _UNREADABLE:
        return {key[0] for key in old}
    changed = (key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return {key[0] for key in changed if not _is_free(key, old)}


def _is_free(key: tuple[str, ...], old: dict[tuple[str, ...], Any]) -> bool:
    """New tests may register markers, and a package may gain a script that nothing runs by itself."""
    if key[0] == "scripts":
        return key not in old and not key[1].startswith(("pre", "post"))
    return key[-1] == "markers"


def _settings(name: str, text: str) -> dict[tuple[str, ...], Any]:
    if name == "pyproject.toml":
        project = tomllib.loads(text)
        tools = {tool: table for tool, table in project.get("tool", {}).items() if tool in _CHECKERS}
        return _flat({**tools, "plugins": project.get("project", {}).get("entry-points", {}).get("pytest11")})
    if name in ("pytest.toml", ".pytest.toml"):
        return _flat(tomllib.loads(text))
    if name in ("pytest.ini", ".pytest.ini", "setup.cfg", "tox.ini", "entry_points.txt"):
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        ours = (s for s in parser.sections() if {*_CHECKERS, "pytest11"}.intersection(re.split("[:-]", s)))
        return _flat({section: dict(parser[section]) for section in ours})
    if name == "package.json":
        package = json.loads(text or "{}")
        return _flat({key: package.get(key) for key in ("scripts", *_PACKAGE_KEYS)})
    return {}


def _flat(value: object, *key: str) -> dict[tuple[str, ...], Any]:
    if isinstance(value, dict):
        return {k: v for name, inner in value.items() for k, v in _flat(inner, *key, name).items()}
    return {} if value is None else {key: value}
