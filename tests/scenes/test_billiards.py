import numpy as np
import pytest

from butfor import InputError, find_scene
from butfor.scenes.billiards import LENGTH, RADIUS, WIDTH
from tests.running import run

billiards = find_scene("billiards")


@pytest.mark.parametrize("balls", [2, 12])
def test_balls_stay_on_the_table(balls):
    groups = run(billiards(balls=balls), groups=10)
    assert groups["observational/valid"].all()
    assert (abs(groups["observational/position"][:, :, 5:]) < (LENGTH / 2, WIDTH / 2, 1.5 * RADIUS)).all()


def test_a_hidden_mass_shows_only_once_its_ball_is_struck():
    groups = run(billiards, "ball1.mass=0.8", groups=10)
    assert groups.experiment.scene.variables["ball1.mass"].hidden
    moving = np.linalg.norm(groups.body("observational/velocity", "ball1"), axis=-1) > 1e-3
    struck = moving.any(axis=1)
    assert struck.mean() > 0.5
    assert (groups["counterfactual/affected_from"][struck, 0, 5] >= moving.argmax(axis=1)[struck] - 1).all()


def test_too_many_balls_are_refused():
    with pytest.raises(InputError, match="between 2 and 12"):
        billiards(balls=13)
