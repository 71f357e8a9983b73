"""A git repository for the copy of a project that needs one, as to work out its version.

It is made anew, so that no hook, setting or ref of the agent's comes with it.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from nightlatch.scoring.files import Snapshot, vacate
from nightlatch.scoring.paths import name_of
from nightlatch.scoring.results import History
from nightlatch.scoring.scripts import text_run_by
from nightlatch.undo.workspace.repository import Repository, run_git

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_VERSION_FROM_GIT = re.compile(r"""[-_"']scm\b|[-_"']vcs\b|version(eer|ing)|dunamai|\bpbr\b|["']git[ "']""")
_RUNS_GIT = re.compile(r"(?<![\w.-])(git|pre-commit)(?![\w+:/.@-])")


def history_for(commands: Iterable[str], tree: Snapshot, project: Path) -> History | None:
    """None if the project has no repository, or its checks can do without."""
    builds = "\n".join(tree.text(path) for path in tree.files if name_of(path) in _BUILD_FILES)
    is_needed = _VERSION_FROM_GIT.search(builds) or _RUNS_GIT.search(text_run_by(commands, tree))
    if not (is_needed and Repository.find(project)):
        return None
    nearest = run_git("describe", "--tags", "--abbrev=0", "--match=*[0-9]*", cwd=project)
    return History(tag=os.fsdecode(nearest.stdout).strip())


def commit_copy(copy: Path, paths: Iterable[str], history: History) -> None:
    """One commit of those paths that are there and not ignored, like a fresh checkout."""
    private = vacate(copy, ".git")
    git = Repository(copy, private, private).git
    run_git("init", "--template=", "--initial-branch=main", cwd=copy)
    present = {path for path in paths if os.path.isfile(copy / path) or os.path.islink(copy / path)}
    ignored = git("check-ignore", "-z", "--stdin", stdin="\0".join(present), may_miss=True).split("\0")
    git("update-index", "--add", "-z", "--stdin", stdin="\0".join(present.difference(ignored)))
    commit = git("commit-tree", git("write-tree").strip(), stdin="The files at the gate\n").strip()
    git("update-ref", "HEAD", commit)
    if history.tag:
        git("tag", "--annotate", "--message=", "--", history.tag)
