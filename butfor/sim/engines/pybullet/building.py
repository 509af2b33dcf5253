"""One world in Bullet: its tables, and the units that stand for its bodies."""

import math
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from butfor.arrays import Floats
from butfor.sim.engines.pybullet import edits, motor_constraints, shapes, tables
from butfor.sim.engines.pybullet.bounces import SLOWEST_BOUNCE
from butfor.sim.engines.pybullet.bullet_bodies import ORIGIN, Segment, create_unit, set_filter, set_surface, state_reply
from butfor.sim.engines.pybullet.layout import Layout
from butfor.sim.engines.pybullet.native import Command, give_back, take_client

WITHOUT_SOFT_BODIES = 2
STARTS_PER_RESET = 32

SETTINGS = {
    "b3PhysicsParamSetNumSolverIterations": 50,
    "b3PhysicsParamSetWarmStartingFactor": 1.0,
    # Overlap is undone by moving bodies, not by speeding them up.
    "b3PhysicsParamSetUseSplitImpulse": 1,
    "b3PhysicsParamSetSplitImpulsePenetrationThreshold": 0.0,
    "b3PhysicsParamSetDefaultContactERP": tables.RECOVERY,
    "b3PhysicsParamSetContactSlop": 1e-6,
    "b3PhysicsParameterSetDeterministicOverlappingPairs": 1,
    "b3PhysicsParamSetCollisionFilterMode": 0,
}


