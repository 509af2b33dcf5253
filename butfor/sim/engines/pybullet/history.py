"""The loads that a world has been stepped under, kept so that a fork can be replayed.

A row of the history is a number of steps, then a `BodyLoad` for each body, then a load for each joint.
"""

from collections.abc import Callable

from butfor.arrays import Floats
from butfor.compiled.kernels import routine
from butfor.compiled.structs import pointer_to
from butfor.compiled.vectors import Vector
from butfor.sim.engines.protocol import LOAD_WIDTH
from butfor.sim.engines.pybullet.world_records import BulletWorldRecord
from butfor.sim.engines.records import CArray, struct_of

STEPS_COLUMN = 0
FIRST_LOAD_COLUMN = 1


class BodyLoad:
    """In the world frame, at the centre of mass."""

    force: Vector
    torque: Vector


_loads_at: Callable[[int], CArray[BodyLoad]] = pointer_to(struct_of(BodyLoad))


def row_width(body_count: int, joint_count: int) -> int:
    return FIRST_LOAD_COLUMN + LOAD_WIDTH * body_count + joint_count


@routine
def _row_at(world: BulletWorldRecord, row: int) -> CArray[float]:
    return world.history + row * world.history_width


@routine
def steps_in(world: BulletWorldRecord, row: int) -> int:
    return int(_row_at(world, row)[STEPS_COLUMN])


@routine
def body_loads_in(world: BulletWorldRecord, row: int) -> CArray[BodyLoad]:
    return _loads_at(int(_row_at(world, row) + FIRST_LOAD_COLUMN))


@routine
def joint_loads_in(world: BulletWorldRecord, row: int) -> CArray[float]:
    return _row_at(world, row) + (FIRST_LOAD_COLUMN + LOAD_WIDTH * world.body_count)


@routine
def _same_loads(world: BulletWorldRecord, row: int, other_row: int) -> bool:
    values = _row_at(world, row)
    other_values = _row_at(world, other_row)
    column = FIRST_LOAD_COLUMN
    while column < world.history_width and values[column] == other_values[column]:
        column += 1
    return column == world.history_width


@routine
def append(world: BulletWorldRecord, index: int, steps: int, loads: Floats, joint_loads: Floats) -> int:
    """Add steps under `loads[index]` and `joint_loads[index]` to the history, and return the row that holds them.

    If the last row has the same loads, and no change has followed it, the steps are added to that row.
    """
    row = world.history_length
    values = _row_at(world, row)
    values[STEPS_COLUMN] = steps
    for body in range(world.body_count):
        for component in range(LOAD_WIDTH):
            values[FIRST_LOAD_COLUMN + LOAD_WIDTH * body + component] = loads[index, body, component]
    for joint in range(world.joint_count):
        joint_loads_in(world, row)[joint] = joint_loads[index, joint]

    last_row = row - 1
    if last_row >= world.history_sealed and _same_loads(world, row, last_row):
        _row_at(world, last_row)[STEPS_COLUMN] += steps
        return last_row
    world.history_length += 1
    return row
