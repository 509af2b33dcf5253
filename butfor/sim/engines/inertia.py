"""Inertia tensors, by a routine that gives the same bits on every CPU, which LAPACK does not."""

import numpy as np
from numpy.typing import ArrayLike

from butfor.arrays import Floats


def principal_axes(inertia: ArrayLike) -> tuple[Floats, Floats]:
    """The principal moments [3] of a 3x3 tensor, and the orientation of their axes as a quaternion [4]."""
    import mujoco  # The audit imports this module, and importing butfor must not need MuJoCo.

    moments = np.zeros(3)
    axes = np.zeros(9)
    orientation = np.zeros(4)
    # MuJoCo's tolerance is absolute, so it is given a tensor of trace 1.
    trace = np.trace(inertia)
    mujoco.mju_eig3(moments, axes, orientation, np.ravel(inertia) / trace)
    return moments * trace, orientation
