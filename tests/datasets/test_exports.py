"""Each export says what the dataset says, in the layout that its reader expects."""

import csv
import json
import tracemalloc

import av
import h5py
import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import butfor as bf
from butfor.cli import main
from butfor.datasets.exports import batch, mp4, source, table
from butfor.datasets.exports.exporting import FORMATS
from butfor.jobs.generate import InvalidRollouts
from tests.running import made

GROUPS, FRAMES, FPS = 6, 6, 10
ARMS = (
    "effort=Uniform(8,14)",
    "one_of(load=1.75@0.1,load*=2@0.1,none@0.1)",
    "tint=Uniform(0,1)@each_frame(0.5);hand=(1,2,0)@0.1:0.3",
    "crate.position.y=0.25@0.1:0.3;crate.velocity*=2@0.4",
    "crate.present=False@0.3",
    "crate.friction=2*Bernoulli(0.5)-1@0.2",
)
SHOWN_ARMS = tuple(arm.replace("load=1.75", "load=hidden") for arm in ARMS)
KINDS = ("observational", "counterfactual", "interventional")


@bf.scene(duration=0.5, fps=FPS, substeps=8, arms=ARMS)
def shed(s):
    s.load = bf.hidden(bf.Uniform(0.5, 2))
    s.effort = 6 + 4 * s.load + bf.Normal(0, 0.5)
    s.kind = s.effort + bf.Normal(0, 0.1)
    s.tint = 0.5 * bf.previous("tint") + bf.each_frame(bf.Uniform(0, 0.5))
    s.echo = s.tint + bf.each_frame(bf.Normal(0, 1))
    s.floor = bf.Body(bf.Plane(), friction=0.3)
    s.crate = bf.Body(bf.Box(0.5, 0.5, 0.2), mass=s.load, friction=0.3, position=(0, 0, 0.1), color=(s.tint, 0, 0))
    s.hand = bf.Force(s.crate, (s.effort, 0, 0), stop=0.3)
    s.drag = bf.Force(s.crate, -0.2 * s.crate.velocity)
    s.distance = bf.final(s.crate.position.x)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shed")
    with pytest.raises(InvalidRollouts):
        made(shed, folder, groups=GROUPS, repeats=2, shard_size=4)
    return bf.load(folder)


def exported(dataset, tmp_path, to, **options):
    return bf.export(dataset, tmp_path / "out", to, progress=False, **options).folder


def stored(dataset, name, group, kind, arm=-1, repeat=-1):
    return dataset[int(group)][f"{KINDS[kind]}/{name}"][tuple(int(each) for each in (arm, repeat)[:kind])]


def place_of(row):
    arm = -1 if row["arm"] is None else SHOWN_ARMS.index(row["arm"].replace("load=1.75", "load=hidden"))
    return row["group_id"], KINDS.index(row["kind"]), arm, -1 if row["repeat"] is None else row["repeat"]


def rows_of(folder):
    return pq.read_table(folder / "table.parquet").to_pylist()


def test_the_table_has_each_rollout_once_with_its_stored_values(dataset, tmp_path):
    rows = rows_of(exported(dataset, tmp_path, "parquet"))
    assert len(set(map(place_of, rows))) == len(rows) == GROUPS * (1 + 3 * len(ARMS))
    for row in rows:
        for column, name in (("effort", "effort"), ("variables.kind", "kind"), ("distance", "distance")):
            value = stored(dataset, f"variables/{name}", *place_of(row))
            assert row[column] == (None if np.isnan(value) else value)
        assert row["valid"] == stored(dataset, "valid", *place_of(row)) == (row["failure"] is None)
    assert {row["failure"] for row in rows} == {None, "bad_value"}


def test_the_tables_labels_say_what_was_set_when_and_to_what(dataset, tmp_path):
    expected = {
        ARMS[2]: {"do.hand.how": "set", "do.hand.value.y": 2, "do.hand.stop": 0.3, "do.tint.value": None},
        ARMS[3]: {"do.crate.velocity.how": "multiply", "do.crate.velocity.value.z": 2, "do.crate.velocity.start": 0.4},
        ARMS[4]: {"do.crate.present.value": 0, "do.crate.present.stop": None, "do.hand": False, "do.hand.how": None},
    }
    rows = rows_of(exported(dataset, tmp_path, "parquet", hidden=True))
    for row in rows:
        assert expected.get(row["arm"], {}).items() <= row.items()
        assert row["do.effort"] == (row["arm"] == ARMS[0])
        assert row["do.effort.value"] == (row["effort"] if row["do.effort"] else None)
        if row["arm"] == ARMS[1]:
            after = {"set": 1.75, "multiply": 2 * row["load"], None: row["load"]}[row["do.load.how"]]
            assert stored(dataset, "series/load", *place_of(row))[-1] == np.float32(after)
    assert {row["do.load.value"] for row in rows} == {None, 1.75, 2}


