"""Each loader against plain h5py. They share a file so that their datasets are made once."""

import inspect
import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import butfor as bf
from butfor.datasets.storage.shards import Shard
from tests.datasets.loaders.workshop import (
    ARMS,
    BALL,
    BOB,
    CRATE,
    FLOOR,
    FRAMES,
    Stored,
    assert_same,
    leaves,
    read_batches,
    workshop,
)

KINDS = ["observational", "counterfactual", "interventional"]
LOADERS = [bf.Groups, bf.Pairs, bf.Clips, bf.Transitions, bf.Graphs]


def everything(loader, folder, *fields, **options):
    return loader(folder, *fields, **options, **({"kind": KINDS} if issubclass(loader, bf.Clips) else {}))


def of_rollouts(stored, name, batch):
    """What is stored for each sample of a batch that mixes the kinds."""
    places = zip(batch["kind"], batch["group_id"], batch["arm"], batch["repeat"], strict=True)
    arrays = [stored.finite(f"{kind}/{name}") for kind in KINDS]
    return np.array([arrays[kind][tuple(index[: kind + 1])] for kind, *index in places])


def test_pairs_are_each_group_with_each_arm(stored):
    pairs = bf.Pairs(stored.folder, ["velocity", "hand", "variables/effort", "affected_from", "noise/gust"])
    batch = pairs[:]
    group, arm = np.divmod(np.arange(37 * len(ARMS)), len(ARMS))
    assert_array_equal([batch["group_id"], batch["arm"]], [group, arm])
    for field, path in [("velocity", "velocity"), ("hand", "series/hand"), ("variables/effort", "variables/effort")]:
        assert_array_equal(batch["factual"][field], stored.finite(f"observational/{path}")[group], strict=True)
        assert_array_equal(batch["counterfactual"][field], stored.finite(f"counterfactual/{path}")[group, arm])
    assert_array_equal(batch["counterfactual"]["affected_from"], stored["counterfactual/affected_from"][group, arm])
    assert_array_equal(batch["counterfactual"]["noise/gust"], stored["noise/gust"][group], strict=True)
    assert_array_equal(batch["intervention"]["active"], stored["arms/active"][group, arm])


def test_groups_hold_the_chosen_arms_of_every_kind(stored):
    batch = bf.Groups(stored.folder, "position", arms=["load = 3@0.2", 0])[:]
    assert_array_equal(batch["observational"]["position"], stored["observational/position"])
    for kind in KINDS[1:]:
        assert_array_equal(batch[kind]["position"], stored[f"{kind}/position"][:, [2, 0]], strict=True)
    assert_array_equal(batch["interventional"]["intervention"]["active"][:, :, 1], stored["arms/active"][:, [2, 0]])


@pytest.mark.parametrize(("length", "stride", "step"), [(1, 1, 7), (4, 3, 2), (FRAMES, 1, 1)])
def test_clips_cover_every_rollout_at_their_frames(stored, length, stride, step):
    fields = ["position", "gust", "variables/arm"]
    clips = bf.Clips(stored.folder, fields, length=length, stride=stride, step=step, kind=KINDS)
    starts = range(0, FRAMES - (length - 1) * stride, step)
    assert len(clips) == 37 * (1 + 3 * len(ARMS)) * len(starts)
    batch = clips[np.random.default_rng(0).permutation(len(clips))]
    names = np.column_stack([batch[key] for key in ("group_id", "kind", "arm", "repeat", "frames")])
    assert len(np.unique(names, axis=0)) == len(clips)
    assert {tuple(row) for row in batch["frames"]} == {tuple(start + stride * np.arange(length)) for start in starts}
    at = (np.arange(len(clips))[:, None], batch["frames"])
    assert_array_equal(batch["position"], of_rollouts(stored, "position", batch)[at])
    assert_array_equal(batch["gust"], of_rollouts(stored, "series/gust", batch)[at])
    assert_array_equal(batch["variables/arm"], of_rollouts(stored, "variables/arm", batch))


