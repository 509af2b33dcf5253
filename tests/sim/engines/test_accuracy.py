"""Each parameter means the same, measured thing on every engine."""

import pytest

from benchmarks.accuracy.motion import tumbling_losses
from benchmarks.accuracy.table import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_motion_matches_the_closed_form(engine, case):
    assert [reading for reading in case(engine) if not reading.error <= reading.bound] == []


def test_a_tumbling_box_gains_no_energy(engine):
    assert min(tumbling_losses(engine).values()) > -1e-3
