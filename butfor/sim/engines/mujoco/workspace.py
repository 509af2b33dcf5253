"""What an engine's worlds share: tables that describe the scene, MuJoCo's structures, and room to work in."""

import dataclasses
from typing import Any

import mujoco
import numpy as np

from butfor.compiled.vectors import UNTURNED
from butfor.model.world import STATE, STATE_WIDTH, World
from butfor.sim.engines.inertia import principal_axes
from butfor.sim.engines.mujoco import native, tables
from butfor.sim.engines.mujoco.law import IMPACT
from butfor.sim.engines.mujoco.model import build_model

JOINT_KINDS = {"hinge": tables.HINGE, "slider": tables.SLIDER, "fixed": tables.WELD}
TOUCHES_PER_GEOM = 32

SUPPORTS_PER_BODY = 6
"""An island with more touching pairs than this for each of its bodies can be held, but does not sleep."""

WIDEST_DENSE = 60
"""An island with more freedoms than this has a sparse Jacobian."""

CLOSED_FORM = True
"""Whether a single contact is solved without MuJoCo where that is possible."""


def shape_model(world: World) -> Any:
    """The scene's geoms, for collision detection, which is given each one's pose and size when it needs them."""
    count = len(world.bodies)
    state = np.zeros((count, STATE_WIDTH))
    state[:, STATE["orientation"]] = UNTURNED
    parameters = dict.fromkeys(("friction", "restitution"), np.ones(count))
    frozen = World(tuple(dataclasses.replace(solid, fixed=True) for solid in world.bodies))
    parameters |= {"gravity": np.zeros(3), "size": np.ones((count, 3))}
    return build_model(frozen, parameters, state, native.INERT)


def solver_model(freedoms: int, rows: int, entries: int) -> Any:
    """Enough free bodies whose mass matrix is the identity. An island uses as many of their freedoms as it has."""
    body = '<body><freejoint/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/></body>'
    memory = 2**20 + 64 * (freedoms**2 + entries) + 1024 * rows
    return mujoco.MjModel.from_xml_string(
        f"""<mujoco><size memory="{memory}"/><option cone="elliptic" jacobian="dense"><flag island="disable"/></option>
        {native.INERT}<worldbody>{body * (freedoms // 6 + 1)}</worldbody></mujoco>"""
    )


def describe_geoms(model: Any) -> Any:
    geoms = np.zeros(model.ngeom, tables.GEOM.dtype)
    geoms["type"], geoms["position"], geoms["orientation"] = model.geom_type, model.geom_pos, model.geom_quat
    geoms["radius"], geoms["core"] = model.geom_rbound, model.geom_aabb[:, 3:].min(axis=1)
    return geoms


def describe_bodies(world: World, model: Any) -> Any:
    kinds = np.zeros(len(world.bodies), tables.KIND.dtype)
    assemblies = [solid.assembly for solid in world.bodies]
    kinds["last_geom"] = np.cumsum(model.body_geomnum[1:])
    kinds["first_geom"], kinds["axes"] = kinds["last_geom"] - model.body_geomnum[1:], UNTURNED
    for kind, solid in zip(kinds, world.bodies, strict=True):
        kind["fixed"], kind["primitive"], kind["plane"] = solid.fixed, solid.kind != "compound", solid.kind == "plane"
        kind["assembly"] = assemblies.index(solid.assembly) if solid.assembly else -1
        if solid.kind != "compound":
            continue
        if not solid.fixed:
            kind["moments"], kind["axes"] = principal_axes(solid.inertia)
        # A body with no solid part still needs a reach, by which to judge whether it is turning.
        kind["half_size"] = np.sqrt(kind["moments"].min())
        for geom in range(kind["first_geom"], kind["last_geom"]):
            axes, (centre, half_size) = np.zeros((3, 3)), model.geom_aabb[geom].reshape(2, 3)
            mujoco.mju_quat2Mat(axes.ravel(), model.geom_quat[geom])
            reach = abs(model.geom_pos[geom] + (axes * centre).sum(axis=1)) + (abs(axes) * half_size).sum(axis=1)
            kind["half_size"] = np.maximum(kind["half_size"], reach)
    return kinds