def test_transitions_are_two_frames_a_stride_apart(stored):
    batch = bf.Transitions(stored.folder, ["velocity", "height", "variables/arm"], stride=2)[:]
    for name, frames in [("current", slice(None, -2)), ("next", slice(2, None))]:
        assert_array_equal(batch[name]["velocity"], np.concatenate(stored["observational/velocity"][:, frames]))
        assert_array_equal(batch[name]["height"], stored["observational/series/height"][:, frames].ravel())
        assert_array_equal(batch[name]["variables/arm"], stored.finite("observational/variables/arm").repeat(17))
        assert batch[name]["defined"]["height"].shape == (37 * 17,)


def test_an_intervention_comes_as_target_operator_value_and_frames(stored):
    pairs = bf.Pairs(stored.folder, "position", arms=3)
    labels, targets = pairs[0]["intervention"], pairs.dataset.manifest.targets
    assert [targets[each] for each in labels["target"]] == ["hand", "crate.velocity"]
    assert labels["operator"].tolist() == [0, 1]
    assert labels["value"][0].tolist() == [0, 4, 0] and labels["value"][1, 0] == 2
    assert labels["known"][0].all() and labels["known"][1, 0]
    assert np.flatnonzero(labels["active"][:, labels["target"][0]]).tolist() == list(range(6, 12))
    assert np.flatnonzero(labels["active"][:, labels["target"][1]]).tolist() == [15]


def test_a_clip_is_labelled_with_what_acts_in_it_between_its_frames_too(stored):
    clips = bf.Clips(stored.folder, "position", length=2, stride=4, kind="counterfactual", arms=3)
    hand, kick = map(clips.dataset.manifest.targets.index, ["hand", "crate.velocity"])
    labels = clips[:15]["intervention"]
    assert labels["target"].tolist() == [[hand if 2 <= t < 12 else -1, kick if t >= 11 else -1] for t in range(15)]
    assert labels["active"][:, :, kick].tolist() == [[t >= 12, t == 11] for t in range(15)]
    assert not labels["value"][labels["target"] < 0].any()


def test_a_value_that_is_drawn_again_at_each_firing_is_not_given_as_one(stored):
    labels = bf.Pairs(stored.folder, "lamp", arms=4)[:]["intervention"]
    assert labels["active"].any() and not labels["known"].any()


def test_redrawn_repeats_have_their_own_labels(redrawn):
    labels = bf.Groups(redrawn.folder, "position")[:]["interventional"]["intervention"]
    assert_array_equal(labels["active"], redrawn["interventional/arms/active"])
    assert_array_equal(labels["value"], redrawn.finite("interventional/arms/interventions/value"))


@pytest.mark.parametrize("loader", LOADERS)
def test_every_number_is_finite(stored, loader):
    samples = everything(loader, stored.folder, hidden=True, arms=[1, 6])
    assert all(np.isfinite(each).all() for each in leaves(samples[:]).values())


def test_an_absent_body_is_masked(stored):
    twin = bf.Pairs(stored.folder, ["orientation", "height", "end"], arms=1)[5]["counterfactual"]
    there = np.arange(FRAMES) < 9
    assert_array_equal(twin["present"], [[True, True, each, True] for each in there])
    assert (twin["orientation"][9:, BALL] == (1, 0, 0, 0)).all()
    assert_array_equal(twin["defined"]["height"], there)
    assert not twin["defined"]["end"]


@pytest.mark.parametrize("loader", LOADERS)
def test_nothing_hidden_comes_unasked(stored, loader):
    """The load is the crate's mass, a term of its drag, and in the values of two arms. The link's wiring is hidden."""
    secrets = {"load", "crate.mass", "mass", "drag", "force", "link", "link.attached", "active_edges"}
    loads = np.append(stored.finite("counterfactual/variables/load"), [3])
    for hidden in (False, True):
        samples = everything(loader, stored.folder, hidden=hidden, arms=[2, 5])
        found = leaves(samples[::3])
        assert any(path.rpartition("/")[2] in secrets for path in found) == hidden
        assert any(np.isin(each, loads).any() for path, each in found.items() if path.endswith("value")) == hidden
        assert not any("noise" in path for path in found)


def test_naming_a_hidden_variable_is_asking_for_it(stored):
    sample = bf.Pairs(stored.folder, "load", arms=2)[0]
    assert sample["counterfactual"]["load"][-1] == sample["intervention"]["value"][0, 0] == 3


