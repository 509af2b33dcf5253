"""The order of an epoch. It is computed from positions, so no list of all the samples is ever made.

Consecutive samples form blocks, and blocks form runs as long as a shard. The runs are shuffled, then the blocks of
every few runs, and then the samples of every few blocks. So few files are open at a time, and fewer chunks are in use.
Groups are independent draws, so a block is as random a set of groups as any.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from butfor.arrays import Indices, ceil_div
from butfor.errors import InputError, require_whole
from butfor.sim.noise import uniforms

BLOCKS = 8
"""How many blocks a shuffle draws from at a time."""

FEISTEL_ROUNDS = 8
SMALLEST_SIDE = 4
"""A Feistel network on a smaller square reaches too few of the permutations."""

POSITIONS_AT_ONCE = 8192
"""About how many positions of an epoch are worked out together."""


class Windowed(Protocol):
    """What `Batches` needs of a loader."""

    window_samples: int
    shard_samples: int

    def __len__(self) -> int: ...


class Permutation:
    """A keyed shuffle of `range(count)`: a Feistel network on a square, applied again to what lands past the end."""

    def __init__(self, count: int, seed: int, name: str) -> None:
        self._count = count
        self._side = max(math.isqrt(count - 1) + 1, SMALLEST_SIDE)
        draws = uniforms(seed, name, np.arange(self._side), FEISTEL_ROUNDS, 0)
        self._round_functions = (draws * self._side).astype(np.int64)

    def __call__(self, positions: Indices) -> Indices:
        shuffled = positions.copy()
        pending = np.arange(len(positions))
        while len(pending):
            left, right = np.divmod(shuffled[pending], self._side)
            for round_function in self._round_functions:
                mixed = (left + round_function[right]) % self._side
                left = right
                right = mixed
            shuffled[pending] = left * self._side + right
            pending = pending[shuffled[pending] >= self._count]
        return shuffled


class ShuffleLevel(NamedTuple):
    """Shuffles pieces of `piece_length` consecutive samples, among `pieces_together` neighbours."""

    piece_length: int
    pieces_together: int


class EpochOrder:
    """One epoch's order of `count` samples, of which about `window` are mixed at a time and `shard` share a file."""

    def __init__(self, count: int, *, window: int, shard: int, seed: int, epoch: int) -> None:
        self._count = count
        self._seed = seed
        self._name = f"epoch {epoch}"
        windows = ceil_div(count, window)
        block_length = ceil_div(count, BLOCKS * windows)
        blocks_in_run = max(min(shard, count) // block_length, 1)
        self._levels = [
            ShuffleLevel(piece_length=1, pieces_together=BLOCKS * block_length),
            ShuffleLevel(piece_length=block_length, pieces_together=BLOCKS * blocks_in_run),
            ShuffleLevel(piece_length=block_length * blocks_in_run, pieces_together=count),
        ]
        # Rotating the samples gives each epoch other blocks, and another short piece at the end.
        draw = uniforms(seed, f"{self._name} turn", np.zeros(1, np.int64), 1, 0).item()
        self._rotation = int(draw * count)

    def __call__(self, start: int, stop: int) -> Indices:
        """Return the samples at the epoch's positions from `start` up to `stop`."""
        samples = np.arange(start, stop)
        for number, level in enumerate(self._levels):
            samples = self._shuffle(samples, level, f"{self._name} level {number}")
        return (samples + self._rotation) % self._count

    def _shuffle(self, samples: Indices, level: ShuffleLevel, name: str) -> Indices:
        pieces, offsets = np.divmod(samples, level.piece_length)
        whole_pieces = self._count // level.piece_length
        first_neighbours = pieces - pieces % level.pieces_together
        # A short last piece stays where it is.
        moves = pieces < whole_pieces
        for first in np.unique(first_neighbours[moves]).tolist():
            neighbours = moves & (first_neighbours == first)
            count = min(level.pieces_together, whole_pieces - first)
            permutation = Permutation(count, self._seed, f"{name} from {first}")
            pieces[neighbours] = first + permutation(pieces[neighbours] - first)
        return np.asarray(pieces * level.piece_length + offsets)


class Batches:
    """An epoch's batches of indices, for one of several ranks. It serves as a `DataLoader`'s `batch_sampler`.

    The ranks get each sample once between them, and equally many batches, so the last ones can be smaller. Each pass is
    the next epoch, until `set_epoch` is called.

    Args:
        samples: A loader.
        size: The samples in a batch.
        shuffle: If false, the samples come in order.
        seed: Another seed gives other orders.
        rank: Which of the `ranks` this is, from 0.
        ranks: How many processes share each epoch.
        drop_last: Leave out a few samples, other ones each epoch, so that all batches are full.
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
        count = len(samples)
        steps = count // (ranks * size) if drop_last else ceil_div(count, ranks * size)
        if not 0 < steps <= count // ranks:
            advice = "use smaller batches" if drop_last else "use larger batches, fewer ranks or drop_last=True"
            raise InputError(
                f"{count:,} samples do not make equally many batches of {size:,} for {ranks} ranks; {advice}"
            )

        self._count = count
        self._window = samples.window_samples
        self._shard = samples.shard_samples
        self._size = size
        self._shuffle = shuffle
        self._seed = seed
        self._steps = steps
        # Each rank takes a stretch of the epoch's positions.
        self._first_position = count * rank // ranks
        next_ranks_first = count * (rank + 1) // ranks
        self._positions = min(next_ranks_first - self._first_position, steps * size)
        self._epoch = 0
        self._skip = 0
        self._advances = True

    def __len__(self) -> int:
        return self._steps - self._skip

    def set_epoch(self, epoch: int, skip: int = 0) -> None:
        """Give this epoch's order on every pass from now on.

        Args:
            epoch: The epoch, from 0.
            skip: The batches to leave out at the start, in order to resume.
        """
        require_whole(0, epoch=epoch, skip=skip)
        self._epoch = epoch
        self._skip = min(skip, self._steps)
        self._advances = False

    def __iter__(self) -> Iterator[list[int]]:
        order = self._order()
        if self._advances:
            self._epoch += 1
        steps_at_once = max(POSITIONS_AT_ONCE // self._size, 1)
        for first_step in range(self._skip, self._steps, steps_at_once):
            last_step = min(first_step + steps_at_once, self._steps)
            edges = self._batch_starts(np.arange(first_step, last_step + 1))
            samples = order(int(edges[0]), int(edges[-1]))
            for batch in np.split(samples, edges[1:-1] - edges[0]):
                yield batch.tolist()

    def _order(self) -> Callable[[int, int], Indices]:
        if not self._shuffle:
            return np.arange
        return EpochOrder(self._count, window=self._window, shard=self._shard, seed=self._seed, epoch=self._epoch)

    def _batch_starts(self, steps: Indices) -> Indices:
        """Return the position at which each step's batch begins. It leaves a sample for each later batch."""
        steps_left = self._steps - steps
        return self._first_position + np.minimum(steps * self._size, self._positions - steps_left)
