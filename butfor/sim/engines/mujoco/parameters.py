"""The parameters that a caller sets, under their names in `butfor.sim.engines.protocol`.

To add a property, add a field here and read it where it acts, as `body.<name>` or `joint.<name>`. The engine stores
it, forks it, and wakes the body when it changes. What must be derived from a body's parameters, and not only read, is
computed in `editing.derive_properties`.
"""

from butfor.compiled.vectors import Vector


class BodyParameters:
    gravity: Vector
    """The world's. Each body has a copy, so that a new value wakes it like any other."""

    present: float
    size: Vector
    mass: float
    friction: float
    restitution: float
    locked_axes: tuple[float, float, float, float, float, float]


class JointParameters:
    anchor: Vector
    axis: Vector
    attached: float
    lower: float
    upper: float
    target: float
    stiffness: float
    speed: float
    damping: float
    strength: float
    locked: float
