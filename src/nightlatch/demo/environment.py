"""What the demo and its agent, which is another process, have in common."""

import os

HOST = "claude-code"


def plain_environment() -> dict[str, str]:
    """Without the reader's git settings, whose hooks and signing have no business in a demo."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return kept | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
