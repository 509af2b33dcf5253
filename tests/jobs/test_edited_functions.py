"""A dataset never mixes two versions of a function that its scene calls, and no harmless change locks it."""

import logging
import shutil
import time
from functools import lru_cache, partial
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from sklearn.tree import DecisionTreeRegressor

import butfor
from butfor import RunError
from butfor.jobs.planning import function_digests as digests
from tests.jobs.datasets import QUIET, arrays, assert_same, files, shard, truncate

SCENE = """
import os
from pathlib import Path
import numpy as np
from butfor import Body, Force, Sphere, Uniform, call, final, scene

HERE = Path(__file__).parent
LIMIT = 50
WEIGHTS = np.array([1.0, 2.0])

def helper(aim):
    return np.minimum(aim, 60)

class Model:
    def __init__(self):
        self.offset = 70

    def __call__(self, aim):
        return np.minimum(aim, self.offset)

model = Model()

@scene(duration=2, fps=30)
def steered(s):
    ceiling = 80

    def policy(aim, x):
        force = model(helper(np.minimum(aim, min(LIMIT, ceiling, 90))))
        force = np.where(aim > 40, WEIGHTS[1] * np.load(HERE / "gain.npy"), force)
        unseen = eval(os.environ.get("UNSEEN_EDIT", "False"))
        return force + unseen

    s.aim = Uniform(1, 2)
    s.ball = Body(Sphere(0.1), mass=1)
    s.thrust = Force(s.ball, (call(policy, s.aim, s.ball.position.x), 0, 0))
    s.reach = final(s.ball.position.x)
"""
RECIPE = {"groups": 10, "shard_size": 4, "do": "aim=3", **QUIET}

# None of these changes any stored group.
EDITS = {
    "policy": ("ceiling, 90", "ceiling, 91"),
    "policy.LIMIT": ("LIMIT = 50", "LIMIT = 51"),
    "policy.WEIGHTS": ("1.0, 2.0", "1.0, 2.5"),
    "policy.helper": ("aim, 60", "aim, 61"),
    "policy.model.offset": ("offset = 70", "offset = 71"),
    "policy.model.__call__": ("minimum(aim, self", "fmin(aim, self"),
    "policy.ceiling": ("ceiling = 80", "ceiling = 81"),
}


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    folder = tmp_path_factory.mktemp("begun")
    (folder / "steered.py").write_text(SCENE)
    np.save(folder / "gain.npy", 1.0)
    butfor.generate(folder / "steered.py", folder / "data", **RECIPE)
    return folder


@pytest.fixture
def moved(begun, tmp_path):
    return shutil.copytree(begun, tmp_path / "moved")


def extend(folder, **changes):
    butfor.generate(folder / "steered.py", folder / "data", **RECIPE | {"groups": 14} | changes)


def assert_every_job_refuses(folder, message):
    data = folder / "data"
    scene = folder / "steered.py"
    before = files(folder)
    for job in (
        partial(extend, folder),
        partial(extend, folder, part="1/2"),
        partial(butfor.whatif, data, folder / "answer", do="aim=45", scene=scene, **QUIET),
        partial(butfor.label_trust, data, "chaos", scene=scene, **QUIET),
    ):
        with pytest.raises(RunError, match=message):
            job()
    assert files(folder) == before
    truncate(shard(data, 0))
    before = files(folder)
    for job in (
        partial(extend, folder, groups=10),
        partial(butfor.verify, data, repair=True, sample=0, scene=scene, **QUIET),
    ):
        with pytest.raises(RunError, match=message):
            job()
    assert files(folder) == before


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_that_no_stored_group_shows_is_named(moved, name):
    (moved / "steered.py").write_text(SCENE.replace(*EDITS[name]))
    with pytest.raises(RunError, match=rf"has changed .*\({name}\)"):
        extend(moved)


def test_every_job_refuses_other_weights_in_a_file(moved):
    np.save(moved / "gain.npy", 2.0)
    assert_every_job_refuses(moved, "the file in policy")


@pytest.mark.parametrize("where", ["late", "under the arm", "in one group"])
def test_an_edit_that_no_digest_sees_is_found_in_the_stored_groups(moved, monkeypatch, where):
    stored = butfor.load(moved / "data")
    aim = float(stored["observational/variables/aim"][5])
    almost_there = 0.9 * stored["counterfactual/variables/reach"].max()
    conditions = {"late": f"x > {almost_there}", "under the arm": "aim == 3", "in one group": f"aim == {aim!r}"}
    stored.close()
    monkeypatch.setenv("UNSEEN_EDIT", conditions[where])
    assert_every_job_refuses(moved, "does not reproduce")


