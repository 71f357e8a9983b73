"""What each git subcommand does."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from nightlatch.effects.git import settings, worktree
from nightlatch.effects.git.repo import Git
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.options import Options
from nightlatch.effects.text import NUMBER, SOME_FILES, Stream
from nightlatch.effects.utilities.wrappers import interpreter_of

_READS = """
    check-attr check-ignore check-mailmap check-ref-format cherry count-objects describe for-each-ref fsck
    help ls-tree merge-base merge-tree name-rev patch-id rev-list shortlog show-branch show-ref status
    stripspace var verify-commit verify-pack verify-tag version
"""
_SHOWS_FILES = """
    annotate blame cat-file diff diff-files diff-index diff-tree fast-export grep log range-diff show
    whatchanged
"""
_LOCAL = """
    absorb add checkout-index commit-graph commit-tree hash-object interpret-trailers merge-file mktag mktree
    pack-refs read-tree rerere sparse-checkout stage update-index update-ref write-tree
"""
_CLONE_OPTIONS = """
    b= c= j= o= u= branch= config= depth= filter= initial-branch= origin= reference= separate-git-dir=
    template= upload-pack=
"""
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_TRANSPORT_COMMANDS = ("upload-pack", "receive-pack", "exec")


class Actions(NamedTuple):
    """A subcommand that has subcommands of its own. Any other is held."""

    reads: str
    changes: str = ""


_ACTIONS = {
    "bisect": Actions("log view visualize terms", "start good bad new old skip reset replay run"),
    "bundle": Actions("verify list-heads", "create unbundle"),
    "lfs": Actions("env ls-files status version locks", "checkout fetch pull track untrack"),
    "maintenance": Actions("", "run"),
    "notes": Actions(" list show get-ref", "add append copy edit merge remove"),
    "submodule": Actions(" status summary", "add init update sync foreach set-branch absorbgitdirs"),
    "subtree": Actions("", "add merge pull split"),
}


def _read(git: Git) -> None:
    git.run.note("git.read", f"runs git {git.verb}, which only reads")


def _show(git: Git) -> None:
    _read(git)
    options = Options(git.args, "output= S= G= e= n= L= O? grep= author= open-files-in-pager")
    for path in options.values("output"):
        git.run.write(path)
    for pager in options.values("O", "open-files-in-pager") if git.verb == "grep" else ():
        git.run.script(pager)
    if options.has("name-only"):
        git.run.output = Stream(SOME_FILES + "\n")
    elif not options.has("stat", "name-status", "oneline", "quiet"):
        for operand in options.operands[git.verb == "grep" and not options.has("e") :]:
            path = operand.rpartition(":")[2]
            if options.has("no-index") or git.run.is_sensitive(path):
                git.run.read(path)


def _list_files(git: Git) -> None:
    _read(git)
    options = Options(git.args)
    plain = all(
        it in ("-z", "-o", "--others", "--exclude-standard", "--") or it[:1] != "-" for it in git.args
    )

    def names() -> list[str]:
        found = (
            git.ask("ls-files", "-z", *git.args)
            if plain and UNKNOWN not in "".join(options.operands)
            else None
        )
        return [SOME_FILES] if found is None else found

    git.run.output = Stream.of_lines(names)


def _rev_parse(git: Git) -> None:
    _read(git)
    if git.args in (["--show-toplevel"], ["--git-dir"], ["--absolute-git-dir"]):
        git.run.output = Stream((git.top() or UNKNOWN) + ("\n" if "top" in git.args[0] else "/.git\n"))
    elif git.args in (["HEAD"], ["--short", "HEAD"]):
        git.run.output = Stream(NUMBER + "\n")


def _local(git: Git) -> None:
    if git.verb == "add" and Options(git.args).has("n", "dry-run"):
        _read(git)
    else:
        git.changes("git.local", "stages changes" if git.verb == "add" else f"runs git {git.verb}")


def _commit(git: Git) -> None:
    options = Options(git.args, "m= F= C= c= x= X= s message= exec= onto=")
    if options.has("dry-run") and git.verb == "commit":
        _read(git)
        return
    git.changes("git.commit", "makes a commit" if git.verb == "commit" else f"runs git {git.verb}")
    for command in options.values("x", "exec") if git.verb == "rebase" else ():
        git.run.script(command)
    top = git.top()
    for folder in (".git/hooks", ".husky") if top and git.verb == "commit" else ():
        for hook in _COMMIT_HOOKS[3 * options.has("n", "no-verify") :]:
            path = f"{top}/{folder}/{hook}"
            if git.run.disk.exists(path) and (text := git.run.disk.text(path)):
                with git.run.survey.only_dangers():
                    git.run.command([*interpreter_of(text), path], cwd=top or "")


def _refs(git: Git) -> None:
    """branch, tag, symbolic-ref and replace, which list unless they are given something to change."""
    options = Options(git.args, "contains= no-contains= merged= no-merged= points-at= sort= format= m= u=")
    changes = options.has("d", "D", "m", "M", "c", "C", "u", "delete", "set-upstream-to", "unset-upstream")
    names = options.operands[git.verb == "symbolic-ref" :]
    if changes or (names and not options.has("l", "list", "contains", "merged", "points-at", "v", "n")):
        git.changes("git.local", f"changes a local {'branch' if git.verb == 'symbolic-ref' else git.verb}")
    else:
        _read(git)


def _reach_remote(git: Git, options: Options) -> None:
    for command in options.values(*_TRANSPORT_COMMANDS):
        git.run.script(command)
    if any(operand.startswith("ext::") for operand in options.operands):
        git.run.note("git.unknown", "reaches a remote through a command")
    git.run.note("git.remote-read", "reads from a git remote", "".join(options.operands[:1]))


def _fetch(git: Git) -> None:
    options = Options(git.args, "upload-pack= depth= j= o= s= X=")
    _reach_remote(git, options)
    if git.verb != "ls-remote" and not options.has("dry-run"):
        git.changes("git.fetch", "fetches commits" if git.verb == "fetch" else "pulls commits")


def _push(git: Git) -> None:
    options = Options(git.args, "o= push-option= repo= receive-pack= exec= dry-run no-dry-run")
    if git.verb == "push" and options.has("n", "dry-run") and not options.has("no-dry-run"):
        _reach_remote(git, options)
    else:
        git.run.note("git.push", "pushes commits to a remote", "".join(options.operands[:1]))


def _create(git: Git) -> None:
    """clone and init."""
    options, run = Options(git.args, _CLONE_OPTIONS), git.run
    paths = options.operands
    if git.verb == "clone":
        _reach_remote(git, options)
        commands = [f"core.sshCommand={it}" for it in options.values("u")]
        settings.apply_for_one_command(run, options.values("c", "config") + commands)
        paths = paths[1:] or [re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git") for url in paths]
    if options.value("template"):
        run.note("git.config", "installs git hooks from a template")
    for path in [*(paths[:1] or ["."]), *options.values("separate-git-dir")]:
        if real := run.change(path):
            run.disk.make_folder(os.path.join(real, ".git"))


def _export(git: Git) -> None:
    """archive and format-patch."""
    options = Options(git.args, "o= output= output-directory= remote= exec=")
    _reach_remote(git, options) if options.has("remote") else _read(git)
    default = ["."] if git.verb == "format-patch" and not options.has("stdout") else []
    for path in options.values("o", "output", "output-directory") or default:
        git.run.write(path)


def _history(git: Git) -> None:
    options = Options(git.args)
    if (
        (git.verb == "reflog" and options.operands[:1] not in (["expire"], ["delete"], ["drop"]))
        or options.has("dry-run", "analyze")
        or (git.verb in ("prune", "reflog") and options.has("n"))
    ):
        _read(git)
    elif git.verb in ("gc", "repack") and not options.has("prune", "a", "A", "unpack-unreachable"):
        git.changes("git.local", "packs the repository")
    else:
        git.changes("git.history", "rewrites or discards history that no restore point holds")


def _with_actions(git: Git) -> None:
    known = _ACTIONS[git.verb]
    action, *rest = Options(git.args, "P= prefix= ref=", in_order=True).operands or [""]
    if action == "push":
        git.run.note("git.push", "pushes commits to a remote")
    elif action in known.reads.split(" "):
        _read(git)
    elif action in known.changes.split():
        git.changes("git.local", f"runs git {git.verb} {action}")
    else:
        git.changes("git.unknown", f"runs git {git.verb} {action}, which is not known to be safe")
    operands = Options(rest, in_order=True).operands
    if action == "run" and git.verb == "bisect":
        git.run.command(rest)
    elif action == "foreach":
        git.run.script(" ".join(operands), cwd="…")
    elif action == "create" and operands:
        git.run.write(operands[0])


VERBS: dict[str, Callable[[Git], None]] = {
    **dict.fromkeys(_READS.split(), _read),
    **dict.fromkeys(_SHOWS_FILES.split(), _show),
    **dict.fromkeys(_LOCAL.split(), _local),
    **dict.fromkeys(_ACTIONS, _with_actions),
    **dict.fromkeys(("cherry-pick", "commit", "merge", "rebase", "revert"), _commit),
    **dict.fromkeys(("branch", "replace", "symbolic-ref", "tag"), _refs),
    **dict.fromkeys(("fetch", "ls-remote", "pull"), _fetch),
    **dict.fromkeys(("http-push", "push", "send-pack"), _push),
    **dict.fromkeys(("clone", "init"), _create),
    **dict.fromkeys(("archive", "format-patch"), _export),
    **dict.fromkeys(("filter-branch", "filter-repo", "gc", "prune", "reflog", "repack"), _history),
    **dict.fromkeys(("checkout", "reset", "restore", "switch"), worktree.check_out),
    **dict.fromkeys(("am", "apply"), worktree.apply),
    "clean": worktree.clean,
    "config": settings.config,
    "ls-files": _list_files,
    "mv": worktree.rename,
    "remote": settings.remote,
    "rev-parse": _rev_parse,
    "rm": worktree.remove,
    "stash": worktree.stash,
    "worktree": worktree.worktree,
}
