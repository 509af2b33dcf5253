"""However predictions arrive, they score the same, or their fault is named."""

import json
import tracemalloc

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

import butfor as bf
from butfor.cli import main
from butfor.datasets.splits import split
from butfor.evaluation.scores.bootstrap import Bootstrap, mean_terms

POSITION, REACH = "counterfactual/position", "counterfactual/variables/reach"
ARMS = ('"ball.velocity=(0,0,0)@0.5"', "none@0.5")
VALUES = np.arange(80).reshape(40, 2) / 8 - 1
CLEAN = "group_id,arm,reach\n" + "".join(f"{g},{ARMS[k]},{VALUES[g, k]}\n" for g in range(40) for k in range(2))


def spoilt(array, place, value):
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: {k: v[:-2] for k, v in p.items()}, "lack group 38, 39"),
        (lambda p: p | {"group_id": p["group_id"] + 1}, "lack group 0 and have the extra group 40"),
        (lambda p: {k: v[::-1] for k, v in p.items()}, "group 38 after group 39"),
        (lambda p: p | {"group_id": spoilt(p["group_id"], 5, 4)}, "group 4 twice"),
        (lambda p: {POSITION: p[POSITION]}, "no array 'group_id'"),
        (lambda p: p | {"bodies": ["bystander", "ball"]}, "give them in the order .'ball', 'bystander'."),
        (lambda p: p | {POSITION: p[POSITION][:, :, 1:]}, r"shape \[40, 2, 10, 2, 3\]; it must be \[40, 2, 11, 2, 3\]"),
        (lambda p: p | {"counterfactual/variables/raech": VALUES}, f"extra array .*did you mean '{REACH}'"),
        (lambda p: p | {REACH: VALUES.astype(str)}, "must hold numbers"),
        (lambda p: p | {"counterfactual/variables/far": VALUES}, "is not from 0 to 1"),
        (
            lambda p: p | {REACH: spoilt(VALUES.copy(), (20, 1), np.inf)},
            "group 20, arm none@0.5 is missing, NaN or inf",
        ),
        (
            lambda p: p | {POSITION: spoilt(p[POSITION], (33, 1, 7, 1, 2), np.nan)},
            "group 33, arm none@0.5, frame 7, body bystander is missing, NaN",
        ),
    ],
)
def test_wrong_arrays_are_named(stopped, truth, spoil, message):
    with pytest.raises(bf.InputError, match=message):
        bf.score(stopped, spoil(truth(stopped, POSITION)))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("\ufeffResults\n\n" + CLEAN.replace("\n", ",,\r\n\r\n").replace("group_id,arm", "Group ID, Arm"), {}),
        (CLEAN.replace(ARMS[0], "0").replace(ARMS[1], "1.0").replace(",", "\t").replace("-", "\N{MINUS SIGN}"), {}),
        (
            CLEAN.replace(ARMS[0], "0").replace(ARMS[1], "1").replace(",", ";").replace(".", ","),
            {"decimal_comma": True},
        ),
        ("\n".join([",group_id,arm,reach", *(f"7,{line}" for line in CLEAN.splitlines()[:0:-1])]), {}),
    ],
    ids=["clean", "title and padding", "tabs", "decimal comma", "index and order"],
)
def test_a_table_scores_as_its_arrays_do(stopped, tmp_path, text, options):
    (path := tmp_path / "table.csv").write_text(text, encoding="utf-8", newline="")
    expected = bf.score(stopped, {"group_id": range(40), REACH: VALUES})
    assert bf.score(stopped, path, task="counterfactual", **options).as_json() == expected.as_json()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "save it as 'CSV UTF-8'"),
        (CLEAN.replace(",0.25", ',"0,25"'), "line 12: reach is '0,25'; .* add --decimal-comma"),
        (CLEAN.replace('"', ""), "line 2: there are 5 cells under 3 columns"),
        (CLEAN.replace(",0.25", ",#DIV/0!"), "line 12: reach is '#DIV/0!'"),
        (CLEAN.replace("3,none@0.5,-0.125\n", ""), "group 3, arm none@0.5 is missing"),
        (CLEAN + "3,1,0\n", "lines 9 and 82 predict the same thing"),
        (CLEAN + "3,2,0\n", "line 82: the dataset has no arm '2'"),
        (CLEAN + "Total,,9\n", "line 82: group_id is 'Total'"),
        (CLEAN.replace("reach", "raech"), "did you mean 'reach'"),
        (CLEAN.partition("\n")[2], "no header"),
    ],
    ids=range(10),
)
def test_a_wrong_table_is_named(stopped, tmp_path, content, message):
    (path := tmp_path / "table.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(bf.InputError, match=message):
        bf.score(stopped, path, task="counterfactual")


def test_a_table_of_samples_scores_as_its_arrays_do(gusty, truth, tmp_path):
    paths = "interventional/variables/reach", "observational/variables/reach"
    rows = [
        f"{g},{k},{r + 1},{value!r}"
        for (g, k, r), value in zip(np.ndindex(200, 4, 5), gusty[paths[0]].ravel().tolist(), strict=True)
    ]
    rows += [
        f"{g},observational,{r + 1},{value!r}" for g, value in enumerate(gusty[paths[1]].tolist()) for r in range(5)
    ]
    (path := tmp_path / "table.csv").write_text("\n".join(["group_id,arm,sample,reach", *rows]))
    assert str(bf.score(gusty, path, saw_hidden=True)) == str(bf.score(gusty, truth(gusty, *paths), saw_hidden=True))


def test_the_command_scores_a_file_on_the_test_side(stopped, tmp_path):
    ids = split(0.5, 0.5)[1].groups(stopped)
    np.savez(tmp_path / "model.npz", **{"group_id": ids, REACH: stopped[REACH][ids] + 0.25})
    command = ["score", str(stopped.folder), str(tmp_path / "model.npz")]
    found = json.loads(CliRunner().invoke(main, [*command, "--test", "0.5", "--json"]).stdout)
    assert (found["settings"]["groups"], found["scores"][0]["value"]) == (len(ids), pytest.approx(0.25))
    refused = CliRunner().invoke(main, [*command, "--groups", "30:"])
    assert (refused.exit_code, "have the extra group" in refused.stderr) == (2, True)


def test_memory_does_not_grow_with_the_number_of_groups(make, tmp_path):
    dataset, peaks = make(groups=1600, shard_size=200, do="speed=3", repeats=0), []
    for count in (400, 1600):
        with h5py.File(tmp_path / "model.h5", "w") as file:
            file["group_id"], file[POSITION] = np.arange(count), dataset.read(POSITION, 0, count).astype(float)
        tracemalloc.start()
        assert bf.score(dataset, tmp_path / "model.h5", groups=range(count))["trajectory_error"] == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < dataset[POSITION].nbytes / 4


def test_intervals_cover_the_mean_and_resample_whole_groups():
    # 400 datasets side by side, each of 200 groups whose three cases are copies of one another.
    values = np.random.default_rng(1).normal(size=(200, 400, 1)).repeat(3, axis=2)
    whole, parts = Bootstrap(), Bootstrap()
    whole.add({("mean", "model"): (terms := mean_terms(values, np.ones(values.shape, bool)))})
    for part in np.split(terms, [7, 120]):
        parts.add({("mean", "model"): part})
    scores = whole.means([str(each) for each in range(400)])[1:]
    assert 0.92 <= np.mean([each.low < 0 < each.high for each in scores]) <= 0.98
    np.testing.assert_allclose(parts.sums["mean", "model"], whole.sums["mean", "model"], atol=1e-9)
