"""What a robot's file says about each joint's limits and motor, in the terms of `Hinge`."""

import math
from typing import Any

import mujoco
import numpy as np

from butfor.errors import InputError

FULL_EFFORT_AT = {"hinge": 0.02, "slider": 0.002}
"""The error, in radians or metres, at which a URDF joint's servo uses all of its effort."""

SETTLING_TIME = 0.1
"""Seconds in which such a servo's error falls by a factor of e, while it has effort to spare."""

_BIASES = int(mujoco.mjtBias.mjBIAS_NONE), int(mujoco.mjtBias.mjBIAS_AFFINE)


def joint_settings(model: Any, joint: int, kind: str, is_urdf: bool) -> tuple[dict[str, float], dict[str, float]]:
    """The joint's own settings, and those that its servo replaces, which are none if it has no servo."""
    lower, upper = model.jnt_range[joint] if model.jnt_limited[joint] else (-math.inf, math.inf)
    address = model.jnt_qposadr[joint]
    own = {
        "angle": min(max(model.qpos0[address], lower), upper),
        "lower": lower,
        "upper": upper,
        "target": model.qpos_spring[address],
        "stiffness": model.jnt_stiffness[joint],
        "damping": model.dof_damping[model.jnt_dofadr[joint]],
    }
    effort = np.abs(model.jnt_actfrcrange[joint]).min() if model.jnt_actfrclimited[joint] else math.inf
    if is_urdf:
        stiffness = effort / FULL_EFFORT_AT[kind] if effort < math.inf else 0.0
        damping, strength = stiffness * SETTLING_TIME, effort
    else:
        stiffness, damping, strength = _actuators(model, joint)
    if not stiffness and not damping:
        return own, {}
    if own["stiffness"]:
        raise InputError(f"joint {model.joint(joint).name} has both a spring and a servo; remove one of them")
    return own, {"stiffness": stiffness, "damping": damping + own["damping"], "strength": min(strength, effort)}


def couplings(model: Any) -> dict[int, tuple[int, float, float]]:
    """Each joint that mimics another, with that leader, an offset and a ratio."""
    found = {}
    for index in np.flatnonzero(model.eq_active0):
        follower, leader = int(model.eq_obj1id[index]), int(model.eq_obj2id[index])
        offset, ratio, *curve = model.eq_data[index, :5]
        if model.eq_type[index] != mujoco.mjtEq.mjEQ_JOINT or leader < 0 or any(curve):
            raise InputError("it has an equality constraint, such as a closed loop, but joints must form a tree")
        rest, leader_rest = model.qpos0[model.jnt_qposadr[[follower, leader]]]
        found[follower] = leader, float(rest + offset - ratio * leader_rest), float(ratio)
    return found


def require_joint_actuators(model: Any) -> None:
    for index in range(model.nactuator):
        if (
            model.actuator_trntype[index] != mujoco.mjtTrn.mjTRN_JOINT
            or model.jnt_type[model.actuator_trnid[index, 0]] == mujoco.mjtJoint.mjJNT_FREE
            or model.actuator_gaintype[index] != mujoco.mjtGain.mjGAIN_FIXED
            or model.actuator_biastype[index] not in _BIASES
        ):
            raise InputError(
                f"actuator {model.actuator(index).name or index} is not a motor, position or velocity actuator "
                "on a hinge or a slider; remove it, and drive the robot with Force or Torque"
            )


def _actuators(model: Any, joint: int) -> tuple[float, float, float]:
    """The summed stiffness, damping and strength of a joint's position and velocity actuators."""
    stiffness = damping = strength = 0.0
    for index in np.flatnonzero(model.actuator_trnid[:, 0] == joint):
        actuator = model.actuator(index)
        if actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE:
            gear = actuator.gear.ravel()[0]
            stiffness -= actuator.biasprm[1] * gear**2
            damping -= actuator.biasprm[2] * gear**2
            strength += np.abs(gear * actuator.forcerange).min() if actuator.forcelimited[0] else math.inf
    return stiffness, damping, strength
