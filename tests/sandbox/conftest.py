import subprocess

import pytest
from support.confined import need_sandbox

from nightlatch.policy.confinement import ConfinementTerms
from nightlatch.sandbox import Command, confine_to, run


class Project:
    def __init__(self, top):
        self.top, self.home, self.folder = top, top / "home", top / "home/app"
        self.folder.mkdir()
        (top / "state").mkdir()
        self.outside("git init -q && echo 1 > a.txt && git add -A && git commit -qm Start")

    def outside(self, text):
        done = subprocess.run(["sh", "-c", text], cwd=self.folder, capture_output=True, text=True, check=True)
        return done.stdout

    def confinement(self, **terms):
        return confine_to(self.folder, ConfinementTerms(**terms), self.top / "state")

    def inside(self, text, **terms):
        return run(Command(["sh", "-c", text], self.folder), self.confinement(**terms), timeout=60)

    def listing(self):
        return sorted(path for path in self.folder.rglob("*") if "objects" not in path.parts)


@pytest.fixture
def project(scratch):
    need_sandbox()
    return Project(scratch)
