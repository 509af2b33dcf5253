from typing import Any

import pytest

from butfor import Body, InputError, Normal, Sphere, Uniform, each_frame, find_scene, graph_of, previous, scene
from butfor.model.projection import node_of, project


@scene(duration=0.1)
def story(s: Any) -> None:
    s.a = Normal(0, 1)
    s.double = 2 * s.a
    s.b = s.double + Normal(0, 1)
    s.c = s.double + Normal(0, 1)
    s.drive = each_frame(Normal(0, 1))
    s.late = previous("drive", initial=0) + s.a
    s.later = previous("late", initial=0) + s.drive
    s.left = Body(Sphere(0.1), position=(0, 0, Uniform(1, 2)))
    s.right = Body(Sphere(0.1), position=(1, 0, 1))


GRAPH = graph_of(story())


def links(projection):
    return {(edge.source, edge.target, edge.lag) for edge in projection.edges}


def test_hiding_the_load_confounds_effort_and_distance():
    found = project(graph_of(find_scene("push")()), ["effort", "gauge", "distance"])
    assert {(edge.source, edge.target, edge.kind) for edge in found.edges} == {
        ("effort", "gauge", "equation"),
        ("effort", "distance", "physics"),
    }
    assert found.confounded == (("effort", "distance"),)


def test_only_noise_that_was_left_out_confounds():
    found = project(GRAPH, ["a", "b", "c"])
    assert (links(found), found.confounded) == ({("a", "b", 0), ("a", "c", 0)}, ())
    assert project(GRAPH, ["b", "c"]).confounded == (("b", "c"),)
    assert project(GRAPH, ["b", "c"], within_episode=True).confounded == ()
    assert project(GRAPH, ["late", "later"], within_episode=True).confounded == (("late", "later"),)


def test_lags_add_along_a_path():
    assert links(project(GRAPH, ["drive", "later"], max_lag=2)) == {("drive", "later", 0), ("drive", "later", 2)}
    assert links(project(GRAPH, ["drive", "later"])) == {("drive", "later", 0)}
    assert links(project(GRAPH, ["a", "later"], max_lag=0)) == {("a", "later", 1)}


def test_edges_that_do_not_act_in_an_episode_are_cut():
    active = [edge.target != "b" for edge in GRAPH.edges if edge.kind == "equation"]
    assert links(project(GRAPH, ["a", "b", "c"], active)) == {("a", "c", 0)}
    own = {("left", "left", 1), ("right", "right", 1)}
    assert links(project(GRAPH, ["left", "right"], touched=[])) == own
    assert links(project(GRAPH, ["left", "right"], touched=[("right", "left")])) - own == {
        ("left", "right", 1),
        ("right", "left", 1),
    }


def test_columns_belong_to_their_nodes():
    columns = ["left.position.x", "left.velocity", "left.mass", "left.initial_position.z", "gravity[2]", "a"]
    nodes = ["left", "left", "left.mass", "left.initial_position", "gravity", "a"]
    assert [node_of(column, GRAPH) for column in columns] == nodes
    with pytest.raises(InputError, match=r"did you mean 'left\.mass'"):
        node_of("left.mas", GRAPH)
