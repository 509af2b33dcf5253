import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from butfor import find_scene, graph_of
from tests.running import run

braking = find_scene("braking")


@pytest.fixture(scope="module")
def groups():
    return run(braking, braking().default_arms[0], groups=100)


def test_the_expert_never_crashes_and_ignores_the_lamp_that_copies_it(groups):
    action = groups["observational/series/action"]
    lamp = groups["observational/series/lamp"]
    assert sorted(graph_of(braking()).parents("action")) == ["gap", "speed"]
    assert not groups["observational/variables/crashed"].any()
    assert (lamp[:, 1:] == action[:, :-1]).all()
    assert (lamp == action).mean() > 0.98
    assert (groups["counterfactual/series/lamp"][:, 0] == action).mean() == pytest.approx(0.5, abs=0.03)
    assert (groups["counterfactual/affected_from"] == -1).all()


@pytest.mark.parametrize(("kind", "least", "most"), [("observational", 0.5, 1), ("counterfactual", 0, 0.1)])
def test_an_imitator_falls_for_the_lamp_unless_it_is_randomised(groups, kind, least, most):
    *seen, action = (groups[f"{kind}/series/{name}"].ravel() for name in ("gap", "speed", "lamp", "action"))
    tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(np.column_stack(seen), action)
    driven = run(braking(policy=lambda *state: tree.predict(np.column_stack(state))), groups=100, seed=1)
    assert least <= driven["observational/variables/crashed"].mean() <= most
