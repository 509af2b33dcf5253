"""A scene's bodies as an `MjModel`."""

from collections.abc import Mapping

import mujoco
import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.world import STATE, Part, Solid, World
from butfor.sim.engines.inertia import principal_axes
from butfor.sim.engines.mujoco.law import SOFTNESS
from butfor.sim.engines.pairs import CONTACT_MARGIN

GEOM_SIZE = {"box": (0.5, 0.5, 0.5), "cylinder": (1, 0.5, 0), "capsule": (1, 0.5, 0), "sphere": (1, 0, 0)}
"""MuJoCo's sizes, as multiples of butfor's."""

GEOM_MARGIN = CONTACT_MARGIN / 2
"""MuJoCo adds the margins of two geoms."""

IMPEDANCE = 1 - 3 * SOFTNESS
"""The `solimp` with which MuJoCo's own loop makes a contact about as stiff as the engine does."""


def build_model(world: World, parameters: Mapping[str, Floats], state: Floats, options: str = "") -> mujoco.MjModel:
    """Compile one world's bodies, without joints. The engine uses only its geoms, but MuJoCo can step it too.

    Body b is MuJoCo's body b + 1, and is free unless it is fixed. Its restitution is in `geom_user`.

    Args:
        world: The scene.
        parameters: One world's, with no leading axis.
        state: [B, 13].
        options: MJCF elements for the top of the model.
    """
    spec = mujoco.MjSpec.from_string(f"<mujoco>{options}</mujoco>")
    spec.nuser_geom = 1
    spec.option.timestep = world.step
    spec.option.gravity = parameters["gravity"]
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.fricmix = mujoco.mjtFricMix.mjFRICMIX_GEOMETRIC
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_WARMSTART)
    for index, solid in enumerate(world.bodies):
        body = spec.worldbody.add_body(name=f"{index} {solid.name}")
        body.pos = state[index, STATE["position"]]
        body.quat = state[index, STATE["orientation"]]
        geoms = _add_geoms(spec, body, solid, parameters["size"][index])
        for geom in geoms:
            geom.friction[0] = parameters["friction"][index]
            geom.userdata = [parameters["restitution"][index]]
            geom.margin = GEOM_MARGIN
            geom.solimp[:2] = IMPEDANCE
        if not solid.fixed:
            _make_movable(body, geoms, solid, parameters["mass"][index])
    try:
        return spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo cannot use one of the scene's shapes; mend or replace it. {error}") from error


def _add_geoms(spec: mujoco.MjSpec, body: mujoco.MjsBody, solid: Solid, size: Floats) -> list[mujoco.MjsGeom]:
    if solid.kind == "plane":
        return [body.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))]
    if solid.kind == "compound":
        return [_add_part(spec, body, part) for part in solid.collision_parts]
    return [_add_part(spec, body, Part(solid.kind, tuple(size)))]


def _add_part(spec: mujoco.MjSpec, body: mujoco.MjsBody, part: Part) -> mujoco.MjsGeom:
    geom = body.add_geom(type=getattr(mujoco.mjtGeom, f"mjGEOM_{part.kind.upper()}"))
    geom.pos = part.position
    geom.quat = part.orientation
    if part.mesh is None:
        geom.size = np.multiply(part.size, GEOM_SIZE[part.kind])
    else:
        geom.meshname = f"{body.name} {len(spec.meshes)}"
        spec.add_mesh(name=geom.meshname, uservert=part.mesh.vertices.ravel())
    return geom


def _make_movable(body: mujoco.MjsBody, geoms: list[mujoco.MjsGeom], solid: Solid, mass: float) -> None:
    body.add_freejoint()
    if solid.kind == "compound":
        body.explicitinertial = True
        body.mass = mass
        body.ipos = (0, 0, 0)
        body.inertia, body.iquat = principal_axes(np.multiply(solid.inertia, mass))
    else:
        geoms[0].mass = mass
