import numpy as np
import pytest

from butfor import find_scene
from butfor.scenes.tower import SIDE
from tests.running import run


@pytest.mark.parametrize(("blocks", "count"), [(2, 100), (4, 100), (10, 30)])
def test_about_half_of_the_towers_fall_and_they_are_those_that_statics_says(blocks, count):
    groups = run(find_scene("tower")(blocks=blocks), groups=count, contacts=False)
    x = groups["observational/position"][:, 0, 1:, 0]
    overhang = np.max([abs(x[:, i + 1 :].mean(axis=1) - x[:, i]) for i in range(blocks - 1)], axis=0) - SIDE / 2
    falls = groups["observational/variables/falls"] == 1
    clear = abs(overhang) > 0.002
    assert 0.3 < falls.mean() < 0.7
    assert (falls == (overhang > 0))[clear].all()
