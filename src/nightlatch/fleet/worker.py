"""A worker: it takes one queued task at a time, and outlasts the database's outages."""

import asyncio
import gc
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from nightlatch.fleet.jobs import Jobs
from nightlatch.fleet.overview import WORKER_PULSE
from nightlatch.fleet.rounds import Rounds
from nightlatch.fleet.stints import Post, work_on
from nightlatch.model.errors import NightlatchError, Unavailable
from nightlatch.runs.leases import Deposed
from nightlatch.runs.pulses import Pulse

_ROUND_SECONDS = 2.0
_RETRY_SECONDS = 0.5


class Worker:
    def __init__(self, post: Post, tell: Callable[[str], None]) -> None:
        self._post, self._tell = post, tell
        self._jobs = Jobs(post.gate.ledger)
        self._is_cut_off = False
        self._complaints: set[str] = set()

    def run(self) -> None:
        """Until SIGTERM or Ctrl-C. It then ends its agent, and leaves the task for another worker."""
        post = self._post
        rounds = threading.Thread(target=self._make_rounds, daemon=True)
        with Pulse(post.gate.ledger, WORKER_PULSE + post.name, post.lease_seconds).beating():
            rounds.start()
            try:
                asyncio.run(self._serve())
            finally:
                post.leaving.set()
                rounds.join()

    async def _serve(self) -> None:
        loop, serving = asyncio.get_running_loop(), asyncio.create_task(self._take_jobs())

        def leave() -> None:
            if not self._post.leaving.is_set():
                self._post.leaving.set()
                serving.cancel()

        loop.set_exception_handler(lambda *_: None)  # a job that could not be ticked off in an outage
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                loop.add_signal_handler(number, leave)
        self._tell(f"The worker {self._post.name} is ready.")
        with suppress(asyncio.CancelledError):
            await serving

    async def _take_jobs(self) -> None:
        while not self._post.leaving.is_set():
            with self._surviving():
                await self._jobs.serve(self._work_on)
            await asyncio.sleep(_RETRY_SECONDS)

    def _work_on(self, run: str) -> None:
        with self._surviving():
            try:
                work_on(self._post, run)
            except Deposed:
                self._tell(f"Run {run} was taken from this worker, which had been silent for too long.")
        gc.collect()  # closes the task's connections

    def _make_rounds(self) -> None:
        rounds = Rounds(self._post, self._jobs, self._tell)
        while True:
            for step in rounds.steps:
                with self._surviving():
                    step()
            with suppress(Unavailable):
                self._post.gate.ledger.chain.end()
                if self._is_cut_off:
                    self._is_cut_off = False
                    self._tell("The database is back.")
            if self._post.leaving.wait(min(_ROUND_SECONDS, self._post.lease_seconds / 10)):
                return

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Says each thing once."""
        try:
            yield
        except Unavailable as error:
            if not self._is_cut_off:
                self._is_cut_off = True
                self._tell(f"{error} The worker keeps trying.")
        except Exception as error:
            if str(error) not in self._complaints:
                self._complaints.add(str(error))
                if isinstance(error, NightlatchError | OSError):
                    self._tell(str(error))
                else:
                    logging.exception("The worker met an error, and goes on")
