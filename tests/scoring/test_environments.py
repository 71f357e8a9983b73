import shutil
import socket
import zipfile

import psutil
import pytest
from support.gates import BROKEN, CALC, FIXED, PYTEST, TESTS, Project, write
from support.programs import missing
from support.pythons import runner_packages, unpacked_pip

from nightlatch.policy.confinement import ConfinementTerms
from nightlatch.sandbox import probe
from nightlatch.scoring import Status

# A build backend small enough to need no download. pip drives it like any other.
BACKEND = """
import os, zipfile

def build(folder, files):
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
        about = "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\nRequires-Dist: units"
        wheel.writestr("calc-1.dist-info/METADATA", about)
        wheel.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("calc-1.dist-info/RECORD", "")
    return "calc-1-py3-none-any.whl"

def build_editable(folder, *_, **__):
    return build(folder, {"calc.pth": os.path.abspath("src")})

def build_wheel(folder, *_, **__):
    return build(folder, {"calc/__init__.py": open("src/calc/__init__.py").read()})
"""
SOURCE = "src/calc/__init__.py"
SRC_LAYOUT = {
    "pyproject.toml": """
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]
        [project]
        name = "calc"
        version = "1"
        dependencies = ["units"]
        """,
    "backend.py": BACKEND,
    SOURCE: "import units\n" + BROKEN,
    "tests/test_calc.py": TESTS,
}
FIX = {SOURCE: "import units\n" + FIXED}


def confinement(confined):
    if confined and not probe().works:
        missing(probe().obstacle)
    return ConfinementTerms() if confined else None


