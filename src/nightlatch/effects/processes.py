"""Which processes and ports are the run's own, and the commands that end them."""

import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from nightlatch.effects import fallback
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.survey import Survey
from nightlatch.effects.text import NO_ITEM, OWN_JOB, Stream
from nightlatch.effects.utilities.regexes import quick_regex
from nightlatch.model.effects import Kind
from nightlatch.model.places import is_within

_SIGNAL = re.compile(r"-(\d+|[A-Z]{3,}\d?)")
_PORT = re.compile(r"(?:-\w*i)?(?:tcp|TCP)?:(\d{1,5})|(\d{1,5})/tcp")
_GUARD = re.compile(r"(^|/)nightlatch(\.[\w.]+|/\w+/(daemon|__main__)\.py)?$")
_CLOCK_TICK = 0.01
_SCAN_STEPS = 2000


def is_own(survey: Survey, pid: int) -> bool:
    """Begun during the run, by this user, in the workspace or the temp folder."""
    import psutil

    try:
        process = psutil.Process(pid)
        started = process.create_time()
        if sys.platform == "linux":  # where the boot time, which it counts from, is rounded to seconds
            started += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
        if started + _CLOCK_TICK < survey.scene.run_started or process.uids().real != os.getuid():
            return False
        folder, zones = process.cwd(), survey.zones
    except (psutil.Error, ValueError, OverflowError):
        return False
    is_local = is_within(folder, zones.workspace) or folder in zones.temps or zones.is_temporary(folder)
    return is_local and not _is_guard(pid)


def is_own_port(survey: Survey, port: int) -> bool:
    if port not in survey.listeners:
        survey.listeners[port] = listening_on(survey, port)
    if listeners := survey.listeners[port]:
        return all(is_own(survey, pid) for pid in listeners)
    # Nothing listens yet, but the same call may have just started a server.
    return any(effect.background and effect.kind is Kind.RUN for effect in survey.effects)


def _is_guard(pid: int) -> bool:
    import psutil

    with suppress(psutil.Error, ValueError, OverflowError):
        return any(map(_GUARD.search, psutil.Process(pid).cmdline()[:5]))
    return False


def listening_on(survey: Survey, port: int) -> list[int]:
    """Process ids; 0 for a listener that is not ours to see."""
    import psutil

    survey.spend(_SCAN_STEPS)
    try:
        sockets = [(socket.pid or 0, socket) for socket in psutil.net_connections("tcp")]
        return [pid for pid, it in sockets if it.status == "LISTEN" and it.laddr and it.laddr.port == port]
    except psutil.AccessDenied:  # macOS shows them only process by process
        pids = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if any(
                    it.status == "LISTEN" and it.laddr.port == port for it in process.net_connections("tcp")
                ):
                    pids.append(process.pid)
        return pids


def _matching(run: Invocation) -> list[str]:
    """The processes that pgrep, pkill, pidof or killall would pick."""
    import psutil

    options = Options([it for it in run.args if not _SIGNAL.fullmatch(it)], "u= U= s= signal= d= P= g= G= t=")
    by_name = run.program in ("killall", "pidof")
    patterns = [
        quick_regex(f"^{re.escape(it)}$" if by_name else it, re.IGNORECASE) for it in options.operands
    ]
    if not patterns or None in patterns or options.has("v", "inverse", "r", "regexp") or run.remote:
        return [UNKNOWN]

    def picks(text: str) -> bool:
        return any(pattern and pattern.search(text[:400]) for pattern in patterns)

    run.survey.spend(_SCAN_STEPS)
    found = [OWN_JOB for effect in run.survey.effects if effect.background and picks(" ".join(effect.argv))]
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if picks(" ".join(process.cmdline()) if options.has("f", "full") else process.name()):
                found.append(str(process.pid))
    # What matches nothing now may match by the time it runs.
    return found or [UNKNOWN]


def _on_ports(run: Invocation) -> list[str]:
    ports = [int(found[1] or found[2]) for found in map(_PORT.fullmatch, run.args) if found]
    if not ports or run.remote:
        return [UNKNOWN]
    return [str(pid) for port in ports for pid in listening_on(run.survey, port)]


def _end(run: Invocation, targets: list[str]) -> None:
    for target in targets:
        pid = int(target.lstrip("-")) if re.fullmatch(r"-?[0-9]{1,9}", target) and not run.remote else 0
        if pid and (target == "-1" or _is_guard(pid)):
            run.note("redline.daemon", "ends Nightlatch's own process", target)
        elif target.lstrip("-") == OWN_JOB or target.startswith("%") or (pid and is_own(run.survey, pid)):
            run.note("process.end-own", "ends a process that this run started", target)
        else:
            run.note("process.end", "ends a process that this run is not known to have started", target)


def _kill(run: Invocation) -> None:
    first = "".join(run.args[:1])
    signal_words = 2 if first in ("-s", "-n", "--signal") else int(first.startswith("-"))
    if first not in ("-l", "-L", "-0") and run.args[:2] != ["-s", "0"]:
        _end(run, [target for target in run.args[signal_words:] if target not in ("--", NO_ITEM)])


def _kill_by_name(run: Invocation) -> None:
    if "nightlatch" in " ".join(run.args).lower().replace(run.scene.workspace.lower(), ""):
        run.note("redline.daemon", "ends Nightlatch's own process")
    elif run.args[:1] not in (["-0"], ["-l"]):
        _end(run, _matching(run))


def _pgrep(run: Invocation) -> None:
    run.output = Stream.of_lines(lambda: _matching(run))


def _lsof(run: Invocation) -> None:
    if Options(run.args, "i? s?").has("t"):
        run.output = Stream.of_lines(lambda: _on_ports(run))


def _fuser(run: Invocation) -> None:
    if Options(run.args).has("k", "kill"):
        _end(run, _on_ports(run))


def _jobs(run: Invocation) -> None:
    if "-x" in run.args:
        fallback.unknown(run)
    run.output = Stream(OWN_JOB)


READERS: dict[str, Callable[[Invocation], None]] = {
    "fuser": _fuser,
    "jobs": _jobs,
    "kill": _kill,
    "killall": _kill_by_name,
    "lsof": _lsof,
    "pgrep": _pgrep,
    "pidof": _pgrep,
    "pkill": _kill_by_name,
}
