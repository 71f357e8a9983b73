"""Named points where a test can kill the process, to show that a crash there is safe.

NIGHTLATCH_CRASH_AT holds a point's name, or a number N for the Nth point of any name that is reached.
"""

import os
import signal
from itertools import count

_CRASH_AT = os.environ.get("NIGHTLATCH_CRASH_AT")
_reached = count(1)


def crash_point(name: str) -> None:
    if _CRASH_AT and _CRASH_AT in (name, str(next(_reached))):
        os.kill(os.getpid(), signal.SIGKILL)
