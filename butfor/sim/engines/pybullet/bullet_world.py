"""One world: a client, the world's records, and the Bullet bodies that stand for the scene's bodies."""

import math
import weakref
from collections.abc import Iterable

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet import body_properties, motor_constraints, settings, state_transfer
from butfor.sim.engines.pybullet.bounces import RESTITUTION_THRESHOLD_STEPS
from butfor.sim.engines.pybullet.bullet_bodies import (
    BulletLink,
    create_multibody,
    create_rigid_body,
    remove_bullet_body,
    set_collision_filter,
)
from butfor.sim.engines.pybullet.c_interface import give_back_client, take_client
from butfor.sim.engines.pybullet.client_memory import find_state_reply
from butfor.sim.engines.pybullet.collision_filter import ShapeRole
from butfor.sim.engines.pybullet.multibodies import LinkTree
from butfor.sim.engines.pybullet.topology import BulletTopology
from butfor.sim.engines.pybullet.world_records import (
    BASE_LINK,
    CONTACTS,
    CORRECTION_LOADS,
    LINK_SLOTS,
    MOST_COORDINATES,
    NO_JOINT,
    NO_ROTOR,
    RecordArray,
)

STARTS_PER_RESET = 32
"""A reset costs as much as a short rollout, but removing a body does not free its shapes, and only a reset does.

https://github.com/bulletphysics/bullet3/issues/2086
"""


