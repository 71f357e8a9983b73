"""Finds what a held call touches, and the code that it would run with the person's credentials."""

import hashlib
import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from nightlatch.approvals.binding import Touched
from nightlatch.approvals.git import Push, Repository
from nightlatch.approvals.items import card_items
from nightlatch.approvals.previews import Declared
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.places import WORKTREES, in_any_run, is_within

MOST_FILES = 20_000
_MOST_HASHED_BYTES = 32 * 2**20
_MOST_SHOWN_BYTES = 64 * 2**10
_NAMES = "Names"
_RUNS = "Runs"
_MOVED = "Changed or gone since the call. An approval is for what was there then"
_NODE_RUNNERS = ("npm", "npx", "pnpm", "yarn", "bun", "bunx")
_USE_THE_TREE = (Kind.GIT, Kind.RUN, Kind.INSTALL, Kind.UNKNOWN)


def survey(
    effects: Sequence[Effect],
    declared: Declared | None,
    workspace: str,
    named: Sequence[str] = (),
    run: str = "",
) -> list[Touched]:
    """`named` are the paths among a tool's arguments, for which it may have no effects."""
    found = [*declared.aims, *declared.caveats, *card_items(declared)] if declared else []
    worktree = os.path.join(WORKTREES, run) if run else ""  # the next run makes a tool's call in its own
    for effect in effects:
        if effect.rule == "git.push":
            found += Push.of(effect, workspace).touches()
        elif effect.kind is Kind.RUN:
            found += code_in(Path(effect.target), workspace) if os.path.isabs(effect.target) else ()
        elif os.path.isabs(effect.target) and effect.kind in (Kind.READ, Kind.WRITE, Kind.DELETE):
            found.append(
                _target(
                    f"{effect.kind.capitalize()}s", effect.target, workspace, worktree if declared else ""
                )
            )
        elif effect.kind is Kind.DATA and effect.target and effect.argv:
            found.append(Touched("Changes data in", (effect.target,)))
    targets = {effect.target for effect in effects}
    found += [_target(_NAMES, path, workspace, worktree) for path in named if path not in targets]
    for script in _hidden_scripts(effects, workspace):
        found += code_in(script, workspace)
    return list(_by_title(found))


def depends_on_workspace(effects: Sequence[Effect], workspace: str) -> bool:
    """Whether a command may run or send any file of the workspace, beyond those that it names."""
    packs = any(word in effect.rule for effect in effects for word in ("publish", "deploy"))
    return (
        packs
        or any(effect.kind in _USE_THE_TREE for effect in effects)
        or bool(_hidden_scripts(effects, workspace))
    )


def _hidden_scripts(effects: Sequence[Effect], workspace: str) -> list[Path]:
    """What the commands would run without naming it: git hooks, package scripts and local binaries."""
    scripts: list[Path] = []
    for effect in effects:
        program = os.path.basename(effect.argv[0]) if effect.argv and effect.kind is not Kind.READ else ""
        if program == "git":
            hooks = Repository.of(effect, workspace).hooks()
            # Husky's generated hooks call the scripts of the same name, one folder up.
            scripts += [
                *hooks,
                *(hook.parent.parent / hook.name for hook in hooks if hook.parent.name == "_"),
            ]
        elif program in _NODE_RUNNERS:
            scripts.append(Path(effect.cwd, "package.json"))
        if program and "\0" not in program + effect.cwd:
            scripts.append(Path(effect.cwd, "node_modules/.bin", program))
    return [script for script in dict.fromkeys(scripts) if os.path.isfile(script)]


def code_in(path: Path, workspace: str) -> Iterator[Touched]:
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with path.open("rb") as file:
            start = file.read(_MOST_SHOWN_BYTES)
        lines = ["(a binary file)"] if b"\0" in start else start.decode(errors="replace").splitlines()
        yield Touched(f"{_RUNS} {_short(str(path), workspace)}", tuple(lines), _content_seal(str(path)))


def scripts_among(touches: Sequence[Touched]) -> list[Touched]:
    return [touched for touched in touches if touched.title.startswith(f"{_RUNS} ")]


def _target(verb: str, path: str, workspace: str, worktree: str) -> Touched:
    title = f"{verb} {in_any_run(_short(path, workspace), worktree)}"
    if not os.path.exists(path):
        return Touched(title, ("does not exist yet",))
    if not os.path.isdir(path):
        return Touched(title, (f"{os.path.getsize(path):,} bytes",), _content_seal(path))
    files = sorted(islice(files_below(path), MOST_FILES))
    count = f"{'at least ' if len(files) == MOST_FILES else ''}{len(files):,} files"
    names = (os.path.relpath(name, path) for name, _, _ in files)
    return Touched(title, (f"a folder of {count}", *names), _folder_seal(files, by_content=verb == _NAMES))


def _folder_seal(files: Sequence[tuple[str, int, int]], *, by_content: bool) -> str:
    """A program often builds a tool's folder anew for each call, so times say nothing of a small one."""
    known_by: Sequence[object] = files
    if by_content and sum(size for _, size, _ in files) <= _MOST_HASHED_BYTES:
        known_by = [(it, os.readlink(it) if os.path.islink(it) else _content_seal(it)) for it, _, _ in files]
    return hashlib.sha256(ascii(known_by).encode()).hexdigest()


def as_the_call_had_them(asked: Sequence[Touched], now: Sequence[Touched]) -> list[Touched]:
    """A program reuses, empties or removes its files after a call, and makes them again for the next."""
    named, found = (
        {it.title: it for it in side if it.title.startswith(f"{_NAMES} ")} for side in (asked, now)
    )
    moved = [title.removeprefix(f"{_NAMES} ") for title in named if named[title] != found.get(title)]
    warning = [Touched(_MOVED, tuple(moved), from_showing=True)] if moved else []
    return [*(it for it in now if it.title not in found), *named.values(), *warning]


def files_below(folder: str) -> Iterator[tuple[str, int, int]]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        for name in sorted(names):
            with suppress(OSError):
                status = os.lstat(path := os.path.join(parent, name))
                yield path, status.st_size, status.st_mtime_ns


def _content_seal(path: str) -> str:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return ""
    if status.st_size > _MOST_HASHED_BYTES or not os.access(path, os.R_OK):
        return f"{status.st_size} {status.st_ctime_ns}"
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _short(path: str, workspace: str) -> str:
    return os.path.relpath(path, workspace) if is_within(path, workspace) else path


def _by_title(found: Sequence[Touched]) -> Iterator[Touched]:
    """Drops repeats, and numbers different things that share a title, such as two pushes to one remote."""
    seen: Counter[str] = Counter()
    for touched in dict.fromkeys(found):
        seen[touched.title] += 1
        number = seen[touched.title]
        yield touched if number == 1 else replace(touched, title=f"{touched.title} ({number})")
