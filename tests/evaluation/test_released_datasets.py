"""Everything that only reads works on the datasets of the first release, for this butfor and for a later one.

The later one has more properties and another physics version. Expected values are read with plain h5py.
"""

import json
import shutil

import h5py
import numpy as np
import pytest

import butfor
from butfor.datasets.view import StoredGroups
from butfor.jobs.planning import physics_version
from tests.fixtures.make_format_1 import HERE, MAKERS
from tests.fixtures.test_growth import add_properties
from tests.jobs.datasets import arrays

WITH_CONTACTS = [name for name in MAKERS if name != "format-1-chosen"]
OUTCOMES = {
    "format-1-pixels": "height",
    "format-1-robot": "side",
    "format-1-resampled": "distance",
    "format-1-chosen": "distance",
}


def become_later_release(monkeypatch):
    add_properties(monkeypatch)
    monkeypatch.setattr(physics_version, "PHYSICS_VERSION", physics_version.PHYSICS_VERSION + 1)


@pytest.fixture(params=["this release", "a later release"])
def release(request, monkeypatch):
    if request.param == "a later release":
        become_later_release(monkeypatch)


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize(("name", "outcome"), OUTCOMES.items())
def test_an_effect_is_the_mean_difference_between_the_stored_twins(name, outcome):
    stored = arrays(HERE / name)
    changes = stored[f"counterfactual/variables/{outcome}"] - stored[f"observational/variables/{outcome}"][:, None]
    result = butfor.effects(HERE / name)
    averages = [result[arm, outcome].average.value for arm in result.arms]
    assert averages == pytest.approx(np.nanmean(changes, axis=0), abs=1e-9)


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize("name", WITH_CONTACTS)
def test_a_chain_reaches_each_body_when_it_first_moves(name):
    dataset = butfor.load(HERE / name)
    moved_from = StoredGroups.of_dataset(dataset).moved_from
    assert (moved_from >= 0).any()
    for group, arm in np.ndindex(moved_from.shape[:2]):
        frames = zip(dataset.manifest.bodies, moved_from[group, arm], strict=True)
        reached = {body: chain[-1].frame for body, chain in butfor.chains(dataset, group, arm).items()}
        assert reached == {body: frame for body, frame in frames if frame >= 0}


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize("name", MAKERS)
def test_positions_that_are_a_centimetre_off_score_a_centimetre(name):
    stored = arrays(HERE / name)
    predicted = stored["counterfactual/position"] + (0, 0, 0.01)
    predictions = {"group_id": stored["group_id"], "counterfactual/position": predicted}
    assert butfor.score(HERE / name, predictions, threshold=1e-4)["trajectory_error"] == pytest.approx(0.01)


@pytest.mark.usefixtures("release")
def test_the_stored_repeats_factors_and_graph_score_perfectly(table):
    folder = HERE / "format-1-resampled"
    stored = arrays(folder)
    paths = ("group_id", "interventional/variables/distance", "control/variables/distance")
    scores = butfor.score(folder, {path: stored[path] for path in paths})
    assert scores["direction(distance)"] == 1
    assert scores["energy_distance(distance)"] < min(0, scores.get("energy_distance(distance)", "ignore the arm").value)

    latents = np.column_stack([stored["observational/variables/effort"], stored["observational/variables/load"]])
    assert butfor.score(folder, {"group_id": stored["group_id"], "latents": latents})["mcc"] == pytest.approx(1)

    edges = table("source,target", "load,effort", "load,distance", "effort,distance")
    assert butfor.score(folder, edges, variables=["load", "effort", "distance"])["shd"] == 0


def test_a_property_that_came_later_is_no_part_of_a_stored_dataset(table, monkeypatch):
    become_later_release(monkeypatch)
    dataset = butfor.load(HERE / "format-1-resampled")
    assert "crate.rolling_friction" in dataset.scene.variables
    with pytest.raises(butfor.InputError, match="is no outcome"):
        butfor.effects(dataset, outcomes="crate.rolling_friction")
    with pytest.raises(butfor.InputError, match="the graph has no variable"):
        butfor.score(dataset, table("source,target"), variables=["crate.rolling_friction", "distance"])


@pytest.mark.usefixtures("release")
def test_trust_labels_read_as_they_were_stored():
    folder = HERE / "format-1-resampled"
    trust = butfor.load_trust(folder)
    assert trust.labels == ("chaos", "engine", "answerability")
    for path in trust.paths:
        label, _, name = path.partition("/")
        parts = []
        for file in sorted(folder.glob(f"trust/{label}-*.h5")):
            with h5py.File(file, "r", locking=False) as labels:
                parts.append(labels[name][()])
        np.testing.assert_array_equal(trust[path], np.concatenate(parts))


@pytest.mark.parametrize("label", ["chaos", "engine", "answerability"])
def test_no_label_is_written_under_another_physics_version(label, tmp_path, monkeypatch):
    folder = shutil.copytree(HERE / "format-1-resampled", tmp_path / "copy", ignore=shutil.ignore_patterns("trust"))
    before = sorted(folder.rglob("*"))
    become_later_release(monkeypatch)
    with pytest.raises(butfor.InputError, match=r"physics version 1.*install butfor 0\.1\.0"):
        butfor.label_trust(folder, label, workers=1, progress=False)
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize("name", MAKERS)
def test_a_later_release_gives_the_same_effects_and_the_same_preview(name, tmp_path, monkeypatch):
    def results():
        path = butfor.preview(HERE / name, tmp_path / "twins.gif", resolution=32).path
        return json.dumps(butfor.effects(HERE / name).as_json()), path.read_bytes()

    today = results()
    become_later_release(monkeypatch)
    assert results() == today


@pytest.mark.parametrize("name", MAKERS)
def test_a_later_release_reports_on_every_stored_arm(name, tmp_path, monkeypatch):
    become_later_release(monkeypatch)
    arms = json.loads((HERE / name / "manifest.json").read_text())["arms"]
    page = butfor.report(HERE / name, tmp_path / "report.html").read_text()
    assert page.count("<video") == len(arms)
    assert 'alt="the causal graph"' in page
