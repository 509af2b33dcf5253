"""The view of stored rollouts, against plain h5py and the format's page."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import butfor
from butfor.datasets.view import REPEAT_VALUES, Storage, StorageLayout, StoredGroups, group_batches
from butfor.errors import InputError
from tests.fixtures.scenes import shove
from tests.jobs.datasets import arrays

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = sorted(path.name for path in FIXTURES.glob("format-1*") if path.is_dir())
LABELS = ("start", "stop", "active", "interventions/target", "interventions/start", "interventions/stop")


def opened(name):
    return butfor.load(FIXTURES / name), arrays(FIXTURES / name)


def label(rollouts, name):
    found = rollouts.labels
    for part in name.split("/"):
        found = getattr(found, part)
    return found


def numbered(dataset):
    """Each rollout's kind and index, in the order that the format gives for `contacts/rollout`."""
    arms = range(len(dataset.manifest.arms))
    repeats = range(dataset.manifest.recipe.repeats)
    return [
        ("observational", ()),
        *(("counterfactual", (arm,)) for arm in arms),
        *(("interventional", index) for index in product(arms, repeats)),
    ]


@pytest.mark.parametrize("name", RELEASED)
def test_every_rollout_has_its_own_values_and_labels(name):
    dataset, stored = opened(name)
    manifest = dataset.manifest
    every = StoredGroups.of_dataset(dataset).all_rollouts
    assert every.shape == (len(dataset), len(numbered(dataset)))
    for number, (kind, index) in enumerate(numbered(dataset)):
        rollouts = every[:, number]
        at = (slice(None), *index)
        assert_array_equal(rollouts.valid, stored[f"{kind}/valid"][at])
        for variable in manifest.variables:
            assert_array_equal(rollouts.at_start(variable), stored[f"{kind}/variables/{variable}"][at])
        for series in manifest.series:
            assert_array_equal(rollouts.at_each_frame(series), stored[f"{kind}/series/{series}"][at])
            assert_array_equal(rollouts.at_end(series), stored[f"{kind}/series/{series}"][at][:, -1])
        for place, body in enumerate(manifest.bodies):
            expected = stored[f"{kind}/orientation"][at][:, :, place, 1]
            assert_array_equal(rollouts.at_each_frame(f"{body}.orientation.x"), expected)
        for each in (*LABELS, "interventions/value"):
            if kind == "observational":
                blank = {"active": False, "interventions/value": np.nan}.get(each, -1)
                expected = np.full_like(stored[f"arms/{each}"][:, 0], blank)
            elif kind == "interventional" and manifest.recipe.resample == "all":
                expected = stored[f"interventional/arms/{each}"][at]
            else:
                expected = stored[f"arms/{each}"][:, index[0]]
            found = label(rollouts, each)
            if each == "interventions/value":
                # The release stored a number that stands for a vector only once.
                found = found[..., : expected.shape[-1]]
            assert_array_equal(found, expected, strict=True)


def test_a_variable_is_repeated_for_each_frame_and_a_joint_is_found():
    dataset, stored = opened("format-1")
    twin = StoredGroups.of_dataset(dataset).counterfactual[2, 1]
    weight = stored["counterfactual/variables/weight"][2, 1]
    assert_array_equal(twin.at_each_frame("weight", as_vector=True), np.full((6, 1), weight), strict=True)
    assert_array_equal(twin.at_each_frame("pivot.angle"), stored["counterfactual/joint_angle"][2, 1, :, 0])
    assert twin.at_start("ball.position.z") == np.float32(0.3)
    with pytest.raises(InputError, match="did you mean 'weight'"):
        twin.at_start("wieght")


def test_what_a_dataset_does_not_store_reads_as_the_scenes_constant():
    dataset, stored = opened("format-1")
    lacking = ("ball.restitution", "gravity")
    layout = replace(dataset.layout, variables=tuple(set(dataset.manifest.variables) - set(lacking)))
    older = {path: array for path, array in stored.items() if not path.endswith(lacking)}
    twins = StoredGroups.of_arrays(layout, older).counterfactual
    assert layout.locate("gravity").storage is Storage.CONSTANT
    assert_array_equal(twins.at_each_frame("ball.restitution"), np.full((3, 3, 6), 0.5), strict=True)
    assert_array_equal(twins.at_end("gravity"), stored["counterfactual/variables/gravity"], strict=True)
    assert_array_equal(twins.at_start("gravity.z"), np.full((3, 3), -9.81), strict=True)


