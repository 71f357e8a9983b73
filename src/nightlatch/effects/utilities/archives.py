"""Programs that pack, unpack and compress."""

import os
from collections.abc import Callable

from nightlatch.effects.files.disk import status
from nightlatch.effects.files.sight import may_look
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import Stream
from nightlatch.effects.utilities.regexes import fits_glob

_TAR = (
    "f= C= T= X= I= F= b= file= directory= exclude= files-from= to-command= use-compress-program= "
    "strip-components= checkpoint-action= transform= extract create remove-files"
)
_SUFFIXES = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst", "lz4": ".lz4"}
_UNPACKERS = {"gunzip": ".gz", "bunzip2": ".bz2", "unxz": ".xz", "unzstd": ".zst"}
_MOST_UNPACKED = 64 * 2**20


def _members(run: Invocation, archive: str) -> list[str]:
    """The names in an archive, as far as they can be listed quickly."""
    import tarfile
    import zipfile

    real = run.resolve(archive)
    found = status(real) if real and may_look(real) else None
    if not real or not found or not os.path.isfile(real):
        return []
    run.survey.spend(1000)
    names: list[str] = []
    try:
        if zipfile.is_zipfile(real):
            with zipfile.ZipFile(real) as zipped:
                return zipped.namelist()
        with tarfile.open(real) as tarred:
            for member in tarred:
                names.append(member.name)
                if member.offset_data + member.size > _MOST_UNPACKED or len(names) > 20_000:
                    break
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile):
        pass  # the program will stop at the same place
    return names


def _unpack(run: Invocation, archive: str, folder: str, strip: str = "") -> None:
    run.read(archive)
    real = run.change(os.path.join(folder, "."))
    if real is None:
        return
    run.disk.make_folder(real)
    if run.survey.zones.guard_files_below(real):
        for name in _members(run, archive):
            name = name.split("/", int(strip[:3]) if strip.isdecimal() else 0)[-1]
            path = os.path.normpath(os.path.join(real, name.lstrip("/")))
            if run.survey.zones.is_guard_file(path):
                run.change(path)


def _pack(run: Invocation, archive: str, paths: list[str], excluded: list[str], *, removes: bool) -> None:
    def visits(name: str, is_folder: bool) -> bool:
        return not any(fits_glob(name, os.path.basename(glob.removesuffix("/*"))) for glob in excluded)

    for path in paths:
        if archive == "-":
            run.read_tree(path, visits)
        else:
            run.take_in(path, visits)
        if removes:
            run.delete(path)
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
        _unpack(run, archive, folder, options.value("strip-components"))
    elif options.has("c", "r", "u", "A", "create", "append", "update", "delete"):
        listed = [line for it in options.values("T", "files-from") for line in run.contents(it).lines()]
        paths = [os.path.join(folder, path) for path in options.operands + listed]
        _pack(run, archive, paths, options.values("exclude"), removes=options.has("remove-files"))
    else:
        run.read(archive)


def _zip(run: Invocation) -> None:
    cut = run.args.index("-x") if "-x" in run.args else len(run.args)
    options = Options(run.args[:cut], "P= b= n= t=")
    if "-TT" in run.args or options.has("unzip-command"):
        run.run_unknown("has zip run another command")
    if options.operands:
        _pack(
            run,
            options.operands[0],
            options.operands[1:],
            run.args[cut + 1 :],
            removes=options.has("m", "move"),
        )


def _unzip(run: Invocation) -> None:
    options = Options(run.args, "d= P=")
    for archive in options.operands[:1]:
        if options.has("l", "t", "p", "c", "v", "Z"):
            run.read(archive)
        else:
            _unpack(run, archive, options.value("d"))


def _compress(run: Invocation) -> None:
    options = Options(run.args, "o= S= T=")
    suffix = _SUFFIXES.get(run.program) or _UNPACKERS[run.program]
    unpacks = run.program in _UNPACKERS or options.has("d", "decompress")
    for path in options.operands:
        if options.has("c", "t", "l", "stdout", "test", "list") or path == "-":
            run.read(path)
            continue
        run.take_in(path)
        result = options.value("o") or (path.removesuffix(suffix) if unpacks else path + suffix)
        run.store(result, Stream(run.taint or UNKNOWN))
        if not options.has("k", "keep"):
            run.delete(path, moved=True)


READERS: dict[str, Callable[[Invocation], None]] = {
    **dict.fromkeys((*_SUFFIXES, *_UNPACKERS), _compress),
    **dict.fromkeys(("tar", "gtar", "bsdtar"), _tar),
    "unzip": _unzip,
    "zip": _zip,
}
