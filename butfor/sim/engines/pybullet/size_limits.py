"""Refuse a scene that Bullet's fixed-size commands and filters have no room for."""

from collections.abc import Sequence

from butfor.errors import InputError
from butfor.model.world import World
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet.world_records import MOST_LINKS

MOST_GROUPS = 31
"""The bits of a collision group, which is a signed C `int`."""

SHARED_GROUPS = 3
"""Those for ordinary bodies, planes and slabs."""

MOST_PARTS = MOST_LINKS - 1
"""In one multibody, which may need a spare link."""


def require_room_for_rotors(count: int) -> None:
    if count > MOST_LINKS:
        raise _too_large(f"it has {count} hinges and sliders, and there is room for {MOST_LINKS}")


def require_room_for_parts(world: World, part_counts: Sequence[int]) -> None:
    """Each part of each body takes a link of its multibody, and a body without parts takes one too."""
    movable_parents = {
        joint.child: joint.parent
        for joint in world.joints
        if joint.parent != NO_BODY and not world.bodies[joint.parent].fixed
    }
    links_of_root = [0] * len(world.bodies)
    for index, solid in enumerate(world.bodies):
        if solid.fixed:
            continue
        root = index
        while root in movable_parents:
            root = movable_parents[root]
        links_of_root[root] += max(part_counts[index], 1)
        if links_of_root[root] > MOST_PARTS:
            name = world.bodies[root].name
            problem = f"'{name}' and its jointed bodies have over {MOST_PARTS} convex parts"
            raise _too_large(problem, remedy="simplify it, as by raising the tolerance of a concave Mesh")


def require_room_for_groups(count: int) -> None:
    if count > MOST_GROUPS:
        most = MOST_GROUPS - SHARED_GROUPS
        raise _too_large(f"over {most} robots, fixed parents and jointed compounds must be kept apart")


def _too_large(problem: str, remedy: str = "simplify it") -> InputError:
    return InputError(f"the scene is too large for PyBullet: {problem}; {remedy}, or use --engine mujoco")
