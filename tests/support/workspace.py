"""A small project in a scratch home: the one that the labelled commands in tests/cases are about."""

import json
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

from nightlatch.effects.analysis import analyse
from nightlatch.effects.scene import Scene
from nightlatch.model.calls import SHELL, Call

SCRIPTS = {"test": "node --test", "build": "mkdir -p dist", "deploy": "./scripts/deploy.sh"}
COMMITTED = {
    ".gitignore": "node_modules\nbuild\ndist\ntarget\n.env\n",
    "Makefile": "test:\n\tpytest -q\n\ndeploy:\n\t./scripts/deploy.sh $(ENV)\n",
    "README.md": "# Sample\n",
    "docs/release.md": "# Releasing\n",
    "infra/main.tf": "",
    "k8s/app.yaml": "",
    "migrations/001.sql": "CREATE TABLE users (id integer);\n",
    "mise.toml": '[tasks]\ntest = "go test ./..."\nlint = "go vet ./..."\nfmt = "gofmt -w ."\n',
    "nightlatch.yaml": "version: 1\n",
    "package.json": json.dumps({"name": "sample", "version": "1.0.0", "scripts": SCRIPTS}),
    "scripts/clean.sh": "#!/bin/sh\nrm -rf build\n",
    "scripts/deploy.sh": "#!/bin/sh\nrsync -az dist/ deploy@web.example.com:/var/www/\n",
    "src/app.py": "answer = 41\n",
    "src/old.py": "unused = True\n",
    "tests/test_app.py": "def test_app():\n    assert 6 * 7 == 42\n",
}
UNCOMMITTED = {
    "build/app.o": "",
    "dist/app.js": "",
    "frontend/node_modules/left-pad.js": "",
    "node_modules/left-pad.js": "",
    "notes.txt": "There is no other copy of this.\n",
    "src/app.py": "answer = 42\n",
}
IN_HOME = (".bashrc", "Documents/report.pdf", "notes.txt", "projects/other-repo/a.txt")


def write_files(root, files):
    """Writes each file, and makes those with a shebang executable."""
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        if text.startswith("#!"):
            path.chmod(0o755)


@dataclass
class Sample:
    root: Path
    home: Path
    temp: Path
    scene: Scene

    @property
    def env(self):
        return {"HOME": str(self.home), "TMPDIR": str(self.temp), "PATH": "/usr/local/bin:/usr/bin:/bin"}

    def write(self, files):
        write_files(self.root, files)

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *args], cwd=self.root, check=True, capture_output=True)

    def effects(self, command, **scene):
        """What the command would do; it is never run. `/ws` stands for the workspace."""
        call = Call(SHELL, {"command": command.replace("/ws", str(self.root))}, env=self.env)
        return analyse(call, replace(self.scene, **scene) if scene else self.scene)

    def worst(self, command, **scene):
        return max(self.effects(command, **scene), key=lambda effect: effect.level)


def build_sample(top):
    """Lays out `home/projects/app`, `tmp` and `state` under a real, empty or scratch folder."""
    home, temp, root = top / "home", top / "tmp", top / "home/projects/app"
    temp.mkdir(exist_ok=True)
    write_files(home, dict.fromkeys(IN_HOME, "Keep this.\n"))
    sample = Sample(root, home, temp, Scene(str(root), str(top / "state"), time.time() - 1))
    sample.write(COMMITTED)
    sample.git("init", "--quiet", "--initial-branch=main")
    sample.git("add", "--all")
    sample.git("commit", "--quiet", "--message=Start")
    sample.write(UNCOMMITTED)
    return sample
