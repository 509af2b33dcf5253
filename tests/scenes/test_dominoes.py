import numpy as np
import pytest

from butfor import find_scene
from butfor.scenes.dominoes import HEIGHT, THICKNESS
from tests.running import run


@pytest.fixture(scope="module")
def groups():
    return run(find_scene("dominoes")(pieces=6), "domino3.present=False", "finger*=0", groups=16)


def test_the_finger_reaches_each_piece_after_the_one_before(groups):
    assert groups["observational/variables/last_fell"].all()
    assert not groups["counterfactual/variables/last_fell"][:, 1].any()
    reached = groups["counterfactual/affected_from"][:, 1, 1:]
    assert (reached[:, 0] == 1).all()
    assert (np.diff(reached) > 0).all()


def test_a_gap_stops_the_chain_if_a_falling_piece_cannot_span_it(groups):
    x = groups["observational/position"][:, 0, 1:, 0]
    gap = x[:, 4] - x[:, 2] - THICKNESS
    fell = groups["counterfactual/variables/last_fell"][:, 0] == 1
    wide = gap > 1.1 * HEIGHT
    narrow = gap < 0.9 * HEIGHT
    assert wide.any() and narrow.any()
    assert not fell[wide].any()
    assert fell[narrow].all()
