"""One thread that does the API's work on the ledger, many requests to a transaction.

Writers take turns across the whole fleet, and each turn ends in a wait for the disk. Whatever arrives during
one turn shares the next, so that wait is paid once for all. Nobody is answered before the commit.
"""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

from nightlatch.ledger.absences import Newcomer
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Unavailable

T = TypeVar("T")

_MOST_TOGETHER = 64
_MOST_WAITING = 2000


@dataclass(slots=True)
class _Job:
    work: Callable[[], Any]
    future: asyncio.Future[Any]
    call: Newcomer | None
    result: Any = None
    error: Exception | None = None


class Clerk:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: SimpleQueue[_Job] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    async def do(self, work: Callable[[], T], call: Newcomer | None = None) -> T:
        """`work` is quick, changes nothing but the ledger, and may be rolled back and done again."""
        if self._waiting.qsize() >= _MOST_WAITING:
            raise Unavailable("This server has more requests in hand than it can take.")
        job = _Job(work, asyncio.get_running_loop().create_future(), call)
        self._waiting.put(job)
        result: T = await job.future
        return result

    def _serve(self) -> None:
        while True:
            jobs = [self._waiting.get()]
            while len(jobs) < _MOST_TOGETHER and not self._waiting.empty():
                jobs.append(self._waiting.get())
            self._commit(jobs)
            for loop in {job.future.get_loop() for job in jobs}:
                if not loop.is_closed():
                    loop.call_soon_threadsafe(_answer, [job for job in jobs if job.future.get_loop() is loop])

    def _commit(self, jobs: list[_Job]) -> None:
        """A job that fails after it has written takes the transaction with it, and the others go again."""
        while left := [job for job in jobs if job.error is None]:
            try:
                with self._ledger.transaction():
                    self._ledger.chain.look_ahead(
                        self._ledger.project, [job.call for job in left if job.call]
                    )
                    for job in left:
                        self._try(job)
                return
            except _Spoilt:
                continue
            except Exception as error:
                for job in left:
                    job.error = job.error or error

    def _try(self, job: _Job) -> None:
        before = self._ledger.chain.next_seq
        try:
            job.result = job.work()
        except Exception as error:
            job.error = error
            if isinstance(error, Unavailable) or self._ledger.chain.next_seq != before:
                raise _Spoilt from error


class _Spoilt(Exception):
    pass


def _answer(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.done():  # its client has gone
            continue
        if job.error:
            job.future.set_exception(job.error)
        else:
            job.future.set_result(job.result)
