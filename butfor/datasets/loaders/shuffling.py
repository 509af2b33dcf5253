"""The order of an epoch. It is computed from positions, so no list of all the samples is ever made.

Consecutive samples form blocks, and blocks form runs as long as a shard. The runs are shuffled, then the blocks of
every few runs, and then the samples of every few blocks. So few files are open at a time, and fewer chunks are in use.
Groups are independent draws, so a block is as random a set of groups as any.
"""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from butfor.arrays import Indices
from butfor.datasets.loaders.columns import BLOCKS
from butfor.errors import InputError, require_whole
from butfor.sim.noise import uniforms

ROUNDS = 8
LOT = 8192
"""About how many positions are worked out at once."""


class Windowed(Protocol):
    window_samples: int
    shard_samples: int

    def __len__(self) -> int: ...


class Permutation:
    """A keyed shuffle of `range(count)`: a Feistel network on a square, applied again to what lands past the end."""

    def __init__(self, count: int, seed: int, name: str) -> None:
        self._count, self._side = count, max(math.isqrt(count - 1) + 1, 4)
        self._tables = (uniforms(seed, name, np.arange(self._side), ROUNDS, 0) * self._side).astype(np.int64)

    def __call__(self, positions: Indices) -> Indices:
        found, outside = positions.copy(), np.arange(len(positions))
        while len(outside):
            left, right = np.divmod(found[outside], self._side)
            for table in self._tables:
                left, right = right, (left + table[right]) % self._side
            found[outside] = left * self._side + right
            outside = outside[found[outside] >= self._count]
        return found


class Order:
    """One epoch's order of `count` samples, of which about `window` are mixed at a time and `shard` share a file."""

    def __init__(self, count: int, window: int, shard: int, seed: int, epoch: int) -> None:
        self._count, self._seed, self._name = count, seed, f"epoch {epoch}"
        block = -(-count // (BLOCKS * -(-count // window)))
        blocks = max(min(shard, count) // block, 1)
        self._levels = [(1, BLOCKS * block), (block, BLOCKS * blocks), (block * blocks, count)]
        self._turn = int(uniforms(seed, f"{self._name} turn", np.zeros(1, np.int64), 1, 0).item() * count)

    def __call__(self, start: int, stop: int) -> Indices:
        """The samples at these positions."""
        places = np.arange(start, stop)
        for level, (length, together) in enumerate(self._levels):
            places = self._mix(places, length, together, f"{self._name} level {level}")
        return (places + self._turn) % self._count

    def _mix(self, places: Indices, length: int, together: int, name: str) -> Indices:
        """Shuffle runs of `length` samples, so many `together`. A short last run stays where it is."""
        (runs, inside), whole = np.divmod(places, length), self._count // length
        firsts = np.where(runs < whole, runs // together * together, -1)
        for first in np.unique(firsts[firsts >= 0]).tolist():
            shuffle = Permutation(min(together, whole - first), self._seed, f"{name} from {first}")
            runs[firsts == first] = first + shuffle(runs[firsts == first] - first)
        return np.asarray(runs * length + inside)


class Batches:
    """An epoch's batches of indices, for one of several ranks. It serves as a `DataLoader`'s `batch_sampler`.

    The ranks get each sample once between them, and equally many batches, so the last ones can be smaller. With
    `drop_last` all are full. Each pass is the next epoch, until `set_epoch` is called.
    """

    def __init__(
        self,
        samples: Windowed,
        size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        ranks: int = 1,
        drop_last: bool = False,
    ) -> None:
        require_whole(1, size=size, ranks=ranks)
        require_whole(0, seed=seed, rank=rank)
        if rank >= ranks:
            raise InputError(f"rank must be below ranks, which is {ranks}, not {rank}")
        self._count, self._runs, self._size = len(samples), (samples.window_samples, samples.shard_samples), size
        self._shuffle, self._seed = shuffle, seed
        self._steps = self._count // (ranks * size) if drop_last else -(-self._count // (ranks * size))
        if not 0 < self._steps <= self._count // ranks:
            raise InputError(
                f"{self._count:,} samples do not make equally many batches of {size:,} for {ranks} ranks; "
                + ("use smaller batches" if drop_last else "use larger batches, fewer ranks or drop_last=True")
            )
        self._first, stop = (self._count * each // ranks for each in (rank, rank + 1))
        self._length = min(stop - self._first, self._steps * size)
        self._epoch, self._skip, self._advances = 0, 0, True

    def __len__(self) -> int:
        return self._steps - self._skip

    def set_epoch(self, epoch: int, skip: int = 0) -> None:
        """Give this epoch's order from now on. To resume, `skip` the batches that have been used."""
        require_whole(0, epoch=epoch, skip=skip)
        self._epoch, self._skip, self._advances = epoch, min(skip, self._steps), False

    def __iter__(self) -> Iterator[list[int]]:
        order = Order(self._count, *self._runs, self._seed, self._epoch) if self._shuffle else np.arange
        self._epoch += self._advances
        lot = max(LOT // self._size, 1)
        for step in range(self._skip, self._steps, lot):
            steps = np.arange(step, min(step + lot, self._steps) + 1)
            # A rank that is one sample short leaves one for its last batch.
            edges = self._first + np.minimum(steps * self._size, self._length - (self._steps - steps))
            yield from (part.tolist() for part in np.split(order(*edges[[0, -1]].tolist()), edges[1:-1] - edges[0]))
