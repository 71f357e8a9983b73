import importlib.util
import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def runner_packages(tmp_path_factory):
    """The site-packages of a Python with pytest and no plugins, compiled, which starts ten times as fast."""
    folder = tmp_path_factory.mktemp("python")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        shutil.copytree(Path(importlib.util.find_spec(name).origin).parent, packages / name)
    for metadata in Path(pytest.__file__).parents[1].glob("pluggy-*.dist-info"):
        shutil.copytree(metadata, packages / metadata.name)
    shutil.copy(Path(pytest.__file__).parents[1] / "py.py", packages)
    (folder / "test_warm.py").write_text("def test_warm():\n    assert 0\n")
    subprocess.run(
        [folder / "bin/python", "-m", "pytest", "test_warm.py"], cwd=folder, env={}, capture_output=True
    )
    return packages


@pytest.fixture(autouse=True)
def _quick_python(runner_packages, monkeypatch):
    monkeypatch.setenv("PATH", str(runner_packages.parents[2] / "bin"), prepend=os.pathsep)
