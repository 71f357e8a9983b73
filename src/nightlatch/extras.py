"""What to tell somebody who lacks an optional extra."""

import shlex
import sys
from pathlib import Path


def how_to_add(extra: str) -> str:
    """Names the installer that owns this environment, since the `pip` on the PATH is often another's."""
    if Path(sys.prefix, "pipx_metadata.json").exists():
        installer = "pipx install --force"
    elif Path(sys.prefix, "uv-receipt.toml").exists():
        installer = "uv tool install"
    else:
        installer = f"{shlex.quote(sys.executable)} -m pip install"
    return f"Add the `{extra}` extra. In Nightlatch's folder, run: {installer} '.[{extra}]'"