def test_a_factor_on_a_hidden_variable_is_given(stored):
    assert bf.Pairs(stored.folder, "position", arms=7)[0]["intervention"]["value"][0, 0] == 2


def test_clips_leave_out_properties_forces_and_outcomes(filmed):
    assert set(bf.Clips(filmed.folder).fields) == {"rgb", "effort", "lamp", "variables/arm", "gust", "height"}


def test_only_the_chosen_fields_are_read(stored, monkeypatch):
    pairs, paths = bf.Pairs(stored.folder, "velocity"), set()
    original = Shard.dataset
    monkeypatch.setattr(Shard, "dataset", lambda self, path: paths.add(path) or original(self, path))
    pairs[:]
    assert {path for path in paths if "arms/" not in path} == {"group_id", *(f"{kind}/velocity" for kind in KINDS[:2])}


def test_graph_edges_follow_contacts_joints_and_springs(stored):
    graphs = bf.Graphs(stored.folder, kind=KINDS, arms=[1, 6], hidden=True)
    batch = graphs[::5]
    edges, frame, group = batch["edges"], batch["frames"][:, 0], batch["group_id"]
    listed = [(kind, *ends) for kind, ends in zip(edges["kind"][0], edges["bodies"][0], strict=True)]
    active = dict(zip(listed, edges["active"].T, strict=True))
    assert listed[6:] == [(1, BOB, BOB), (2, BALL, BALL), (2, BALL, BOB)]
    ball = ~((batch["arm"] == 1) & (frame >= 9))
    assert_array_equal(active[1, BOB, BOB], ~((batch["arm"] == 6) & (frame >= 12)))
    assert_array_equal(active[2, BALL, BALL], ball)
    assert_array_equal(active[2, BALL, BOB], ball & (stored["observational/variables/link.attached"][group] == 1))
    assert_array_equal(edges["stiffness"][:, 7], stored.finite("observational/variables/tether.stiffness")[group])
    columns = [stored[f"contacts/{name}"] for name in ("rollout", "bodies", "first", "last")]
    events = zip(np.arange(37).repeat(stored["contacts/count"]), *columns, strict=True)
    touches = {(g, r, *pair, t) for g, r, pair, first, last in events for t in range(first, last + 1)}
    number = np.choose(batch["kind"], [0, 1 + batch["arm"], 1 + len(ARMS) + 2 * batch["arm"] + batch["repeat"]])
    touching = [(g, r, FLOOR, BALL, t) in touches for g, r, t in zip(group, number, frame, strict=True)]
    assert_array_equal(active[0, FLOOR, BALL], touching & ball)
    assert 0 < np.mean(touching) < 1
    assert (batch["nodes"]["position"][active[0, FLOOR, BALL], BALL, 2] < 0.15).all()


def test_graph_nodes_have_the_properties_and_forces_of_their_frame(stored):
    sample = bf.Graphs(stored.folder, kind="counterfactual", arms=2, hidden=True)[7]
    nodes = sample["nodes"]
    assert nodes["mass"].tolist() == [0, 3, 1, 1] and nodes["fixed"].tolist() == [True, False, False, False]
    assert_array_equal(nodes["size"], np.float32([(0, 0, 0), (0.2, 0.2, 0.1), (0.1, 0, 0), (0.05, 0, 0)]))
    pushes = sum(stored[f"counterfactual/series/{name}"][0, 2, 7] for name in ("hand", "drag"))
    assert_array_equal(nodes["force"][[CRATE, BALL]], [pushes, (0, 0, 0)])
    assert_array_equal(sample["next"]["position"], stored["counterfactual/position"][0, 2, 8])
    assert_array_equal(sample["globals"]["gravity"], np.float32((0, 0, -9.81)))


def test_hidden_wiring_has_no_edge(stored):
    edges = bf.Graphs(stored.folder)[0]["edges"]
    assert edges["bodies"][edges["kind"] == 2].tolist() == [[BALL, BALL]]


