"""Every built-in scene keeps every guarantee on every engine."""

import pytest

from butfor import find_scene, scene_names
from butfor.model.engines import DEFAULT_ENGINE
from butfor.model.scene_json import scene_from_json, scene_to_json
from tests.contract import promises
from tests.running import ENGINES, run


@pytest.fixture(scope="module", params=[(name, engine) for engine in ENGINES for name in scene_names()], ids="-".join)
def groups(request):
    name, engine = request.param
    scene = find_scene(name)()
    # Other engines are slower.
    size = {"groups": 3, "repeats": 1} if engine == DEFAULT_ENGINE else {"groups": 1, "repeats": 0}
    return run(scene, *scene.default_arms, engine=engine, **size)


@pytest.mark.parametrize(
    "check", [promises.shared_past, promises.locality, promises.surgery, promises.no_silent_failure]
)
def test_default_arms_keep_the_guarantee(groups, check):
    assert groups["observational/valid"].all()
    check(groups)


def test_a_group_is_the_same_alone_from_the_stored_scene_without_shortcuts_or_contacts(groups):
    experiment = groups.experiment
    scene = scene_from_json(scene_to_json(experiment.scene), experiment.scene.meshes.__getitem__)
    last = len(groups["group_id"]) - 1
    settings = {"engine": experiment.engine, "repeats": experiment.repeats, "share": False, "contacts": False}
    promises.same_group(groups, last, run(scene, *scene.default_arms, groups=[last], **settings), 0)


def test_setting_what_the_default_arms_set_to_its_factual_value_changes_nothing(groups):
    experiment = groups.experiment
    arm = ";".join(
        f"{name}=factual({name})"
        for name in dict.fromkeys(each.name for each in experiment.targets if each.name not in experiment.scene.state)
    )
    promises.nothing_changed(run(experiment.scene, arm or "none", groups=1, engine=experiment.engine, share=False))