def test_redrawn_repeats_have_their_own_labels(tmp_path):
    arm = "crate.mass=3@load/5"
    dataset = made(shed, tmp_path / "data", groups=3, do=arm, repeats=3, resample="all")
    rows = rows_of(exported(dataset, tmp_path, "parquet", kinds="interventional", hidden=True))
    assert [row["do.crate.mass.start"] for row in rows] == [round(row["load"] / 5, 1) for row in rows]


def test_hidden_variables_and_the_values_that_they_are_set_to_stay_out(dataset, tmp_path):
    rows = rows_of(exported(dataset, tmp_path, "parquet"))
    assert not {"load", "crate.mass"} & rows[0].keys()
    assert {row["do.load.value"] for row in rows} == {None, 2}


@pytest.mark.parametrize(("hidden", "cause"), [(False, "unobserved-0"), (True, "load")])
def test_the_tables_graph_keeps_the_backdoor_path(dataset, tmp_path, hidden, cause):
    variables = ["effort", "kind", "distance", *["load"] * hidden]
    graph = nx.read_gml(exported(dataset, tmp_path, "csv", variables=variables, hidden=hidden) / "graph.gml")
    arrows = {("effort", "variables.kind"), ("effort", "distance"), (cause, "effort"), (cause, "distance")}
    assert set(graph.edges) == arrows


def test_no_text_in_a_csv_can_start_a_formula_whichever_separator_splits_it(dataset, tmp_path):
    path = exported(dataset, tmp_path, "csv") / "table.csv"
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert {row["arm"] for row in rows} == {"", *SHOWN_ARMS}
    for separator in ",;":
        for cells in csv.reader(path.read_text().splitlines(), delimiter=separator):
            assert all(np.isfinite(float(cell)) for cell in cells if cell.startswith(("=", "+", "-", "@")))


def test_tigramite_gets_series_masks_and_the_lagged_graph(dataset, tmp_path):
    found = np.load(exported(dataset, tmp_path, "tigramite", kinds="counterfactual") / "series.npz")
    columns, names, data, mask = list(found["columns"]), list(found["var_names"]), found["data"], found["mask"]
    assert names == ["tint", "echo", "crate"]
    assert [names[i] for i in found["column_var"]] == [column.partition(".")[0] for column in columns]
    links = {(names[i], names[j], lag): found["graph"][i, j, lag] for i, j, lag in np.argwhere(found["graph"] != "")}
    assert links == {
        ("tint", "tint", 1): "-->",
        ("tint", "echo", 0): "-->",
        ("echo", "tint", 0): "<--",
        ("crate", "crate", 1): "-->",
    }
    x = columns.index("crate.position.x")
    for row, place in enumerate(zip(*(found[name] for name in ("group_id", "kind", "arm")), strict=True)):
        position = stored(dataset, "position", *place)[:, 1, 0]
        np.testing.assert_array_equal(data[row, :, x], np.where(np.isnan(position), found["missing_flag"], position))
        fired = dataset[int(place[0])]["arms/active"][place[2], :, dataset.manifest.targets.index("tint")]
        np.testing.assert_array_equal(mask[row, :, :2].T, [fired, np.zeros(FRAMES)])
    # A force acts on the next frame, and held state is still held when its window ends.
    assert mask[found["arm"] == 2][0, :, x].nonzero()[0].tolist() == [2, 3]
    assert mask[found["arm"] == 3][0, :, x].nonzero()[0].tolist() == [1, 2, 3, 4]


