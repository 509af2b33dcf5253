"""The rules that the engines share, against their definitions."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor.model.world import pair_index
from butfor.sim.engines import primitives, reporting, tunnelling
from butfor.sim.engines.energy import impulse_share
from butfor.sim.engines.pairs import NO_ASSEMBLY, NO_BODY, may_collide
from butfor.sim.engines.records import Byte, CArray, struct_of

UP = (0.0, 0.0, 1.0)
DOWN = (0.0, 0.0, -1.0)


@pytest.mark.parametrize("kind", ["sphere", "box", "cylinder", "capsule"])
def test_a_primitives_extent_and_moments_match_a_grid_of_points_inside_it(kind):
    radius = 0.3
    height = 0.5
    size = (radius, height, 0.7)
    x, y, z = np.meshgrid(*[np.arange(-0.595, 0.6, 0.01)] * 3, sparse=True, indexing="ij")
    inside = {
        "sphere": x**2 + y**2 + z**2 < radius**2,
        "box": (abs(x) < size[0] / 2) & (abs(y) < size[1] / 2) & (abs(z) < size[2] / 2),
        "cylinder": (x**2 + y**2 < radius**2) & (abs(z) < height / 2),
        "capsule": x**2 + y**2 + np.maximum(abs(z) - height / 2, 0) ** 2 < radius**2,
    }[kind]
    points = np.argwhere(inside) * 0.01 - 0.595
    squares = (points**2).mean(axis=0)
    shape = primitives.SHAPES[kind]
    np.testing.assert_allclose(primitives.half_size(shape, size), points.max(axis=0), atol=0.006)
    np.testing.assert_allclose(primitives.unit_moments(shape, size), squares.sum() - squares, 5e-3)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32))
def test_the_impulse_share_is_the_largest_that_adds_no_energy(seed):
    velocity, change = np.random.default_rng(seed).normal(size=(2, 6))
    loss = -change @ velocity
    share = impulse_share(loss, change @ change, True)

    def added_energy(share):
        return np.sum((velocity + share * change) ** 2) - np.sum(velocity**2)

    assert added_energy(share) < 1e-12
    assert share == 1 or added_energy(share + 1e-6) > 0
    assert impulse_share(loss, change @ change, False) == (share if loss > 0 else 1)


@pytest.mark.parametrize(
    ("depths", "last_normal", "deepest_hold", "passed"),
    [
        ((0.0, 0.9, 0.0), UP, math.inf, True),
        ((0.0, 0.4, 0.0), UP, math.inf, False),
        ((0.6, 0.9, 0.0), UP, math.inf, False),
        ((0.0, 0.6, 0.9), UP, math.inf, False),
        ((0.0, 0.6, 0.9), DOWN, math.inf, True),
        ((0.0, 0.6, 0.9), UP, 0.8, True),
    ],
)
def test_a_passage_is_deep_and_is_not_pushed_back(depths, last_normal, deepest_hold, passed):
    sweep = tunnelling.UNSWEPT
    for sample, normal in enumerate((UP, UP, last_normal)):
        sweep = tunnelling.with_sample(sweep, sample, depths[sample], normal)
    assert tunnelling.passed_through(sweep, 1.0, depths[-1] > 0, deepest_hold) == passed


@pytest.mark.parametrize(
    ("first", "second", "collide"),
    [
        ({}, {}, True),
        ({"solid": False}, {}, False),
        ({"fixed": True}, {}, True),
        ({"fixed": True}, {"fixed": True}, False),
        ({"parent": 1}, {}, False),
        ({"parent": 2}, {"parent": 2}, True),
        ({"assembly": 0}, {"assembly": 0}, False),
        ({"assembly": 0}, {"assembly": 1}, True),
    ],
)
def test_which_pairs_collide(first, second, collide):
    free = {"solid": True, "fixed": False, "parent": NO_BODY, "assembly": NO_ASSEMBLY}
    a = SimpleNamespace(**free | first)
    b = SimpleNamespace(**free | second)
    assert may_collide(0, 1, a, b) == may_collide(1, 0, b, a) == collide


def test_impulses_add_up_by_pair_and_the_first_failure_stays():
    world = SimpleNamespace(recording=True, touched=np.zeros(6, bool), impulse=np.zeros(6), failure=[0])
    reporting.record(world, 3, 1, 0.5)
    reporting.record(world, 1, 3, 0.25)
    reporting.fail(world, reporting.OVERLAP)
    reporting.fail(world, reporting.DIVERGED)
    assert np.flatnonzero(world.touched).tolist() == [pair_index(1, 3)]
    assert world.impulse[world.touched].tolist() == [0.75]
    assert world.failure == [reporting.OVERLAP]


def test_a_class_of_fields_is_laid_out_as_c_would():
    class Example:
        flag: bool
        code: Byte
        position: tuple[float, float, float]
        numbers: CArray[float]

    expected = np.dtype([("flag", "?"), ("code", "u1"), ("position", "3f8"), ("numbers", "u8")], align=True)
    assert struct_of(Example).dtype == expected
