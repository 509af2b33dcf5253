"""An expression means what the same code means in NumPy, and a distribution is its inverse CDF."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from butfor.model.expressions.flattening import flatten
from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.tree import Expression, as_expression
from butfor.model.language.distributions import Bernoulli, Choice, LogUniform, Normal, Uniform
from butfor.model.language.functions import compose, rotate, rotation
from tests.model.examples import run

UNARY = "negative abs sign sqrt square floor ceil rint radians degrees sin cos tan arcsin arccos arctan tanh exp log log10 isfinite isnan"  # noqa: E501
BINARY = "add subtract multiply divide floor_divide mod power less less_equal greater greater_equal equal not_equal logical_and logical_or logical_xor arctan2 hypot minimum maximum"  # noqa: E501
FORMS = [
    *(lambda a, b, u, v, name=name: getattr(np, name)(u) for name in UNARY.split()),
    *(lambda a, b, u, v, name=name: getattr(np, name)(u, a) for name in BINARY.split()),
    *(lambda a, b, u, v, name=name: getattr(np, name)(u) for name in ("sum", "mean", "min", "max", "any", "all")),
    lambda a, b, u, v: (2 - a) * (3 / (1 + b**2)) - (-u) + 2**b - 7 % (1 + abs(a)),
    lambda a, b, u, v: np.array([1.0, 2.0, 3.0]) * a + u,
    lambda a, b, u, v: np.where((a > b) & ~(a > 1) | (b == 0), u, v),
    lambda a, b, u, v: np.clip(u, -1, 1) + np.clip(a, None, 0) + np.clip(b, 0, None),
    lambda a, b, u, v: np.cross(u, v) * np.linalg.norm(u) + u @ v + np.dot(v, v),
    lambda a, b, u, v: np.concatenate([u[:2], v[::-1]]) + u[-1],
    lambda a, b, u, v: np.stack([a, b, a]) + sum(u),
]
NUMBERS = st.sampled_from([0.0, 1.0, -1.0, 2.0]) | st.floats(-4, 4).map(lambda number: round(number, 3))


def value_of(expression, values=None, draw=0.5):
    return run(flatten(expression, lambda _: "draw"), values, draw)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.lists(NUMBERS, min_size=8, max_size=8))
def test_expressions_agree_with_numpy_whether_or_not_they_are_folded(numbers):
    numbers = np.array(numbers)
    values = {"a": numbers[0], "b": numbers[1], "u": numbers[2:5], "v": numbers[5:]}
    names = [Expression("variable", width=3 * value.ndim, name=name) for name, value in values.items()]
    for form in FORMS:
        with np.errstate(all="ignore"):
            expected = np.asarray(form(*values.values()), float)
        for arguments in (names, map(as_expression, values.values())):
            np.testing.assert_allclose(
                value_of(form(*arguments), values), expected, rtol=1e-12, atol=1e-12, strict=True
            )


def test_undefined_spreads_unless_the_result_does_not_depend_on_it():
    nan, no = Expression("variable", name="nan"), Expression("variable", name="no")
    cases = [nan > 0, ~nan, nan & ~no, nan | no, np.where(nan, 1, 2), nan & no, nan | ~no, np.where(no, nan, 2)]
    found = [value_of(case, {"nan": np.nan, "no": 0}) for case in cases]
    np.testing.assert_array_equal(found, [np.nan] * 5 + [0, 1, 2])


@pytest.mark.parametrize("draw", [1e-15, 1e-6, 0.01, 0.3, 0.5, 0.77, 0.999, 1 - 1e-12])
def test_a_distribution_is_its_inverse_cdf(draw):
    pairs = [
        (Normal(1, 2), stats.norm(1, 2)),
        (Uniform(-1, 3), stats.uniform(-1, 4)),
        (LogUniform(0.1, 10), stats.loguniform(0.1, 10)),
        (Bernoulli(0.4), stats.bernoulli(0.4)),
        (Choice([2, 3, 5, 7], p=[1, 0, 6, 1]), stats.rv_discrete(values=([2, 5, 7], [1 / 8, 6 / 8, 1 / 8]))),
    ]
    for ours, theirs in pairs:
        assert value_of(ours, draw=draw) == pytest.approx(theirs.ppf(draw), rel=1e-9)


def test_a_choice_of_vectors_keeps_each_whole():
    assert value_of(Choice([(1, 2, 3), (4, 5, 6)]), draw=0.7).tolist() == [4, 5, 6]


def test_rotations_agree_with_scipy():
    first, second = rotation((1, 2, 2), 0.9), rotation((0, -3, 4), 2.0)
    expected = Rotation.from_rotvec(np.array([1, 2, 2]) * 0.3) * Rotation.from_rotvec(np.array([0, -3, 4]) * 0.4)
    np.testing.assert_allclose(value_of(compose(first, second)), expected.as_quat(scalar_first=True))
    np.testing.assert_allclose(value_of(rotate(compose(first, second), (1, 0, 2))), expected.apply([1, 0, 2]))


@pytest.mark.parametrize("name", ["sin", "exp", "log", "tanh", "sum", "norm"])
def test_a_rollouts_bits_do_not_depend_on_its_batch(name):
    batch = np.random.default_rng(0).uniform(0.1, 9, (20, 37))
    function = OPERATORS[name].function
    alone = np.concatenate([function(batch[:, [row]]) for row in range(37)], axis=-1)
    np.testing.assert_array_equal(function(batch), alone)
    np.testing.assert_array_equal(function(np.asfortranarray(batch)), alone)
