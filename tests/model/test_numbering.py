"""A group's rollouts are numbered observational first, then the counterfactuals, then each arm's repeats."""

import pytest

from butfor.model.numbering import RolloutNumbering


@pytest.mark.parametrize(("arms", "repeats"), [(0, 0), (0, 2), (1, 0), (3, 1), (2, 4)])
def test_numbers_and_coordinates_follow_the_stored_order(arms, repeats):
    order = [(0, -1, -1)]
    order += [(1, arm, -1) for arm in range(arms)]
    order += [(2, arm, repeat) for arm in range(arms) for repeat in range(repeats)]
    numbering = RolloutNumbering(arms, repeats)

    assert numbering.count == len(order)
    assert list(zip(*numbering.coordinates(range(len(order))), strict=True)) == order
    assert [numbering.number(arm, repeat) for _, arm, repeat in order] == list(range(len(order)))


def test_a_kinds_numbers_have_its_axes():
    numbering = RolloutNumbering(arms=3, repeats=2)
    assert numbering.numbers("observational").tolist() == 0
    assert numbering.numbers("counterfactual").tolist() == [1, 2, 3]
    assert numbering.numbers("interventional", arms=[2, 0]).tolist() == [[8, 9], [4, 5]]
