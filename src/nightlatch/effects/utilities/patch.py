"""patch, which changes the files that its input names."""

import os
import re

from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.utilities.filters import inputs

_PATCHED = re.compile(r"^(?:\+\+\+ |--- |rename to |rename from |copy to )\"?([^\t\n\"]+)", re.MULTILINE)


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
