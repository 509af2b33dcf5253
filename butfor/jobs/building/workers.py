"""The threads or processes of one machine, each with a simulator of its own."""

import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import loky

from butfor.errors import RunError, read_count
from butfor.model.experiment import Experiment
from butfor.sim.engines import engine_type
from butfor.sim.simulator import Simulator

Result = TypeVar("Result")

MOST_THREADS = 4
"""Equations are evaluated under the GIL, so more threads than this would wait for each other."""

PATIENCE = 0.5
"""Seconds to wait for threads to stop. One that is compiling cannot, and is left to finish."""

PARENTS_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)
"""Terminals and schedulers send these to every process of a job. Only the parent acts on them."""

_own = threading.local()


def worker_count(workers: int | None = None) -> int:
    """As many as are given, or else the CPUs that this process may use, given its affinity and its cgroup's quota."""
    return int(loky.cpu_count()) if workers is None else read_count("workers", workers)


class Workers:
    """Runs functions of a simulator. Leaving the `with` block abandons whatever is still running."""

    def __init__(self, experiment: Experiment, count: int) -> None:
        self.experiment, self.count = experiment, count
        self.threads = count == 1 or (count <= MOST_THREADS and engine_type(experiment.engine).releases_gil)
        self._stopped: Future[Any] = Future()
        self._simulators: list[Simulator] = []
        self._pool: Executor = (
            ThreadPoolExecutor(count, initializer=self._prepare_thread)
            if self.threads
            else loky.ProcessPoolExecutor(count, initializer=_prepare_process, initargs=(experiment, os.getpid()))
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._stopped.done():
            return
        self._stopped.set_result(None)
        closing = threading.Thread(target=self._close)
        closing.start()
        closing.join(PATIENCE if self.threads else None)

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        (result,) = self.map(function, [arguments])
        return result

    def map(self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        """`function(simulator, *call)` for each call, in order. Only a few results wait in memory at a time."""
        waiting: deque[Future[Result]] = deque()
        try:
            for call in calls:
                with _signals_blocked():
                    waiting.append(self._pool.submit(_call, function, *call))
                if len(waiting) > self.count:
                    yield self._result(waiting.popleft())
            while waiting:
                yield self._result(waiting.popleft())
        except BrokenExecutor as error:
            if self.threads:
                raise
            raise RunError(
                "a worker process was killed, most often for lack of memory; finished shards are kept, "
                "so run the same command again, with fewer --workers if it recurs"
            ) from error
        finally:
            # loky fails on a cancelled future when it shuts down.
            for future in waiting if self.threads else ():
                future.cancel()

    def _result(self, future: Future[Result]) -> Result:
        wait([future, self._stopped], return_when=FIRST_COMPLETED)
        self._check()
        return future.result()

    def _close(self) -> None:
        self._pool.shutdown(**({"cancel_futures": True} if self.threads else {"kill_workers": True}))
        for simulator in self._simulators:
            simulator.close()

    def _prepare_thread(self) -> None:
        _own.simulator = Simulator(self.experiment)
        _own.simulator.tick = self._check
        self._simulators.append(_own.simulator)

    def _check(self) -> None:
        if self._stopped.done():
            raise CancelledError


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """Workers that start in this block inherit the mask, so it covers them from their first instruction."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, PARENTS_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare_process(experiment: Experiment, parent: int) -> None:
    # loky restarts a worker that has grown by 300 MB, which PyBullet's worlds do without leaking.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    _own.simulator = Simulator(experiment)


def _end_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _call(function: Callable[..., Result], *arguments: Any) -> Result:
    return function(_own.simulator, *arguments)