class BulletWorld:
    """`record` is the world's `BulletWorldRecord`, as an array of one. It and the states are views of the engine's."""

    def __init__(self, topology: BulletTopology, record: RecordArray, state: Floats, joint_state: Floats) -> None:
        self.topology = topology
        self.record = record
        self.address: int = record.ctypes.data
        self.state = state
        self.joint_state = joint_state
        self.parameters: dict[str, Floats] = {}

        self.client = take_client()
        weakref.finalize(self, give_back_client, self.client)
        record["client"] = self.client
        for field, address in find_state_reply(self.client)._asdict().items():
            record[field] = address

        self.bodies = topology.bodies.copy()
        self.joints = topology.joints.copy()
        self.previous_bodies = topology.bodies.copy()
        self.previous_state = state.copy()
        self._body_of_link = np.zeros((topology.most_bullet_bodies, LINK_SLOTS), np.int16)
        # The record holds only addresses, so the arrays must be kept alive here.
        self._arrays: dict[str, np.ndarray] = {
            "bodies": self.bodies,
            "joints": self.joints,
            "previous_bodies": self.previous_bodies,
            "previous_state": self.previous_state,
            "body_of_link": self._body_of_link,
            "contacts": np.zeros(1, CONTACTS.dtype),
            "vector_argument": np.zeros(4),
            "coordinates_argument": np.zeros(MOST_COORDINATES),
            "velocities_argument": np.zeros(MOST_COORDINATES),
            "all_given": np.ones(MOST_COORDINATES, np.int32),
        }
        for field, array in self._arrays.items():
            record[field] = array.ctypes.data

        self._uids_of_root: dict[int, list[int]] = {}
        self._starts = 0

    def clear(self, *, force_reset: bool) -> None:
        """Remove all bodies, ready for a new start."""
        if force_reset or self._starts % STARTS_PER_RESET == 0:
            self._reset()
        else:
            motor_constraints.remove_constraints(self.client, self.bodies, self.joints)
            self._remove(list(self._uids_of_root))
        self._starts += 1
        self.record["iterations"] = 0
        self.record["has_stepped"] = False
        self.bodies[:] = self.topology.bodies
        self.joints[:] = self.topology.joints

    def update_gravity(self) -> None:
        """Take up the gravity in `parameters`."""
        gravity = self.parameters["gravity"].tolist()
        step = self.topology.world.step
        fall_speed = math.hypot(*gravity) * step
        threshold = RESTITUTION_THRESHOLD_STEPS * fall_speed if self.topology.has_multibodies else 0.0
        split_depth = settings.STACK_DEPTH_STEPS * fall_speed * step if self.topology.has_stacks else 0.0
        self.record["gravity"] = gravity
        self.record["restitution_threshold"] = threshold
        settings.set_gravity(self.client, gravity, restitution_threshold=threshold, split_depth=split_depth)

    def update_properties(self, index: int, *, at_start: bool) -> None:
        """Take up a body's values in `parameters`. They reach Bullet when the body is next rebuilt."""
        body = self.bodies[index]
        body_properties.update_record(body, self.topology, self.parameters, index)
        keeps_its_shapes = self.topology.world.bodies[index].kind == "compound"
        if at_start or not keeps_its_shapes:
            body_properties.create_shapes(self.client, body, self.topology, self.parameters, index)

    def rebuild(self, stale: Iterable[int], *, holding: Flags, present: Flags) -> None:
        """Replace the Bullet bodies that the `stale` bodies are part of, which clears their contacts.

        `holding` [J] and `present` [B] say which joints and bodies exist from now on. The motor constraints and limits
        of all joints are made anew, even if no body is stale.
        """
        bodies = self.bodies
        stale = list(stale)
        old_roots = sorted(set(bodies["root"][stale].tolist()) - {NO_BODY})
        in_same_multibody = np.flatnonzero(np.isin(bodies["root"], old_roots)).tolist()
        affected = sorted({*stale, *in_same_multibody})

        motor_constraints.remove_constraints(self.client, bodies, self.joints)
        self._remove(old_roots)
        bodies["root"][affected] = NO_BODY
        for load in CORRECTION_LOADS:
            bodies[load][affected] = 0

        bodies["solid"] = present
        self._wire_joints(holding)
        for index in affected:
            parent = bodies["parent"][index]
            is_root = parent == NO_BODY or bodies["fixed"][parent]
            if present[index] and is_root:
                self._create(index)
        motor_constraints.add_constraints(self.client, self.record["rotors_uid"].item(), bodies, self.joints)

    def place(self, root: int) -> None:
        """Give Bullet the state of a root and of its joints, and learn where that puts the bodies that hang from it."""
        for uid in self._uids_of_root[root]:
            state_transfer.place(self.address, root, uid)

    def _reset(self) -> None:
        topology = self.topology
        settings.reset_simulation(
            self.client,
            step=topology.world.step,
            residual_threshold=topology.residual_threshold,
            erp=settings.CONTACT_ERP if topology.has_multibodies else settings.RIGID_CONTACT_ERP,
        )
        self._uids_of_root.clear()
        if topology.rotor_count:
            self.record["rotors_uid"] = motor_constraints.create_rotors(self.client, topology.rotor_count)

    def _remove(self, roots: list[int]) -> None:
        for root in roots:
            for uid in self._uids_of_root.pop(root):
                remove_bullet_body(self.client, uid)

    def _wire_joints(self, holding: Flags) -> None:
        self.joints["holding"] = holding
        children = self.joints["child"][holding]
        self.bodies["joint"] = NO_JOINT
        self.bodies["joint"][children] = np.flatnonzero(holding)
        self.bodies["parent"] = NO_BODY
        self.bodies["parent"][children] = self.joints["parent"][holding]

    def _create(self, root: int) -> None:
        if self.bodies["fixed"][root]:
            self._uids_of_root[root] = self._create_fixed(root)
        else:
            self._uids_of_root[root] = [self._create_movable(root)]
        self.place(root)

    def _create_fixed(self, index: int) -> list[int]:
        """Create a static rigid body for each of a fixed body's shapes, and return their uids."""
        body = self.bodies[index]
        body["root"] = index
        body["next_in_multibody"] = NO_BODY
        body["is_rigid_body"] = True
        roles: list[ShapeRole] = ["plane", "slab"] if body["is_plane"] else ["ordinary"] * int(body["part_count"])
        uids = []
        for shape, role in enumerate(roles, start=int(body["first_shape"])):
            uid = create_rigid_body(self.client, BulletLink(shape=shape))
            self._set_up_link(index, uid, BASE_LINK, role=role)
            uids.append(uid)
        return uids

    def _create_movable(self, root: int) -> int:
        """Create a rigid body for a lone body of one part, or else a multibody, and return its uid."""
        tree = LinkTree(
            root,
            client=self.client,
            world=self.topology.world,
            bodies=self.bodies,
            joints=self.joints,
            state=self.state,
            sizes=self.parameters["size"],
        )
        is_rigid_body = len(tree.links) == 1
        if is_rigid_body:
            uid = create_rigid_body(self.client, tree.links[0])
        else:
            uid = create_multibody(self.client, tree.links, self_collision=len(tree.members) > 1)

        dof = 0
        successors = [member.body for member in tree.members[1:]] + [NO_BODY]
        for member, successor in zip(tree.members, successors, strict=True):
            body = self.bodies[member.body]
            body["is_rigid_body"] = is_rigid_body
            body["uid"] = uid
            body["link"] = member.link
            body["root"] = root
            body["next_in_multibody"] = successor
            self._set_up_links_of(member.body, uid, member.link)
            if body["joint"] != NO_JOINT and self.joints["rotor"][body["joint"]] != NO_ROTOR:
                self.joints["dof"][body["joint"]] = dof
                dof += 1
        return uid

    def _set_up_links_of(self, index: int, uid: int, first_link: int) -> None:
        body = self.bodies[index]
        parts = slice(body["first_part"], body["first_part"] + body["part_count"])
        # A body without parts still has one link.
        boxes = self.topology.parts["is_box"][parts].tolist() or [False]
        for link, is_box in enumerate(boxes, start=first_link):
            self._set_up_link(index, uid, link, is_box=is_box)

    def _set_up_link(
        self, index: int, uid: int, link: int, *, role: ShapeRole = "ordinary", is_box: bool = False
    ) -> None:
        """Give one of a body's links its collision filter and properties, and note whose it is."""
        parent = int(self.bodies["parent"][index])
        group, mask = self.topology.collision_filter.of_shape(index, role, is_box=is_box, parent=parent)
        set_collision_filter(self.client, uid, link, group=group, mask=mask)
        body_properties.set_link_properties(self.client, uid, link, self.parameters, index)
        self._body_of_link[uid, link - BASE_LINK] = index
