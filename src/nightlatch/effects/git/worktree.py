"""The git commands that remove or overwrite working files."""

import os

from nightlatch.effects.git.repo import Git
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.options import Options
from nightlatch.effects.utilities.files import move
from nightlatch.effects.utilities.filters import inputs
from nightlatch.effects.utilities.patch import apply_patch
from nightlatch.model.places import is_within


def _untracked(git: Git, *filters: str, paths: list[str]) -> list[str]:
    if UNKNOWN in "".join(paths):
        return [UNKNOWN]
    found = git.ask("ls-files", "-z", "--others", "--directory", *filters, "--", *paths)
    return [UNKNOWN] if found is None and os.path.exists(f"{git.top()}/.git/index") else found or []


def clean(git: Git) -> None:
    options = Options(git.args, "e= exclude= dry-run")
    if options.has("n", "dry-run"):
        git.run.note("git.read", "lists the files that git clean would remove")
        return
    git.changes("git.discard", "removes untracked files")
    kept = [f"--exclude={pattern}" for pattern in options.values("e", "exclude")]
    standard = ["--exclude-standard", "--ignored"] if options.has("X") else ["--exclude-standard"]
    whole_folders = options.has("d") or bool(options.operands)
    for path in _untracked(git, *kept, *([] if options.has("x") else standard), paths=options.operands):
        if not path.endswith("/"):
            _clean_file(git, path)
        elif whole_folders:
            _clean_folder(git, path, [*kept, *([] if options.has("x") else standard)])


def _clean_file(git: Git, path: str) -> None:
    for real in (guarded := git.run.guarded(path)):
        advice = f"git does not track it, so spare it with `-e {path}`"
        git.run.note("redline.guard-files", f"deletes {path}, which the guard depends on; {advice}", real)
    if not guarded:
        git.run.delete(path)


def _clean_folder(git: Git, folder: str, filters: list[str]) -> None:
    """An untracked folder may hold ignored files of the guard's, which stay."""
    real = git.run.resolve(folder)
    if real and git.run.survey.zones.guard_files_below(real):
        for path in git.ask("ls-files", "-z", "--others", *filters, "--", folder) or []:
            _clean_file(git, path)
    else:
        git.run.delete(folder.rstrip("/"))


def remove(git: Git) -> None:
    options = Options(git.args, "cached dry-run")
    if options.has("n", "dry-run"):
        git.run.note("git.read", "lists the files that git rm would remove")
        return
    git.changes("git.local", "removes files from git's index")
    if options.has("cached"):
        return
    paths = options.operands + [UNKNOWN] * options.has("pathspec-from-file")
    known = [path for path in paths if UNKNOWN not in path]
    tracked = git.ask("ls-files", "-z", "--", *known) if known else []
    for path in paths if tracked is None else [*tracked, *(path for path in paths if UNKNOWN in path)]:
        git.run.delete(path)


def rename(git: Git) -> None:
    if not Options(git.args).has("n", "dry-run"):
        git.changes("git.local", "moves files")
        move(git.run.child(["mv", *git.args]))


def check_out(git: Git) -> None:
    """checkout, switch, restore and reset."""
    options = Options(git.args, "b= B= c= C= s= source= orphan= hard force discard-changes staged worktree")
    run = git.run
    if git.verb == "reset" or (options.has("S", "staged") and not options.has("W", "worktree")):
        paths = []
    elif git.verb == "restore" or "--" in git.args:
        paths = git.args[git.args.index("--") + 1 :] if "--" in git.args else options.operands
    else:
        paths = [
            it
            for it in options.operands
            if git.verb == "checkout" and run.disk.exists(os.path.join(run.cwd, it))
        ]
    for path in paths:
        if UNKNOWN not in path:  # git writes only inside its own work tree
            run.change(path, follow=False)
    if options.has("hard", "f", "force", "discard-changes"):
        git.changes("git.discard", "discards uncommitted changes")
        _check_saved(git, [])
    elif paths:
        git.changes(
            "git.discard" if ":/" in paths else "git.local", "discards uncommitted changes to some files"
        )
        _check_saved(git, [path for path in paths if UNKNOWN not in path])
    else:
        git.changes("git.local", f"runs git {git.verb}")


def _check_saved(git: Git, paths: list[str]) -> None:
    """Edits to a tracked file that is too large for restore points would be gone for good."""
    run, top = git.run, git.top()
    if not top or not is_within(top, run.scene.workspace) or not os.path.isfile(index := f"{top}/.git/index"):
        return
    is_few = paths and not any(run.disk.is_folder(os.path.join(run.cwd, path)) for path in paths)
    for path in [] if is_few else git.ask("ls-files", "-z", "--", *(paths or [":/"])) or []:
        file = os.path.join(run.cwd, path)
        if run.disk.size(file) > run.scene.max_file_bytes and os.path.getmtime(file) > os.path.getmtime(
            index
        ):
            run.note("git.unsaved", f"discards changes to {path}, which is too large to save first", file)


def stash(git: Git) -> None:
    options = Options(git.args, "m= message= include-untracked all")
    if options.operands[:1] in (["list"], ["show"]):
        git.run.note("git.read", "looks at the stash")
        return
    git.changes("git.local", "changes the stash")
    if not options.has("u", "a", "include-untracked", "all") or not (top := git.top()):
        return
    untracked = ["ls-files", "-z", "--others", *([] if options.has("a", "all") else ["--exclude-standard"])]
    guarded = git.run.survey.zones.guard_files_below(top)
    found = (guarded and git.ask(*untracked, "--", *guarded)) or []
    paths = options.operands[options.operands[:1] == ["push"] :]
    if found and paths and options.operands[0] != "save" and UNKNOWN not in "".join(paths):
        chosen = git.ask(*untracked, "--", *paths)
        found = [path for path in found if chosen is None or path in chosen]
    if found:
        spared = " ".join(f"':!{path}'" for path in found)
        advice = f"git does not track it, so spare it by ending the command with `-- {spared}`"
        git.run.note("git.unsaved", f"stashes {found[0]} away, which the guard depends on; {advice}")


def apply(git: Git) -> None:
    options = Options(git.args, "p= C= directory= exclude= include=")
    if options.has("check", "stat", "numstat", "summary") and not options.has("apply"):
        git.run.note("git.read", "checks a patch")
        return
    git.changes("git.commit" if git.verb == "am" else "git.local", "applies a patch")
    if not options.has("cached", "continue", "abort", "skip"):
        text = inputs(git.run, options.operands).text
        apply_patch(git.run, text, options.value("directory"), options.value("p") or "1")


def worktree(git: Git) -> None:
    action, *paths = Options(git.args, "b= B= reason= expire=").operands or ["list"]
    if action == "list":
        git.run.note("git.read", "lists work trees")
        return
    git.changes("git.local", f"runs git worktree {action}")
    if action in ("remove", "move") and paths:
        real = git.run.resolve(paths[0])
        # A work tree can also be named by the end of its path.
        is_path = real is not None and (git.run.disk.exists(real) or "/" in paths[0])
        git.run.delete(paths.pop(0) if is_path else UNKNOWN)
    if action in ("add", "move") and paths and (real := git.run.change(paths[0])):
        git.run.disk.make_folder(real)
