"""A dataset outlives tighter rules and new properties: it is always read, and resumed wherever it may still run."""

import json
import shutil

import pytest
from click.testing import CliRunner

import butfor
from butfor import InputError, RunError
from butfor.cli import main
from butfor.datasets.storage.manifest import read_manifest
from butfor.datasets.storage.shards import manifest_from_shards
from butfor.jobs.planning import physics_version
from butfor.model.arms import resolving
from butfor.model.engines import ENGINES
from butfor.model.experiment import Experiment
from butfor.model.limits import LIMITS
from butfor.model.properties import PROPERTIES, Property, Role
from tests.fixtures.make_format_1 import HERE, facts
from tests.jobs.datasets import QUIET, assert_same, files, generate, shard

CHOSEN = "format-1-chosen"
"""Four groups from PyBullet, with one arm and one repeat."""


def refuse_every_arm(*_):
    raise InputError("this arm is no longer allowed")


TIGHTENINGS = {
    "no engine 'pybullet'": lambda patch: patch.delitem(ENGINES, "pybullet"),
    "too many bodies": lambda patch: patch.setitem(vars(LIMITS), "bodies", 1),
    "too many repeats": lambda patch: patch.setitem(vars(LIMITS), "repeats", 0),
    "no longer allowed": lambda patch: patch.setattr(resolving, "check_arm", refuse_every_arm),
}
"""Ways in which a release may tighten its rules, by the words of its refusal."""


@pytest.mark.parametrize("refusal", TIGHTENINGS)
def test_a_dataset_that_may_no_longer_run_is_still_read_checked_and_drawn(tmp_path, monkeypatch, refusal):
    folder = shutil.copytree(HERE / CHOSEN, tmp_path / "data")
    monkeypatch.setattr(physics_version, "PHYSICS_VERSION", 1)
    TIGHTENINGS[refusal](monkeypatch)

    before = files(tmp_path)
    with pytest.raises(RunError, match=f"passes its stored checks.*{refusal}"):
        butfor.verify(folder, **QUIET)
    with pytest.raises(InputError, match=refusal):
        butfor.label_trust(folder, **QUIET)
    assert files(tmp_path) == before

    dataset = butfor.load(folder)
    assert {path: facts(dataset[path]) for path in dataset.paths} == json.loads((HERE / f"{CHOSEN}.json").read_text())
    assert len(dataset.experiment.arms) == 1
    assert manifest_from_shards(folder).fingerprint == dataset.manifest.fingerprint
    assert CliRunner().invoke(main, ["info", str(folder)]).exit_code == 0
    assert not butfor.verify(folder, sample=0, **QUIET).damage
    butfor.add_pixels(folder, "mask", 8, **QUIET)
    assert butfor.load(folder)["observational/mask"].any()


def test_an_added_property_changes_no_array_fingerprint_or_probe(copy, original, expected, tmp_path, monkeypatch):
    monkeypatch.setitem(PROPERTIES, "body.sheen", Property(Role.LOOK, 0, "lux", default=0.25))
    assert "crate.sheen" in butfor.load(copy).scene.variables

    shard(copy, 1).unlink()
    generate(copy)
    assert_same(copy, expected)
    assert butfor.verify(copy, **QUIET).resimulated == 10

    generate(tmp_path / "fresh")
    # The graph has a node for every property, since each can be a target.
    fresh, earlier = (read_manifest(folder).model_dump(exclude={"graph"}) for folder in (tmp_path / "fresh", original))
    assert fresh == earlier


def test_verify_expects_only_the_arrays_that_the_manifest_lists(copy, monkeypatch):
    """A later release might store more than this one does."""
    stored_series = Experiment.series.func
    monkeypatch.setattr(Experiment, "series", property(lambda experiment: (*stored_series(experiment), "load")))
    assert "load" not in butfor.load(copy).manifest.series
    assert butfor.verify(copy, **QUIET).resimulated == 10
