"""A robot's file as links and joints that `Body` and `Hinge` can declare."""

import keyword
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.assets.numbers import as_tensor, as_triangles, as_vector
from butfor.model.assets.robot_files import LEAST_MASS, URDF_VISUAL_GROUP, RobotFile, read_robot_file
from butfor.model.assets.robot_motors import couplings, passive_settings, require_joint_actuators, servo_settings
from butfor.model.language.shapes import Shape
from butfor.model.world import JointKind, Part, PartKind, Vector

_WORLD_BODY = 0
_MJCF_SHOWN_GROUPS = (0, 1, 2)
"""The geom groups that MuJoCo's viewer shows at first."""

_SIZE_FACTORS: dict[PartKind, Vector] = {
    "box": (2, 2, 2),
    "cylinder": (1, 2, 0),
    "capsule": (1, 2, 0),
    "sphere": (1, 0, 0),
}
"""From MuJoCo's sizes, which are radii and half lengths, to those of a `Part`."""

_NO_SHAPE = Shape(
    "compound",
    parts=(Part("sphere", (1e-3, 0, 0), collides=False, visible=False),),
    inertia=as_tensor(1e-4 * np.eye(3)),
)
"""Stands in for the shape of a link that has none, since a compound needs a part."""


class Mimicry(NamedTuple):
    """Says that a joint's angle is `offset + ratio` times that of the joint named `leader`."""

    leader: str
    offset: float
    ratio: float


@dataclass(frozen=True)
class RobotJoint:
    """The joint from which a link hangs.

    Attributes:
        anchor: A point on its axis, in the link's frame.
        axis: In the link's frame.
        settings: Keywords of `Hinge`.
        servo: The keywords that replace those if the robot has motors.
    """

    name: str
    kind: JointKind = "fixed"
    anchor: Vector = (0, 0, 0)
    axis: Vector = (0, 0, 1)
    settings: dict[str, float] = field(default_factory=dict)
    servo: dict[str, float] = field(default_factory=dict)
    mimics: Mimicry | None = None


@dataclass(frozen=True)
class RobotLink:
    """One rigid body of a robot.

    Attributes:
        settings: Keywords of `Body`.
        position: Its centre of mass in the file's frame, with every joint at zero.
        rotation: Its orientation there.
        parent: The name of the link that carries it, or empty for the world.
        free: Whether the file gives it a free joint.
    """

    name: str
    shape: Shape
    settings: dict[str, Any]
    position: Floats
    rotation: Rotation
    parent: str = ""
    joint: RobotJoint | None = None
    free: bool = False


def read_links(file: Path, reserved: Iterable[str]) -> list[RobotLink]:
    """Return a file's links, parents first. Links and joints get distinct names, none of them `reserved`."""
    try:
        source = read_robot_file(file)
        _require_supported(source.model)
        return _LinkReader(source, reserved).links()
    except InputError as error:
        raise InputError(f"cannot use {file}: {error}") from None


def _require_supported(model: mujoco.MjModel) -> None:
    for count, things in ((model.ntendon, "tendons"), (model.nflex, "soft bodies"), (model.nplugin, "plugins")):
        if count:
            raise InputError(f"it has {things}, and only rigid links and joints are simulated; remove them")
    ball_joints = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_BALL)
    if len(ball_joints):
        name = model.joint(ball_joints[0]).name or "one joint"
        raise InputError(f"{name} is a ball joint; replace it with three hinges")
    require_joint_actuators(model)


def _rotation(quaternion: Floats) -> Rotation:
    return Rotation.from_quat(quaternion, scalar_first=True)


