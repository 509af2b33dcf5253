import networkx as nx
import numpy as np
import pytest
from scipy import stats

from butfor import find_scene, graph_of
from tests.running import run

random_graph = find_scene("random_graph")


def dag_of(scene):
    graph = nx.DiGraph((edge.source, edge.target) for edge in graph_of(scene).edges if edge.kind == "equation")
    return graph.subgraph(name for name in graph if name[0] in "xu")


def sample(scene):
    groups = run(scene, groups=3000, contacts=False)
    return {name: groups[f"observational/variables/{name}"] for name in dag_of(scene)}


@pytest.mark.parametrize("equations", ["linear", "nonlinear"])
def test_an_arm_moves_the_balls_of_its_descendants_and_no_others(equations):
    scene = random_graph(equations=equations, confounders=2, graph_seed=3)
    groups = run(scene, *scene.default_arms, groups=5)
    dag = dag_of(scene)
    for k in range(6):
        moved = np.flatnonzero((groups["counterfactual/affected_from"][:, k, 1:] >= 0).any(axis=0))
        assert {f"x{i}" for i in moved} == nx.descendants(dag, f"x{k}") | {f"x{k}"}
        reach, x = (groups[f"observational/variables/{name}{k}"] for name in ("reach", "x"))
        np.testing.assert_allclose(reach, 0.15 * x, rtol=0.02)


def test_the_seed_alone_fixes_the_graph_and_each_hidden_confounder_has_two_children():
    plain = dag_of(random_graph(size=12))
    scene = random_graph(size=12, equations="nonlinear", confounders=3)
    assert set(plain.edges) == set(dag_of(scene).subgraph(plain).edges)
    assert set(plain.edges) != set(dag_of(random_graph(size=12, graph_seed=1)).edges)
    assert {int(source[1:]) < int(target[1:]) for source, target in plain.edges} == {True, False}
    assert [name for name in sorted(dag_of(scene)) if scene.variables[name].hidden] == ["u0", "u1", "u2"]
    assert [dag_of(scene).out_degree(f"u{k}") for k in range(3)] == [2, 2, 2]


@pytest.mark.parametrize(
    ("noise", "law"),
    [("normal", stats.norm), ("uniform", stats.uniform), ("laplace", stats.laplace), ("exponential", stats.expon)],
)
def test_a_linear_variable_is_its_parents_plus_noise_of_the_chosen_kind(noise, law):
    scene = random_graph(noise=noise, duration=1 / 30)
    values = sample(scene)
    dag = dag_of(scene)
    for name, x in values.items():
        parents = np.column_stack([np.ones_like(x), *(values[parent] for parent in dag.predecessors(name))])
        residual = stats.zscore(x - parents @ np.linalg.lstsq(parents, x)[0])
        assert stats.kstest(law.mean() + law.std() * residual, law.cdf).statistic < 0.04


@pytest.mark.parametrize("equations", ["linear", "nonlinear"])
def test_variance_does_not_grow_along_the_causal_order(equations):
    values = sample(random_graph(size=20, degree=4, equations=equations, duration=1 / 30))
    np.testing.assert_allclose([x.var() for x in values.values()], 1, atol=0.15)
