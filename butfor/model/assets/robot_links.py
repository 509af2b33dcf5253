"""A robot's file as links and joints that `Body` and `Hinge` can declare."""

import keyword
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.assets.meshes import Vector, tensor, triangles, vector
from butfor.model.assets.robot_files import LEAST_MASS, RobotFile, read_robot_file
from butfor.model.assets.robot_motors import couplings, joint_settings, require_joint_actuators
from butfor.model.language.shapes import Shape
from butfor.model.world import Part, PartKind

_SIZES: dict[PartKind, Vector] = {"box": (2, 2, 2), "cylinder": (1, 2, 0), "capsule": (1, 2, 0), "sphere": (1, 0, 0)}
_NOTHING = Shape(
    "compound", parts=(Part("sphere", (1e-3, 0, 0), collides=False, visible=False),), inertia=tensor(1e-4 * np.eye(3))
)


@dataclass(frozen=True)
class RobotJoint:
    """`anchor` and `axis` are in the child's frame. `mimics` is another joint's name, an offset and a ratio."""

    name: str
    kind: str = "fixed"
    anchor: Vector = (0, 0, 0)
    axis: Vector = (0, 0, 1)
    settings: dict[str, float] = field(default_factory=dict)
    servo: dict[str, float] = field(default_factory=dict)
    mimics: tuple[str, float, float] | None = None


@dataclass(frozen=True)
class RobotLink:
    """A link whose centre of mass is at `position` in the file's frame, with every joint at zero."""

    name: str
    shape: Shape
    settings: dict[str, Any]
    position: Floats
    turn: Any
    parent: str = ""
    joint: RobotJoint | None = None
    free: bool = False


def read_links(file: Path, reserved: Iterable[str]) -> list[RobotLink]:
    """Parents come before their children. Links and joints get distinct names, none of them `reserved`."""
    try:
        source = read_robot_file(file)
        _require_supported(source.model)
        return _Reader(source, set(reserved)).links()
    except InputError as error:
        raise InputError(f"cannot use {file}: {error}") from None


def _require_supported(model: Any) -> None:
    for count, things in ((model.ntendon, "tendons"), (model.nflex, "soft bodies"), (model.nplugin, "plugins")):
        if count:
            raise InputError(f"it has {things}, and only rigid links and joints are simulated; remove them")
    for joint in np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_BALL):
        raise InputError(f"{model.joint(joint).name or 'one joint'} is a ball joint; replace it with three hinges")
    require_joint_actuators(model)


def _rotation(quaternion: Floats) -> Any:
    return Rotation.from_quat(quaternion, scalar_first=True)


