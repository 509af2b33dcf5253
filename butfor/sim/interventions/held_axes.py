"""Which axes of which bodies the holds of a frame act on."""

import numpy as np

from butfor.arrays import Flags
from butfor.model.scene import Scene
from butfor.sim.engines.protocol import LOAD_WIDTH
from butfor.sim.equations.loads import FORCE, TORQUE
from butfor.sim.interventions.schedule import Assignment


def held_axes(holds: list[Assignment], scene: Scene, rows: int) -> dict[int, Flags]:
    """Return, for each movable body that is held, along and about which of the world's axes [N, 6] it is."""
    held: dict[int, Flags] = {}
    for hold in holds:
        target = hold.scheduled.target
        field = scene.state[target.name]
        if field.of_joint or scene.bodies[field.index].fixed:
            continue
        all_axes = held.setdefault(field.index, np.zeros((rows, LOAD_WIDTH), bool))
        axes = all_axes[:, FORCE if field.field in ("position", "velocity") else TORQUE]
        # A quaternion's component belongs to no one axis.
        if target.component is None or field.field == "orientation":
            axes[hold.rows] = True
        else:
            axes[hold.rows, target.component] = True
    return held
