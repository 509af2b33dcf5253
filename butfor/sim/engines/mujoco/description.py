"""The tables that describe a scene to compiled code. They are the same for all of an engine's worlds."""

import dataclasses

import mujoco
import numpy as np

from butfor.arrays import Floats, Indices
from butfor.compiled.vectors import IDENTITY
from butfor.model.world import STATE, STATE_WIDTH, Solid, World
from butfor.sim.engines.inertia import principal_axes
from butfor.sim.engines.mujoco.model import build_model
from butfor.sim.engines.mujoco.native import NO_CALLBACKS
from butfor.sim.engines.mujoco.tables import HINGE, SLIDER, WELD, BodyShape, Geom, JointWiring
from butfor.sim.engines.pairs import assembly_numbers
from butfor.sim.engines.primitives import SHAPES
from butfor.sim.engines.records import Table, table_of

JOINT_KINDS = {"hinge": HINGE, "slider": SLIDER, "fixed": WELD}


def build_geom_model(world: World) -> mujoco.MjModel:
    """The scene's geoms, and last a spare box. Each is given its pose and size when it is to collide."""
    solids = (*world.bodies, Solid("slab", "box", fixed=True))
    count = len(solids)
    state = np.zeros((count, STATE_WIDTH))
    state[:, STATE["orientation"]] = IDENTITY
    placeholders = {
        "gravity": np.zeros(3),
        "size": np.ones((count, 3)),
        "friction": np.ones(count),
        "restitution": np.ones(count),
    }
    all_fixed = World(tuple(dataclasses.replace(solid, fixed=True) for solid in solids))
    return build_model(all_fixed, placeholders, state, NO_CALLBACKS)


def describe_geoms(model: mujoco.MjModel) -> Table:
    """A `Geom` for each of the model's geoms."""
    geoms = table_of(Geom, model.ngeom)
    geoms["type"] = model.geom_type
    geoms["position"] = model.geom_pos
    geoms["orientation"] = model.geom_quat
    half_sizes = model.geom_aabb[:, 3:]
    geoms["half_thickness"] = half_sizes.min(axis=1)
    return geoms


def describe_shapes(world: World, model: mujoco.MjModel) -> Table:
    """A `BodyShape` for each body, whose geoms are in `model`."""
    shapes = table_of(BodyShape, len(world.bodies))
    geom_counts = model.body_geomnum[1:-1]  # MuJoCo's first body is its world, and the last holds the spare box
    shapes["end_geom"] = np.cumsum(geom_counts)
    shapes["first_geom"] = shapes["end_geom"] - geom_counts
    shapes["shape"] = [SHAPES[solid.kind] for solid in world.bodies]
    shapes["fixed"] = [solid.fixed for solid in world.bodies]
    shapes["assembly"] = assembly_numbers(world)
    shapes["principal_axes"] = IDENTITY
    for shape, solid in zip(shapes, world.bodies, strict=True):
        if solid.kind != "compound":
            continue
        if not solid.fixed:
            shape["unit_moments"], shape["principal_axes"] = principal_axes(solid.inertia)
        # A body with no solid part still needs a size, by which to judge whether it is turning.
        shape["half_size"] = np.sqrt(shape["unit_moments"].min())
        for geom in range(shape["first_geom"], shape["end_geom"]):
            shape["half_size"] = np.maximum(shape["half_size"], _geom_extent(model, geom))
    return shapes


def _geom_extent(model: mujoco.MjModel, geom: int) -> Floats:
    """How far the box around a geom reaches from its body's origin, along each of the body's axes."""
    rotation = np.zeros((3, 3))
    mujoco.mju_quat2Mat(rotation.ravel(), model.geom_quat[geom])
    centre, half_size = model.geom_aabb[geom].reshape(2, 3)
    # A matrix product would go through BLAS, whose rounding depends on the CPU.
    centre_in_body = model.geom_pos[geom] + (rotation * centre).sum(axis=1)
    extent: Floats = abs(centre_in_body) + (abs(rotation) * half_size).sum(axis=1)
    return extent


def describe_wiring(world: World) -> Table:
    """A `JointWiring` for each joint."""
    wiring = table_of(JointWiring, len(world.joints))
    wiring["kind"] = [JOINT_KINDS[joint.kind] for joint in world.joints]
    wiring["parent"] = [joint.parent for joint in world.joints]
    wiring["child"] = [joint.child for joint in world.joints]
    return wiring


def parents_first(world: World) -> Indices:
    """The joints' indices, each after the joint that holds its parent."""
    children = {joint.child for joint in world.joints}
    order = [index for index, joint in enumerate(world.joints) if joint.parent not in children]
    for above in order:  # breadth first: the list grows as it is read
        child = world.joints[above].child
        order.extend(index for index, joint in enumerate(world.joints) if joint.parent == child)
    return np.array(order, np.int64)
