"""patch and apply_patch, which change the files that their input names."""

import os
import re

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.patches import FilePatch, read_patch
from nightlatch.effects.text import OPAQUE, Stream
from nightlatch.effects.utilities.filters import inputs

_PATCHED = re.compile(r"^(?:\+\+\+ |--- |rename to |rename from |copy to )\"?([^\t\n\"]+)", re.MULTILINE)
_CHARACTERS_A_STEP = 100_000


def apply_patch(run: Invocation, text: str, folder: str = "", strip: str = "1") -> None:
    """Judges each file that a diff names."""
    run.change(os.path.join(folder, "."))
    for name in dict.fromkeys(_PATCHED.findall(text)):
        if name != "/dev/null":
            stripped = name.split("/", int(strip[:3]))[-1] if strip.isdecimal() else os.path.basename(name)
            for path in {stripped, name} if name.startswith(".") else {stripped}:
                run.change(os.path.join(folder, path))


def patch(run: Invocation) -> None:
    options = Options(run.args, "p= i= d= o= r= F= B= z= strip= input= directory= output= dry-run")
    if options.has("dry-run", "C", "check"):
        return
    folder = options.value("d", "directory")
    for path in options.operands[:1] + options.values("o", "r", "output"):
        run.change(os.path.join(folder, path))
    if not options.operands:
        apply_patch(run, inputs(run, options.values("i", "input")).text, folder, options.value("p", "strip"))


def codex_patch(run: Invocation) -> None:
    text = run.args[0] if run.args else inputs(run, []).text
    if UNKNOWN in text:  # the missing part may name any file
        run.change(UNKNOWN)
    for file in read_patch(text):
        path = os.path.normpath(file.path)
        if file.deletes:
            run.delete(path)
            continue
        run.store(path, _patched(run, file, path))
        if file.moved_to:
            run.command(["mv", "-T", "--", path, os.path.normpath(file.moved_to)])


def _patched(run: Invocation, file: FilePatch, path: str) -> Stream:
    """So that a script which the same command goes on to run is read as it will be."""
    real = run.resolve(path)
    before = run.disk.contents(real) if real else OPAQUE
    run.survey.spend(len(file.lines) * len(before.text) // _CHARACTERS_A_STEP)
    after = file.applied_to(before.text)
    return Stream(before.taint or UNKNOWN) if after is None else Stream(after, before.taint)
