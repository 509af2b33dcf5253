"""Predicted graphs are scored against the edges that acted, among the variables that the model saw."""

import itertools
import json

import numpy as np
import pytest

import butfor as bf


@pytest.fixture(scope="module")
def springs(make):
    return make("springs", groups=30, do=(), set={"duration": 0.1, "balls": 4, "degree": 1.5})


def test_the_true_graph_scores_perfectly(chained, table):
    scores = bf.score(chained, table("source,target", "a,b", "b,d", "c,d"))
    assert scores.settings["variables"] == ["a", "b", "c", "d"]
    assert len(scores.scores) == 12
    assert all(each.value == (not each.metric.endswith("shd")) for each in scores.scores)


def test_graph_metrics_match_a_count(chained, table):
    scores = bf.score(chained, table("source,target", "b,a", "b,d", "a,c", "a,d"))
    assert scores["shd"] == 4
    assert [scores[name] for name in ("precision", "recall", "f1")] == pytest.approx([1 / 4, 1 / 3, 2 / 7])
    assert (scores["adjacency_precision"], scores["adjacency_recall"]) == pytest.approx((2 / 4, 2 / 3))


@pytest.mark.parametrize("first", ["b,a,", "a,b,undirected"])
def test_an_equivalent_graph_is_right_only_up_to_equivalence(chained, table, first):
    scores = bf.score(chained, table("source,target,type", first, "b,d", "c,d,directed"))
    assert [scores[name] for name in ("shd", "equivalence_shd", "equivalence_f1", "open_edges_oriented")] == [
        1,
        0,
        1,
        0,
    ]


def test_a_hidden_common_cause_is_no_edge(make, table):
    push = make("push", groups=2, do=(), set={"duration": 0.5})
    rows = ["source,target,type", "effort,gauge", "effort,distance", "distance,effort,confounded"]
    scores = bf.score(push, table(*rows))
    assert (scores["shd"], scores["confounded_f1"]) == (0, 1)
    assert "no score up to Markov equivalence" in str(scores)
    assert bf.score(push, table(*rows), variables=["load", "effort", "gauge", "distance"])["recall"] == 0.5


def test_lags_are_scored_where_they_are_given(make, table):
    braking = make("braking", groups=2, do=(), set={"duration": 0.2})
    for lag, distance in ((1, 0), (0, 2)):
        edges = table(
            "source,target,lag",
            f"action,lamp,{lag}",
            "speed,action,0",
            "action,speed,1",
            "gap,action,0",
            "action,gap,1",
        )
        assert bf.score(braking, edges, variables=["action", "lamp", "speed", "gap"])["shd"] == distance


@pytest.mark.parametrize(
    ("form", "header"), [("csv", ["source", "target"]), ("tigramite", ["source", "target", "lag"])]
)
def test_the_exported_graph_scores_perfectly(make, table, tmp_path, form, header):
    braking = make("braking", groups=20, set={"duration": 1})
    bf.export(braking, tmp_path / "export", form, progress=False)
    graph = json.loads((tmp_path / "export" / "graph.json").read_text())
    scores = bf.score(
        braking, table(",".join(header), *(",".join(str(e[key]) for key in header) for e in graph["edges"]))
    )
    assert (scores.settings["variables"], scores["shd"], scores["f1"]) == (list(graph["nodes"]), 0, 1)


def test_each_group_is_scored_against_its_own_wiring(springs, table):
    pairs = list(itertools.combinations(range(4), 2))
    wired = np.column_stack([springs[f"observational/variables/spring{a}_{b}.attached"] for a, b in pairs])

    def scored(wiring):
        rows = [f"{g},ball{pairs[k][0]},ball{pairs[k][1]},undirected" for g, k in np.argwhere(wiring)]
        return bf.score(springs, table("group_id,source,target,type", *rows, *map(str, range(30))), contacts=False)

    assert (scored(wired)["shd"], scored(wired)["f1"]) == (0, 1)
    shuffled = np.roll(wired, 1, axis=0)
    assert scored(shuffled)["shd"] == pytest.approx((shuffled != wired).sum(axis=1).mean())
    assert scored(shuffled).get("precision").low < wired.mean() < scored(shuffled).get("precision").high


def test_a_contact_is_an_edge_only_where_it_happens(make, table):
    dataset = make("billiards", groups=8, do=(), set={"duration": 0.3, "balls": 2})
    hit = dataset["observational/variables/last_is_hit"]
    edges = table("group_id,source,target,type", *(f"{g},ball0,ball1.position.x,undirected" for g in range(8)))
    assert 0 < hit.mean() < 1
    assert bf.score(dataset, edges, variables=["ball0", "ball1"])["precision"] == hit.mean()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["source,target", "a,bb"], "line 2: target: the graph has no variable 'bb'; did you mean 'b'"),
        (["source,target", "a,link"], "line 2: link is not among a, b, c, d"),
        (["source,target,weight", "a,b,0"], "unknown column 'weight'"),
        (["source,target,lag", "a,b,3"], "raise --max-lag"),
        (["group_id,source,target", "0,a,b"], "lack group 1, 2, 3, 4, 5 and 394 more"),
    ],
)
def test_a_wrong_edge_list_is_named(chained, table, lines, message):
    with pytest.raises(bf.InputError, match=message):
        bf.score(chained, table(*lines), variables=list("abcd"))


def test_a_path_whose_edges_never_act_in_one_episode_is_no_edge(make, table):
    @bf.scene(duration=0.1, fps=10)
    def relay(s):
        s.switch = bf.Bernoulli(0.5)
        s.a = bf.Normal(0, 1)
        s.link = np.where(s.switch, s.a, 0)
        s.b = np.where(s.switch, 0, s.link) + bf.Normal(0, 1)

    dataset = make(relay, groups=20, do=())
    assert bf.score(dataset, table("source,target"), variables=["a", "b"])["shd"] == 0
    assert bf.score(dataset, table("source,target", "a,link", "link,b"), variables=["a", "link", "b"])["shd"] == 0
