"""How compiled code reports a world's contacts and its failure."""

from typing import Protocol

from butfor.compiled.kernels import routine
from butfor.model.failures import Failure
from butfor.sim.engines.records import Byte, CArray

# Compiled code stores plain integers.
NO_FAILURE = int(Failure.NONE)
DIVERGED = int(Failure.DIVERGED)
DROPPED_CONTACTS = int(Failure.DROPPED_CONTACTS)
TUNNELLED = int(Failure.TUNNELLED)
OVERLAP = int(Failure.OVERLAP)
REJOINED = int(Failure.REJOINED)


class Reporter(Protocol):
    """A record that points to one world's rows of the engine's `touched`, `impulse` and `failure`."""

    recording: bool
    touched: CArray[bool]
    impulse: CArray[float]
    failure: CArray[Byte]


@routine
def has_failed(world: Reporter) -> bool:
    return world.failure[0] != NO_FAILURE


@routine
def fail(world: Reporter, failure: int) -> None:
    """Mark a world invalid. Its first failure is the one that is kept."""
    if world.failure[0] == NO_FAILURE:
        world.failure[0] = failure


@routine
def record(world: Reporter, first: int, second: int, impulse: float) -> None:
    """Report that two bodies touch, and add a normal impulse, in N s, to their pair's total."""
    if world.recording:
        high = max(first, second)
        low = min(first, second)
        pair = high * (high - 1) // 2 + low  # the order of `butfor.model.world.pair_index`
        world.touched[pair] = True
        world.impulse[pair] += impulse