def test_a_repeat_has_its_own_value_or_is_known_to_have_lost_it(tmp_path):
    kept = ("effort=Uniform(8,14)", "effort=load*10@0.2", "effort=10+crate.velocity.x@0.2", "effort=factual(bumps)@0.2")
    lost = (
        "effort=10+bumps@0.2",
        "effort=10+crate.velocity.x@0.3; crate.friction=0.2@0.1",
        "effort=10*load@0.3; load=1+bumps@0.1",
    )
    butfor.generate(shove, tmp_path, groups=3, do=kept + lost, repeats=2, workers=1, progress=False)
    dataset = butfor.load(tmp_path)
    stored = arrays(tmp_path)
    as_released = {path: array for path, array in stored.items() if path != REPEAT_VALUES}
    groups = StoredGroups.of_arrays(dataset.layout, as_released)
    for arm, text in enumerate(kept + lost):
        start = stored["arms/interventions/start"][0, arm, 0]
        really_set = stored["interventional/series/effort"][:, arm, :, start]
        in_counterfactual = stored["arms/interventions/value"][:, arm, None, 0, 0]
        assert np.allclose(really_set, in_counterfactual, rtol=1e-6, atol=0) == (text in kept)
        own = StoredGroups.of_dataset(dataset).interventional[:, arm].labels.interventions
        assert np.allclose(own.value[..., 0, 0], really_set, rtol=1e-6)
        assert not own.value_is_lost.any()
        clips = butfor.Clips(dataset, "effort", length=7, kind="interventional", arms=arm, hidden=True)
        samples = clips[:]["intervention"]
        known = samples["known"][:, 0, 0]
        assert (known == ("factual" not in text)).all()
        assert np.allclose(samples["value"][known, 0, 0], really_set.ravel()[known], rtol=1e-6)
        labels = groups.interventional[:, arm].labels.interventions
        assert (labels.value_is_lost[..., 0] == (text in lost)).all()
        expected = really_set if text in kept else np.nan
        assert np.allclose(labels.value[..., 0, 0], expected, rtol=1e-6, equal_nan=True)
    assert not groups.counterfactual.labels.interventions.value_is_lost.any()


def test_contact_events_follow_their_groups_and_rollouts():
    dataset, stored = opened("format-1-resampled")
    kept = np.arange(len(dataset)) % 3 == 1
    events = StoredGroups.of_dataset(dataset).select(kept).contacts(rollout=[0, 5])
    group = np.repeat(np.arange(len(dataset)), stored["contacts/count"])
    wanted = kept[group] & np.isin(stored["contacts/rollout"], [0, 5])
    assert len(events) == wanted.sum() > 0
    assert_array_equal(events.row, group[wanted] // 3)
    for column in ("rollout", "bodies", "first", "last", "impulse"):
        assert_array_equal(getattr(events, column), stored[f"contacts/{column}"][wanted])


def test_a_dataset_a_shard_arrays_and_a_group_give_the_same_view():
    dataset, stored = opened("format-1-resampled")
    layout = StorageLayout.of_experiment(dataset.experiment)
    views = [
        StoredGroups.of_dataset(dataset, 13, 14),
        StoredGroups.of_shard(layout, dataset.shard(1), 1, 2),
        StoredGroups.of_arrays(layout, stored).select(np.arange(16) == 13),
        StoredGroups.of_group(layout, dataset[13].__getitem__),
    ]
    for groups in views:
        assert_array_equal(groups.ids, stored["group_id"][13:14])
        assert_array_equal(groups.control.at_end("distance"), stored["control/variables/distance"][13:14])
        assert len(groups.contacts()) == stored["contacts/count"][13]


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, [12, 4]),
        ({"size": 5}, [5, 5, 5, 1]),
        ({"size": 5, "within_shards": True}, [5, 5, 2, 4]),
        ({"size": 9, "bytes_per_group": 10, "memory": 70}, [7, 7, 2]),
        ({"bytes_per_group": 10, "memory": 1, "start": 3, "stop": 5}, [1, 1]),
    ],
)
def test_batches_cover_the_groups_in_order(options, sizes):
    dataset, stored = opened("format-1-resampled")
    batches = list(group_batches(dataset, **options))
    assert [len(batch) for batch in batches] == sizes
    expected = stored["group_id"][options.get("start") : options.get("stop")]
    assert_array_equal(np.concatenate([batch.ids for batch in batches]), expected)
