"""How each kind of outcome takes in one more frame. NaN means undefined."""

import numpy as np

from butfor.arrays import Floats


def reduce_frame(op: str, so_far: Floats | None, value: Floats, time: float) -> Floats:
    """A condition that holds at some frame decides `ever` and `first_time`, even if it is undefined at others."""
    if op == "final":
        return value
    if op in ("highest", "lowest"):
        return value if so_far is None else (np.maximum if op == "highest" else np.minimum)(so_far, value)
    never, now = (0.0, 1.0) if op == "ever" else (np.inf, time)
    before = np.full(1, never) if so_far is None else so_far
    decided = (before != never) & ~np.isnan(before)
    return np.where(decided | (value == 0), before, np.where(np.isnan(value), np.nan, now))
