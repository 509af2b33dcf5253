"""Lay out a movable body, and all that hangs from it, as Bullet's links.

Each convex part gets a link of its own, welded to its body's first. Bullet's compound shapes will not do, since it
solves their contacts in an order that depends on the rest of the world. They also spoil its own restoring of a state:
https://github.com/bulletphysics/bullet3/issues/4387
"""

from typing import NamedTuple

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.kernels import kernel
from butfor.compiled.vectors import IDENTITY, ZERO, compose, inverse, rotate, subtract
from butfor.model.world import STATE, World
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet import shapes
from butfor.sim.engines.pybullet.bullet_bodies import BulletLink
from butfor.sim.engines.pybullet.world_records import BASE_LINK, NO_JOINT, NO_SHAPE, RecordArray, worlds_at

BASE = 0
"""The base's place in a list of links."""


class Member(NamedTuple):
    """One of the scene's bodies, and Bullet's index of its first link."""

    body: int
    link: int


@kernel
def find_joint_frames(address: int) -> None:
    """Express each joint in the frames of its two bodies, which must be in their poses at angle zero."""
    world = worlds_at(address)[0]
    for index in range(world.joint_count):
        joint = world.joints[index]
        parent_position = ZERO
        into_parent = IDENTITY
        if joint.parent != NO_BODY:
            parent_position = world.state[joint.parent].position
            into_parent = inverse(world.state[joint.parent].orientation)
        child = world.state[joint.child]
        into_child = inverse(child.orientation)

        joint.anchor_in_parent = rotate(into_parent, subtract(joint.anchor, parent_position))
        joint.child_orientation_in_parent = compose(into_parent, child.orientation)
        joint.anchor_to_child = rotate(into_child, subtract(child.position, joint.anchor))
        joint.axis_in_child = rotate(into_child, joint.axis)


class LinkTree:
    """The `links` for the body `root` and its descendants, and the `members` that they stand for, both depth first.

    A free root is the base. A root that hangs from the world or from a fixed body is a link of a static base.
    """

    def __init__(
        self,
        root: int,
        *,
        client: int,
        world: World,
        bodies: RecordArray,
        joints: RecordArray,
        state: Floats,
        sizes: Floats,
    ) -> None:
        self._client = client
        self._world = world
        self._bodies = bodies
        self._joints = joints
        self._sizes = sizes
        self.links: list[BulletLink] = []
        self.members: list[Member] = []

        if bodies["joint"][root] == NO_JOINT:
            self._add_free_body(root, state[root, STATE["orientation"]].tolist())
        else:
            static_base = BulletLink()
            # If the base is static, Bullet takes whatever is welded to the first link for static too.
            spare_first_link = BulletLink()
            self.links += [static_base, spare_first_link]
            self._add_jointed_body(root, parent=BASE)

    def _add_free_body(self, index: int, orientation: list[float]) -> None:
        body = self._bodies[index]
        first_shape = int(body["first_shape"])
        own_shapes = [first_shape + part for part in range(body["part_count"])]
        self._add_body(index, own_shapes, BulletLink(orientation=orientation))

    def _add_jointed_body(self, index: int, *, parent: int) -> None:
        joint_index = self._bodies["joint"][index]
        joint = self._joints[joint_index]
        # A link's frame is at its joint, not at its centre of mass, so it needs shapes that are shifted to match.
        centre_of_mass = joint["anchor_to_child"].tolist()
        parts = shapes.collision_parts(self._world.bodies[index], self._sizes[index].tolist())
        own_shapes = [shapes.create_shape(self._client, part, offset=centre_of_mass) for part in parts]
        placed = BulletLink(
            centre_of_mass=centre_of_mass,
            parent=parent,
            position=(joint["anchor_in_parent"] + self.links[parent].centre_of_mass).tolist(),
            orientation=joint["child_orientation_in_parent"].tolist(),
            joint_kind=self._world.joints[joint_index].kind,
            joint_axis=joint["axis_in_child"].tolist(),
        )
        self._add_body(index, own_shapes, placed)

    def _add_body(self, index: int, own_shapes: list[int], placed: BulletLink) -> None:
        """Add a link that is `placed` and has the body's mass, then its further parts, and then its children."""
        body = self._bodies[index]
        place = len(self.links)
        self.members.append(Member(body=index, link=BASE_LINK + place))

        first_shape, *further_shapes = own_shapes or [NO_SHAPE]
        first_link = placed._replace(
            shape=first_shape,
            mass=float(body["mass"]),
            inertia=body["inertia"].tolist(),
            principal_axes=body["principal_axes"].tolist(),
        )
        self.links.append(first_link)
        for shape in further_shapes:
            self.links.append(BulletLink(shape=shape, centre_of_mass=placed.centre_of_mass, parent=place))

        for child in np.flatnonzero(self._bodies["parent"] == index).tolist():
            self._add_jointed_body(child, parent=place)
