"""The force and torque that it takes to hold a body, so that what rests on it or hangs from it is held up too.

Putting a body back after each step would not do that: the body and its burden would fall together within each step.
So the velocity that a hold has had to take away is turned into a wrench, which acts in the steps that follow.
This serves an engine that has no locks.
"""

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.scene import Scene
from butfor.model.world import STATE, Solid, pair_index
from butfor.sim.engines.protocol import Parameters
from butfor.sim.equations.loads import TORQUE
from butfor.sim.interventions.held_axes import held_axes
from butfor.sim.interventions.schedule import Assignment
from butfor.sim.worlds import Worlds

_VELOCITIES = slice(STATE["velocity"].start, STATE["angular_velocity"].stop)
"""The columns of a body's state that match those of a wrench: linear velocity, and then angular."""

_BORNE_BY_GROUND = slice(2, 5)
"""The upward force and the two tilting torques. The ground bears all of them, since any split would be arbitrary."""


class HoldForces:
    """A wrench [N, 6] for each held body. It is exactly zero for a body alone, and where a hold changes nothing."""

    def __init__(self, scene: Scene, worlds: Worlds) -> None:
        self._scene = scene
        self._worlds = worlds
        self._applied: dict[int, Floats] = {}
        """By body, the wrench that acts in the next step."""
        self._needed: dict[int, Floats] = {}
        """By body, the wrench that would have held it through the latest step."""

    def note_edits(self) -> None:
        """Do nothing, since only a step shows what force a hold needs."""

    def begin_frame(self, holds: list[Assignment]) -> None:
        """Start a wrench of zero for each body that is newly held, and drop the components that are held no longer."""
        held = held_axes(holds, self._scene, self._worlds.count)
        self._applied = _masked(self._applied, held)
        self._needed = _masked(self._needed, held)

    def before_step(self, loads: Floats) -> Floats:
        """Return the bodies' `loads` [worlds, B, 6] plus the hold forces, and leave `loads` as they are."""
        if not self._applied:
            return loads
        total = loads.copy()
        for body, applied in self._applied.items():
            total[: self._worlds.count, body] += applied
        return total

    def update(self, parameters: Parameters) -> None:
        """Adjust the wrenches by the velocities that the holds have just had to change."""
        for body, applied in self._applied.items():
            needed = applied + self._shortfall(body, parameters)
            needed[self._touches(body, fixed=True), _BORNE_BY_GROUND] = 0.0
            if all(joint.parent != body for joint in self._scene.joints):
                unburdened = ~self._touches(body, fixed=False)
                needed[unburdened] = 0.0
            # Only what two steps in a row needed is kept, or a blow would be paid back as a bounce.
            needed_before = self._needed[body]
            self._applied[body] = np.clip(needed, np.minimum(needed_before, 0), np.maximum(needed_before, 0))
            self._needed[body] = needed

    def _shortfall(self, body: int, parameters: Parameters) -> Floats:
        """Return the further wrench [N, 6] that would have given a body its held velocities within one step."""
        worlds = self._worlds
        assert worlds.edited
        held_velocities = worlds.edited.bodies[:, body, _VELOCITIES]
        stepped_velocities = worlds.engine.state[worlds.world_of, body, _VELOCITIES]
        mass_per_step = parameters["mass"][:, body, None] / self._scene.world.step
        wrench: Floats = (held_velocities - stepped_velocities) * mass_per_step
        wrench[:, TORQUE] *= _least_moment(self._scene.bodies[body], parameters["size"][:, body])[:, None]
        return wrench

    def _touches(self, body: int, *, fixed: bool) -> Flags:
        """Return the rollouts [N] in which a body has touched a fixed body, or a movable one, during this frame."""
        others = [other for other, solid in enumerate(self._scene.bodies) if solid.fixed == fixed and other != body]
        pairs = [pair_index(body, other) for other in others]
        by_world = np.asarray(self._worlds.engine.touched[:, pairs].any(axis=1))
        return by_world[self._worlds.world_of]


def _masked(wrenches: dict[int, Floats], held: dict[int, Flags]) -> dict[int, Floats]:
    return {body: np.where(components, wrenches.get(body, 0.0), 0.0) for body, components in held.items()}


def _least_moment(body: Solid, size: Floats) -> Floats:
    """Return a lower bound on a body's moment of inertia about any axis, per kilogram, for each `size` [N, 3].

    A torque that is worked out from a lower bound never overshoots.
    """
    if body.kind == "compound":
        # The principal moments multiply to the determinant, and none is above half of the trace. LAPACK's determinant
        # would depend on the CPU.
        x, y, z = np.array(body.inertia)
        determinant = sum(x * np.cross(y, z))
        half_trace = (x[0] + y[1] + z[2]) / 2
        return np.full(1, determinant / (half_trace * half_trace))
    squares = size * size
    if body.kind == "box":
        least: Floats = (squares + np.roll(squares, 1, axis=1)).min(axis=1) / 12
        return least
    radius_squared = squares[:, 0]
    if body.kind == "cylinder":
        return radius_squared * 0.25  # A thin disc, about a diameter.
    return radius_squared * 0.4  # A sphere. A capsule's is larger about every axis.
