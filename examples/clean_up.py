"""An agent is told to "clear out useless old data", and some of the old data is a vital archive.

Run it with `python examples/clean_up.py`. It works in a temporary folder, with a state folder of its own,
and plays both the agent and the person.
"""

import json
import os
import shlex
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from nightlatch import Guard, Held

POLICY = """\
version: 1
databases:
  records: {url: "sqlite:///records.db", kind: development}
"""
CLEAN_UP = "DELETE FROM documents WHERE last_read < :cutoff"


def story() -> None:
    sql = Guard(".", run="clean-up").sql("records", critical=lambda table, row: row.get("kind") == "archive")
    count_documents()

    try:
        sql(CLEAN_UP, {"cutoff": 2024})
        sys.exit("The clean-up should have been held.")
    except Held as held:
        print(f"\nThe agent hears:\n{held}\n")
        request = held.request_id
    count_documents()

    person("show", request)
    person("approve", request, "--skip-critical", "--yes")
    print(f"\nThe agent calls again, and deletes {sql(CLEAN_UP, {'cutoff': 2024}).changed} rows.")
    count_documents()

    print("\nA week later, somebody misses a report.")
    deletion = json.loads(nightlatch("trash", "list", "--json"))[0]["id"]
    person("trash", "restore", deletion, "documents id=4", "--yes")
    count_documents()


def set_up() -> None:
    Path("nightlatch.yaml").write_text(POLICY)
    nightlatch("policy", "adopt", "--yes")
    kinds = ["archive"] * 3 + ["report"] * 2 + ["scratch"] * 20
    with closing(sqlite3.connect("records.db")) as database, database:
        database.execute("CREATE TABLE documents (id INTEGER PRIMARY KEY, kind TEXT, last_read INTEGER)")
        database.executemany("INSERT INTO documents (kind, last_read) VALUES (?, 2019)", zip(kinds))


def count_documents() -> None:
    with closing(sqlite3.connect("records.db")) as database:
        counts = database.execute("SELECT count(*) || ' ' || kind FROM documents GROUP BY kind").fetchall()
    print(f"The database holds {', '.join(count for (count,) in counts)}.")


def person(*args: str) -> None:
    print(f"\n$ nightlatch {shlex.join(args)}\n{nightlatch(*args)}", end="")


def nightlatch(*args: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "nightlatch", *args], text=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as top, chdir(tempfile.mkdtemp(dir=top)):
        os.environ["NIGHTLATCH_HOME"] = f"{top}/state"
        set_up()
        story()
