import pickle
import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import butfor as bf
from butfor.datasets import reader
from tests.datasets.loaders.workshop import ARMS, Stored, workshop


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    bf.generate(workshop, folder, groups=10, do=ARMS[:2], shard_size=4, workers=1, progress=False)
    return Stored(folder)


@pytest.fixture
def copy(stored, tmp_path):
    return shutil.copytree(stored.folder, tmp_path / "copy")


@pytest.mark.parametrize(("start", "stop"), [(0, None), (3, 9), (4, 8), (8, 99), (-3, -1), (5, 5), (7, 2), (12, 20)])
def test_rows_are_sliced_across_shards_as_numpy_would(stored, start, stop):
    found = bf.load(stored.folder).read("counterfactual/position", start, stop)
    assert_array_equal(found, stored["counterfactual/position"][start:stop], strict=True)


def test_a_group_gives_its_arrays_by_path_and_by_attribute(stored):
    data = bf.load(stored.folder)
    assert [group["group_id"] for group in data] == list(range(10))
    assert_array_equal(data[-1].observational.velocity, stored["observational/velocity"][9])
    assert data[5]["observational/variables/crate.mass"] == stored["observational/variables/crate.mass"][5]


def test_a_group_has_its_own_contact_events(stored):
    data, ends = bf.load(stored.folder), np.cumsum(stored["contacts/count"])
    for group, expected in zip(data, np.split(stored["contacts/impulse"], ends[:-1]), strict=True):
        assert_array_equal(group.contacts.impulse, expected)


def test_batches_cover_the_dataset_in_order(stored):
    batches = bf.load(stored.folder).batches(["group_id"], 3)
    assert [batch["group_id"].tolist() for batch in batches] == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9]]


def test_a_wrong_name_or_index_is_refused(stored):
    data = bf.load(stored.folder)
    with pytest.raises(bf.InputError, match="did you mean 'observational/position'"):
        data["observational/postion"]
    with pytest.raises(AttributeError, match="did you mean 'observational'"):
        _ = data[0].observation
    with pytest.raises(IndexError):
        data[10]
    with pytest.raises(bf.InputError, match="size must be"):
        next(data.batches(["group_id"], -1))


def test_few_files_stay_open(stored, copy, monkeypatch):
    monkeypatch.setattr(reader, "OPEN_SHARDS", 1)
    data = bf.load(copy)
    assert_array_equal(data["observational/position"], stored["observational/position"])
    names = [each.name for each in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE)]
    assert sum(name.startswith(bytes(copy)) for name in names) == 1


def test_a_dataset_that_has_been_read_can_be_pickled_and_used_from_another_folder(stored, monkeypatch, tmp_path):
    monkeypatch.chdir(stored.folder)
    data = bf.load(".")
    expected = data[6].observational.position
    monkeypatch.chdir(tmp_path)
    assert_array_equal(pickle.loads(pickle.dumps(data))[6].observational.position, expected)


def test_a_missing_shard_is_refused_unless_part_is_asked_for(copy):
    (copy / "shard-00001.h5").unlink()
    with pytest.raises(bf.RunError, match=r"shard-00001\.h5"):
        bf.load(copy)
    data = bf.load(copy, partial=True)
    assert data["group_id"].tolist() == bf.Groups(data, "position")[:]["group_id"].tolist() == [0, 1, 2, 3, 8, 9]


def test_a_shard_under_anothers_name_is_refused(copy):
    shutil.copy(copy / "shard-00000.h5", copy / "shard-00001.h5")
    with pytest.raises(bf.RunError, match="holds other groups"):
        bf.load(copy)["observational/position"]


def test_damage_is_reported_and_never_returned(stored, copy):
    shard = copy / "shard-00001.h5"
    with h5py.File(shard) as file:
        offset = file["observational/position"].id.get_chunk_info(0).byte_offset
    with shard.open("r+b") as file:
        file.seek(offset + 40)
        file.write(b"damage")
    data = bf.load(copy)
    with pytest.raises(bf.RunError, match=r"shard-00001\.h5 is damaged"):
        _ = data[5].observational.position
    assert_array_equal(data[0].observational.position, stored["observational/position"][0])


def test_a_shard_can_be_open_in_plain_h5py_before_and_after_it_is_read(copy):
    with h5py.File(copy / "shard-00000.h5") as before:
        data = bf.load(copy)
        assert data["group_id"].tolist() == list(range(10))
        with h5py.File(copy / "shard-00002.h5") as after:
            assert [before["group_id"][0], after["group_id"][0]] == [0, 8]


def test_reading_in_order_leaves_no_array_open_with_its_cache(stored):
    dataset = bf.load(stored.folder)
    for _ in dataset.batches(dataset.paths, 3):
        pass
    for place in range(len(dataset.shards)):
        assert h5py.h5f.get_obj_count(dataset.shard(place).file.id, h5py.h5f.OBJ_DATASET | h5py.h5f.OBJ_LOCAL) == 0
