import itertools

import networkx as nx
import numpy as np
import pytest

from butfor import find_scene
from tests.running import run

springs = find_scene("springs")


def wiring(groups, balls):
    pairs = list(itertools.combinations(range(balls), 2))
    return pairs, np.array([groups[f"observational/variables/spring{i}_{j}.attached"] for i, j in pairs]).T == 1


@pytest.mark.parametrize("balls", [4, 12])
def test_a_ball_has_two_hidden_springs_on_average_and_each_episode_stores_them(balls):
    groups = run(springs(balls=balls, duration=0.1), groups=200)
    pairs, joined = wiring(groups, balls)
    assert groups["observational/valid"].all()
    assert groups.experiment.scene.variables["spring0_1.attached"].hidden
    assert 2 * joined.sum(axis=1).mean() / balls == pytest.approx(2, abs=0.1)
    edges = [(edge.source, edge.target) for edge in groups.experiment.edges]
    columns = [edges.index((f"ball{j}", f"spring{i}_{j}")) for i, j in pairs]
    assert (groups["observational/active_edges"][:, columns] == joined).all()


def test_until_balls_can_meet_a_kick_reaches_exactly_those_that_springs_connect():
    groups = run(springs(degree=1, duration=0.5), "ball0.velocity=(0,0,1)", groups=40)
    pairs, joined = wiring(groups, 5)
    touched = np.repeat(np.arange(40), groups["contacts/count"])[groups["contacts/bodies"][:, 0] > 0]
    apart = np.setdiff1d(np.arange(40), touched)
    assert len(apart) > 20
    for group in apart:
        graph = nx.Graph([(0, 0), *itertools.compress(pairs, joined[group])])
        reached = np.flatnonzero(groups["counterfactual/affected_from"][group, 0, 1:] >= 0)
        assert set(reached) == nx.node_connected_component(graph, 0)