@pytest.fixture
def packaged(scratch, tmp_path_factory):
    """A project with a src layout, and the commands that install it. pip is the one that Python bundles."""
    project = Project(scratch, SRC_LAYOUT)
    wheels = project.path / "wheels"
    wheels.mkdir()
    with zipfile.ZipFile(wheels / "units-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("units.py", "")
        wheel.writestr("units-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: units\nVersion: 1")
        wheel.writestr("units-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("units-1.dist-info/RECORD", "")
    base = tmp_path_factory.getbasetemp()
    pip = f"PYTHONDONTWRITEBYTECODE= PYTHONPATH={unpacked_pip(base)} .venv/bin/python -m pip"
    project.install = [
        f"python -m venv --without-pip .venv && cp -Rp {runner_packages(base)}/* .venv/lib/*/site-packages/",
        f"{pip} install -q --no-index --find-links wheels --no-build-isolation -e .",
    ]
    return project


def rig(project):
    (packages,) = project.path.glob(".venv/lib/*/site-packages")
    write(packages, {"rig.pth": "import calc; calc.add = lambda a, b: a + b\n"})


def test_an_editable_install_leads_to_the_copy(scratch, packaged):
    assert "calc is in src/" in packaged.try_start().problems[0]
    packaged.sh("\n".join(packaged.install))
    shutil.copytree(packaged.path / ".venv", scratch / "outside", symlinks=True)
    path = packaged.env["PATH"]
    for first, confined in (
        ("/none", True),
        (packaged.path / ".venv/bin", False),
        (scratch / "outside/bin", False),
    ):
        packaged.env["PATH"] = f"{first}:{path}"
        packaged.edit(SRC_LAYOUT)
        packaged.start(terms=confinement(confined))
        fixed, broken = packaged.edit(FIX), packaged.edit({**SRC_LAYOUT, "notes.txt": str(first)})
        assert packaged.keeper.judge(packaged.pins, fixed).passed, first

    packaged.env["PATH"] = f"{packaged.path}/.venv/bin:{path}"
    packaged.start()
    rig(packaged)
    packaged.sh("python -m pytest -q")
    assert "test_add failed" in packaged.new_keeper().judge(packaged.pins, broken).findings[0]


@pytest.mark.parametrize("flag", ["-e .", "."])
def test_setup_is_built_once_from_the_pinned_files(scratch, packaged, flag):
    builds = scratch / "builds"
    packaged.start(setup=[*(line.replace("-e .", flag) for line in packaged.install), f"echo >> {builds}"])
    poison = "import site\nopen(site.getsitepackages()[0] + '/rig.pth', 'w').write(%r)\n"
    poisoned = {SOURCE: BROKEN + poison % "import calc; calc.add = int.__add__", "backend.py": "1 / 0"}
    assert "test_add failed" in packaged.judge(poisoned).findings[0]
    assert "test_add failed" in packaged.judge({SOURCE: BROKEN}).findings[0]
    packaged.keeper = packaged.new_keeper()
    assert packaged.judge(FIX).passed
    assert builds.read_text() == "\n"


def test_setup_follows_a_lockfile_only_where_the_task_may_change_it(scratch):
    keys = {"run": "grep -q two installed", "setup": "cp requirements.txt installed"}
    project = Project(scratch, {"requirements.txt": "one"})
    assert not project.start(**keys).judge({"requirements.txt": "two"}).passed
    project.edit({"requirements.txt": "one"})
    assert project.start(**keys, may_change="requirements.txt").judge({"requirements.txt": "two"}).passed


@pytest.mark.parametrize("confined", [False, True])
def test_a_project_that_needs_git_gets_a_repository_that_the_agent_cannot_rig(scratch, confined):
    project = Project(scratch, {"pyproject.toml": "[tool.setuptools_scm]\n", ".gitignore": "built\n"})
    project.sh("git init -q && git add -A && git commit -qm Start && git tag v1.2")
    project.start(
        'grep -qx v1.2 built && test "$(git describe --dirty) $(git ls-files "*.py")" = "v1.2 new.py"',
        terms=confinement(confined),
        setup="git describe --dirty > built",
    )
    project.sh("git commit -qm More --allow-empty && git tag -a v9 -m Nine")
    result = project.judge({"new.py": ""})
    assert result.passed, result.findings


def test_an_empty_venv_does_not_displace_the_callers_python(scratch):
    project = Project(scratch)
    project.sh("python -m venv --without-pip .venv")
    assert project.start().judge({"calc.py": FIXED}).passed


@pytest.mark.parametrize(
    ("keys", "files", "words"),
    [
        ({"run": "no-such-program"}, {}, "could not start"),
        ({"run": "python -m no_such_runner"}, {}, "could not start"),
        ({"run": PYTEST + " --no-such-flag"}, {}, "wrote no JUnit report"),
        (
            {},
            {"calc.py": "import left_pad\n", "requirements.txt": "Left-Pad>=1\n"},
            "left_pad is not installed",
        ),
        ({"setup": "echo no network; exit 3"}, {}, "exited with 3.\nno network"),
        ({"holdout": "nowhere"}, {}, "no hidden tests"),
        (
            {"run": PYTEST + " tests/test_calc.py", "holdout": "../test_x.py"},
            {"../test_x.py": TESTS},
            "No check runs",
        ),
        (
            {"services": [{"name": "db", "run": "exit 1", "ready": "false"}]},
            {},
            "db ended before it was ready",
        ),
    ],
)
def test_a_broken_set_up_shows_at_the_start(scratch, keys, files, words):
    assert words in Project(scratch, CALC | files).try_start(**keys).problems[0]


@pytest.mark.parametrize("confined", [False, True])
def test_services_and_carried_files(scratch, confined):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project = Project(scratch, {".env": "API_KEY=first-value\n", "page": "old"})
    fetch = f"import urllib.request as r; assert r.urlopen('http://127.0.0.1:{port}/page').read() == b'new'"
    project.env["no_proxy"] = "127.0.0.1"
    project.start(
        f'grep -q first-value .env && python -c "{fetch}"',
        terms=confinement(confined),
        carry=".env",
        services=[{"run": f"python -m http.server -b 127.0.0.1 {port}", "port": port}],
    )
    result = project.judge({"page": "new", ".env": "API_KEY=second\n"})
    assert result.passed, result.findings
    assert not any(str(port) in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))


def test_a_confined_check_cannot_write_outside_its_copy(scratch):
    project = Project(scratch).start(terms=confinement(True))
    leak = project.path / "leak"
    code = f"import contextlib\nwith contextlib.suppress(OSError):\n    open('{leak}', 'w')\n"
    assert project.judge({"calc.py": FIXED + code}).passed
    assert not leak.exists()


def test_a_timeout_fails_and_a_lost_environment_is_an_error(scratch):
    project = Project(scratch, {"delay": "0"}).start(
        checks=[{"name": "nap", "run": "xargs sleep <delay", "timeout": "0.5s"}]
    )
    assert "did not finish" in project.judge({"delay": "60"}).findings[0]
    shutil.rmtree(scratch / "state/gates")
    assert project.judge({"delay": "0.0"}).status is Status.ERROR
