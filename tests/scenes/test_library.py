"""What every built-in scene owes its user."""

import math

import numpy as np
import pytest

from butfor import InputError, find_scene, scene_names
from butfor.model.arms.resolving import read_arms
from butfor.render import extrinsics
from tests.running import run

EXTREMES = {
    "arm": [{"blocks": 3, "strength": 50}],
    "collapse": [{"boxes": 1}, {"boxes": 4}],
    "dominoes": [{"pieces": 3}, {"pieces": 50}],
    "random_graph": [{"size": 2, "confounders": 2, "degree": 0}, {"size": 50, "noise": "laplace"}],
    "rebound": [{"distance": 0.5}],
    "springs": [{"balls": 2, "gravity": 0}, {"balls": 28}],
    "switches": [{"count": 2}, {"count": 16, "wiring": "master"}],
}
MISTAKES = {
    "arm": [{"blocks": 0}, {"strength": 0}],
    "braking": [{"policy": "mine.py:drive"}],
    "collapse": [{"boxes": 5}],
    "collision": [{"strength": math.nan}],
    "dominoes": [{"pieces": 2}],
    "pendulum": [{"damping": -1}],
    "preemption": [{"aim_error": -0.1}],
    "random_graph": [{"size": 1}, {"confounders": 7}, {"graph_seed": -1}, {"equations": "cubic"}, {"noise": "pink"}],
    "rebound": [{"distance": 3}],
    "springs": [{"balls": 1}, {"degree": -1}, {"gravity": -1}],
    "switches": [{"count": 1}, {"wiring": "parallel"}],
}


def cases(table):
    return [pytest.param(name, options, id=f"{name}-{options}") for name, each in table.items() for options in each]


@pytest.mark.parametrize("name", scene_names())
def test_a_scene_has_a_story_noise_and_outcomes_and_its_camera_sees_the_action(name):
    scene = find_scene(name)()
    assert scene.description.splitlines()[0].endswith((".", "?"))
    assert scene.outcomes and scene.default_arms
    assert any(node.op == "frame_noise" for node in scene.noise.values())

    groups = run(scene, groups=10, contacts=False)
    keys = ("position", "look_at", "field_of_view")
    position, look_at, angle = (groups[f"observational/variables/camera.{key}"][0] for key in keys)
    pose = extrinsics(position[None], look_at[None])[0]
    places = groups["observational/position"][:, :, [body.kind != "plane" for body in scene.bodies]]
    present = places[np.isfinite(places[..., 0])]
    x, y, depth = (present @ pose[:3, :3].T + pose[:3, 3]).T
    assert (np.maximum(abs(x), abs(y)) < depth * np.tan(np.radians(angle) / 2)).mean() > 0.97


@pytest.mark.parametrize(("name", "options"), cases(EXTREMES))
def test_bodies_start_apart_and_default_arms_apply_at_the_ends_of_the_options(name, options):
    scene = find_scene(name)(**options)
    assert run(find_scene(name)(**options, duration=1 / 30), groups=20)["observational/valid"].all()
    assert len(read_arms(scene.default_arms, scene)) == len(scene.default_arms)


@pytest.mark.parametrize(("name", "options"), cases(MISTAKES))
def test_a_bad_option_is_refused_by_name(name, options):
    with pytest.raises(InputError, match=r"(must be|choose).*not ") as refusal:
        find_scene(name)(**options)
    assert next(iter(options)) in str(refusal.value)
