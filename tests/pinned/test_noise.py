"""A seed draws what it drew in the first release, so published recipes keep their episodes."""

import pytest

from butfor import find_scene
from tests.running import run


@pytest.fixture(scope="module")
def groups():
    return run(find_scene("push"), "effort=Uniform(8,14)@Uniform(0,1)", groups=[0, 1, 10**9 - 1], seed=7, repeats=2)


def test_draws_for_an_episode(groups):
    assert groups["noise/load"].tolist() == [0.5185600938422678, 0.8223545666573845, 0.1836661045326301]
    assert groups["noise/effort"].tolist() == [0.021440259291998776, 0.185104294910443, 0.3378020122077222]


def test_draws_for_each_frame(groups):
    assert groups["noise/bumps"][:, 0].tolist() == [0.5042309443911345, 0.32016404152423517, 0.11664172979178644]
    assert groups["noise/bumps"][:, -1].tolist() == [0.7689629184338601, 0.7087287034875022, 0.5954599815105354]


def test_the_fresh_draws_of_repeats(groups):
    fresh = groups["fresh_noise/bumps"]
    assert fresh[:, 0, 0].tolist() == [0.2536268725805565, 0.44748041746977496, 0.14323707665480734]
    assert fresh[:, 1, -1].tolist() == [0.035057440748301194, 0.16275921125032589, 0.45082750378344183]


def test_an_arms_own_values_and_times(groups):
    assert groups["arms/start"].ravel().tolist() == [15, 12, 20]
    values = groups["arms/interventions/value"].ravel().tolist()
    assert values == [9.581949510834196, 10.160847393475574, 9.540708616935003]
