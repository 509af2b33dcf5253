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
from butfor.sim.engines.mujoco.law import BOUNCE_SPEED, IMPACT, aim, revise, slip_after, wanted_speed

SLIP_CHANGE = 0.05
"""The most, in m/s, by which the last step's acceleration is trusted to change a slip."""

IMPACT_WORDS = IMPACT.dtype.itemsize // 8
OPTION_OFFSET = native.OPTION_OFFSET


def imported(name: str, arguments: int) -> Any:
    binding.add_symbol(name, native.address_of(name))
    return types.ExternalFunction(name, types.void(*[types.intp] * arguments))


actuate, accelerate, solve = (imported(f"mj_fwd{stage}", 2) for stage in ("Actuation", "Acceleration", "Constraint"))
to_rows = imported("mj_mulJacVec", 4)
model_at, data_at, option_at = pointer_to(native.MODEL), pointer_to(native.DATA), pointer_to(native.OPTION)
impacts_at, numbers_at = pointer_to(IMPACT), pointer_to("f8")


@callback(types.void(types.intp, types.intp))
def control(model_address: int, data_address: int) -> None:
    model, data = model_at(model_address)[0], data_at(data_address)[0]
    step = option_at(model_address + OPTION_OFFSET)[0].timestep
    if data.nefc == 0:
        return
    room = np.empty(data.nefc + IMPACT_WORDS * data.ncon)
    response_address = np.intp(room.ctypes.data)
    response, impacts = numbers_at(response_address), impacts_at(response_address + 8 * data.nefc)
    to_rows(model_address, data_address, response_address, int(data.qacc_warmstart))
    count, struck = 0, False
    for index in range(data.ncon):
        contact, impact = data.contact[index], impacts[count]
        row = contact.efc_address
        if row >= 0:
            restitution = math.sqrt(model.geom_user[contact.geom[0]] * model.geom_user[contact.geom[1]])
            impact.row, impact.friction = row, contact.friction[0]
            impact.wanted = wanted_speed(contact.dist, data.efc_vel[row], restitution, step)
            slip = slip_after(data, row, response, 0.0)
            impact.guess = min(max(slip_after(data, row, response, step), slip - SLIP_CHANGE), slip + SLIP_CHANGE)
            aim(data, impact, step)
            count, struck = count + 1, struck or data.efc_vel[row] < -BOUNCE_SPEED
    if struck:
        actuate(model_address, data_address)
        accelerate(model_address, data_address)
    passes = 0
    while struck:
        solve(model_address, data_address)
        to_rows(model_address, data_address, response_address, int(data.qacc))
        passes += 1
        struck = revise(data, impacts, count, response, step, passes)
    room[0] = 0  # keeps the array alive until here


def install_law() -> None:
    """Apply the law to every model in this process, until `mujoco.set_mjcb_control(None)`."""
    native.check_layouts()
    mujoco.set_mjcb_control(ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(control.address))
