"""The threads or processes of one machine, each with a simulator of its own."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

import loky

from butfor.model.experiment import Experiment
from butfor.sim.engines import engine_type
from butfor.sim.simulator import Simulator

Result = TypeVar("Result")

MOST_THREADS = 4
"""Equations are evaluated under the GIL, so more threads than this would wait for each other."""

_own = threading.local()


def allowed_cpus() -> int:
    """The CPUs that this process may use, given its affinity and its cgroup's quota."""
    return int(loky.cpu_count())


class Workers:
    """Runs functions of a simulator. Leaving the `with` block abandons whatever is still running."""

    def __init__(self, experiment: Experiment, count: int) -> None:
        self.experiment, self.count = experiment, count
        self._stopped = threading.Event()
        self._simulators: list[Simulator] = []
        self._threads = count == 1 or (count <= MOST_THREADS and engine_type(experiment.engine).releases_gil)
        self._pool: Executor = (
            ThreadPoolExecutor(count, initializer=self._prepare_thread)
            if self._threads
            else loky.ProcessPoolExecutor(count, initializer=_prepare, initargs=(experiment,))
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._stopped.is_set():
            return
        self._stopped.set()
        self._pool.shutdown(**({"cancel_futures": True} if self._threads else {"kill_workers": True}))
        for simulator in self._simulators:
            simulator.close()

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._pool.submit(_call, function, *arguments).result()

    def map(self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        """`function(simulator, *call)` for each call, in order. Only a few results wait in memory at a time."""
        waiting: deque[Future[Result]] = deque()
        try:
            for call in calls:
                waiting.append(self._pool.submit(_call, function, *call))
                if len(waiting) > self.count:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()

    def _prepare_thread(self) -> None:
        _prepare(self.experiment)
        _own.simulator.tick = self._check
        self._simulators.append(_own.simulator)

    def _check(self) -> None:
        if self._stopped.is_set():
            raise CancelledError


def _prepare(experiment: Experiment) -> None:
    _own.simulator = Simulator(experiment)


def _call(function: Callable[..., Result], *arguments: Any) -> Result:
    return function(_own.simulator, *arguments)