class Stage:
    """A client and what it holds. `work` is the world's one `WORK` record, as an array."""

    def __init__(self, layout: Layout, work: Any, state: Floats, joint_state: Floats) -> None:
        self.layout, self.work, self.state, self.joint_state = layout, work, state, joint_state
        self.address: int = work.ctypes.data
        work["client"] = self.client = take_client()
        weakref.finalize(self, give_back, self.client)
        for name, address in zip(tables.STATE_REPLY, state_reply(self.client), strict=True):
            work[name] = address
        self.bodies, self.joints = layout.bodies.copy(), layout.joints.copy()
        self.earlier_bodies, self.earlier_state = layout.bodies.copy(), state.copy()
        self.owners = np.zeros((layout.most_units, tables.MOST_LINKS + 1), np.int16)
        self.numbers, self.answers, self.ones = np.zeros(256), np.zeros(2, np.int64), np.ones(128, np.int32)
        for name in ("bodies", "joints", "earlier_bodies", "earlier_state", "owners", "numbers", "answers", "ones"):
            work[name] = getattr(self, name).ctypes.data
        self.parameters: dict[str, Floats] = {}
        self.units: dict[int, list[int]] = {}
        self.starts = 0

    def clear(self, reset: bool) -> None:
        """Remove all bodies. Only a reset frees their shapes, but it costs as much as a short rollout."""
        if self.starts % STARTS_PER_RESET and not reset:
            motor_constraints.disconnect(self.client, self.bodies, self.joints)
            self._remove(list(self.units))
        else:
            self._reset()
        self.starts += 1
        self.bodies[:], self.joints[:] = self.layout.bodies, self.layout.joints

    def _reset(self) -> None:
        command = Command(self.client, "b3InitResetSimulationCommand")
        command.set("b3InitResetSimulationSetFlags", WITHOUT_SOFT_BODIES).submit()
        command = Command(self.client, "b3InitPhysicsParamCommand")
        for name, value in SETTINGS.items():
            command.set(name, value)
        command.set("b3PhysicsParamSetSolverResidualThreshold", self.layout.residual)
        command.set("b3PhysicsParamSetTimeStep", float(self.layout.world.step)).submit()
        self.units.clear()
        if self.layout.rotor_count:
            self.work["rotors"] = motor_constraints.create_rotors(self.client, self.layout.rotor_count)

    def set_gravity(self) -> None:
        gravity = self.parameters["gravity"].tolist()
        slowest = SLOWEST_BOUNCE * math.hypot(*gravity) * self.layout.world.step * self.layout.has_trees
        self.work["gravity"], self.work["slowest_bounce"] = gravity, slowest
        command = Command(self.client, "b3InitPhysicsParamCommand").set("b3PhysicsParamSetGravity", *gravity)
        command.set("b3PhysicsParamSetRestitutionVelocityThreshold", slowest).submit()

    def fit(self, index: int, fresh: bool) -> None:
        """Take up a body's mass and size."""
        solid, body, mass = self.layout.world.bodies[index], self.bodies[index], self.parameters["mass"][index]
        parts = shapes.pieces(solid, self.parameters["size"][index].tolist())
        body["restitution"] = self.parameters["restitution"][index]
        if body["primitive"]:
            body["half_size"] = shapes.half_size(parts[0])
        if not solid.fixed:
            moments = shapes.moments(parts[0]) if body["primitive"] else self.layout.moments[index]
            body["mass"], body["inertia"] = mass, [mass * moment for moment in moments]
        if solid.kind == "plane":
            body["first_shape"], body["reach"] = shapes.create_plane(self.client), math.inf
            shapes.create_shape(self.client, shapes.SLAB)
        elif fresh or body["primitive"]:
            body["first_shape"] = min([shapes.create_shape(self.client, part) for part in parts], default=-1)
            body["reach"] = max(map(shapes.reach, parts), default=1.0)
            body["core"] = min((min(shapes.half_size(part)) for part in parts), default=math.inf)

    def rebuild(self, stale: Iterable[int], live: Any, solid: Any) -> None:
        """Replace the units of some bodies, for these live joints and present bodies. That clears their contacts."""
        bodies, joints, stale = self.bodies, self.joints, list(stale)
        leaders = set(bodies["leader"][stale].tolist()) - {-1}
        members = sorted({*stale, *np.flatnonzero(np.isin(bodies["leader"], list(leaders))).tolist()})
        motor_constraints.disconnect(self.client, bodies, joints)
        self._remove(sorted(leaders))
        joints["live"], bodies["solid"], bodies["joint"], bodies["parent"] = live, solid, -1, -1
        held = joints["child"][live]
        bodies["joint"][held], bodies["parent"][held] = np.flatnonzero(live), joints["parent"][live]
        bodies["leader"][members], bodies["owed_force"][members], bodies["owed_torque"][members] = -1, 0, 0
        for index in members:
            parent = bodies["parent"][index]
            if solid[index] and (parent < 0 or bodies["fixed"][parent]):
                self.units[index] = self._create_fixed(index) if bodies["fixed"][index] else [self._create_tree(index)]
                self.place(index)
        motor_constraints.connect(self.client, int(self.work["rotors"][0]), bodies, joints)

    def place(self, leader: int) -> None:
        for uid in self.units[leader]:
            edits.place(self.address, leader, uid)

    def _remove(self, leaders: list[int]) -> None:
        for uid in (uid for leader in leaders for uid in self.units.pop(leader)):
            Command(self.client, "b3InitRemoveBodyCommand", uid).submit()

    def _dress(self, index: int, piece: int, uid: int, link: int) -> None:
        body = self.bodies[index]
        box = bool(body["piece_count"] > piece and self.layout.pieces["box"][body["first_piece"] + piece])
        set_filter(self.client, uid, link, *self.layout.filter(index, piece, box, int(body["parent"])))
        set_surface(self.client, uid, link, self.parameters["friction"][index], self.parameters["restitution"][index])
        self.owners[uid, link + 1] = index

    def _create_fixed(self, index: int) -> list[int]:
        body, uids = self.bodies[index], []
        body["leader"], body["next_member"], body["rigid"] = index, -1, True
        for piece in range(body["piece_count"] + body["plane"]):
            uids.append(create_unit(self.client, [Segment(int(body["first_shape"]) + piece)], rigid=True))
            self._dress(index, piece, uids[-1], -1)
        return uids

    def _create_tree(self, leader: int) -> int:
        # Bullet takes a link that is welded to the first one for static if the base is, so the first is a spare.
        segments = [Segment(), Segment()] if self.bodies["joint"][leader] >= 0 else []
        members: list[int] = []
        self._grow(leader, 0, segments, members)
        rigid, freedom = len(segments) == 1, 0
        uid = create_unit(self.client, segments, rigid, self_collision=len(members) > 1)
        for index, following in zip(members, [*members[1:], -1], strict=True):
            body = self.bodies[index]
            body["uid"], body["leader"], body["next_member"], body["rigid"] = uid, leader, following, rigid
            for piece in range(max(body["piece_count"], 1)):
                self._dress(index, piece, uid, int(body["link"]) + piece)
            if body["joint"] >= 0 and self.joints["rotor"][body["joint"]] >= 0:
                self.joints["freedom"][body["joint"]], freedom = freedom, freedom + 1
        return uid

    def _grow(self, index: int, parent: int, segments: list[Segment], members: list[int]) -> None:
        """Add a body to a tree, below the segment numbered `parent`, and then what hangs from it."""
        body, own = self.bodies[index], len(segments)
        weight = float(body["mass"]), body["inertia"].tolist()
        numbers = [int(body["first_shape"]) + piece for piece in range(body["piece_count"])]
        if body["joint"] < 0:
            arm, mount = ORIGIN, {"orientation": self.state[index, 3:7].tolist()}
        else:
            joint = self.joints[body["joint"]]
            arm, pivot = joint["arm"].tolist(), joint["pivot"] + (segments[parent].centre if segments else ORIGIN)
            mount = {"position": pivot.tolist(), "orientation": joint["twist"].tolist(), "parent": parent}
            mount |= {"kind": self.layout.world.joints[body["joint"]].kind, "direction": joint["direction"].tolist()}
            parts = shapes.pieces(self.layout.world.bodies[index], self.parameters["size"][index].tolist())
            numbers = [shapes.create_shape(self.client, part, arm) for part in parts]
        body["link"] = own - 1
        members.append(index)
        segments.append(Segment(numbers[0] if numbers else -1, *weight, arm, body["axes"].tolist(), **mount))
        segments.extend(Segment(number, centre=arm, parent=own) for number in numbers[1:])
        for child in np.flatnonzero(self.bodies["parent"] == index).tolist():
            self._grow(child, own, segments, members)
