"""Runs a few lines of Python or shell as a supervised agent."""

import json
import textwrap

from support.confined import need_sandbox, script

from nightlatch.runs.supervision import Job, supervise

PRELUDE = '''
import json, os, socket, subprocess, sys
def sh(text): subprocess.run(text, shell=True, check=True)
def tell(value): print(json.dumps(value))

def reply(tool, args, session="s"):
    """The guard's bare answer, through the thin client's protocol. Empty if it died first."""
    event = dict(hook_event_name="PreToolUse", session_id=session, cwd=os.getcwd())
    event.update(tool_name=tool, tool_input=args)
    header = "\\0".join(["nightlatch/1", "", "claude-code", *map("=".join, os.environ.items())])
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(os.environ["NIGHTLATCH_SOCKET"])
        link.sendall((header + "\\0\\0\\0" + json.dumps(event)).encode())
        link.shutdown(socket.SHUT_WR)
        return link.makefile().read()

def hook(tool, args, session="s"):
    """What the guard says against a call. Empty if it may run."""
    return reply(tool, args, session).strip(".=\\0")

def ask(command, session="s"): return hook("Bash", {"command": command}, session)
'''


def run_agent(night, code, *, confined=True, folder=None, run="night", handlers=None, **fields):
    if confined:
        need_sandbox()
    command = script(night.top / "agent", PRELUDE + textwrap.dedent(code))
    job = Job(run, folder or night.workspace, confined, command, **{"brief": "", **fields})
    return supervise(night.gate, job, **handlers or {})


def told(ending):
    """The last thing that the agent passed to `tell`."""
    assert ending.exit_code == 0, ending.summary
    return json.loads(ending.summary.splitlines()[-1])
