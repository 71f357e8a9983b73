"""Pythons for checks to run in, built once for each test process."""

import ensurepip
import importlib.util
import os
import shutil
import subprocess
import sysconfig
import venv
import zipfile
from functools import cache
from pathlib import Path

import pytest


@cache
def runner_packages(base):
    """The site-packages of a Python with pytest and no plugins, compiled, which starts ten times as fast."""
    folder = base / "quick-python"
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        source = Path(importlib.util.find_spec(name).origin).parent
        shutil.copytree(source, packages / name, ignore=shutil.ignore_patterns("__pycache__"))
    for metadata in Path(pytest.__file__).parents[1].glob("pluggy-*.dist-info"):
        shutil.copytree(metadata, packages / metadata.name)
    shutil.copy(Path(pytest.__file__).parents[1] / "py.py", packages)
    for unused in (*packages.glob("pygments/lexers/*.py"), *packages.glob("pygments/styles/*.py")):
        if unused.stem not in ("__init__", "_mapping", "python", "diff", "default"):
            unused.unlink()  # tests copy this folder many times
    (packages / "brief.pth").write_text("import gc; gc.disable(); gc.collect = lambda *_: 0\n")
    (folder / "test_warm.py").write_text("def test_warm():\n    assert 0\n")
    command = [folder / "bin/python", "-m", "pytest", "test_warm.py", "--junitxml=warm.xml"]
    subprocess.run(command, cwd=folder, env={}, capture_output=True)
    return packages


def use_quick_python(base, monkeypatch):
    monkeypatch.setenv("PATH", str(runner_packages(base).parents[2] / "bin"), prepend=os.pathsep)


@cache
def unpacked_pip(base):
    """The pip that Python bundles, which takes seconds to install into each environment."""
    wheels = sysconfig.get_config_var("WHEEL_PKG_DIR") or Path(ensurepip.__file__).with_name("_bundled")
    wheel = max(Path(wheels).glob("pip-*.whl"))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(base / "pip")
    return base / "pip"
