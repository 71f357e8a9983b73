"""A workspace with restore points, and an independent record of what is on disk."""

import os
import stat
import subprocess

from nightlatch.undo.workspace import RestorePoints, Step

MAX_FILE_BYTES = 200_000


def on_disk(top):
    """Every path below a folder, bar the top repository, with its kind, mode and content."""
    found = {}
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            path = os.path.join(folder, name)
            mode = os.lstat(path).st_mode
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            else:
                content = os.readlink(path) if stat.S_ISLNK(mode) else None
            found[os.path.relpath(path, top)] = (stat.filemode(mode), content)
    return {path: value for path, value in found.items() if path.split("/")[0] != ".git"}


class Workspace:
    def __init__(self, path, store):
        path.mkdir(parents=True, exist_ok=True)
        self.path, self.store = path, store
        self.points = self.reopen()

    def __truediv__(self, name):
        return self.path / name

    def reopen(self):
        return RestorePoints(self.store, self.path, max_file_bytes=MAX_FILE_BYTES)

    def sh(self, script):
        done = subprocess.run(["sh", "-ec", script], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def act(self, script):
        """Runs a script between two points."""
        before = self.points.take()
        self.sh(script)
        return Step(before.id, self.points.take().id)

    def changes(self, step):
        return {change.name: change.what for change in self.points.changes(step.before, step.after)}

    def undo(self, *steps, conflicts=()):
        """Undoes steps, expecting just those conflicts, and returns the undo as a step."""
        plan = self.points.plan(steps)
        assert {conflict.name for conflict in plan.conflicts} == set(conflicts), plan.conflicts
        return Step(plan.current, self.points.apply(plan).id)
