"""One git command, and the repository that it works on."""

import os
from dataclasses import dataclass

from nightlatch.effects.files.losses import predates_run
from nightlatch.effects.files.repository import ask_git, top_of_repository
from nightlatch.effects.invocation import Invocation
from nightlatch.model.places import is_within


@dataclass(slots=True)
class Git:
    run: Invocation
    """Its folder is the one that -C leads to."""
    verb: str
    args: list[str]
    named_folders: list[str]
    """From --git-dir, --work-tree and their variables."""

    def top(self) -> str | None:
        folder = self.run.resolve(".")
        return folder and (top_of_repository(self.run.survey, folder) or folder)

    def ask(self, *args: str) -> list[str] | None:
        folder = self.run.resolve(".")
        return ask_git(self.run.survey, self.run.disk.origin(folder), *args) if folder else None

    def is_scratch(self) -> bool:
        return all(folder and self._is_scratch(folder) for folder in self._folders())

    def _is_scratch(self, folder: str) -> bool:
        survey = self.run.survey
        is_new = not predates_run(survey, os.path.join(folder, ".git/config"), deep=False)
        return (survey.zones.is_temporary(folder) or folder in survey.zones.temps) and is_new

    def _folders(self) -> list[str | None]:
        return [self.top(), *map(self.run.resolve, self.named_folders)]

    def changes(self, rule: str, summary: str) -> None:
        """Reports a change to the repository, under a rule that assumes it is the workspace's."""
        run, folders = self.run, self._folders()
        workspace, here = run.scene.workspace, run.resolve(".") or ""
        if run.remote:
            run.note("remote.change", f"{summary} on {run.remote}", run.remote)
        elif all(folder and is_within(folder, workspace) for folder in folders):
            run.note(rule, summary, folders[0] or "")
        elif self.is_scratch():
            run.note("git.scratch", f"{summary} in the temp folder", folders[0] or "")
        elif is_within(here, workspace) and not self.named_folders and rule != "git.discard":
            run.note(rule, summary, folders[0] or "")  # the workspace is one folder of a larger repository
        else:
            run.note("git.outside", f"{summary} in a repository outside the workspace", folders[0] or "")
