"""Starting, confining and ending processes.

    confinement = confine_to(folder, policy.confinement, state, hidden=[holdout]) if probe().works else None
    finished = run(Command(["pytest"], folder), confinement, timeout=600, should_stop=stopped)

    with Sandbox(confinement) as sandbox:  # its commands share a loopback, a temp folder and a home
        server = sandbox.start(Command(["./serve"], folder))
        finished = sandbox.run(Command(["pytest"], folder), timeout=600)
    sandbox.blocked  # the connections that were refused

When a command ends, so does everything that it started, confined or not. When a sandbox closes, or the
process that opened it dies, all its commands end. What cannot start raises `CouldNotStart`.
`dataclasses.replace` adds paths, ports or variables to a `Confinement`.
"""

from nightlatch.sandbox.bubblewrap import Ability, probe
from nightlatch.sandbox.confinement import Blocked, Confinement, Network
from nightlatch.sandbox.processes import Command, CouldNotStart, Finished, Process
from nightlatch.sandbox.sandbox import Sandbox, run
from nightlatch.sandbox.workspace import confine_to

__all__ = [
    "Ability",
    "Blocked",
    "Command",
    "Confinement",
    "CouldNotStart",
    "Finished",
    "Network",
    "Process",
    "Sandbox",
    "confine_to",
    "probe",
    "run",
]
