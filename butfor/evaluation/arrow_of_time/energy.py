"""The mechanical energy of rollouts, from their stored state. An absent body has none."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from butfor.arrays import Floats
from butfor.datasets.view import StoredRollouts
from butfor.model.geometry import primitive_moments
from butfor.model.world import Solid


class MechanicalEnergy(NamedTuple):
    """Joules [G, T]. `total` adds the potential energy of gravity and of springs to `kinetic`."""

    kinetic: Floats
    total: Floats


def history(rollouts: StoredRollouts, name: str) -> Floats:
    """A variable or a piece of state as [G, T, ...], in double precision."""
    return rollouts.at_each_frame(name).astype(float)


def mechanical_energy(rollouts: StoredRollouts) -> MechanicalEnergy:
    """The energy of rollouts [G] in each frame."""
    scene = rollouts.layout.scene
    kinetic = np.zeros((*rollouts.shape, scene.frames))
    potential = np.zeros_like(kinetic)
    gravity = history(rollouts, "gravity")
    for body in scene.bodies:
        if body.fixed:
            continue
        mass = history(rollouts, f"{body.name}.mass")
        speed_squared = (history(rollouts, f"{body.name}.velocity") ** 2).sum(axis=-1)
        kinetic += np.nan_to_num(mass * (speed_squared + _rotation_per_mass(rollouts, body)) / 2)
        potential -= np.nan_to_num(mass * (gravity * history(rollouts, f"{body.name}.position")).sum(axis=-1))
    for variable in scene.equations:
        if variable.kind == "spring.stiffness":
            potential += np.nan_to_num(_spring_energy(rollouts, variable.name.removesuffix(".stiffness")))
    return MechanicalEnergy(kinetic, kinetic + potential)


def _rotation_per_mass(rollouts: StoredRollouts, body: Solid) -> Floats:
    """[G, T]: ωᵀ I ω / m, which is twice the rotational energy for each kilogram."""
    in_world = history(rollouts, f"{body.name}.angular_velocity")
    # SciPy refuses the NaN of an absent body, so any quaternion stands in for it.
    quaternions = np.nan_to_num(history(rollouts, f"{body.name}.orientation"), nan=1)
    orientation = Rotation.from_quat(quaternions.reshape(-1, 4), scalar_first=True)
    in_body = orientation.inv().apply(in_world.reshape(-1, 3)).reshape(in_world.shape)
    if body.kind == "compound":
        return np.asarray(((in_body @ np.array(body.inertia)) * in_body).sum(axis=-1))
    size = rollouts.at_each_frame(f"{body.name}.size", as_vector=True).astype(float)
    moments = np.stack(primitive_moments(body.kind, list(np.moveaxis(size, -1, 0))), axis=-1)
    return np.asarray((moments * in_body**2).sum(axis=-1))


def _spring_energy(rollouts: StoredRollouts, spring: str) -> Floats:
    """[G, T]: k x² / 2 while the spring is attached. It joins two bodies, or one body and its anchor."""
    scene = rollouts.layout.scene
    bodies = [scene.bodies[load.index] for load in scene.loads if load.variable == spring]
    ends = [history(rollouts, f"{body.name}.position") for body in bodies]
    if len(ends) == 1:
        ends.append(history(rollouts, f"{spring}.anchor"))
    first, second = ends
    extension = np.linalg.norm(first - second, axis=-1) - history(rollouts, f"{spring}.length")
    stiffness = history(rollouts, f"{spring}.attached") * history(rollouts, f"{spring}.stiffness")
    return np.asarray(stiffness * extension**2 / 2)
