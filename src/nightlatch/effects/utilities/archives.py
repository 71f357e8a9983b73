"""Programs that pack, unpack and compress."""

import os
import re
from collections.abc import Callable

from nightlatch.effects.files.sensitive import tainted_below
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import Stream
from nightlatch.effects.utilities.regexes import fits_glob
from nightlatch.effects.utilities.unpacking import unpack

_TAR = (
    "f= C= T= X= I= F= b= file= directory= exclude= files-from= to-command= use-compress-program= "
    "strip-components= checkpoint-action= transform= xform= extract create remove-files"
)
_SUFFIXES = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst", "lz4": ".lz4"}
_UNPACKERS = {"gunzip": ".gz", "bunzip2": ".bz2", "unxz": ".xz", "unzstd": ".zst"}
_SHORT_SUFFIXES = re.compile(r"\.t(?:gz|az|bz2?|xz|lz|zst)$")


def _pack(
    run: Invocation, archive: str, paths: list[str], excluded: list[str], *, removes: bool, folder: str = ""
) -> None:
    def visits(name: str, is_folder: bool) -> bool:
        return not any(fits_glob(name, os.path.basename(glob.removesuffix("/*"))) for glob in excluded)

    members = []
    for name in paths:
        path = os.path.join(folder, name)
        if archive == "-":
            run.read_tree(path, visits)
        else:
            run.take_in(path, visits)
        if run.taint and (real := run.resolve(path)):
            is_folder = run.disk.is_folder(real)
            found = tainted_below(run.survey, real, visits) if is_folder else filter(run.is_sensitive, [real])
            members += [name + file[len(real) :] for file in found]
        if removes:
            run.delete(path)
    if members and (made := archive if archive == "-" else run.resolve(archive)):
        run.survey.packed.setdefault(made, []).extend(members)
    if ":" in archive.partition("/")[0]:
        run.note("remote.change", f"writes an archive to {archive}", archive)
    elif archive != "-":
        run.write(archive)


def _bundled(args: list[str]) -> list[str]:
    """`tar czf x` as `tar -c -z -f x`."""
    if not args or args[0].startswith("-"):
        return args
    values = iter(args[1:])
    options = [
        it
        for letter in args[0]
        for it in ([f"-{letter}", next(values, "")] if letter in "fCTXIb" else [f"-{letter}"])
    ]
    return [*options, *values]


def _tar(run: Invocation) -> None:
    options = Options(_bundled(run.args), _TAR)
    archive, folder = options.value("f", "file") or "-", options.value("C", "directory")
    actions = [
        it.removeprefix("exec=") for it in options.values("checkpoint-action") if it.startswith("exec=")
    ]
    for command in actions + options.values("to-command", "I", "F", "use-compress-program", "rsh-command"):
        run.script(command)
    if options.has("x", "extract", "get") and not options.has("O", "to-stdout"):
        if options.has("P", "absolute-names"):
            run.note("file.write-unresolved", "unpacks an archive to whatever paths it names")
        strip = options.value("strip-components", "strip")
        depth = int(strip[:3]) if strip.isdecimal() else 0
        renames = options.has("transform", "xform", "one-top-level")
        unpack(run, archive, folder, lambda name: name.split("/", depth)[-1], renames=renames)
    elif options.has("c", "r", "u", "A", "create", "append", "update", "delete"):
        listed = [line for it in options.values("T", "files-from") for line in run.contents(it).lines()]
        paths, removes = options.operands + listed, options.has("remove-files")
        _pack(run, archive, paths, options.values("exclude"), removes=removes, folder=folder)
    else:
        run.read(archive)


def _zip(run: Invocation) -> None:
    cut = run.args.index("-x") if "-x" in run.args else len(run.args)
    options = Options(run.args[:cut], "P= b= n= t=")
    if "-TT" in run.args or options.has("unzip-command"):
        run.run_unknown("has zip run another command")
    if options.operands:
        archive, *paths = options.operands
        if archive != "-" and "." not in os.path.basename(archive):
            archive += ".zip"
        _pack(run, archive, paths, run.args[cut + 1 :], removes=options.has("m", "move"))


def _unzip(run: Invocation) -> None:
    options = Options(run.args, "d= P=")
    for archive in options.operands[:1]:
        if (real := run.resolve(archive + ".zip")) and run.disk.exists(real):
            is_exact = run.disk.exists(real[:-4]) and not run.disk.is_folder(real[:-4])
            archive += "" if is_exact else ".zip"
        if options.has("l", "t", "p", "c", "v", "Z"):
            run.read(archive)
        else:
            unpack(run, archive, options.value("d"), os.path.basename if options.has("j") else str)


def _compress(run: Invocation) -> None:
    options = Options(run.args, "o= S= T= suffix=")
    suffix = options.value("S", "suffix") or _SUFFIXES.get(run.program) or _UNPACKERS[run.program]
    unpacks = run.program in _UNPACKERS or options.has("d", "decompress", "uncompress")
    paths, output = options.operands, options.value("o")
    if run.program == "lz4" and len(paths) == 2 and not options.has("m", "r", "multiple"):
        paths, output = paths[:1], paths[1]

    def result_of(path: str) -> str:
        return _SHORT_SUFFIXES.sub(".tar", path).removesuffix(suffix) if unpacks else path + suffix

    for path in paths or ["-"] * bool(output):
        if options.has("c", "t", "l", "stdout", "test", "list") or (output or path) == "-":
            run.read(path)
            continue
        if not output:
            run.taint = ""  # each file has a result of its own
        run.take_in(path)
        real = run.resolve(path)
        if real and run.disk.is_folder(real) and not output:
            run.change(path)
            for file in list(tainted_below(run.survey, real, lambda name, is_folder: True)):
                run.store(result_of(file), Stream(run.taint))
        else:
            run.store(output or result_of(path), Stream(run.taint or UNKNOWN))
        if not options.has("k", "keep") and path != "-":
            run.delete(path, moved=True)


READERS: dict[str, Callable[[Invocation], None]] = {
    **dict.fromkeys((*_SUFFIXES, *_UNPACKERS), _compress),
    **dict.fromkeys(("tar", "gtar", "bsdtar"), _tar),
    "unzip": _unzip,
    "zip": _zip,
}