def parents_first(world: World) -> list[int]:
    """The joints' indices, each after the joint that holds its parent."""
    held = {link.child for link in world.joints}
    order = [index for index, link in enumerate(world.joints) if link.parent not in held]
    for above in order:
        order.extend(index for index, link in enumerate(world.joints) if link.parent == world.joints[above].child)
    return order


class Workspace:
    """`work` is the `WORK` record at `address`. This object keeps alive everything that the record points to."""

    def __init__(self, world: World) -> None:
        native.check_layouts()
        bodies, joints = len(world.bodies), len(world.joints)
        shapes = shape_model(world)
        touch_room, tree_width = TOUCHES_PER_GEOM * (shapes.ngeom + 2), 6 + joints
        rows, freedoms = 3 * (touch_room + joints), 6 * sum(not solid.fixed for solid in world.bodies)
        entries = rows * max(min(freedoms, WIDEST_DENSE), 2 * tree_width)
        solver = solver_model(freedoms, rows, entries)
        poses, problem = mujoco.MjData(shapes), mujoco.MjData(solver)
        problem.M[:] = problem.qLD[:] = problem.qLDiagInv[:] = 1

        record = np.zeros(1, tables.WORK.dtype)
        self.work: Any = record[0]
        self.address: int = record.ctypes.data
        self.kept: list[Any] = [shapes, solver, poses, problem]
        self.views = [native.view(data._address, native.DATA) for data in (poses, problem)]
        self.point(
            self.work,
            step=world.step,
            body_count=bodies,
            joint_count=joints,
            pair_count=world.pair_count,
            tree_width=tree_width,
            touch_room=touch_room,
            closed_form=CLOSED_FORM,
            widest_dense=WIDEST_DENSE,
            supports_per_body=SUPPORTS_PER_BODY,
            support_room=SUPPORTS_PER_BODY * bodies,
            kinds=describe_bodies(world, shapes),
            geoms=describe_geoms(shapes),
            links=np.array([(JOINT_KINDS[j.kind], j.parent, j.child) for j in world.joints], tables.LINK.dtype),
            link_order=np.array(parents_first(world), np.int64),
            spare_bodies=np.zeros(bodies, tables.BODY.dtype),
            lows=np.zeros((3, bodies)),
            highs=np.zeros((3, bodies)),
            drifts=np.zeros(bodies, tables.DRIFT.dtype),
            touches=np.zeros(touch_room + 1, tables.TOUCH.dtype),
            impacts=np.zeros(touch_room, IMPACT.dtype),
            points=np.zeros(native.MOST_POINTS, native.POINT.dtype),
            columns=np.zeros(bodies * tree_width, tables.COLUMN.dtype),
            inertia=np.zeros(tree_width**2),
            members=np.zeros(bodies, np.int64),
            spans=np.zeros(rows, tables.SPAN.dtype),
            response=np.zeros(rows),
            solve=native.address_of("mj_fwdConstraint"),
            colliders=native.address_of("mjCOLLISIONFUNC"),
            shapes=shapes._address,
            poses=poses._address,
            solver=solver._address,
            options=solver._address + native.OPTION_OFFSET,
            problem=problem._address,
        )
        self.point(
            self.views[1],
            contact=np.zeros(touch_room, native.CONTACT.dtype),
            qfrc_smooth=problem.qacc_smooth,
            efc_J=np.zeros(entries),
            efc_J_colind=np.zeros(entries, np.int32),
            **{name: np.zeros(rows) for name in native.ROW_NUMBERS},
            **{name: np.zeros(rows, np.int32) for name in native.ROW_INTEGERS},
        )

    def point(self, record: Any, **fields: Any) -> None:
        """Set a record's fields: a number as it is, and an array as its address."""
        for name, value in fields.items():
            record[name] = value.ctypes.data if isinstance(value, np.ndarray) else value
            self.kept.append(value)
