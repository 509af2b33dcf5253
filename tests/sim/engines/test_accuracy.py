"""Each parameter means the same, measured thing on every engine, and no engine drifts from the errors that it has."""

from typing import NamedTuple

import pytest

from benchmarks.accuracy.motion import tumbling_losses
from benchmarks.accuracy.rig import Reading
from benchmarks.accuracy.table import CASES


class Shortfall(NamedTuple):
    """A cell in which an engine labels a share of the worlds `invalid`, or leaves the bound `unmet`."""

    error: float = 0.0
    invalid: float = 0.0
    unmet: bool = False


MEASURED = {
    "projectile": {"mujoco": (8.9e-14, 5.2e-14), "pybullet": (8.9e-14, 5.2e-14)},
    "slide": {"mujoco": (0, 0), "pybullet": (0, 0)},
    "incline": {"mujoco": (0.00024, 0.0014), "pybullet": (0.001, 0.0014)},
    "slight_friction": {"mujoco": (0.00014,), "pybullet": (0.00014,)},
    "seams": {
        "mujoco": (2.8e-08, 1.3e-05, 0.00043),
        "pybullet": (
            Shortfall(0.035, invalid=0.33, unmet=True),
            Shortfall(0.035, invalid=0.36, unmet=True),
            Shortfall(0.86, unmet=True),
        ),
    },
    "kerb": {"mujoco": (0.099,), "pybullet": (Shortfall(0.62, unmet=True),)},
    "cradle": {"mujoco": (0.0044,), "pybullet": (Shortfall(0.071, invalid=0.58, unmet=True),)},
    "hanging_cradle": {"mujoco": (8.7e-05,), "pybullet": (Shortfall(0.043, invalid=0.5, unmet=True),)},
    "rack": {
        "mujoco": (0.0024, 0, 0),
        "pybullet": (Shortfall(0.00059, invalid=0.5), Shortfall(2.2e-16, invalid=0.5), Shortfall(4.2e-06, invalid=0.5)),
    },
    "heavy_load": {"mujoco": (0.025,), "pybullet": (Shortfall(100, unmet=True),)},
    "head_on": {"mujoco": (0.00052, 2.2e-16), "pybullet": (3.3e-16, 4.4e-16)},
    "jointed_impact": {"mujoco": (0.0077,), "pybullet": (0.0074,)},
    "drop": {"mujoco": (0.00054,), "pybullet": (3.3e-16,)},
    "oblique": {"mujoco": (0.00065, 0.054), "pybullet": (0.006, 0.0096)},
    "struck": {"mujoco": (0, 0.0036, 0.00093), "pybullet": (0, 0.0031, 0)},
    "heap_energy": {"mujoco": (0,), "pybullet": (0,)},
    "roll": {"mujoco": (1.5e-05,), "pybullet": (1.1e-05,)},
    "pendulum": {"mujoco": (2.5e-05, 3.4e-05), "pybullet": (2.5e-05, 3.4e-05)},
    "spring": {"mujoco": (7.2e-05, 0.00011), "pybullet": (7.2e-05, 0.00011)},
    "turning_ball": {"mujoco": (0.00093,), "pybullet": (0.00095,)},
    "torsion": {"mujoco": (7.5e-09,), "pybullet": (7e-09,)},
    "minute_hand": {"mujoco": (3e-07,), "pybullet": (3e-07,)},
    "vacuum": {"mujoco": (3e-16,), "pybullet": (9.5e-16,)},
    "whipping_chain": {"mujoco": (0, 0.0056), "pybullet": (Shortfall(0.2, unmet=True), Shortfall(0.52, unmet=True))},
    "tower": {"mujoco": (0,), "pybullet": (0,)},
    "thin_wall": {"mujoco": (0,), "pybullet": (0,)},
    "changed_property": {"mujoco": (0.00028,), "pybullet": (0,)},
}
"""The errors in docs/accuracy.md, for each of a case's readings in order."""

MEASURED_TUMBLING_LOSSES = {"mujoco": {2: 0, 7: 0, 24: 0}, "pybullet": {2: 0.006, 7: 0.06, 24: 0.402}}

SLACK = 2
ROUNDING = 1e-12

SHARE_OF_PROMISE = 1e-3
"""No multiple of an error of zero leaves any room, so such an error may grow to this share of its promised bound."""


def regression_bound(reading: Reading, measured: float) -> float:
    if measured == 0:
        return SHARE_OF_PROMISE * reading.bound
    return max(SLACK * measured, ROUNDING)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_motion_matches_the_closed_form(engine, case):
    for reading, measured in zip(case(engine), MEASURED[case.__name__][engine], strict=True):
        cell = measured if isinstance(measured, Shortfall) else Shortfall(measured)
        assert cell.unmet or reading.error <= reading.bound, f"{reading.quantity}: the promise is broken"
        assert reading.error <= regression_bound(reading, cell.error), f"{reading.quantity}: it was {cell.error}"
        assert round(reading.invalid, 2) <= cell.invalid, f"{reading.quantity}: more worlds are invalid"


def test_a_tumbling_box_gains_no_energy_and_loses_no_more_than_it_did(engine):
    for rate, loss in tumbling_losses(engine).items():
        assert -ROUNDING < loss <= max(SLACK * MEASURED_TUMBLING_LOSSES[engine][rate], ROUNDING)
