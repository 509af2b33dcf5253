"""Find the pairs of bodies whose boxes meet, a word of bits at a time."""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record
from butfor.compiled.vectors import Vector

WORD = 62


@routine
def enlist(work: Record, index: int, low: Vector, high: Vector) -> None:
    """Give a body the box by which `neighbours` finds it."""
    for axis in range(3):
        work.lows[axis * work.body_count + index], work.highs[axis * work.body_count + index] = low[axis], high[axis]


@routine
def neighbours(work: Record, index: int, start: int) -> int:
    """A bit for each of the `WORD` bodies from `start`, set if it comes before this body and their boxes meet."""
    lows, highs, y, z = work.lows, work.highs, work.body_count, 2 * work.body_count
    low, high = (lows[index], lows[y + index], lows[z + index]), (highs[index], highs[y + index], highs[z + index])
    found = 0
    # Without branches, this loop becomes vector instructions.
    for other in range(start, min(start + WORD, index)):
        below = (lows[other] < high[0]) & (lows[y + other] < high[1]) & (lows[z + other] < high[2])
        above = (highs[other] > low[0]) & (highs[y + other] > low[1]) & (highs[z + other] > low[2])
        found |= (below & above) << (other - start)
    return found
