"""Turns the pairs that touch in each frame into events: one for each unbroken run of frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats, Indices
from butfor.compiled.kernels import kernel
from butfor.model.numbering import NOT_APPLICABLE
from butfor.sim.worlds import Worlds

EVENT = np.dtype(
    [
        ("row", np.int64),  # The rollout, in its batch.
        ("pair", np.int64),  # See `pair_index`.
        ("first", np.int64),  # The first frame in which the pair touches,
        ("last", np.int64),  # and the last.
        ("impulse", np.float64),  # The normal impulse over all those frames, in N s.
    ]
)

ContactRecords = NDArray[Any]
"""Records of the type `EVENT`."""

_EVENTS_AT_FIRST = 16
"""The room for each rollout that the table begins with."""

_NO_EVENT = -1


class ContactLog:
    """The contact events of `rows` rollouts, among `pairs` pairs of bodies."""

    def __init__(self, rows: int, pairs: int) -> None:
        self._table = np.empty(_EVENTS_AT_FIRST * rows, EVENT)
        self._count = 0
        self._latest = np.full((rows, pairs), _NO_EVENT, np.int32)
        """Where in the table each pair's latest event is."""

    @property
    def events(self) -> ContactRecords:
        return self._table[: self._count]

    def take(self, worlds: Worlds, frame: int) -> None:
        """Begin or extend an event for each pair that has touched during this frame, in each valid rollout."""
        engine = worlds.engine
        self._table, self._count = _log_frame(
            self._table, self._count, self._latest, engine.touched, engine.impulse, worlds.world_of, worlds.valid, frame
        )


def renumbered(events: ContactRecords, numbers: Indices, rollouts: int) -> ContactRecords:
    """Return events with their rows counted as in a batch that has `rollouts` for each group.

    `numbers` has the new place in its group of each rollout that a group has now. `NOT_APPLICABLE` drops its events.
    """
    group, place = np.divmod(events["row"], len(numbers))
    number = numbers[place]
    kept = np.flatnonzero(number != NOT_APPLICABLE)
    moved = events.take(kept)
    moved["row"] = group[kept] * rollouts + number[kept]
    return moved


def contact_arrays(events: ContactRecords, *, groups: int, rollouts: int, bodies: int) -> dict[str, NDArray[Any]]:
    """Return the arrays under `contacts/`, sorted by group, rollout, first frame and pair."""
    events = events.take(np.lexsort((events["pair"], events["first"], events["row"])))
    group, rollout = np.divmod(events["row"], rollouts)
    higher, lower = np.tril_indices(bodies, -1)
    bodies_of_pair = np.column_stack([lower, higher])
    return {
        "contacts/count": np.bincount(group, minlength=groups),
        "contacts/rollout": rollout.astype(np.int32),
        "contacts/bodies": bodies_of_pair[events["pair"]].astype(np.int32),
        "contacts/first": events["first"].astype(np.int32),
        "contacts/last": events["last"].astype(np.int32),
        "contacts/impulse": events["impulse"].astype(np.float32),
    }


@kernel
def clear_contacts(touched: Flags, impulse: Floats) -> None:
    """Reset an engine's `touched` and `impulse` [worlds, pairs]. Few pairs touch, so only those are written."""
    for world in range(len(touched)):
        for pair in range(touched.shape[1]):
            if touched[world, pair]:
                touched[world, pair] = False
                impulse[world, pair] = 0.0


@kernel
def _log_frame(
    table: ContactRecords,
    count: int,
    latest: NDArray[np.int32],
    touched: Flags,
    impulse: Floats,
    world_of: Indices,
    valid: Flags,
    frame: int,
) -> tuple[ContactRecords, int]:
    """Return the table, which is a larger copy if it ran out of room, and the number of events in it."""
    pairs = touched.shape[1]
    for row in range(len(world_of)):
        if not valid[row]:
            continue
        if count + pairs > len(table):
            table = _grown(table, count, 2 * len(table) + pairs)
        world = world_of[row]
        count = _log_rollout(table, count, latest[row], touched[world], impulse[world], row, frame)
    return table, count


@kernel
def _grown(table: ContactRecords, count: int, size: int) -> ContactRecords:
    larger = np.empty(size, table.dtype)
    for index in range(count):
        larger[index] = table[index]
    return larger


@kernel
def _log_rollout(
    table: ContactRecords, count: int, latest: NDArray[np.int32], touched: Flags, impulse: Floats, row: int, frame: int
) -> int:
    """Log one rollout's frame. Returns the number of events in the table."""
    for pair in range(len(touched)):
        if not touched[pair]:
            continue
        if latest[pair] == _NO_EVENT or table[latest[pair]]["last"] < frame - 1:
            event = table[count]
            event["row"] = row
            event["pair"] = pair
            event["first"] = frame
            event["impulse"] = 0.0
            latest[pair] = count
            count += 1
        event = table[latest[pair]]
        event["last"] = frame
        event["impulse"] += impulse[pair]
    return count
