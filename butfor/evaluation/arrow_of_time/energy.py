"""The mechanical energy of observational rollouts, from their stored state."""

import numpy as np
from scipy.spatial.transform import Rotation

from butfor.arrays import Floats
from butfor.evaluation.scores.predictions import Batch
from butfor.model.world import Solid


def over_time(batch: Batch, name: str) -> Floats:
    """A variable as [G, T, ...], whether or not it varies."""
    if name in batch.dataset.manifest.series:
        return batch.truth(f"observational/series/{name}").astype(float)
    return np.repeat(batch.truth(f"observational/variables/{name}")[:, None], batch.dataset.manifest.frames, axis=1)


def energies(batch: Batch) -> tuple[Floats, Floats]:
    """[G, T] each, in joules: the kinetic energy, and its sum with the potential of gravity and of springs."""
    scene = batch.dataset.scene
    position, orientation, velocity, spin = (
        batch.truth(f"observational/{name}").astype(float)
        for name in ("position", "orientation", "velocity", "angular_velocity")
    )
    kinetic, potential = np.zeros((2, *position.shape[:2]))
    gravity = over_time(batch, "gravity")
    for index, body in enumerate(scene.bodies):
        if not body.fixed:
            turns = Rotation.from_quat(np.nan_to_num(orientation[:, :, index], nan=1).reshape(-1, 4), scalar_first=True)
            own = turns.inv().apply(spin[:, :, index].reshape(-1, 3)).reshape(gravity.shape)
            squares = (velocity[:, :, index] ** 2).sum(axis=-1) + _turning(batch, body, own)
            mass = over_time(batch, f"{body.name}.mass")
            kinetic += np.nan_to_num(mass * squares / 2)
            potential -= np.nan_to_num(mass * (gravity * position[:, :, index]).sum(axis=-1))
    for name in (each.name.rpartition(".")[0] for each in scene.equations if each.kind == "spring.stiffness"):
        ends = [position[:, :, load.index] for load in scene.loads if load.variable == name]
        other = ends[1] if len(ends) == 2 else over_time(batch, f"{name}.anchor")
        attached, stiffness, length = (over_time(batch, f"{name}.{key}") for key in ("attached", "stiffness", "length"))
        potential += np.nan_to_num(attached * stiffness * (np.linalg.norm(ends[0] - other, axis=-1) - length) ** 2 / 2)
    return kinetic, kinetic + potential


def _turning(batch: Batch, body: Solid, spin: Floats) -> Floats:
    """Twice the energy of rotation for each kilogram, from the spin in the body's own frame."""
    if body.kind == "compound":
        return np.asarray(((spin @ np.array(body.inertia)) * spin).sum(axis=-1))
    size = over_time(batch, f"{body.name}.size").reshape(*spin.shape[:2], -1)
    radius, height = size[..., 0], size[..., -1]
    if body.kind == "sphere":
        moments = 0.4 * size**2
    elif body.kind == "box":
        moments = ((size**2).sum(axis=-1, keepdims=True) - size**2) / 12
    else:
        caps = 4 * radius / (4 * radius + 3 * height) if body.kind == "capsule" else 0
        along = (1 - caps) * radius**2 / 2 + caps * 0.4 * radius**2
        across = (1 - caps) * (radius**2 / 4 + height**2 / 12)
        across += caps * (0.4 * radius**2 + height**2 / 4 + 3 * height * radius / 8)
        moments = np.stack([across, across, along], axis=-1)
    return np.asarray((moments * spin**2).sum(axis=-1))
