"""What all rollouts of a scene have in common: its bodies' kinds and its joints' wiring, with no equations.

Engines and the renderer know a scene only through this. Units are SI, z is up, and quaternions are w-x-y-z.
"""

from dataclasses import dataclass, replace
from typing import Literal

from butfor.arrays import Floats, Indices

Vector = tuple[float, float, float]
ShapeKind = Literal["sphere", "box", "cylinder", "capsule", "plane", "compound"]
PartKind = Literal["sphere", "box", "cylinder", "capsule", "mesh"]
JointKind = Literal["hinge", "slider", "fixed"]

SIZE_WIDTHS = {"sphere": 0, "box": 3, "cylinder": 2, "capsule": 2}
"""The primitives, each with the width of its `size` variable, where 0 is a number."""

NO_PARENT = -1
"""The parent of a joint that ties its child to the world."""

STATE = {
    "position": slice(0, 3),
    "orientation": slice(3, 7),
    "velocity": slice(7, 10),
    "angular_velocity": slice(10, 13),
}
"""The columns of a body's state. Position is the centre of mass; both velocities are in the world frame."""

STATE_WIDTH = 13

JOINT_STATE = {"angle": 0, "velocity": 1}
"""The columns of a joint's state: radians and rad/s for a hinge, metres and m/s for a slider."""


@dataclass(frozen=True, eq=False)
class Triangles:
    """A surface: `vertices` [V, 3] in metres, and `faces` [F, 3] that index them."""

    vertices: Floats
    faces: Indices


@dataclass(frozen=True)
class Part:
    """One rigid piece of a compound body, placed in that body's frame.

    A mesh collides as its convex hull, unless it has `pieces`. Those are convex, in the mesh's own frame, and were made
    to be within `tolerance` of it, as a share of the body's size.
    """

    kind: PartKind
    size: Vector = (0.0, 0.0, 0.0)
    position: Vector = (0.0, 0.0, 0.0)
    orientation: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    mesh: Triangles | None = None
    collides: bool = True
    visible: bool = True
    pieces: tuple[Triangles, ...] = ()
    tolerance: float = 0.0


@dataclass(frozen=True)
class Solid:
    """What is the same about a body in every rollout. The origin of its frame is its centre of mass.

    A primitive's `size` is a parameter, padded with zeros to three numbers: (radius) for a sphere, full lengths for a
    box, and (radius, height) for a cylinder or a capsule, both along local z. A capsule's height leaves out its caps.
    A plane is unbounded, with its normal along local z. Primitives have uniform density.

    A compound ignores `size`. It is made of `parts`, and `inertia` is its 3x3 tensor per kilogram, in its own frame.
    Bodies with the same `assembly` (a robot's name) do not collide with each other.
    """

    name: str
    kind: ShapeKind
    fixed: bool = False
    parts: tuple[Part, ...] = ()
    inertia: tuple[Vector, ...] = ()
    assembly: str = ""

    @property
    def collision_parts(self) -> list[Part]:
        """The convex parts with which a compound collides. A mesh among them stands for its hull."""
        convex: list[Part] = []
        for part in self.parts:
            if part.collides and part.pieces:
                convex += (replace(part, mesh=piece, pieces=(), visible=False) for piece in part.pieces)
            elif part.collides:
                convex.append(part)
        return convex


@dataclass(frozen=True)
class Joint:
    """A joint's wiring: indices of two bodies, with `NO_PARENT` for the world.

    Joints form a forest: a child is movable and has one joint to a parent, which may be fixed and may have any index.
    The two bodies do not collide with each other while the joint holds.
    """

    name: str
    kind: JointKind
    parent: int
    child: int

    @property
    def ends(self) -> tuple[int, ...]:
        """The indices of the bodies that it joins: the parent, unless that is the world, and the child."""
        return (self.child,) if self.parent == NO_PARENT else (self.parent, self.child)


@dataclass(frozen=True)
class World:
    """Bodies and joints in array order, and the length of a physics step in seconds."""

    bodies: tuple[Solid, ...]
    joints: tuple[Joint, ...] = ()
    step: float = 1 / 240
    substeps: int = 8

    @property
    def pair_count(self) -> int:
        return len(self.bodies) * (len(self.bodies) - 1) // 2


def can_collide(first: Solid, second: Solid) -> bool:
    """Return whether two different bodies can ever touch: one is movable, and they share no assembly.

    A joint also keeps its two bodies from colliding, but only until it breaks.
    """
    same_assembly = bool(first.assembly) and first.assembly == second.assembly
    return not same_assembly and not (first.fixed and second.fixed)


def pair_index(first: int, second: int) -> int:
    """Return the column of an unordered pair of bodies. `np.tril_indices(B, -1)` lists the pairs in this order."""
    high = max(first, second)
    low = min(first, second)
    return high * (high - 1) // 2 + low
