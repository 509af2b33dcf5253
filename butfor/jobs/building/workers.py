"""The threads or processes of one machine, each with a simulator of its own."""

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

STOP_SECONDS = 0.5
"""How long to wait for threads to stop. One that is compiling cannot, and is left to finish."""

PARENT_POLL_SECONDS = 0.2

PARENTS_SIGNALS = ("SIGINT", "SIGTERM", "SIGUSR2")
"""Terminals and schedulers send these to every process of a job. Only the parent acts on them.

They are names because Windows, which imports this module but starts no workers, has no SIGUSR2.
"""

_WORKER_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
"""loky would restart a worker that has grown by 300 MB, which PyBullet's worlds do without leaking."""

_this_worker = threading.local()
"""Holds the `simulator` of the thread or process that reads it."""


def worker_count(workers: int | None = None) -> int:
    """The number of workers given, or else of the CPUs that this process's affinity and cgroup quota allow."""
    return int(loky.cpu_count()) if workers is None else read_count("workers", workers)


class Workers:
    """A pool that calls functions with a worker's own simulator of `experiment` as their first argument.

    A few workers are threads, if the engine releases the GIL, and more are processes. Leaving the `with` block abandons
    whatever is still running.
    """

    def __init__(self, experiment: Experiment, count: int) -> None:
        self.count = count
        # Asking for the engine here lets it refuse in words. In a worker, a refusal would only break the pool.
        releases_gil = engine_type(experiment.engine).releases_gil
        self.uses_threads = count == 1 or (count <= MOST_THREADS and releases_gil)
        self._start(experiment)

    def _start(self, experiment: Experiment) -> None:
        self.experiment = experiment
        # A future and not an event, so that one call can wait for this or for a result.
        self._stopped: Future[Any] = Future()
        self._simulators: list[Simulator] = []
        self._pool: Executor
        if self.uses_threads:
            self._pool = ThreadPoolExecutor(self.count, initializer=self._prepare_thread)
        else:
            self._pool = loky.ProcessPoolExecutor(
                self.count, initializer=_prepare_process, initargs=(experiment, os.getpid()), env=_WORKER_ENVIRONMENT
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Kill the processes, or make the threads give up at their next frame. Waiting callers get `CancelledError`."""
        if self._stopped.done():
            return
        self._stopped.set_result(None)
        closing = threading.Thread(target=self._close)
        closing.start()
        closing.join(STOP_SECONDS if self.uses_threads else None)

    def switch_to(self, experiment: Experiment) -> None:
        """Replace the idle workers with ones for another experiment on the same engine."""
        self._close()
        self._start(experiment)

    def run(self, function: Callable[..., Result], *arguments: object) -> Result:
        """The result of `function(simulator, *arguments)` on one worker."""
        (result,) = self.map(function, [arguments])
        return result

    def map(self, function: Callable[..., Result], calls: Iterable[tuple[object, ...]]) -> Iterator[Result]:
        """The result of `function(simulator, *call)` for each call, in order. Only a few wait in memory at a time."""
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
            if self.uses_threads:
                raise
            raise RunError(
                "a worker process was killed, most often for lack of memory; finished shards are kept, "
                "so run the same command again, with fewer --workers if it recurs"
            ) from error
        finally:
            # loky fails on a cancelled future when it shuts down.
            if self.uses_threads:
                for future in waiting:
                    future.cancel()

    def _result(self, future: Future[Result]) -> Result:
        wait([future, self._stopped], return_when=FIRST_COMPLETED)
        self._raise_if_stopped()
        return future.result()

    def _close(self) -> None:
        if self.uses_threads:
            self._pool.shutdown(cancel_futures=True)
        else:
            self._pool.shutdown(kill_workers=True)  # type: ignore[call-arg]
        for simulator in self._simulators:
            simulator.close()

    def _prepare_thread(self) -> None:
        simulator = Simulator(self.experiment)
        simulator.tick = self._raise_if_stopped
        self._simulators.append(simulator)
        _this_worker.simulator = simulator

    def _raise_if_stopped(self) -> None:
        if self._stopped.done():
            raise CancelledError


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """Block the parent's signals. Workers that start meanwhile inherit the mask, from their first instruction on."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[name] for name in PARENTS_SIGNALS])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prepare_process(experiment: Experiment, parent: int) -> None:
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    _this_worker.simulator = Simulator(experiment)


def _exit_with_parent(parent: int) -> None:
    """End this process once its parent has gone, since a parent that is killed outright cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(PARENT_POLL_SECONDS)
    os._exit(1)


def _call(function: Callable[..., Result], *arguments: object) -> Result:
    return function(_this_worker.simulator, *arguments)