def test_a_worldmodel_action_is_what_shows_in_the_next_frame(dataset, tmp_path):
    with h5py.File(exported(dataset, tmp_path, "worldmodel", resolution="12x8") / "episodes.h5", swmr=True) as file:
        found = {name: array[...] for name, array in file.items()}
        actions, states = (list(file[name].attrs["columns"]) for name in ("action", "state"))
    assert "load" not in actions
    assert found["ep_offset"].tolist() == list(range(0, len(found["pixels"]), FRAMES))
    assert set(found["ep_len"]) == {FRAMES}
    for first in found["ep_offset"][::4]:
        group, kind, arm, repeat = place = [int(found[name][first]) for name in ("group_id", "kind", "arm", "repeat")]
        span = slice(first, first + FRAMES)
        action = dict(zip(actions, found["action"][span].T, strict=True))
        state = dict(zip(states, found["state"][span].T, strict=True))
        drawn = dataset.draw(group, KINDS[kind], *[arm, repeat][:kind], resolution="12x8")["rgb"]
        np.testing.assert_array_equal(found["pixels"][span], drawn)
        np.testing.assert_array_equal(
            state["crate.velocity.x"], np.nan_to_num(stored(dataset, "velocity", *place)[:, 1, 0])
        )
        assert action["hand.y"].tolist() == [0, 2 * (arm == 2), 2 * (arm == 2), 0, 0, 0]
        np.testing.assert_array_equal(action["do.crate.present"][:-1], 1 - state["crate.present"][1:])
        np.testing.assert_array_equal(action["tint"][:-1], action["do.tint"][:-1] * found["series.tint"][span][1:, 0])
    assert {2, 4} <= set(found["arm"][:: 4 * FRAMES])


def test_a_worldmodel_action_can_be_a_variable(dataset, tmp_path):
    folder = exported(dataset, tmp_path, "worldmodel", action="hand", kinds="observational", resolution=4)
    with h5py.File(folder / "episodes.h5") as file:
        np.testing.assert_array_equal(file["action"], dataset["observational/series/hand"].reshape(-1, 3))


def test_citris_targets_mark_exactly_the_steps_that_leave_the_dynamics(tmp_path):
    @bf.scene(duration=1, fps=FPS, substeps=1, arms=["b=Uniform(2,3)@each_frame(0.3);a=Uniform(2,3)@each_frame(0.3)"])
    def drift(s):
        s.origin = bf.Uniform(0, 1)
        s.a = 0.5 * bf.previous("a", initial=s.origin)
        s.b = 0.25 * bf.previous("a", initial=s.origin)
        s.ball = bf.Body(bf.Sphere(0.5), color=(s.a / 3, s.b / 3, 0), fixed=True)

    dataset = made(drift, tmp_path / "data", groups=30, repeats=0)
    folder, groups = exported(dataset, tmp_path, "citris", resolution=8), []
    for name in ("train", "val", "test"):
        found = np.load(folder / f"{name}.npz")
        (b, a), targets = found["latents"].T, found["targets"]
        assert (found["keys"].tolist(), found["names"].tolist()) == (["c0", "c1"], ["b", "a"])
        np.testing.assert_array_equal(targets[:-1].T, [b[1:] != 0.25 * a[:-1], a[1:] != 0.5 * a[:-1]])
        groups += found["group_id"][found["frame"] == 0].tolist()
        drawn = dataset.draw(groups[-1], "counterfactual", 0, resolution=8)["rgb"]
        np.testing.assert_array_equal(found["images"][-len(drawn) :], drawn)
    assert sorted(groups) == list(range(30))
    settings = json.loads((folder / "settings.json").read_text())
    assert (settings["causal_graph"], settings["temporal_causal_graph"]) == ([[0, 0], [0, 0]], [[0, 0], [1, 1]])


def test_each_clip_shows_the_rollout_that_its_row_names(dataset, tmp_path):
    folder = exported(dataset, tmp_path, "mp4", kinds="counterfactual", resolution=32)
    rows = list(csv.DictReader((folder / "metadata.csv").read_text().splitlines()))
    assert sorted(folder.rglob("*.mp4")) == [folder / row["file_name"] for row in rows]
    twins = dataset.draw(0, "counterfactual", resolution=32)["rgb"].astype(float)
    for row in rows[2:5]:
        with av.open(folder / row["file_name"]) as clip:
            frames = np.array([frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)])
            assert clip.streams.video[0].average_rate == FPS
        assert SHOWN_ARMS[((twins - frames) ** 2).sum(axis=(1, 2, 3, 4)).argmin()] == row["arm"]


