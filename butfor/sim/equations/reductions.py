"""How each kind of outcome takes in one more frame. NaN means undefined."""

import numpy as np

from butfor.arrays import Floats
from butfor.sim.equations.work_lists import CompiledEquation


class Reduction:
    """Keeps the `slot` of a node such as `highest` or `ever` at its result over the frames so far."""

    def __init__(self, equation: CompiledEquation, slot: int) -> None:
        self._node = equation.variable.equation[slot]
        self._slots = equation.slots
        self._slot = slot
        self._so_far: Floats | None = None

    def take_frame(self, time: float) -> None:
        (argument,) = self._node.args
        self._so_far = _reduce_frame(self._node.op, self._so_far, self._slots[argument], time)
        self._slots[self._slot] = self._so_far


def _reduce_frame(op: str, so_far: Floats | None, value: Floats, time: float) -> Floats:
    """Return a reduction up to this frame, from its result `so_far`, which is None at first, and its `value` now."""
    match op:
        case "final":
            return value
        case "highest":
            return value if so_far is None else np.maximum(so_far, value)
        case "lowest":
            return value if so_far is None else np.minimum(so_far, value)
        case "ever":
            return _first_occurrence(so_far, value, if_never=0.0, if_now=1.0)
        case "first_time":
            return _first_occurrence(so_far, value, if_never=np.inf, if_now=time)
    raise NotImplementedError(f"no rule for the reduction {op!r}")


def _first_occurrence(so_far: Floats | None, condition: Floats, *, if_never: float, if_now: float) -> Floats:
    """Keep the result of the first frame at which a condition holds, even if it is undefined at other frames."""
    if so_far is None:
        so_far = np.full(1, if_never)
    has_occurred = (so_far != if_never) & ~np.isnan(so_far)
    now = np.where(np.isnan(condition), np.nan, if_now)
    return np.where(has_occurred | (condition == 0), so_far, now)
