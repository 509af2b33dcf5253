"""Every loader and every export works on the datasets that the first release wrote, also once the code has grown."""

import csv

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import butfor as bf
from butfor.datasets.exports.exporting import FORMATS
from butfor.model.properties import PROPERTIES, Property, Role
from tests.datasets.loaders.workshop import Stored, assert_same, leaves
from tests.fixtures.make_format_1 import HERE, MAKERS

KINDS = ("observational", "counterfactual", "interventional")


@pytest.fixture(params=MAKERS)
def stored(request):
    return Stored(HERE / request.param)


@pytest.fixture
def add_property(monkeypatch):
    """Returns a function that gives bodies a property which no stored dataset has."""
    return lambda: monkeypatch.setitem(PROPERTIES, "body.charge", Property(Role.PARAMETER, 0, "C", default=0.25))


def kinds_in(stored):
    return [kind for kind in KINDS if stored[f"{kind}/valid"].size]


def of_each(stored, path, rollouts):
    """The stored array of each of some rollouts, which are named by `group_id`, `kind`, `arm` and `repeat`."""
    rows = np.searchsorted(stored["group_id"], rollouts["group_id"])
    places = zip(rollouts["kind"], rows, rollouts["arm"], rollouts["repeat"], strict=True)
    return np.array([stored.finite(f"{KINDS[kind]}/{path}")[tuple(index[: kind + 1])] for kind, *index in places])


def valid_rollouts(stored, kinds):
    return sum(stored[f"{kind}/valid"].sum() for kind in kinds)


def test_groups_and_pairs_give_the_stored_rollouts(stored):
    groups = bf.Groups(stored.folder)[:]
    assert_array_equal(groups["group_id"], stored["group_id"])
    for kind in kinds_in(stored):
        assert_array_equal(groups[kind]["position"], stored.finite(f"{kind}/position"))
    pairs = bf.Pairs(stored.folder)[:]
    assert_array_equal(pairs["counterfactual"]["velocity"], np.concatenate(stored.finite("counterfactual/velocity")))
    assert_array_equal(pairs["intervention"]["active"], np.concatenate(stored["arms/active"]))


@pytest.mark.parametrize(
    ("loader", "options", "path"),
    [
        (bf.Clips, {"fields": ["position", "rgb"], "length": 1, "resolution": 8}, "position"),
        (bf.Transitions, {}, "current/position"),
        (bf.Graphs, {}, "nodes/position"),
    ],
)
def test_loaders_of_frames_give_the_stored_frames(stored, loader, options, path):
    batch = loader(stored.folder, kind=kinds_in(stored), **options)[::3]
    first_frames = batch["frames"][:, 0]
    expected = of_each(stored, "position", batch)[np.arange(len(first_frames)), first_frames]
    assert_array_equal(leaves(batch)[path].reshape(expected.shape), expected)


@pytest.mark.parametrize("to", FORMATS)
def test_every_export_holds_the_stored_rollouts(stored, tmp_path, to):
    options = {"resolution": 8} if to in ("worldmodel", "citris", "mp4") else {}
    kinds = ["observational"] if to == "mp4" else kinds_in(stored)
    result = bf.export(stored.folder, tmp_path / "out", to, kinds=kinds, hidden=True, progress=False, **options)
    manifest = bf.load(stored.folder).manifest
    count = valid_rollouts(stored, kinds)
    assert result.rollouts == count
    if to == "parquet":
        outcome = manifest.outcomes[-1]
        table = pq.read_table(result.folder / "table.parquet", filters=[("kind", "=", "counterfactual")])
        assert_array_equal(table[outcome].to_numpy(), stored[f"counterfactual/variables/{outcome}"].ravel())
    elif to == "csv":
        assert len(list(csv.DictReader((result.folder / "table.csv").read_text().splitlines()))) == count
    elif to == "tigramite":
        series = np.load(result.folder / "series.npz")
        name = next(name for name in series["columns"] if name.endswith(".position.z"))
        exported = series["data"][..., list(series["columns"]).index(name)]
        expected = of_each(stored, "position", series)[:, :, manifest.bodies.index(name.removesuffix(".position.z")), 2]
        assert_array_equal(np.where(exported == series["missing_flag"], 0, exported), expected)
    elif to == "worldmodel":
        with h5py.File(result.folder / "episodes.h5") as file:
            episodes = {name: file[name][:: manifest.frames] for name in ("group_id", "kind", "arm", "repeat")}
            body = manifest.bodies.index(file["state"].attrs["columns"][0].removesuffix(".position.x"))
            assert_array_equal(file["state"][:, 0], of_each(stored, "position", episodes)[:, :, body, 0].ravel())
    elif to == "citris":
        sequences = [np.load(result.folder / f"{side}.npz") for side in ("train", "val", "test")]
        assert sum(len(each["images"]) for each in sequences) == count * manifest.frames
    else:
        assert len(list(result.folder.rglob("*.mp4"))) == count


@pytest.mark.parametrize("loader", [bf.Groups, bf.Pairs, bf.Transitions, bf.Graphs])
def test_a_new_property_changes_nothing_that_comes_unasked(stored, add_property, loader):
    before = loader(stored.folder)[:2]
    add_property()
    assert_same(loader(stored.folder)[:2], before)


def test_a_new_property_reads_as_its_default(add_property, tmp_path):
    add_property()
    folder = HERE / "format-1"
    charges = bf.Groups(folder, "ball.charge")[:]["counterfactual"]["ball.charge"]
    assert_array_equal(charges, np.full((3, 3), 0.25, np.float32), strict=True)
    bf.export(folder, tmp_path / "out", "parquet", variables=["ball.charge", "height"], progress=False)
    assert set(pq.read_table(tmp_path / "out/table.parquet")["ball.charge"].to_pylist()) == {0.25}
