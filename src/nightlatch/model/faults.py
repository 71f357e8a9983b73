"""Named points where a test can kill the process, to show that a crash there is safe."""

import os
import signal

_CRASH_AT = os.environ.get("NIGHTLATCH_CRASH_AT")


def crash_point(name: str) -> None:
    if name == _CRASH_AT:
        os.kill(os.getpid(), signal.SIGKILL)
