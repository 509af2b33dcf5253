from pathlib import Path

import numpy as np
import pytest

import butfor as bf
from butfor.datasets.pixels.on_demand import draw_group
from butfor.jobs.planning.request import make_request
from butfor.scenes.factors import PARENTS, factors
from tests.running import run


@pytest.mark.parametrize("instantaneous", [False, True])
def test_factors_follow_their_parents_unless_the_label_says_that_they_were_redrawn(instantaneous):
    scene = factors(instantaneous=instantaneous)
    groups = run(scene, *scene.default_arms, groups=150)
    series = {name: groups[f"counterfactual/series/{name}"][:, 0] for name in PARENTS}
    for place, (name, parents) in enumerate(PARENTS.items()):
        fired = groups["arms/active"][:, 0, 1:, place]
        now = series[name][:, 1:]
        causes = [each[:, 1:] if instantaneous and other != name else each[:, :-1] for other, each in series.items()]
        causes = np.stack(causes, axis=-1)
        weights = [0.6 if other == name else parents.get(other, 0) for other in PARENTS]
        assert fired.mean() == pytest.approx(0.1, abs=0.015)
        assert (now - causes @ weights)[~fired].std() == pytest.approx(0.5, abs=0.02)
        assert now[fired].std() == pytest.approx(1, abs=0.08)
        assert abs(np.corrcoef(now[fired], (causes @ weights)[fired])[0, 1]) < 0.12
        assert series[name][:, 0].std() == pytest.approx(1, abs=0.2)


def test_each_factor_changes_the_picture():
    groups = run(factors(duration=0.1), *(f"{name}+=1" for name in PARENTS), groups=1)
    seen, twins = (
        draw_group(groups.experiment, lambda path: groups[path][0], kind, None, None, 0, "rgb", 64, None)["rgb"]
        for kind in ("observational", "counterfactual")
    )
    assert ((abs(twins.astype(int) - seen).max(axis=-1) > 10).sum(axis=(1, 2)) > 10).all()


def test_the_recipe_intervenes_on_every_factor():
    request = make_request(Path(bf.__file__).parents[1] / "examples/factors.yaml", {})
    assert [target.text for target in request.experiment.targets] == list(PARENTS)