@pytest.mark.parametrize("stride", [1, 3])
def test_stored_and_drawn_clips_are_the_stored_pixels(filmed, stored, stride):
    options = {"length": 5, "stride": stride, "step": 2, "kind": KINDS, "arms": [0, 1]}
    clips = bf.Clips(filmed.folder, ["rgb", "depth", "mask"], **options)
    batch = clips[:]
    for channel in ("rgb", "depth"):
        expected = of_rollouts(filmed, channel, batch)[np.arange(len(clips))[:, None], batch["frames"]]
        assert_array_equal(batch[channel], expected)
    for cache in (0, 10**5):
        starved = bf.Clips(filmed.folder, "rgb", cache=cache, **options)
        starved[0]["rgb"][:] = 0
        assert_array_equal(pickle.loads(pickle.dumps(starved))[:]["rgb"], starved[:]["rgb"])
        assert_array_equal(starved[:]["rgb"], batch["rgb"])
    drawn = bf.Clips(stored.folder, ["rgb", "depth", "mask"], resolution="24x20", **options)
    first = drawn[: len(clips) // 5]
    for channel in ("rgb", "depth", "mask"):
        assert_array_equal(first[channel], batch[channel][: len(clips) // 5], strict=True)


@pytest.mark.parametrize("loader", LOADERS)
def test_a_sample_is_the_same_however_it_is_read(stored, loader):
    samples = everything(loader, stored.folder, arms=[1, 3])
    indices = np.random.default_rng(1).integers(len(samples), size=12).tolist()
    starved = pickle.loads(pickle.dumps(everything(loader, stored.folder, arms=[1, 3], cache=0)))
    assert_same(starved[indices], samples[indices])
    for index, sample in zip(indices[:3], samples.__getitems__(indices), strict=False):
        assert_same(sample, samples[index - len(samples)])


def test_changing_a_sample_changes_no_later_one(stored):
    pairs = bf.Pairs(stored.folder, "position")
    pairs[0]["factual"]["position"][:] = 7
    assert_array_equal(pairs[0]["factual"]["position"], stored["observational/position"][0])


def test_threads_can_share_a_loader(stored):
    pairs = bf.Pairs(stored.folder, "position", window=1)
    with ThreadPoolExecutor(4) as pool:
        for batch in pool.map(pairs.__getitem__, bf.Batches(pairs, 8)):
            assert_array_equal(batch["factual"]["position"], stored["observational/position"][batch["group_id"]])


@pytest.mark.parametrize(("method", "count"), [("fork", 2), ("spawn", 1)])
def test_the_workers_of_two_ranks_read_every_sample_once_after_the_parent_has_read(stored, method, count):
    pairs = bf.Pairs(stored.folder, "velocity", window=8)
    pairs[[0, 290]]
    context, workers = multiprocessing.get_context(method), []
    for rank in range(2):
        order = list(bf.Batches(pairs, 10, rank=rank, ranks=2))
        for worker in range(count):
            receiver, sender = context.Pipe(duplex=False)
            workers.append((context.Process(target=read_batches, args=(pairs, order[worker::count], sender)), receiver))
            workers[-1][0].start()
            sender.close()
    shares, modules = zip(*(receiver.recv() for _, receiver in workers), strict=True)
    batches = [batch for share in shares for batch in share]
    assert method == "fork" or not {"torch", "jax", "mujoco", "pybullet"} & modules[0]
    for process, _ in workers:
        process.join()
    seen = [pair for batch in batches for pair in zip(batch["group_id"], batch["arm"], strict=True)]
    assert sorted(seen) == list(np.ndindex(37, len(ARMS)))
    for batch in batches:
        expected = stored.finite("counterfactual/velocity")[batch["group_id"], batch["arm"]]
        assert_array_equal(batch["counterfactual"]["velocity"], expected)


def test_groups_with_an_invalid_rollout_are_skipped_and_counted(tmp_path):
    arms = ["effort=1", "one_of(ball.position=(0,0,0.05)@0.03,none)"]
    with pytest.raises(bf.RunError, match="invalid"):
        bf.generate(workshop, tmp_path, groups=20, do=arms, shard_size=8, workers=1, progress=False)
    valid = Stored(tmp_path)["counterfactual/valid"].all(axis=1)
    pairs = bf.Pairs(tmp_path)
    assert 0 < pairs.skipped == 20 - valid.sum() == 20 - pairs.groups
    assert_array_equal(pairs[:]["group_id"], np.flatnonzero(valid).repeat(2))
    assert bf.Pairs(tmp_path, arms=0).skipped == bf.Clips(tmp_path).skipped == 0


@pytest.mark.parametrize("path", ["counterfactual/position", "counterfactual/rgb", "arms/active"])
def test_a_damaged_chunk_is_never_returned(filmed, tmp_path, path):
    folder = shutil.copytree(filmed.folder, tmp_path / "copy")
    with h5py.File(folder / "shard-00001.h5") as file:
        chunk = file[path].id.get_chunk_info(0)
    with (folder / "shard-00001.h5").open("r+b") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        byte = file.read(1)[0]
        file.seek(-1, 1)
        file.write(bytes([byte ^ 4]))
    pairs = bf.Pairs(folder, ["position", "rgb"])
    before = pairs[0]
    for _ in range(2):
        with pytest.raises(bf.RunError, match=r"shard-00001\.h5 is damaged"):
            pairs[4]
    assert_same(pairs[0], before)


def test_a_dataset_without_arms_has_groups_and_clips(tmp_path):
    bf.generate(workshop, tmp_path, groups=2, do=[], contacts=False, workers=1, progress=False)
    assert set(bf.Groups(tmp_path)[1]) == {"group_id", "observational"}
    assert bf.Clips(tmp_path, kind="observational")[0]["intervention"]["active"].shape == (16, 0)
    assert set(bf.Clips(tmp_path, "velocity")[0]) == {"group_id", "frames", "velocity", "present"}
    assert bf.Graphs(tmp_path)[0]["edges"]["kind"].tolist() == [1, 2]
    with pytest.raises(bf.InputError, match="pairs need an arm"):
        bf.Pairs(tmp_path)


@pytest.mark.parametrize(
    ("loader", "options", "message"),
    [
        (bf.Pairs, {"fields": ["postion"]}, "did you mean 'position'"),
        (bf.Pairs, {"arms": 8}, "no arm 8"),
        (bf.Pairs, {"hiden": True}, "did you mean 'hidden'"),
        (bf.Pairs, {"split": bf.split(0.5, 0.5)}, "one side"),
        (bf.Pairs, {"window": 0}, "window must be"),
        (bf.Pairs, {"camera": "top"}, "no camera"),
        (bf.Clips, {"length": 8, "stride": 3}, "span 22"),
        (bf.Clips, {"stride": 0}, "stride must be"),
        (bf.Clips, {"kind": "factual"}, "no kind"),
        (bf.Clips, {"arms": 0}, "have no arm"),
        (bf.Clips, {"fields": "noise/gust", "kind": KINDS}, "only observational and counterfactual"),
        (bf.Graphs, {"fields": "hand"}, "nodes have no field"),
        (bf.Groups, {"split": bf.hold_out_target("ball")[1]}, "no samples"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(stored, loader, options, message):
    with pytest.raises(bf.InputError, match=message):
        loader(stored.folder, **options)


def test_iteration_ends_after_the_last_sample(filmed):
    assert [sample["group_id"] for sample in bf.Groups(filmed.folder, "position")] == [0, 1, 2]


def test_a_split_puts_each_group_with_all_its_twins_on_one_side(stored):
    sides = bf.split(0.5, 0.25, 0.25)
    found = [bf.Pairs(stored.folder, "effort", split=side)[:]["group_id"] for side in sides]
    assert sorted(np.concatenate(found)) == sorted(np.arange(37).repeat(len(ARMS)))
    for side, groups in zip(sides, found, strict=True):
        assert_array_equal(groups, side.groups(bf.load(stored.folder)).repeat(len(ARMS)))


def test_a_group_keeps_its_side_in_a_larger_dataset(stored, redrawn):
    train, _ = bf.split(0.5, 0.5, seed=3)
    small, large = (train.groups(bf.load(each.folder)) for each in (redrawn, stored))
    assert_array_equal(small, large[large < 12])
    assert not np.array_equal(large, bf.split(0.5, 0.5)[0].groups(bf.load(stored.folder)))


def test_a_held_out_range_of_a_variable_never_reaches_training_by_an_arm(stored):
    train, test = bf.hold_out_variable("load", 1.5)
    loads = stored["observational/variables/load"]
    for side, inside in [(train, False), (test, True)]:
        batch = bf.Clips(stored.folder, "load", length=FRAMES, kind=KINDS, split=side)[:]
        assert ((batch["load"] >= 1.5) == inside).all()
        assert set(batch["group_id"]) == set(np.flatnonzero((loads >= 1.5) == inside))
    high = bf.hold_out_variable("ball.initial_position.z", 0.4)[1].groups(bf.load(stored.folder))
    assert_array_equal(high, np.flatnonzero(stored["observational/position"][:, 0, BALL, 2] >= 0.4))


def test_a_held_out_target_is_set_only_in_testing_and_in_other_groups(stored):
    train, test = (bf.Pairs(stored.folder, "effort", split=side)[:] for side in bf.hold_out_target("crate", test=0.3))
    assert set(test["arm"]) == {3} and set(train["arm"]) == set(range(len(ARMS))) - {3}
    assert sorted({*train["group_id"]}) == sorted(set(range(37)) - {*test["group_id"]})


def test_a_held_out_dose_goes_by_each_rollouts_own_value(redrawn):
    sides = bf.hold_out_dose("effort", 5, test=0.5)
    train, test = (bf.Clips(redrawn.folder, "effort", length=FRAMES, kind=KINDS[1:], split=side)[:] for side in sides)
    assert train["effort"][:, -1].max() < 5 <= test["effort"][:, -1].min()
    assert not {*train["group_id"]} & {*test["group_id"]}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bf.split(0.8, 0.1), "add up to 1"),
        (lambda: bf.hold_out_variable("load"), "needs a low or a high"),
        (lambda: bf.hold_out_variable("lod", 1), "did you mean 'load'"),
        (lambda: bf.hold_out_variable("load.x", 1), "no variable"),
        (lambda: bf.hold_out_target("bob"), "no arm sets"),
        (lambda: bf.hold_out_dose("lamp", 0.5), "no single dose"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(stored, make, message):
    with pytest.raises(bf.InputError, match=message):
        bf.Pairs(stored.folder, split=make()[0])


def test_a_value_that_a_repeat_worked_out_from_fresh_noise_is_not_taken_for_the_counterfactuals(tmp_path):
    folder = tmp_path / "data"
    bf.generate(workshop, folder, groups=12, do="effort=5+gust@0.2", repeats=2, workers=1, progress=False)
    batch = bf.Groups(folder, "effort")[:]
    assert (batch["interventional"]["effort"][..., -1] != batch["counterfactual"]["effort"][..., -1:]).all()
    assert batch["counterfactual"]["intervention"]["known"].all()
    labels = batch["interventional"]["intervention"]
    assert labels["known"].all()
    np.testing.assert_array_equal(labels["value"][..., 0, 0], batch["interventional"]["effort"][..., -1])

    for side, is_held in zip(bf.hold_out_dose("effort", 5, test=0.5), (False, True), strict=True):
        repeats = bf.Clips(folder, "effort", kind="interventional", split=side)[:]
        assert ((repeats["effort"][:, -1] >= 5) == is_held).all()

    bf.export(folder, tmp_path / "table", "parquet", kinds="interventional", progress=False)
    exported = pq.read_table(tmp_path / "table/table.parquet")["do.effort.value"]
    assert exported.to_pylist() == pytest.approx(batch["interventional"]["effort"][..., -1].ravel().tolist())


def test_any_component_of_a_vector_can_be_held_out(stored):
    _, upright = bf.hold_out_variable("crate.initial_orientation.w", 1)
    assert len(upright.groups(bf.load(stored.folder))) == 37


@pytest.mark.parametrize("function", [*LOADERS, bf.Pairs.batches, bf.Batches, bf.export, bf.hold_out_dose])
def test_help_shows_and_explains_every_argument(function):
    parameters = inspect.signature(function).parameters
    assert len(parameters) > 4
    for name in parameters.keys() - {"self"}:
        assert f"\n    {name}: " in inspect.getdoc(function)