class _LinkReader:
    """Reads one compiled model. `body`, `joint` and `geom` are MuJoCo's indices throughout."""

    def __init__(self, source: RobotFile, reserved: Iterable[str]) -> None:
        model = source.model
        self.model = model
        self.is_urdf = source.is_urdf
        self.taken_names = set(reserved)
        self.moving_joints = np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_FREE).tolist()

        self.zero_pose = mujoco.MjData(model)
        self.zero_pose.qpos[model.jnt_qposadr[self.moving_joints]] = 0
        mujoco.mj_kinematics(model, self.zero_pose)

        self.link_names = [
            self._new_name(model.body(body).name or f"link{body}", "link") for body in range(model.nbody)
        ]
        self.joint_names = {
            joint: self._new_name(model.joint(joint).name or f"joint{joint}", "joint") for joint in self.moving_joints
        }
        self.couplings = couplings(model)

    def links(self) -> list[RobotLink]:
        found = []
        world = self._link(_WORLD_BODY)
        if world.shape.parts != _NO_SHAPE.parts:
            found.append(world)
        for body in range(_WORLD_BODY + 1, self.model.nbody):
            found += self._jointed_links(body)
        if not found:
            raise InputError("it has no links")
        return found

    def _jointed_links(self, body: int) -> list[RobotLink]:
        """Return a body's link with its parent and its joint, after any links that its further joints need."""
        link = self._link(body)
        parent_body = self.model.body_parentid[body]
        parent = "" if parent_body == _WORLD_BODY else self.link_names[parent_body]
        joints = [self._joint(joint, link) for joint in self.moving_joints if self.model.jnt_bodyid[joint] == body]
        if not joints and not parent:
            return [replace(link, free=bool(self.model.body_jntnum[body]))]
        if not joints:
            return [replace(link, parent=parent, joint=RobotJoint(self._new_name(f"{link.name}_weld", "joint")))]

        # A body hangs from one joint, so a massless link goes between each two of a link's joints.
        *inner_joints, last_joint = joints
        chain = []
        for joint in inner_joints:
            name = self._new_name(f"{joint.name}_link", "link")
            chain.append(RobotLink(name, _NO_SHAPE, {"mass": LEAST_MASS}, link.position, link.rotation, parent, joint))
            parent = name
        return [*chain, replace(link, parent=parent, joint=last_joint)]

    def _new_name(self, written: str, kind: str) -> str:
        """Return an unused Python identifier that is close to a name in the file, of a "link" or a "joint"."""
        name = re.sub(r"\W", "_", unicodedata.normalize("NFKD", written), flags=re.ASCII)
        if not name[0].isalpha():
            name = f"{kind}_{name}"
        while name in self.taken_names or keyword.iskeyword(name):
            name += f"_{kind}"
        self.taken_names.add(name)
        return name

    def _joint(self, joint: int, child: RobotLink) -> RobotJoint:
        name = self.joint_names[joint]
        kind: JointKind = "hinge" if self.model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE else "slider"
        servo = servo_settings(self.model, joint, kind, is_urdf=self.is_urdf)
        in_file_frame = [self.zero_pose.xanchor[joint] - child.position, self.zero_pose.xaxis[joint]]
        anchor, axis = child.rotation.inv().apply(in_file_frame)

        mimics = None
        coupling = self.couplings.get(joint)
        if coupling is not None:
            if not servo.get("stiffness") or coupling.leader in self.couplings:
                raise InputError(
                    f"joint {name} mimics another, which needs a servo to make it follow and a leader that mimics "
                    "nothing; give it an effort limit or a position actuator, or remove the coupling"
                )
            mimics = Mimicry(self.joint_names[coupling.leader], coupling.offset, coupling.ratio)
        settings = passive_settings(self.model, joint)
        return RobotJoint(name, kind, as_vector(anchor), as_vector(axis), settings, servo, mimics)

    def _link(self, body: int) -> RobotLink:
        """Return a body's link, as yet without a parent or a joint."""
        model = self.model
        # A plane is the file's scenery, and no part of a robot.
        geoms = np.flatnonzero((model.geom_bodyid == body) & (model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE)).tolist()
        colliding = [geom for geom in geoms if self._collides(geom)]
        shown = [geom for geom in geoms if self._is_shown(geom)] or colliding
        parts = tuple(
            self._part(geom, collides=geom in colliding, visible=geom in shown)
            for geom in geoms
            if geom in colliding or geom in shown
        )
        shape = Shape("compound", parts=parts or _NO_SHAPE.parts, inertia=self._inertia_per_kilogram(body))

        settings: dict[str, Any] = {"mass": max(model.body_mass[body], LEAST_MASS)}
        if shown:
            largest = max(shown, key=lambda geom: model.geom_rbound[geom])
            *color, _alpha = self._rgba(largest).clip(0, 1)
            settings["color"] = as_vector(color)
        if colliding and not self.is_urdf:
            sliding_friction, *_ = model.geom_friction[colliding[0]]
            settings["friction"] = sliding_friction
        rotation = _rotation(self.zero_pose.xquat[body])
        return RobotLink(self.link_names[body], shape, settings, self.zero_pose.xipos[body], rotation)

    def _inertia_per_kilogram(self, body: int) -> tuple[Vector, ...]:
        mass = self.model.body_mass[body]
        if not mass > LEAST_MASS:
            return _NO_SHAPE.inertia
        principal_axes = _rotation(self.model.body_iquat[body]).as_matrix()
        return as_tensor((principal_axes * self.model.body_inertia[body]) @ principal_axes.T / mass)

    def _collides(self, geom: int) -> bool:
        model = self.model
        in_explicit_pair = geom in model.pair_geom1 or geom in model.pair_geom2
        return bool(model.geom_contype[geom] or model.geom_conaffinity[geom] or in_explicit_pair)

    def _is_shown(self, geom: int) -> bool:
        groups = (URDF_VISUAL_GROUP,) if self.is_urdf else _MJCF_SHOWN_GROUPS
        *_, alpha = self._rgba(geom)
        return bool(self.model.geom_group[geom] in groups and alpha > 0)

    def _rgba(self, geom: int) -> Floats:
        material = self.model.geom_matid[geom]
        rgba: Floats = self.model.mat_rgba[material] if material >= 0 else self.model.geom_rgba[geom]
        return rgba

    def _part(self, geom: int, *, collides: bool, visible: bool) -> Part:
        model = self.model
        position = as_vector(model.geom_pos[geom] - model.body_ipos[model.geom_bodyid[geom]])
        w, x, y, z = map(float, model.geom_quat[geom])
        placed = Part("mesh", position=position, orientation=(w, x, y, z), collides=collides, visible=visible)

        kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
        size = model.geom_size[geom]
        if kind in _SIZE_FACTORS:
            return replace(placed, kind=kind, size=as_vector(size * _SIZE_FACTORS[kind]))
        if kind == "ellipsoid":
            ball = trimesh.creation.icosphere()
            return replace(placed, mesh=as_triangles(ball.vertices * size, ball.faces))
        if kind != "mesh":
            raise InputError(f"it has a shape of type {kind}; replace that with primitives or meshes")
        mesh = model.geom_dataid[geom]
        first_vertex = model.mesh_vertadr[mesh]
        first_face = model.mesh_faceadr[mesh]
        vertices = model.mesh_vert[first_vertex : first_vertex + model.mesh_vertnum[mesh]]
        faces = model.mesh_face[first_face : first_face + model.mesh_facenum[mesh]]
        return replace(placed, mesh=as_triangles(vertices, faces))
