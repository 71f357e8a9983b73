"""Small ledgers, and changes made behind their backs."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from support.postgres import connect

from nightlatch.ledger.chain import Chain
from nightlatch.ledger.ledger import Ledger

WORKSPACE = "/work/app"
_PRELUDE = f"""
import sys
from pathlib import Path
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.ledger import Ledger
open_ledger = lambda: Ledger(Chain(Path(sys.argv[1])), {WORKSPACE!r})
"""


def open_ledger(state, url=None):
    return Ledger(Chain(state, url), WORKSPACE)


def fill(ledger):
    for number in range(5):
        spent = [[ledger.fingerprint("refunds"), "0.1"]]
        ledger.append("note", {"text": f"entry {number}", "spent": spent}, subject="note:a", status="open")
    return ledger


def tamper(ledger, script):
    if ledger.chain.url:
        with connect(ledger.chain.url) as connection:
            connection.execute(f"SET search_path = nightlatch; {script}")
    else:
        with closing(sqlite3.connect(ledger.chain.state / "ledger.db")) as connection:
            connection.executescript(script)


def start_writer(state, program, **options):
    """Runs Python that may call `open_ledger()`."""
    command = [sys.executable, "-u", "-c", _PRELUDE + program, state]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)
