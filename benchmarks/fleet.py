"""50 agents getting durable verdicts over HTTP, beside a bare FastAPI route that inserts one row.

Each side is one server process on loopback, with the same PostgreSQL and fsync on.

python benchmarks/fleet.py [--agents 50] [--seconds 3] [--rounds 5]
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from psycopg_pool import AsyncConnectionPool
from pydantic import BaseModel

from nightlatch.approvals.members import Member
from nightlatch.model.people import acting_as
from nightlatch.server.serving import listen

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.postgres import Cluster, connect
from support.team import Office, ServerProcess

POLICY = """\
rules:
  - {id: lookups, tool: lookup_order, level: L0}
  - {id: refunds, tool: refund, level: L2}
limits:
  - {id: refunds-per-hour, tool: refund, sum: args.amount, total: 1000000000, window: 1h}
"""
NUMBERS = count()


class Question(BaseModel):
    tool: str
    args: dict


def serve_bare(url: str, listener) -> None:
    pool = AsyncConnectionPool(url, min_size=10, kwargs={"autocommit": True}, open=False)

    @asynccontextmanager
    async def lifespan(_):
        async with pool:
            yield

    app = FastAPI(lifespan=lifespan, telemetry={"tracing": False, "logs": False})

    @app.post("/v1/verdicts")
    async def insert(question: Question) -> dict:
        async with pool.connection() as connection:
            await connection.execute("INSERT INTO calls (body) VALUES (%s)", [question.model_dump_json()])
        return {"verdict": "allow"}

    uvicorn.Server(uvicorn.Config(app, access_log=False, log_config=None, ws="none")).run([listener])


async def agent(port: int, token: str, tool: str, deadline: float) -> list[float]:
    """Plain streams, since a client library would take more of the machine than either server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    waits = []
    while (start := time.perf_counter()) < deadline:
        number = next(NUMBERS)
        body = json.dumps({"tool": tool, "args": {"order": f"A-{number}", "amount": 5}})
        writer.write(
            f"POST /v1/verdicts HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"
            f"Idempotency-Key: {number}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
        assert json.loads(reply).get("verdict") == "allow", reply
        waits.append(time.perf_counter() - start)
    writer.close()
    return waits


async def load(port: int, tokens: list[str], tool: str, seconds: float) -> tuple[float, list[float]]:
    start = time.perf_counter()
    each = await asyncio.gather(*(agent(port, token, tool, start + seconds) for token in tokens))
    waits = [wait for waits in each for wait in waits]
    return len(waits) / (time.perf_counter() - start), waits


def compare(sides: dict, tokens: list[str], options: argparse.Namespace) -> int:
    """The sides take turns, after a round to warm up. Returns how many verdicts Nightlatch gave."""
    rounds = [
        {name: asyncio.run(load(port, tokens, tool, options.seconds)) for name, (port, tool) in sides.items()}
        for _ in range(options.rounds + 1)
    ]
    for name in sides:
        rate = statistics.median(taken[name][0] for taken in rounds[1:])
        ratio = statistics.median(taken[name][0] / taken["bare insert"][0] for taken in rounds[1:])
        cuts = statistics.quantiles((wait for taken in rounds[1:] for wait in taken[name][1]), n=100)
        print(
            f"{name:32} {rate:5.0f} a second, {ratio:.2f} x bare; "
            f"median {cuts[49] * 1000:.0f} ms, p99 {cuts[98] * 1000:.0f} ms"
        )
    return sum(len(taken[name][1]) for taken in rounds for name in sides if name != "bare insert")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(durable=True, tcp=True) as cluster:
        top, bare_url, listener = Path(folder), cluster.new_database(), listen("127.0.0.1", 0)
        os.environ["NIGHTLATCH_HOME"] = str(top / "state")
        (top / "home").mkdir()
        with connect(bare_url) as database:
            database.execute("CREATE TABLE calls (id bigserial PRIMARY KEY, body text)")
        bare = multiprocessing.get_context("fork").Process(
            target=serve_bare, args=(bare_url, listener), daemon=True
        )
        bare.start()
        office = Office(top, cluster.new_database(), POLICY)
        with acting_as("lead"):
            tokens = [office.members.enrol(Member(f"agent-{n}", True)) for n in range(options.agents)]
        with ServerProcess(top, "server", office.url) as server:
            port = int(server.address.rpartition(":")[2])
            sides = {
                "bare insert": (listener.getsockname()[1], "lookup_order"),
                "a verdict, by a rule": (port, "lookup_order"),
                "a verdict, with a shared limit": (port, "refund"),
            }
            given = compare(sides, tokens, options)
        bare.terminate()
        assert office.gate.ledger.count(kind="call") == given


if __name__ == "__main__":
    main()
