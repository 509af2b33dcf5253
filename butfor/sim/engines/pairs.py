"""Which pairs of bodies can be in contact."""

from typing import Protocol

from butfor.compiled.kernels import routine
from butfor.model.world import World

CONTACT_MARGIN = 1e-4
"""Bodies this close, in metres, are in contact."""

NO_BODY = -1
"""In place of a body's index: the world as a joint's parent, no parent at all, or the end of a list."""

NO_ASSEMBLY = -1


class Collidable(Protocol):
    solid: bool
    """Whether the body is present."""

    fixed: bool

    parent: int
    """The body that a live joint holds it to, or `NO_BODY`."""

    assembly: int
    """From `assembly_numbers`."""


def assembly_numbers(world: World) -> list[int]:
    """For each body, the index of the first body in its assembly, or `NO_ASSEMBLY`."""
    names = [solid.assembly for solid in world.bodies]
    return [names.index(name) if name else NO_ASSEMBLY for name in names]


@routine
def may_collide(first: int, second: int, a: Collidable, b: Collidable) -> bool:
    """Whether bodies `first` and `second`, whose records are `a` and `b`, collide if they meet."""
    if first == second or not (a.solid and b.solid):
        return False
    if a.fixed and b.fixed:
        return False
    if a.parent == second or b.parent == first:
        return False
    return a.assembly == NO_ASSEMBLY or a.assembly != b.assembly