class _Reader:
    def __init__(self, source: RobotFile, taken: set[str]) -> None:
        self.source, self.model, self.taken = source, source.model, taken
        model, self.data = self.model, mujoco.MjData(self.model)
        self.moving = np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_FREE).tolist()
        self.data.qpos[model.jnt_qposadr[self.moving]] = 0
        mujoco.mj_kinematics(model, self.data)
        self.link_names = [self._name(model.body(body).name or f"link{body}", "link") for body in range(model.nbody)]
        self.joint_names = {at: self._name(model.joint(at).name or f"joint{at}", "joint") for at in self.moving}
        self.couplings = couplings(model)

    def links(self) -> list[RobotLink]:
        world = self._link(0)
        found = [] if world.shape.parts == _NOTHING.parts else [world]
        for body in range(1, self.model.nbody):
            link, above = self._link(body), self.model.body_parentid[body]
            parent = self.link_names[above] if above else ""
            joints = [self._joint(at, link) for at in self.moving if self.model.jnt_bodyid[at] == body]
            # A body hangs from one joint, so a massless link goes between each two of a link's joints.
            for joint in joints[:-1]:
                name = self._name(f"{joint.name}_link", "link")
                found.append(RobotLink(name, _NOTHING, {"mass": LEAST_MASS}, link.position, link.turn, parent, joint))
                parent = name
            if parent and not joints:
                joints = [RobotJoint(self._name(f"{link.name}_weld", "joint"))]
            free = not joints and bool(self.model.body_jntnum[body])
            found.append(replace(link, parent=parent, joint=joints[-1] if joints else None, free=free))
        if not found:
            raise InputError("it has no links")
        return found

    def _name(self, written: str, kind: str) -> str:
        name = re.sub(r"\W", "_", unicodedata.normalize("NFKD", written), flags=re.ASCII)
        name = name if name[0].isalpha() else f"{kind}_{name}"
        while name in self.taken or keyword.iskeyword(name):
            name += f"_{kind}"
        self.taken.add(name)
        return name

    def _joint(self, at: int, child: RobotLink) -> RobotJoint:
        kind = "hinge" if self.model.jnt_type[at] == mujoco.mjtJoint.mjJNT_HINGE else "slider"
        settings, servo = joint_settings(self.model, at, kind, self.source.is_urdf)
        anchor, axis = child.turn.inv().apply([self.data.xanchor[at] - child.position, self.data.xaxis[at]])
        joint = RobotJoint(self.joint_names[at], kind, vector(anchor), vector(axis), settings, servo)
        if at not in self.couplings:
            return joint
        leader, offset, ratio = self.couplings[at]
        if not servo.get("stiffness") or leader in self.couplings:
            raise InputError(
                f"joint {joint.name} mimics another, which needs a servo to make it follow and a leader that mimics "
                "nothing; give it an effort limit or a position actuator, or remove the coupling"
            )
        return replace(joint, mimics=(self.joint_names[leader], offset, ratio))

    def _link(self, body: int) -> RobotLink:
        model = self.model
        # A plane is the file's scenery, and no part of a robot.
        geoms = np.flatnonzero((model.geom_bodyid == body) & (model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE)).tolist()
        paired = {*model.pair_geom1, *model.pair_geom2}
        solid = [geom for geom in geoms if model.geom_contype[geom] or model.geom_conaffinity[geom] or geom in paired]
        shown = [geom for geom in geoms if model.geom_group[geom] in ((1,) if self.source.is_urdf else (0, 1, 2))]
        shown = [geom for geom in shown if self._color(geom)[3] > 0] or solid
        parts = tuple(self._part(geom, geom in solid, geom in shown) for geom in geoms if geom in (*solid, *shown))
        mass, axes = model.body_mass[body], _rotation(model.body_iquat[body]).as_matrix()
        inertia = tensor(axes * model.body_inertia[body] @ axes.T / mass) if mass > LEAST_MASS else _NOTHING.inertia
        settings = {"mass": max(mass, LEAST_MASS)}
        if shown:
            settings["color"] = vector(self._color(max(shown, key=model.geom_rbound.__getitem__))[:3].clip(0, 1))
        if solid and not self.source.is_urdf:
            settings["friction"] = model.geom_friction[solid[0], 0]
        shape = Shape("compound", parts=parts or _NOTHING.parts, inertia=inertia)
        return RobotLink(
            self.link_names[body], shape, settings, self.data.xipos[body], _rotation(self.data.xquat[body])
        )

    def _color(self, geom: int) -> Any:
        material = self.model.geom_matid[geom]
        return self.model.mat_rgba[material] if material >= 0 else self.model.geom_rgba[geom]

    def _part(self, geom: int, collides: bool, visible: bool) -> Part:
        model, size = self.model, self.model.geom_size[geom]
        position = vector(model.geom_pos[geom] - model.body_ipos[model.geom_bodyid[geom]])
        w, x, y, z = map(float, model.geom_quat[geom])
        part = Part("mesh", position=position, orientation=(w, x, y, z), collides=collides, visible=visible)
        kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
        if kind in _SIZES:
            return replace(part, kind=kind, size=vector(size * _SIZES[kind]))
        if kind == "ellipsoid":
            ball = trimesh.creation.icosphere()
            return replace(part, mesh=triangles(ball.vertices * size, ball.faces))
        if kind != "mesh":
            raise InputError(f"it has a shape of type {kind}; replace that with primitives or meshes")
        mesh = model.mesh(model.geom_dataid[geom])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        return replace(part, mesh=triangles(vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]))
