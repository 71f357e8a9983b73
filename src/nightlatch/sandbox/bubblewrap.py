"""Finding bubblewrap, and whether this machine lets it work."""

import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nightlatch.model.places import find_workspace, trusted_path
from nightlatch.sandbox.processes import CouldNotStart

_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--new-session", "--as-pid-1")
_KERNEL_SETTINGS = Path("/proc/sys")
_INSTALL = "Install it: `sudo apt install bubblewrap`, or `sudo dnf install bubblewrap`."


@dataclass(frozen=True, slots=True)
class Ability:
    obstacle: str = ""
    """Why this machine cannot confine a process, and how to get there. Whole sentences."""

    @property
    def works(self) -> bool:
        return not self.obstacle


def probe() -> Ability:
    """Really starts a sandbox, once for each process."""
    if sys.platform != "linux":
        return Ability("Confinement needs Linux and bubblewrap. Use a Linux virtual machine or container.")
    program = _program()
    return _try(program) if program else Ability(f"bubblewrap is not installed. {_INSTALL}")


def command_line(mounts: list[str]) -> list[str]:
    if program := _program():
        return [program, *_ISOLATION, *mounts, "--"]
    raise CouldNotStart(probe().obstacle)


def remedy(settings: Path = _KERNEL_SETTINGS) -> str:
    def setting(name: str) -> str:
        with suppress(OSError):
            return (settings / name).read_text().strip()
        return ""

    if setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        return (
            "AppArmor restricts user namespaces here, as Ubuntu does from 24.04. Give bwrap a profile with "
            "`userns,` in /etc/apparmor.d, or run "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
        )
    for name, wanted in (("kernel/unprivileged_userns_clone", 1), ("user/max_user_namespaces", 15000)):
        if setting(name) == "0":
            return f"User namespaces are off. Run `sudo sysctl {name.replace('/', '.')}={wanted}`."
    return "In a container, allow user namespaces and mounting /proc, or run on the host."


def _program() -> str | None:
    """Never one that an agent could have put on the PATH."""
    workspace = find_workspace(Path.cwd())
    return shutil.which("bwrap", path=trusted_path(str(workspace)) if workspace else None)


@cache
def _try(program: str) -> Ability:
    mounts = ("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev")
    try:
        done = subprocess.run(
            [program, *_ISOLATION, *mounts, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Ability(f"bubblewrap does not run ({error}). {_INSTALL}")
    if done.returncode:
        cause = done.stderr.strip() or f"exit code {done.returncode}"
        return Ability(f"bubblewrap cannot make a sandbox ({cause}). {remedy()}")
    return Ability()
