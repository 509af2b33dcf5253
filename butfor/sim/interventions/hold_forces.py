"""The force and torque that it takes to hold a body, so that what rests on it or hangs from it is held up too.

Putting a body back after each step would not do that: the body and its burden would fall together within each step.
"""

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.model.expressions.operators import cross
from butfor.model.scene import Scene
from butfor.model.world import STATE, Solid, pair_index
from butfor.sim.engines.protocol import Parameters
from butfor.sim.interventions.schedule import Order
from butfor.sim.worlds import Worlds

SPEEDS = slice(STATE["velocity"].start, STATE["angular_velocity"].stop)
BORNE = slice(2, 5)
"""What the ground bears in a grip's place: upward force and tilting torques. A split would be arbitrary."""


class Grips:
    """For each held body, [N, 6] loads. They are exactly zero for a body alone, and where a hold changes nothing."""

    def __init__(self, scene: Scene, rows: int) -> None:
        self.scene, self.rows = scene, rows
        self._applied: dict[int, Floats] = {}
        self._needed: dict[int, Floats] = {}

    def begin_frame(self, held: list[Order]) -> None:
        """Let go of what is held no longer."""
        masks: dict[int, Flags] = {}
        for setting, local in held:
            field, component = self.scene.state[setting.target.name], setting.target.component
            if not field.of_joint and not self.scene.bodies[field.index].fixed:
                mask = masks.setdefault(field.index, np.zeros((self.rows, 6), bool))
                part = mask[:, :3] if field.field in ("position", "velocity") else mask[:, 3:]
                whole = component is None or field.field == "orientation"
                part[setting.rows[local], slice(None) if whole else component] = True
        self._applied, self._needed = (
            {body: np.where(mask, old.get(body, 0.0), 0.0) for body, mask in masks.items()}
            for old in (self._applied, self._needed)
        )

    def added_to(self, loads: Floats) -> Floats:
        total = loads.copy() if self._applied else loads
        for body, applied in self._applied.items():
            total[: self.rows, body] += applied
        return total

    def tighten(self, worlds: Worlds, parameters: Parameters) -> None:
        """Learn from the velocities that the holds have just had to change."""
        assert worlds.edited
        for body, applied in self._applied.items():
            lacking = worlds.edited[0][:, body, SPEEDS] - worlds.engine.state[worlds.owner, body, SPEEDS]
            lacking *= parameters["mass"][:, body, None] / self.scene.world.step
            lacking[:, 3:] *= _least_moment(self.scene.bodies[body], parameters["size"][:, body])[:, None]
            before, now = self._needed[body], applied + lacking
            now[self._touches(worlds, body, fixed=True), BORNE] = 0.0
            if all(joint.parent != body for joint in self.scene.joints):
                now[~self._touches(worlds, body, fixed=False)] = 0.0
            # Only what two steps in a row needed is kept, or a blow would be paid back as a bounce.
            self._applied[body] = np.clip(now, np.minimum(before, 0), np.maximum(before, 0))
            self._needed[body] = now

    def _touches(self, worlds: Worlds, body: int, fixed: bool) -> Flags:
        others = [other for other, each in enumerate(self.scene.bodies) if each.fixed == fixed and other != body]
        pairs = [pair_index(body, other) for other in others]
        return np.asarray(worlds.engine.touched[:, pairs].any(axis=1))[worlds.owner]


def _least_moment(body: Solid, size: Floats) -> Floats:
    """Per kilogram, at most the moment of inertia about any axis, so that a grip never overshoots."""
    if body.kind == "compound":
        x, y, z = np.array(body.inertia)
        return np.full(1, sum(x * cross(y, z)) / ((x[0] + y[1] + z[2]) / 2) ** 2)
    squares = size * size
    if body.kind == "box":
        return np.minimum.reduce(squares + np.roll(squares, 1, axis=1), axis=1) / 12  # type: ignore[no-any-return]
    return squares[:, 0] * (0.25 if body.kind == "cylinder" else 0.4)
