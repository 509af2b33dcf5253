"""A scene's bodies as an `MjModel`."""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.world import STATE, Part, World
from butfor.sim.engines.inertia import principal_axes
from butfor.sim.engines.mujoco.law import MARGIN, SOFTNESS

GEOM_SIZE = {"box": (0.5, 0.5, 0.5), "cylinder": (1, 0.5, 0), "capsule": (1, 0.5, 0), "sphere": (1, 0, 0)}
"""MuJoCo's sizes, as multiples of butfor's."""


def add_part(spec: Any, body: Any, part: Part) -> Any:
    geom = body.add_geom(type=getattr(mujoco.mjtGeom, f"mjGEOM_{part.kind.upper()}"))
    geom.pos, geom.quat = part.position, part.orientation
    if part.mesh is None:
        geom.size = np.multiply(part.size, GEOM_SIZE[part.kind])
    else:
        geom.meshname = f"{body.name} {len(spec.meshes)}"
        spec.add_mesh(name=geom.meshname, uservert=part.mesh.vertices.ravel())
    return geom


def build_model(world: World, parameters: Mapping[str, Floats], state: Floats, options: str = "") -> Any:
    """One world's bodies, without joints, from `parameters` and `state` that have no leading axis.

    Body b is MuJoCo's body b + 1, and is free unless it is fixed. Its restitution is in `geom_user`. `options` is MJCF.
    """
    spec = mujoco.MjSpec.from_string(f"<mujoco>{options}</mujoco>")
    spec.nuser_geom = 1
    spec.option.timestep, spec.option.gravity = world.step, parameters["gravity"]
    spec.option.cone, spec.option.fricmix = mujoco.mjtCone.mjCONE_ELLIPTIC, mujoco.mjtFricMix.mjFRICMIX_GEOMETRIC
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_WARMSTART)
    for index, solid in enumerate(world.bodies):
        body = spec.worldbody.add_body(name=f"{index} {solid.name}")
        body.pos, body.quat = state[index, STATE["position"]], state[index, STATE["orientation"]]
        if solid.kind == "plane":
            geoms = [body.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))]
        elif solid.kind == "compound":
            geoms = [add_part(spec, body, part) for part in solid.parts if part.collides]
        else:
            geoms = [add_part(spec, body, Part(solid.kind, tuple(parameters["size"][index])))]
        for geom in geoms:
            geom.friction[0], geom.userdata = parameters["friction"][index], [parameters["restitution"][index]]
            geom.margin, geom.solimp[:2] = MARGIN / 2, 1 - 3 * SOFTNESS
        if solid.fixed:
            continue
        body.add_freejoint()
        if solid.kind == "compound":
            body.explicitinertial, body.mass, body.ipos = True, parameters["mass"][index], (0, 0, 0)
            body.inertia, body.iquat = principal_axes(np.multiply(solid.inertia, body.mass))
        else:
            geoms[0].mass = parameters["mass"][index]
    try:
        return spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo cannot use one of the scene's shapes; mend or replace it. {error}") from error
