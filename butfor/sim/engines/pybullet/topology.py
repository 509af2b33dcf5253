"""What all the worlds of one engine have in common, because no parameter changes it."""

from collections.abc import Sequence

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.vectors import IDENTITY, ZERO
from butfor.model.geometry import part_half_size
from butfor.model.world import Part, World
from butfor.sim.engines.inertia import principal_axes
from butfor.sim.engines.pairs import NO_BODY, assembly_numbers
from butfor.sim.engines.pybullet import shapes, size_limits
from butfor.sim.engines.pybullet.collision_filter import CollisionFilter
from butfor.sim.engines.pybullet.world_records import BODY, JOINT, NO_JOINT, NO_ROTOR, PART, RecordArray

# The squared change of speed, in m²/s², at or below which Bullet's solver stops iterating.
STOP_WHEN_CONVERGED = 1e-11
STOP_WHEN_UNCHANGED = 0.0
NEVER_STOP_EARLY = -1.0


class BulletTopology:
    """A scene's bodies and joints, as the records that each world starts from. A scene too large is refused."""

    def __init__(self, world: World) -> None:
        self.world = world
        parts_of_bodies = [shapes.collision_parts(solid, size=ZERO) for solid in world.bodies]
        part_counts = [len(parts) for parts in parts_of_bodies]
        self.parts = _part_records([part for parts in parts_of_bodies for part in parts])
        self.bodies = _body_records(world, part_counts)
        self.joints = _joint_records(world)
        self.rotor_count = int(np.count_nonzero(self.joints["rotor"] != NO_ROTOR))

        self.compound_moments: dict[int, Floats] = {}
        """The principal moments per kilogram of each movable compound."""
        for index, solid in enumerate(world.bodies):
            if solid.kind == "compound" and not solid.fixed:
                moments, axes = principal_axes(np.array(solid.inertia, float))
                self.compound_moments[index] = moments
                self.bodies["principal_axes"][index] = axes

        self.has_multibodies = bool(world.joints) or any(part_counts[index] > 1 for index in self.compound_moments)
        self.has_stacks = sum(not solid.fixed and solid.kind != "sphere" for solid in world.bodies) > 1
        """Whether one movable body with a flat side could lie on another."""

        self.most_bullet_bodies = len(self.parts) + 2 * len(world.bodies) + 1
        """A bound on the uids in use: a fixed body takes one a part, a plane two, and the rotors one."""

        size_limits.require_room_for_rotors(self.rotor_count)
        size_limits.require_room_for_parts(world, part_counts)
        self.collision_filter = CollisionFilter(world, part_counts)

    @property
    def residual_threshold(self) -> float:
        """When Bullet's solver may stop. It stops for all nearby bodies at once, so a bystander must not decide."""
        movable_count = sum(not solid.fixed for solid in self.world.bodies)
        if movable_count == 1:
            return STOP_WHEN_CONVERGED
        if self.has_multibodies:
            # The multibody solver lets two changes of friction cancel, so its residual can be zero too soon.
            return NEVER_STOP_EARLY
        return STOP_WHEN_UNCHANGED


def _part_records(parts: Sequence[Part]) -> RecordArray:
    records = np.zeros(len(parts), PART.dtype)
    for record, part in zip(records, parts, strict=True):
        record["is_box"] = part.kind == "box"
        record["has_axis"] = part.kind in ("cylinder", "capsule")
        record["position"] = part.position
        record["orientation"] = part.orientation
        record["half_size"] = part_half_size(part)
    return records


def _body_records(world: World, part_counts: Sequence[int]) -> RecordArray:
    bodies = np.zeros(len(world.bodies), BODY.dtype)
    bodies["part_count"] = part_counts
    bodies["first_part"] = np.cumsum(part_counts) - part_counts
    bodies["principal_axes"] = IDENTITY
    bodies["root"] = NO_BODY
    bodies["joint"] = NO_JOINT
    bodies["parent"] = NO_BODY
    bodies["assembly"] = assembly_numbers(world)
    for body, solid in zip(bodies, world.bodies, strict=True):
        body["fixed"] = solid.fixed
        body["is_primitive"] = solid.kind not in ("compound", "plane")
        body["is_sphere"] = solid.kind == "sphere"
        body["is_plane"] = solid.kind == "plane"
    return bodies


def _joint_records(world: World) -> RecordArray:
    joints = np.zeros(len(world.joints), JOINT.dtype)
    joints["parent"] = [joint.parent for joint in world.joints]
    joints["child"] = [joint.child for joint in world.joints]
    joints["is_hinge"] = [joint.kind == "hinge" for joint in world.joints]
    hinges_and_sliders = np.flatnonzero([joint.kind != "fixed" for joint in world.joints])
    joints["rotor"] = NO_ROTOR
    joints["rotor"][hinges_and_sliders] = np.arange(len(hinges_and_sliders))
    return joints
