"""What the scheduler asks of a physics engine. An engine sees only numbers, for a batch of N worlds.

Parameters, for n worlds with B bodies and J joints, are float64 arrays by name:

| name | shape | meaning |
|---|---|---|
| gravity | [n, 3] | |
| mass, friction, restitution | [n, B] | a contact uses the geometric mean of its two bodies' values |
| size | [n, B, 3] | see `Solid`; inertia follows mass and size |
| present | [n, B] | 0 or 1. An absent body keeps its state, feels nothing and touches nothing, and its joints are off |
| anchor, axis | [n, J, 3] | world frame, with the bodies as given to `start`; the axis has length 1; never changed |
| attached | [n, J] | 0 or 1. When a joint goes off, its child carries on freely with the velocity that it had |
| lower, upper | [n, J] | limits on the angle, infinite for none |
| target, stiffness, speed, damping, strength | [n, J] | a motor; see below |

An engine whose entry in the registry `has_locks` also takes these from `change`. They are 0 at `start`.

| name | shape | meaning |
|---|---|---|
| locked_axes | [n, B, 6] | 1 where a free body may not accelerate, along and about the world's axes |
| locked | [n, J] | the same for a joint |

A motor adds `stiffness * (target - angle) + damping * (speed - velocity)`, clipped to plus or minus `strength`, which
may be infinite. It must stay stable for light links.

Every promise is bit-exact:

- A world's future depends only on the calls that named it or the world it was forked from: not on its index, on N,
  on other worlds or on an earlier `start`. Two calls of `advance` equal one that takes as many steps.
- Writing a value that a world already has changes nothing.
- A body is unaffected by another until a joint, or a contact that `touched` reports, connects them. A fixed body
  passes on only changes made to itself.
"""

from collections.abc import Mapping
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats, Indices
from butfor.model.world import World
from butfor.sim.engines.libraries import Library

Parameters = Mapping[str, Floats]

LOAD_WIDTH = 6
"""The columns of a body's load: a force and then a torque."""

UNLOCKED = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
"""The `locked_axes` of a body that has no lock."""

TOP_SPEED = 1e6
"""A faster body, in m/s or rad/s, has diverged."""

OVERLAP_TOLERANCE = 1e-3
"""How far, in metres, `start` or `change` may put one body into another, beyond the depth that it already had."""


class Engine(Protocol):
    """N independent worlds. `worlds` is always sorted and unique. One thread at a time uses an engine.

    The arrays are updated in place by each call. The caller writes only to `touched` and `impulse`, to clear them.
    """

    capacity: ClassVar[int]
    """The most worlds that one engine should be asked to hold."""

    releases_gil: ClassVar[bool]
    """Whether several engines in one process can step at once, on threads."""

    version: ClassVar[str]

    library: ClassVar[Library | None]
    """The library whose internals the engine uses, if any. Such an engine must pass `self_check` in each process."""

    state: Floats
    """[N, B, 13], fixed and absent bodies included."""

    joint_state: Floats
    """[N, J, 2]. It is zero for a fixed joint, and means nothing for a joint that is off."""

    touched: Flags
    """[N, pairs]: set for each pair that is in contact at `start` or in any step, unless both bodies are fixed."""

    impulse: Floats
    """[N, pairs]: each step adds the pair's normal impulse, in N s."""

    overlap: Floats
    """[N, B]: each movable body's deepest penetration, in metres, when it was last stepped, started or changed."""

    motor_work: Floats
    """[N, J]: the work of each joint's motor, with its spring and its damper, since `start`, in joules.

    Each step adds the motor's impulse times the mean of the joint's velocities before and after the step.
    """

    failure: NDArray[np.uint8]
    """[N]: the world's first `Failure`. A failed world takes no more steps."""

    def __init__(self, world: World, count: int, contacts: bool) -> None:
        """Make room for `count` worlds. Without `contacts`, `touched` and `impulse` need not be filled."""

    @staticmethod
    def sample_mathematics(numbers: list[float]) -> Floats:
        """The results, for numbers between 0 and 1, of each function of the C library that the engine calls."""

    def start(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        """Begin afresh, with every parameter, `state` [n, B, 13] and `joint_state` [n, J, 2].

        A joint's child is given in its pose at angle zero, and its velocity is ignored: `joint_state` moves it.
        A joint that is off from the start places its child in the same way, and then lets go.
        """

    def fork(self, sources: Indices, worlds: Indices) -> None:
        """Make each of `worlds` an exact copy of its source, in the arrays too. Sources may repeat."""

    def change(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        """Set the parameters that are given, and every entry of state that differs from the engine's own arrays.

        The rest of a body's state stays as it is, so a new orientation keeps the world-frame angular velocity. A fixed
        body can be moved and turned. A held child's own entries are ignored: it follows its parent and its joint.
        """

    def advance(self, worlds: Indices, steps: int, loads: Floats, joint_loads: Floats) -> None:
        """Take semi-implicit Euler steps under constant loads, which are indexed by world, like `state`.

        `loads` [N, B, 6] is force at the centre of mass and then torque, in the world frame. `joint_loads` is [N, J].
        """

    def close(self) -> None:
        """Free the worlds."""
