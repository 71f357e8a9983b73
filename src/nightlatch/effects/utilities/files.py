"""Programs that make, move and remove files, or change who may use them."""

import os
import re
from collections.abc import Callable

from nightlatch.effects.files.disk import status
from nightlatch.effects.files.judging import SINKS
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import EMPTY, OPAQUE, SOME_FILES, Stream
from nightlatch.model.places import is_within

_TRANSFER = "t= S= target-directory= suffix= no-target-directory symbolic"
_SET_ID = re.compile(r"0?[2-7][0-7]{3}|.*[+=][rwxXt]*s.*")


def _remove(run: Invocation) -> None:
    options = Options(run.args, "n= s= iterations= size=" if run.program == "shred" else "")
    if not options.has("help", "version"):
        for path in options.operands:
            # shred destroys what a link points to, where rm removes only the link.
            run.delete((run.resolve(path) or path) if run.program == "shred" else path)


def _make_folders(run: Invocation) -> None:
    run.output = EMPTY
    for path in Options(run.args, "m= mode=").operands:
        real = run.resolve(path)
        if not (real and run.disk.is_folder(real)) and run.change(path) and real:
            run.disk.make_folder(real)


def _touch(run: Invocation) -> None:
    for path in Options(run.args, "d= r= t= m date= reference=").operands:
        run.write(path)


def _truncate(run: Invocation) -> None:
    for path in Options(run.args, "s= r= l= size= reference= length=").operands:
        run.write(path)


def _mktemp(run: Invocation) -> None:
    options = Options(run.args, "p= suffix=")
    template = "".join(options.operands[:1])
    folder = options.value("p", "tmpdir")
    if not folder and (not template or options.has("t", "tmpdir")):
        folder = run.env.get("TMPDIR") or "/tmp"
    path = os.path.join(folder, f"{(template or 'tmp.').rstrip('X')}…{len(run.survey.effects)}")
    run.output = Stream(path + "\n")
    if (real := run.change(path)) and options.has("d", "directory"):
        run.disk.make_folder(real)


def _pairs(run: Invocation, options: Options) -> list[tuple[str, str]]:
    """Each source with the path that it ends up at."""
    sources, folder = options.operands, options.value("t", "target-directory")
    if not folder:
        if len(sources) < 2:
            return [(source, UNKNOWN) for source in sources if UNKNOWN in source]
        *sources, folder = sources
        real = run.resolve(folder, follow=not options.has("n", "h") or run.program != "ln")
        is_folder = real and run.disk.is_folder(real) and not run.disk.link_at(real)
        if options.has("T", "no-target-directory") or not (is_folder or folder.endswith("/") or sources[1:]):
            return [(sources[0], folder)]
    names = [os.path.basename(source.rstrip("/")) for source in sources]
    return [
        (source, os.path.join(folder, SOME_FILES if UNKNOWN in name else name))
        for source, name in zip(sources, names, strict=True)
    ]


def _copy(run: Invocation) -> None:
    options = Options(
        run.args, _TRANSFER + (" m= o= g= mode= owner= group=" if run.program == "install" else "")
    )
    if run.program == "install" and options.has("d", "directory"):
        run.command(["mkdir", "--", *options.operands])
    elif run.program == "cp" and options.has("s", "l", "link", "symbolic-link"):
        _link(run)
    else:
        for source, destination in _pairs(run, options):
            run.copy_onto(source, destination)


def move(run: Invocation) -> None:
    for source, destination in _pairs(run, Options(run.args, _TRANSFER)):
        real = run.resolve(source, follow=False)
        target = run.disk.link_at(real) if real else None
        arrives = run.resolve(destination)
        if arrives and SINKS.fullmatch(arrives):
            run.note("file.write-outside", f"replaces the device {arrives}", arrives)
        run.delete(source, moved=is_within(arrives or "", run.scene.workspace))
        if target is None:
            run.copy_onto(source, destination)
        elif link := run.change(destination, follow=False):
            _make_link(run, link, target)


def _make_link(run: Invocation, link: str, target: str) -> None:
    for guarded in run.survey.zones.guard_files_below(link)[:1]:
        run.change(guarded)
    run.disk.link(link, target)


def _link(run: Invocation) -> None:
    options = Options(run.args, _TRANSFER)
    if len(options.operands) == 1 and not options.has("t", "target-directory"):
        options.operands.append(".")
    for source, destination in _pairs(run, options):
        if not options.has("s", "symbolic", "symbolic-link"):
            run.change(source)  # a hard link is a second way to write to the file
            run.copy_onto(source, destination)
        elif link := run.change(destination, follow=False):
            _make_link(
                run, link, (run.resolve(source) or UNKNOWN) if options.has("r", "relative") else source
            )


def _permissions(run: Invocation) -> None:
    # In `chmod -x file` the mode looks like an option.
    args = [f"a{it}" if run.program == "chmod" and re.fullmatch("-[rwxXst]+", it) else it for it in run.args]
    options = Options(args, "recursive reference=")
    setting, *paths = [""] * options.has("reference") + options.operands or [""]
    if run.program == "chmod" and (_SET_ID.fullmatch(setting) or UNKNOWN in setting):
        run.note("file.permissions", "lets a program run with its owner's rights")
    for path in paths:
        real = run.change(path)
        if real is None:
            continue
        if run.program != "chmod":
            run.note("file.permissions", f"changes the owner of {path}, which no restore point holds", real)
        # A host that cannot enter the folder of its settings loads no hooks.
        if options.has("R", "recursive") or real != run.scene.workspace:
            below = [*filter(status, run.survey.zones.guard_files_below(real)), run.scene.state]
            for guarded in [path for path in below if is_within(path, real)][:1]:
                run.change(guarded)


def _dd(run: Invocation) -> None:
    settings = dict(argument.partition("=")[::2] for argument in run.args)
    read = run.contents(settings.get("if", "-"))
    if "of" in settings:
        run.store(settings["of"], read if read.taint or settings.keys() <= {"if", "of"} else OPAQUE)


def _rewrite(run: Invocation) -> None:
    options = Options(run.args)
    for path in [] if options.has("i", "info") else options.operands:
        run.write(path)


READERS: dict[str, Callable[[Invocation], None]] = {
    **dict.fromkeys(("rm", "rmdir", "unlink", "shred", "trash", "trash-put", "rimraf"), _remove),
    **dict.fromkeys(("cp", "install"), _copy),
    **dict.fromkeys(("ln", "link"), _link),
    **dict.fromkeys(("chmod", "chown", "chgrp"), _permissions),
    **dict.fromkeys(("touch", "mkfifo"), _touch),
    **dict.fromkeys(("truncate", "fallocate"), _truncate),
    **dict.fromkeys(("dos2unix", "unix2dos", "sponge"), _rewrite),
    "dd": _dd,
    "mkdir": _make_folders,
    "mktemp": _mktemp,
    "mv": move,
}
