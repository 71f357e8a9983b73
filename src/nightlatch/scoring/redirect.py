"""Makes a check's Python import the clean copy where an editable install names the original.

The gate installs this file as `sitecustomize`, for the project's own interpreter to run.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def moved(path: str) -> str:
    copy, *originals = os.environ["NIGHTLATCH_GATE_FOLDERS"].split("\n")
    real = os.path.realpath(path) + "/"
    stays = (os.path.dirname(copy) + "/", os.path.realpath(sys.base_prefix) + "/lib/")
    if not os.path.isabs(path) or "/site-packages/" in real or real.startswith(stays):
        return path
    original = next((folder for folder in originals if real.startswith(folder + "/")), None)
    return os.path.normpath(copy + real[len(original) :]) if original else path


def install() -> None:
    sys.path[:] = map(moved, sys.path)
    for finder in sys.meta_path:
        setuptools = sys.modules[finder.__module__] if finder.__module__.startswith("__editable__") else None
        for places in (getattr(setuptools, "MAPPING", {}), getattr(finder, "_redirections", {})):
            places.update({name: moved(path) for name, path in places.items()})
        for folders in getattr(setuptools, "NAMESPACES", {}).values():
            folders[:] = map(moved, folders)
    others = [entry for entry in sys.path if os.path.basename(entry) != "nightlatch-startup"]
    shadowed = PathFinder.find_spec("sitecustomize", others)
    if shadowed and shadowed.loader:
        shadowed.loader.exec_module(module_from_spec(shadowed))


if __name__ == "sitecustomize" and "NIGHTLATCH_GATE_FOLDERS" in os.environ:
    install()