def test_a_move_comments_and_layout_change_nothing(moved, tmp_path):
    reworded = SCENE.replace("(aim):\n", '(wish):\n    """Clip."""\n\n    # So.\n').replace(
        "(aim, 60)", "(\nwish,\n60)"
    )
    (moved / "steered.py").write_text("# A comment.\nUNUSED = 1\n" + reworded)
    extend(moved)
    butfor.generate(moved / "steered.py", tmp_path / "fresh", **RECIPE | {"groups": 14})
    assert_same(moved / "data", arrays(tmp_path / "fresh"))
    assert butfor.load(moved / "data").manifest.functions == butfor.load(tmp_path / "fresh").manifest.functions


def test_under_another_python_the_stored_groups_and_the_data_decide(moved, monkeypatch):
    monkeypatch.setattr(digests, "_PYTHON", "CPython 9.0.0")
    monkeypatch.setattr(digests, "_library_of", digests._library_of.__wrapped__)
    other_bytecode = SCENE.replace("force + unseen", "unseen + force")
    (moved / "steered.py").write_text(other_bytecode)
    extend(moved)
    (moved / "steered.py").write_text(other_bytecode.replace(*EDITS["policy.WEIGHTS"]))
    with pytest.raises(RunError, match="WEIGHTS"):
        extend(moved, groups=16)


def test_a_function_that_counts_and_caches_still_extends_its_dataset(tmp_path):
    calls = []
    cache = {}

    def policy(aim):
        calls.append(len(aim))
        logging.getLogger("policy").debug("called")
        return cache.setdefault("gain", 2) * aim

    @butfor.scene(duration=0.1)
    def counted(s):
        s.aim = butfor.Uniform(1, 2)
        s.ball = butfor.Body(butfor.Sphere(0.1), mass=butfor.call(policy, s.aim))

    butfor.generate(counted, tmp_path, **RECIPE)
    cache.clear()
    assert butfor.generate(counted, tmp_path, **RECIPE | {"groups": 12}).groups == 12


def wrapping(model):
    return lambda aim: model(aim)


MODELS = {
    "spline": lambda weight: CubicSpline([0, 1, 2], [0, 1, weight]),
    "tree": lambda weight: DecisionTreeRegressor().fit([[0], [1]], [0, weight]).predict,
    "partial": lambda weight: partial(np.multiply, weight),
    "vectorize": lambda weight: np.vectorize(lambda aim: aim * weight),
    "default": lambda weight: lambda aim, gain=weight: gain * aim,
    "cached": lambda weight: wrapping(lru_cache(lambda aim: weight * aim)),
    "table": lambda weight: wrapping({"layers": [np.eye(2), {"bias": weight}], "names": {"a", "b"}}),
    "matrix": lambda weight: np.full((2, 2), weight).dot,
}


@pytest.mark.parametrize("kind", MODELS)
def test_digests_follow_the_weights_and_survive_being_sent_to_a_worker(kind):
    model = MODELS[kind](2.0)
    found = digests.function_digests({"policy": model})
    assert found == digests.function_digests({"policy": MODELS[kind](2.0)})
    assert found != digests.function_digests({"policy": MODELS[kind](2.5)})
    if kind != "cached":
        assert found == digests.function_digests({"policy": cloudpickle.loads(cloudpickle.dumps(model))})


def test_only_the_settings_and_members_that_the_code_names_count():
    def digests_with(gain, groups):
        table = {"gain": gain, "groups": groups}
        arguments = SimpleNamespace(limit=1, output=f"run{groups}")

        class Model:
            def __init__(self):
                self.loaded_at = time.time_ns()
                self.table = table

            def act(self, aim):
                return self.scale() * aim

            def scale(self):
                return self.table["gain"]

            def train(self):
                return groups

        model = Model()
        return digests.function_digests({"policy": lambda aim: model.act(aim) + arguments.limit})

    assert digests_with(gain=2, groups=10) == digests_with(gain=2, groups=20)
    assert digests_with(gain=2, groups=10) != digests_with(gain=3, groups=10)


@pytest.mark.parametrize("use", ["dict(**SETTINGS)", "{**SETTINGS}", "sum(SETTINGS.values())"])
def test_every_entry_counts_in_a_table_that_is_used_whole(use):
    names = {"SETTINGS": {"gain": 1, "cap": 5}}
    exec(f"def policy(): return SETTINGS['gain'], {use}", names)
    before = digests.function_digests({"policy": names["policy"]})
    names["SETTINGS"]["cap"] = 0.999
    assert digests.function_digests({"policy": names["policy"]}) != before
