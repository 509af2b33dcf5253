"""Which parts collide, as Bullet's groups and masks. Two parts collide if each one's mask has the other's group.

Bullet's rules for single pairs will not do: setting one clears all the contacts of both its bodies.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from butfor.model.world import World
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet.size_limits import require_room_for_groups

ShapeRole = Literal["ordinary", "plane", "slab"]


class GroupAndMask(NamedTuple):
    group: int
    mask: int


class CollisionFilter:
    """A group is one of only 31 bits, so bodies share a group unless one must be told from the rest."""

    def __init__(self, world: World, part_counts: Sequence[int]) -> None:
        self._solids = world.bodies
        self._singled_out = _bodies_to_single_out(world, part_counts)

        self._groups: list[dict[ShapeRole, int]] = []
        """For each body, the group of each role that its shapes have."""
        bits: dict[tuple[int | str, ShapeRole], int] = {}
        for index, solid in enumerate(world.bodies):
            owner = index if index in self._singled_out else solid.assembly
            roles: tuple[ShapeRole, ...] = ("plane", "slab") if solid.kind == "plane" else ("ordinary",)
            for role in roles:
                bits.setdefault((owner, role), 1 << len(bits))
            self._groups.append({role: bits[owner, role] for role in roles})
        require_room_for_groups(len(bits))

        self._planes = sum(bit for (_, role), bit in bits.items() if role == "plane")
        self._slabs = sum(bit for (_, role), bit in bits.items() if role == "slab")

    def of_shape(self, index: int, role: ShapeRole, *, is_box: bool, parent: int) -> GroupAndMask:
        """The filter for a shape of body `index`, while a joint holds that body to `parent`."""
        # A box meets a plane's slab, and any other shape the plane itself. See `shapes.SLAB`.
        if self._solids[index].fixed:
            ignored = self._planes | self._slabs
        elif is_box:
            ignored = self._planes
        else:
            ignored = self._slabs

        for relative in self._relatives(index, parent):
            ignored |= sum(self._groups[relative].values())
        return GroupAndMask(group=self._groups[index][role], mask=~ignored)

    def _relatives(self, index: int, parent: int) -> set[int]:
        """The bodies that a body must not meet, of those that Bullet would let it."""
        relatives = {index, parent} & self._singled_out
        assembly = self._solids[index].assembly
        if assembly:
            relatives |= {other for other, solid in enumerate(self._solids) if solid.assembly == assembly}
        return relatives


def _bodies_to_single_out(world: World, part_counts: Sequence[int]) -> set[int]:
    """The bodies that need a group of their own. A robot's bodies share one, which keeps them from each other.

    Bullet itself keeps a link only from its parent link. That covers neither the further links of a body of several
    parts, nor a fixed parent, which is another Bullet body.
    """
    singled_out: set[int] = set()
    for joint in world.joints:
        of_several_parts = [end for end in joint.ends if part_counts[end] > 1]
        singled_out.update(end for end in of_several_parts if not world.bodies[end].assembly)
        if joint.parent == NO_BODY:
            continue
        parent = world.bodies[joint.parent]
        in_one_robot = parent.assembly and parent.assembly == world.bodies[joint.child].assembly
        if not in_one_robot and (of_several_parts or parent.fixed):
            singled_out.add(joint.parent)
    return singled_out
