"""What a path's name says about it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
CODE = (".py", ".pyc", ".so", *JAVASCRIPT, ".sh", ".rb", ".go", ".rs", ".java", ".kt", ".php", ".cs", ".ex")

_TEST = re.compile(
    r"""(^|/)(tests?|__tests__|__mocks__|__snapshots__|testdata|e2e)/
      | (^|/)specs?/.*\.(rb|[cm]?[jt]sx?)$
      | (^|/)(test_[^/]*\.py|tests?\.py|conftest\.py|test(-[^/]*)?\.[cm]?[jt]s)$
      | [._-](test|spec)\.[cm]?[jt]sx?$
      | _(test|spec)\.(py|go|rb|exs)$""",
    re.VERBOSE,
)
_MANIFEST = re.compile(
    r"""(^|/)((requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]*|pyproject\.toml|setup\.(py|cfg)
      |Pipfile|Gemfile|go\.(mod|sum)|Cargo\.toml|(package|composer|npm-shrinkwrap)\.json
      |[^/]*[.-]lock(b|\.json|\.yaml|\.toml)?|[^/]*\.(whl|tgz)|\.(python|node)-version|\.nvmrc)$""",
    re.VERBOSE,
)


def matches(path: str, globs: Iterable[str]) -> bool:
    """Globs read as in `.gitignore`, so a folder covers all that is in it."""
    globs = tuple(globs)
    return path in globs or "." in globs or _compiled(globs).match_file(path)


def is_test(path: str) -> bool:
    """Whether this is a test, or a helper or data file of tests."""
    return bool(_TEST.search(path))


def is_manifest(path: str) -> bool:
    """Whether this file says which dependencies get installed."""
    return bool(_MANIFEST.search(path))


def name_of(path: str) -> str:
    return PurePosixPath(path).name


@lru_cache(maxsize=64)
def _compiled(globs: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(glob.removeprefix("./") for glob in globs)
