"""Inertia tensors, by a routine that gives the same bits on every CPU, which LAPACK does not."""

from typing import Any

import mujoco
import numpy as np

from butfor.arrays import Floats


def principal_axes(inertia: Any) -> tuple[Floats, Floats]:
    """The moments of a 3x3 tensor, and the orientation of their axes."""
    moments, orientation, size = np.zeros(3), np.zeros(4), np.trace(inertia)
    mujoco.mju_eig3(moments, np.zeros(9), orientation, np.ravel(inertia) / size)
    return moments * size, orientation
