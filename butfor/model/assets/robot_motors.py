"""What a robot's file says about each joint's limits and motor, in the terms of `Hinge`."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from butfor.errors import InputError

FULL_EFFORT_AT = {"hinge": 0.02, "slider": 0.002}
"""The error, in radians or metres, at which a URDF joint's servo uses all of its effort."""

SETTLING_TIME = 0.1
"""Seconds in which such a servo's error falls by a factor of e, while it has effort to spare."""

_SUPPORTED_BIASES = (int(mujoco.mjtBias.mjBIAS_NONE), int(mujoco.mjtBias.mjBIAS_AFFINE))
_POLYNOMIAL_TERMS = 5
"""MuJoCo couples two joints by a quartic."""


class _Servo(NamedTuple):
    stiffness: float
    damping: float
    strength: float


class Coupling(NamedTuple):
    """Says that a joint's angle is `offset + ratio` times that of the joint with the index `leader`."""

    leader: int
    offset: float
    ratio: float


def passive_settings(model: mujoco.MjModel, joint: int) -> dict[str, float]:
    """Return a joint's initial angle, limits, spring and damping, as keywords of `Hinge`."""
    lower, upper = model.jnt_range[joint] if model.jnt_limited[joint] else (-math.inf, math.inf)
    address = model.jnt_qposadr[joint]
    return {
        "angle": min(max(model.qpos0[address], lower), upper),
        "lower": lower,
        "upper": upper,
        "target": model.qpos_spring[address],
        "stiffness": model.jnt_stiffness[joint],
        "damping": model.dof_damping[model.jnt_dofadr[joint]],
    }


def servo_settings(model: mujoco.MjModel, joint: int, kind: str, *, is_urdf: bool) -> dict[str, float]:
    """Return the keywords of `Hinge` that a joint's servo replaces, which are none if it has no servo."""
    effort = np.abs(model.jnt_actfrcrange[joint]).min() if model.jnt_actfrclimited[joint] else math.inf
    servo = _urdf_servo(effort, kind) if is_urdf else _actuators_servo(model, joint)
    if not servo.stiffness and not servo.damping:
        return {}
    passive = passive_settings(model, joint)
    if passive["stiffness"]:
        raise InputError(f"joint {model.joint(joint).name} has both a spring and a servo; remove one of them")
    return {
        "stiffness": servo.stiffness,
        "damping": servo.damping + passive["damping"],
        "strength": min(servo.strength, effort),
    }


def couplings(model: mujoco.MjModel) -> dict[int, Coupling]:
    """Return the coupling of each joint that mimics another, by its index, and refuse any other equality."""
    found = {}
    for equality in np.flatnonzero(model.eq_active0):
        follower = int(model.eq_obj1id[equality])
        leader = int(model.eq_obj2id[equality])
        offset, ratio, *higher_terms = model.eq_data[equality, :_POLYNOMIAL_TERMS]
        if model.eq_type[equality] != mujoco.mjtEq.mjEQ_JOINT or leader < 0 or any(higher_terms):
            raise InputError("it has an equality constraint, such as a closed loop, but joints must form a tree")
        # MuJoCo's polynomial relates the two angles' departures from their rest.
        follower_rest = model.qpos0[model.jnt_qposadr[follower]]
        leader_rest = model.qpos0[model.jnt_qposadr[leader]]
        found[follower] = Coupling(leader, float(follower_rest + offset - ratio * leader_rest), float(ratio))
    return found


def require_joint_actuators(model: mujoco.MjModel) -> None:
    for index in range(model.nactuator):
        if (
            model.actuator_trntype[index] != mujoco.mjtTrn.mjTRN_JOINT
            or model.jnt_type[model.actuator_trnid[index, 0]] == mujoco.mjtJoint.mjJNT_FREE
            or model.actuator_gaintype[index] != mujoco.mjtGain.mjGAIN_FIXED
            or model.actuator_biastype[index] not in _SUPPORTED_BIASES
        ):
            raise InputError(
                f"actuator {model.actuator(index).name or index} is not a motor, position or velocity actuator "
                "on a hinge or a slider; remove it, and drive the robot with Force or Torque"
            )


def _urdf_servo(effort: float, kind: str) -> _Servo:
    """Return a servo for a joint of which only the greatest effort is known."""
    stiffness = effort / FULL_EFFORT_AT[kind] if effort < math.inf else 0.0
    return _Servo(stiffness, damping=stiffness * SETTLING_TIME, strength=effort)


def _actuators_servo(model: mujoco.MjModel, joint: int) -> _Servo:
    """Return the sum of a joint's position and velocity actuators."""
    stiffness = 0.0
    damping = 0.0
    strength = 0.0
    for index in np.flatnonzero(model.actuator_trnid[:, 0] == joint):
        actuator = model.actuator(index)
        if actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE:
            gear = actuator.gear.ravel()[0]
            _constant, per_length, per_velocity, *_ = actuator.biasprm
            stiffness -= per_length * gear**2
            damping -= per_velocity * gear**2
            strength += np.abs(gear * actuator.forcerange).min() if actuator.forcelimited[0] else math.inf
    return _Servo(stiffness, damping, strength)
