"""Which linters a gate runs. The settings of the others are ordinary files."""

import re
from collections.abc import Iterable

from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.paths import CODE, is_test
from nightlatch.scoring.scripts import text_run_by
from nightlatch.scoring.settings import LINTERS, pytest_options

_MAY_RUN_ANY = re.compile(
    r"\b(lint|tox|nox|pre[-_]commit|prek|poe|task|hatch|pdm|pixi|turbo|nx|lerna|run-[sp]|npm-run-all"
    r"|concurrently|workspaces?|next|react-scripts)\b"
)
_NAMED_IN_A_TEST = re.compile(rf"""(?:["']|import |from )({"|".join(LINTERS)})\b""")


def unused_linters(commands: Iterable[str], tree: Snapshot) -> frozenset[str]:
    """Behind a task runner whose recipes are not followed, any of them may be in use."""
    run = text_run_by(commands, tree)
    if _MAY_RUN_ANY.search(run):
        return frozenset()
    tests = (tree.text(path) for path in tree.files if is_test(path) and path.endswith(CODE))
    named = " ".join(
        [run, *pytest_options(tree), *(name for test in tests for name in _NAMED_IN_A_TEST.findall(test))]
    )
    return frozenset(linter for linter in LINTERS if linter not in named)