@pytest.mark.parametrize("to", ["parquet", "tigramite", "citris"])
def test_invalid_rollouts_are_counted_and_the_size_of_a_batch_changes_nothing(dataset, tmp_path, monkeypatch, to):
    def content(name):
        options = {"resolution": 4} if to == "citris" else {}
        result = bf.export(dataset, tmp_path / name, to, kinds=KINDS, hidden=True, progress=False, **options)
        files = [
            {key: array.tobytes() for key, array in np.load(path).items()}
            for path in sorted(result.folder.glob("*.npz"))
        ]
        return result, files or rows_of(result.folder)

    result, whole = content("whole")
    invalid = int(sum((~dataset[f"{kind}/valid"]).sum() for kind in KINDS))
    assert result.invalid == json.loads((result.folder / "export.json").read_text())["invalid"] == {ARMS[5]: invalid}
    assert result.rollouts == GROUPS * dataset.experiment.rollouts - invalid * (not FORMATS[to].keeps_invalid)
    monkeypatch.setattr(source, "BATCH_BYTES", 100)
    monkeypatch.setattr(batch, "IMAGE_BYTES", 100)
    monkeypatch.setattr(table, "ROW_GROUP_CELLS", 100)
    assert content("pieces")[1] == whole


def test_pixels_stream(tmp_path):
    dataset = made("factors", tmp_path / "data", groups=12, repeats=0)
    dataset.draw(0, resolution=64, frames=0)
    tracemalloc.start()
    exported(dataset, tmp_path, "citris", resolution=64)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * dataset.scene.frames * 64 * 64 * 3 / 2


def test_a_failed_export_leaves_nothing(dataset, tmp_path, monkeypatch):
    clips = iter([b"one", b"two"])

    def fill_the_disk(*_, **__):
        for clip in clips:
            return clip
        raise OSError(28, "full")

    monkeypatch.setattr(mp4, "mp4_bytes", fill_the_disk)
    with pytest.raises(bf.RunError, match="No space left"):
        exported(dataset, tmp_path, "mp4", resolution=4)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("parket", {}, "parquet"),
        ("csv", {"kinds": "factual"}, "counterfactual"),
        ("csv", {"variables": "efort"}, "'effort'"),
        ("csv", {"variables": "crate.mass"}, "--hidden"),
        ("csv", {"resolution": 8}, "leave it out"),
        ("tigramite", {"variables": "drag"}, "changes within a frame"),
        ("tigramite", {"max_lag": 0}, "from 1 up"),
        ("citris", {}, "--hidden"),
        ("worldmodel", {"camera": "other"}, "no camera"),
    ],
)
def test_bad_options_are_refused_and_write_nothing(dataset, tmp_path, to, options, message):
    with pytest.raises(bf.InputError, match=message):
        exported(dataset, tmp_path, to, **options)
    assert not list(tmp_path.iterdir())


def test_the_command_reports_invalid_rollouts_and_never_replaces_a_folder(dataset, tmp_path):
    arguments = ["export", str(dataset.folder), "--to", "csv", "--kind", "counterfactual", "-o", str(tmp_path)]
    first = CliRunner().invoke(main, arguments)
    assert first.stdout.startswith("36 rollouts")
    assert f"invalid, marked in the table: {ARMS[5]}" in first.stdout
    (tmp_path / "table.csv").write_text("mine")
    second = CliRunner().invoke(main, arguments)
    assert (second.exit_code, (tmp_path / "table.csv").read_text()) == (2, "mine")


def test_twins_clips_decode_to_the_same_frames_until_their_arm_starts(tmp_path):
    settings = {"groups": 2, "repeats": 0, "set": {"duration": 1.5}, "workers": 1, "progress": False}
    bf.generate("push", tmp_path / "data", do="crate.velocity=(-1,1,0)@0.7", **settings)
    bf.export(tmp_path / "data", tmp_path / "out", "mp4", resolution=64, progress=False)
    clips = []
    for path in sorted((tmp_path / "out").rglob("*.mp4")):
        with av.open(path) as container:
            clips.append([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    differs = (np.array(clips[::2]) != np.array(clips[1::2])).any(axis=(2, 3, 4))
    assert differs.argmax(axis=1).tolist() == [22, 22]
