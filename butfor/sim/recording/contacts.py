"""Turns the pairs that touch in each frame into events: one for each unbroken run of frames."""

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats, Indices
from butfor.compiled.kernels import kernel
from butfor.sim.worlds import Worlds

ROW, PAIR, FIRST, LAST, IMPULSE = range(5)


class Contacts:
    """`events` [E, 5] has the columns named above."""

    def __init__(self, rows: int, pairs: int) -> None:
        self._table, self._count = np.empty((16 * rows, 5)), 0
        self._latest = np.full((rows, pairs), -1, np.int32)

    @property
    def events(self) -> Floats:
        return self._table[: self._count]

    def take(self, worlds: Worlds, frame: int) -> None:
        engine = worlds.engine
        self._table, self._count = _extend(
            self._table, self._count, self._latest, engine.touched, engine.impulse, worlds.owner, worlds.failure, frame
        )


@kernel
def clear_contacts(touched: Flags, impulse: Floats) -> None:
    for world in range(len(touched)):
        for pair in range(touched.shape[1]):
            if touched[world, pair]:
                touched[world, pair] = False
                impulse[world, pair] = 0.0


@kernel
def _extend(
    table: Floats,
    count: int,
    latest: NDArray[np.int32],
    touched: Flags,
    impulse: Floats,
    owner: Indices,
    failure: NDArray[np.uint8],
    frame: int,
) -> tuple[Floats, int]:
    pairs = touched.shape[1]
    for row in range(len(owner)):
        if failure[row]:
            continue
        if count + pairs > len(table):
            table = np.concatenate((table, np.empty((len(table) + pairs, 5))))
        count = _extend_row(table, count, latest[row], touched[owner[row]], impulse[owner[row]], row, frame)
    return table, count


@kernel
def _extend_row(
    table: Floats, count: int, latest: NDArray[np.int32], touched: Flags, impulse: Floats, row: int, frame: int
) -> int:
    for pair in range(len(touched)):
        if touched[pair]:
            event = latest[pair]
            if event < 0 or table[event, LAST] < frame - 1:
                event = latest[pair] = count
                table[event, ROW], table[event, PAIR], table[event, FIRST], table[event, IMPULSE] = (
                    row,
                    pair,
                    frame,
                    0.0,
                )
                count += 1
            table[event, LAST] = frame
            table[event, IMPULSE] += impulse[pair]
    return count
