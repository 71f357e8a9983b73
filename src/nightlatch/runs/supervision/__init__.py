"""One agent process under the guard, from its start to what is found afterwards.

    protection = choose_protection(policy, asked)  # --confine, --no-confine or None; show its `notice`
    job = Job(run, folder, protection.confined, preset="claude-code", brief=text, role=role, timeout=7200)
    ending = supervise(gate, job, on_message=handle, on_output=show)

The agent gets a socket of its own in NIGHTLATCH_SOCKET. Whatever comes through it belongs to `job.run`, and
can only ask. In the agent's process, `guard.run_socket.send_message("ask", text=...)` reaches `on_message`,
on another thread, and returns its reply; a NightlatchError raised there is raised in the agent. `explain` is
answered here. For the morning, `runs.findings` reads back what was recorded.
"""

from nightlatch.runs.supervision.jobs import Ending, How, Job, Message, Role
from nightlatch.runs.supervision.protection import Protection, choose_protection
from nightlatch.runs.supervision.supervisor import supervise

__all__ = [
    "Ending",
    "How",
    "Job",
    "Message",
    "Protection",
    "Role",
    "choose_protection",
    "supervise",
]
