"""A split has the sides that it had in the first release, so no test group turns into a training group."""

import pytest

import butfor
from tests.running import made


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("splits")
    return made("push", folder, groups=24, set={"duration": 0.1}, do=["effort=Uniform(8,14)", "load=1"])


def test_the_sides_of_a_split_by_shares(dataset):
    assert [side.groups(dataset).tolist() for side in butfor.split(0.5, 0.25, 0.25)] == [
        [4, 5, 7, 9, 12, 15, 16, 18, 20, 21, 22],
        [2, 6, 13, 14, 17],
        [0, 1, 3, 8, 10, 11, 19, 23],
    ]


@pytest.mark.parametrize(
    ("sides", "expected"),
    [
        (butfor.split(0.8, 0.2, seed=5), [1, 7, 10]),
        (butfor.hold_out_variable("load", low=1.6), [0, 5, 9, 11, 16, 19, 22]),
        (butfor.hold_out_target("effort", test=0.3), [0, 1, 3, 8, 10, 11, 19, 23]),
        (butfor.hold_out_dose("effort", low=11, test=0.5), [0, 1, 10, 17, 19]),
    ],
    ids=["seed", "variable", "target", "dose"],
)
def test_the_test_side(dataset, sides, expected):
    _, test = sides
    assert test.groups(dataset).tolist() == expected
