"""The guarantees hold for scenes and arms that nobody designed, and those are varied enough for that to mean much."""

from collections import Counter

import numpy as np
import pytest

from butfor import InputError
from butfor.model.arms.resolving import read_arms
from butfor.model.engines import DEFAULT_ENGINE
from tests.contract import promises
from tests.contract.generating import JOINTS, LIMIT, SHAPES, WEDGE, build_scene, random_example
from tests.running import ENGINES, run

FEATURES = (
    *SHAPES,
    *JOINTS,
    "chain",
    "motor",
    "limit reached",
    "contact between bodies",
    "resample all",
    "arm on a variable",
    "arm on a body's state",
    "arm on a joint's state",
    "arm on a motor",
    "arm that breaks a joint",
    "hold of a body",
    "hold of a mesh",
    "hold of a joint",
)
"""What must occur in a valid rollout. An arm counts only if it fired there and changed the motion."""


@pytest.mark.parametrize("engine", ENGINES)
def test_generated_scenes_and_arms_keep_every_guarantee(engine, tmp_path):
    # Other engines are slower.
    examples = 80 if engine == DEFAULT_ENGINE else 60
    groups = 3 if engine == DEFAULT_ENGINE else 1
    mesh_file = tmp_path / "wedge.obj"
    mesh_file.write_text(WEDGE)

    counts = Counter()
    for seed in range(examples):
        example = random_example(seed)
        try:
            counts += check_example(example, build_scene(example, mesh_file), engine, groups)
        except Exception as error:
            error.add_note(f"seed {seed}: {example}")
            raise

    assert counts["examples that ran"] >= 0.95 * examples
    assert counts["arms accepted"] >= 0.8 * counts["arms drawn"]
    assert counts["valid observational rollouts"] >= 0.95 * groups * counts["examples that ran"]
    assert counts["valid counterfactuals"] >= 0.85 * counts["counterfactuals"]
    assert counts["valid counterfactuals whose arm fired"] >= 0.65 * counts["counterfactuals"]
    assert counts["valid counterfactuals that moved"] >= 0.5 * counts["counterfactuals"]
    assert counts["valid counterfactuals"] < counts["counterfactuals"], "failures should be among what is checked"
    assert [feature for feature in FEATURES if not counts[feature]] == []


def check_example(example, scene, engine, groups):
    """Check every guarantee under the arms that are not refused, and count what happened."""
    arms = [arm for arm in example.arms if is_accepted(arm, scene)]
    counts = Counter({"arms drawn": len(example.arms), "arms accepted": len(arms)})
    if set(arms) <= {"none"}:
        return counts
    settings = {"repeats": 1, "resample": example.resample, "engine": engine}
    found = run(scene, *arms, groups=groups, **settings)
    promises.every_promise(found)
    alone_without_shortcuts = run(scene, *arms, groups=[groups - 1], share=False, contacts=False, **settings)
    promises.same_group(found, groups - 1, alone_without_shortcuts, 0)

    valid = found["counterfactual/valid"] & found["observational/valid"][:, None]
    moved = valid & (found["counterfactual/affected_from"] >= 0).any(axis=-1)
    counts["examples that ran"] = 1
    counts["valid observational rollouts"] = found["observational/valid"].sum()
    counts["counterfactuals"] = valid.size
    counts["valid counterfactuals"] = valid.sum()
    counts["valid counterfactuals whose arm fired"] = (valid & (found["arms/start"] >= 0)).sum()
    counts["valid counterfactuals that moved"] = moved.sum()
    counts.update({*features_of_scene(example, found), *features_of_arms(found, moved)})
    return counts


def is_accepted(arm, scene):
    try:
        read_arms([arm], scene)
    except InputError:
        return False
    return True


def features_of_scene(example, found):
    valid = found["observational/valid"]
    joints = [joint.name for joint in found.experiment.scene.joints]
    for plan in example.bodies:
        # State is NaN for a body that is absent, and for a joint that is off.
        if not np.isfinite(found.body("observational/position", plan.name)[valid]).any():
            continue
        yield plan.shape
        if plan.joint is None:
            continue
        travel = np.abs(np.nan_to_num(found["observational/joint_angle"][valid, :, joints.index(plan.joint_name)]))
        if plan.joint != "weld" and not travel.any():
            continue
        yield plan.joint
        if plan.chained and example.bodies[plan.index - 1].joint:
            yield "chain"
        if plan.motor:
            yield "motor"
        if plan.limited and travel.max() > 0.99 * LIMIT:
            yield "limit reached"
    floor = found.experiment.scene.body_index["floor"]
    if (found["contacts/bodies"] != floor).all(axis=1).any():
        yield "contact between bodies"
    if example.resample == "all" and (found["interventional/valid"] & (found["interventional/arms/start"] >= 0)).any():
        yield "resample all"


def features_of_arms(found, moved):
    """`moved` [G, K] marks the valid counterfactuals in which some body moved otherwise."""
    experiment = found.experiment
    for number, arm in enumerate(experiment.arms):
        for place, intervention in enumerate(arm.interventions):
            fired = found["arms/interventions/start"][:, number, place] >= 0
            if intervention.target and (fired & moved[:, number]).any():
                yield from features_of_intervention(intervention, experiment.scene)


def features_of_intervention(intervention, scene):
    name = intervention.target.name
    if name in scene.variables:
        kind = scene.variables[name].kind
        if kind == "joint.attached":
            yield "arm that breaks a joint"
        elif kind in ("joint.target", "joint.stiffness", "joint.speed", "joint.strength"):
            yield "arm on a motor"
        elif not kind:
            yield "arm on a variable"
        return
    field = scene.state[name]
    owner = "joint" if field.of_joint else "body"
    yield f"arm on a {owner}'s state"
    if intervention.windowed:
        yield f"hold of a {owner}"
        if not field.of_joint and scene.bodies[field.index].kind == "compound":
            yield "hold of a mesh"
