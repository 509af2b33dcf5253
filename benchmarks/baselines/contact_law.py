"""The contact law as a control callback, for a script that steps `build_model`'s model with MuJoCo's own loop.

The engine never installs it, because a callback is global to the process. It cannot see the solution of an ordinary
step, so it revises slips only at impacts, and it leaves out the engine's corrections of an impact's time and energy.
"""

import ctypes
import math
from typing import Any

import mujoco
import numpy as np
from llvmlite import binding
from numba import types

from butfor.compiled.kernels import callback
from butfor.compiled.structs import pointer_to
from butfor.sim.engines.mujoco import native
from butfor.sim.engines.mujoco.law import (
    ContactTarget,
    is_impact,
    revise_references,
    set_reference,
    slip_after,
    target_speed,
)
from butfor.sim.engines.records import struct_of

SLIP_CHANGE = 0.05
"""The most, in m/s, by which the last step's acceleration is trusted to change a slip."""

WORD_BYTES = 8
TARGET_WORDS = struct_of(ContactTarget).dtype.itemsize // WORD_BYTES
OPTION_OFFSET = native.OPTION_OFFSET


def imported(name: str, arguments: int) -> Any:
    """One of MuJoCo's functions of this many pointers, for compiled code."""
    binding.add_symbol(name, native.address_of(name))
    return types.ExternalFunction(name, types.void(*[types.intp] * arguments))


actuate = imported("mj_fwdActuation", 2)
accelerate = imported("mj_fwdAcceleration", 2)
solve = imported("mj_fwdConstraint", 2)
times_jacobian = imported("mj_mulJacVec", 4)

model_at = pointer_to(native.MODEL)
data_at = pointer_to(native.DATA)
option_at = pointer_to(native.OPTION)
targets_at = pointer_to(struct_of(ContactTarget))
numbers_at = pointer_to("f8")


@callback(types.void(types.intp, types.intp))
def control(model_address: int, data_address: int) -> None:
    model = model_at(model_address)[0]
    data = data_at(data_address)[0]
    step = option_at(model_address + OPTION_OFFSET)[0].timestep
    if data.nefc == 0:
        return
    scratch = np.empty(data.nefc + TARGET_WORDS * data.ncon)
    rows_address = np.intp(scratch.ctypes.data)
    row_accelerations = numbers_at(rows_address)
    targets = targets_at(rows_address + WORD_BYTES * data.nefc)

    times_jacobian(model_address, data_address, rows_address, int(data.qacc_warmstart))
    count = 0
    impact = False
    for index in range(data.ncon):
        contact = data.contact[index]
        row = contact.efc_address
        if row >= 0:
            restitution = math.sqrt(model.geom_user[contact.geom[0]] * model.geom_user[contact.geom[1]])
            slip_now = slip_after(data, row, row_accelerations, 0.0)
            slip_next = slip_after(data, row, row_accelerations, step)
            target = targets[count]
            target.row = row
            target.friction = contact.friction[0]
            target.normal_speed = target_speed(contact.dist, data.efc_vel[row], restitution, step, step)
            target.guessed_slip = min(max(slip_next, slip_now - SLIP_CHANGE), slip_now + SLIP_CHANGE)
            set_reference(data, target, step)
            count += 1
            impact |= is_impact(data, target)

    if impact:
        actuate(model_address, data_address)
        accelerate(model_address, data_address)
    passes = 0
    again = impact
    while again:
        solve(model_address, data_address)
        times_jacobian(model_address, data_address, rows_address, int(data.qacc))
        passes += 1
        again = revise_references(data, targets, count, row_accelerations, step, passes)
    scratch[0] = 0  # keeps the array alive until here


def install_law() -> None:
    """Apply the law to every model in this process, until `mujoco.set_mjcb_control(None)`."""
    native.check_layouts()
    mujoco.set_mjcb_control(ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(control.address))
