"""A stored scene comes back whole, and a damaged one is refused with one message."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor.errors import InputError
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import constant_value
from butfor.model.graph.causal_graph import graph_of
from butfor.model.language.bodies import Body
from butfor.model.language.decorator import scene
from butfor.model.language.forces import Force
from butfor.model.language.functions import call, final, previous, touching
from butfor.model.language.joints import Hinge
from butfor.model.language.shapes import Plane, Shape
from butfor.model.rules import require_may_run
from butfor.model.scene_json import scene_from_json, scene_to_json
from butfor.model.world import Part
from tests.model.examples import playground


@scene
def small(s):
    s.floor = Body(Plane())
    s.arm = Body(Shape("compound", parts=(Part("box", (1, 2, 3)),), inertia=((1, 0, 0), (0, 1, 0), (0, 0, 1))))
    s.pivot = Hinge(s.arm, axis=(0, 0, 1))
    s.shove = Force(s.arm, s.arm.velocity * previous("count"), stop=1, point=(1, 0, 0))
    s.count = previous("count") + touching(s.arm, s.floor) + call(abs, s.shove.x)
    s.last = final(s.count)


def stored(written):
    return json.loads(json.dumps(scene_to_json(written), allow_nan=False))


def no_mesh(digest):
    raise InputError(f"no mesh {digest}")


def places(data, path=()):
    yield path
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from places(data[key], (*path, key))


def damaged(path, value):
    data = holder = [copy.deepcopy(STORED)]
    *way, last = 0, *path
    for key in way:
        holder = holder[key]
    if value is ...:
        del holder[last]
    else:
        holder[last] = value
    return data[0] if data else None


STORED = stored(small())
NAMES = [variable["name"] for variable in STORED["equations"]]
PLACES = [path for path in places(STORED) if "value" not in path or path[-1] == "value"]
WORDS = ["nan", "inf", "", "arm", "count", "arm floor", "variable", "noise", "add", "item", "final", "factual", "mesh"]
VALUES = [..., None, -1, 0, 1, 3, 10**400, 0.5, True, [], [0], [1, 0], [[]], {}, "fixed", "joint", "body.mass", *WORDS]


@pytest.mark.parametrize("write", [playground, small])
def test_a_scene_survives_strict_json(write):
    assert scene_from_json(stored(write()), no_mesh) == write()


def test_a_called_function_is_stored_by_name_and_never_looked_up():
    assert small().functions == {"abs": abs}
    assert scene_from_json(STORED | {"functions": {"abs": "builtins.abs"}}, no_mesh).functions == {}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("bodies", 1, "inertia", 0, 0), -1),
        (("bodies", 1, "inertia", 2), ...),
        (("bodies", 1, "parts", 0, "kind"), "mesh"),
        (("bodies", 1, "parts", 0, "size", 2), "nan"),
        (("joints", 0, "parent"), 1),
        (("loads", 0, "index"), 7),
        (("equations", NAMES.index("pivot.axis")), ...),
        (("equations", 0, "equation", 0, "value"), [1.0, 1.0]),
        (("equations", 0, "equation", 0, "op"), "levitate"),
        (("equations", 0, "kind"), "body.charge"),
        (("equations", 0, "implied"), True),
        (("duration",), 1e12),
    ],
)
def test_damage_that_would_reach_an_engine_is_refused(path, value):
    with pytest.raises(InputError):
        scene_from_json(damaged(path, value), no_mesh)


def test_a_property_that_a_stored_scene_lacks_takes_its_default():
    lacking = damaged(("equations", NAMES.index("arm.friction")), ...)
    found = scene_from_json(lacking, no_mesh)
    assert constant_value(found.variables["arm.friction"].equation) == (0.5,)
    assert "arm.friction" not in Experiment(found).variables
    assert stored(found) == lacking


def test_a_stored_value_out_of_range_is_read_but_may_not_run():
    found = scene_from_json(damaged(("equations", 0, "equation", 0, "value"), [0.5]), no_mesh)
    with pytest.raises(InputError, match=r"floor\.present must be True or False, not 0\.5"):
        require_may_run(Experiment(found))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(PLACES), st.sampled_from(VALUES))
def test_a_damaged_scene_is_refused_or_is_still_a_whole_scene(path, value):
    try:
        found = scene_from_json(damaged(path, value), no_mesh)
    except InputError:
        return
    graph = graph_of(found)
    assert {name for edge in graph.edges for name in (edge.source, edge.target)} <= {node.name for node in graph.nodes}
    assert stored(scene_from_json(stored(found), no_mesh)) == stored(found)
