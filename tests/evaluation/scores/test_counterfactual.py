"""Predicted counterfactuals, and the baselines, score what a closed form or a count says."""

import numpy as np
import pytest

import butfor as bf

POSITION, REACH, FAR, ARRIVAL = (
    f"counterfactual/{name}" for name in ("position", "variables/reach", "variables/far", "variables/arrival")
)
FACTUAL = "observational/position"


def test_the_truth_scores_perfectly(gusty, truth):
    scores = bf.score(gusty, truth(gusty, POSITION, FACTUAL, REACH, FAR, ARRIVAL))
    own = [each for each in scores.scores if each.by == "model"]
    assert len({each.metric for each in own}) == 11
    assert all(each.value == each.metric.startswith("accuracy") for each in own)


def test_errors_and_baselines_match_the_closed_form(stopped, truth):
    given, speed = truth(stopped, POSITION, FACTUAL), stopped["observational/variables/speed"]
    given[POSITION][:, :, :, 0] += (0, 0.3, 0.4)
    given[POSITION][:10, :, -1, 1, 2] += 0.06
    given[POSITION][:, :, :5] = np.nan
    scores = bf.score(stopped, given)
    assert scores["trajectory_error"] == pytest.approx(0.5)
    assert scores.get("trajectory_error").count == 40
    # Of the 120 unaffected bodies, 40 are balls that are 0.5 m off, and 20 are 6 cm off in one of six frames.
    assert scores["false_change"] == scores["unaffected_error"] == pytest.approx((40 * 0.5 + 20 * 0.01) / 120)
    assert scores["false_change_rate"] == pytest.approx(60 / 120)
    assert scores.get("false_change_rate", arm="ball.velocity=(0,0,0)@0.5").value == pytest.approx(10 / 40)
    assert scores.get("trajectory_error", "copy factual").value == pytest.approx(speed.mean() / 4)
    assert scores.get("final_error", "copy factual").value == pytest.approx(speed.mean() / 2)
    assert scores.get("trajectory_error", "constant velocity").value == pytest.approx(0, abs=1e-6)
    assert scores.get("false_change", "constant velocity").value == pytest.approx(0, abs=1e-6)


def test_a_forecast_that_is_off_by_the_same_under_every_arm_changes_nothing_falsely(gusty, truth):
    given = truth(gusty, FACTUAL)
    given[FACTUAL] = given[FACTUAL] + (0, 0, 0.02)
    given[POSITION] = given[FACTUAL][:, None].repeat(4, axis=1)
    scores = bf.score(gusty, given, threshold=1e-6)
    assert (scores["false_change_rate"], scores["false_change"]) == (0, 0)
    assert scores["unaffected_error"] == pytest.approx(0.02)
    # The gusts make coasting a poor forecast, which the arm on the bystander's size leaves as it is.
    assert scores.get("unaffected_error", "constant velocity", "size=0.15").value > 0.005
    assert scores.get("false_change_rate", "constant velocity").value == 0


def test_without_a_factual_prediction_a_control_arm_stands_in_or_false_change_is_unscored(stopped, gusty, truth):
    given = truth(stopped, POSITION)
    given[POSITION] += (0, 0, 0.02)
    given[POSITION][:10, 0, :, 1, 0] += 0.05
    given[POSITION][:, :, :5] = 99
    found = bf.score(stopped, given).get("false_change_rate")
    assert (found.value, found.count) == (10 / 40, 40)

    scores = bf.score(gusty, truth(gusty, POSITION))
    assert not [each for each in scores.scores if each.by == "model" and each.metric.startswith("false_change")]
    assert f"give that as '{FACTUAL}'" in str(scores)


def test_no_baseline_is_told_where_a_body_will_appear(make, truth):
    dataset = make(groups=3, do="size=0.15@0.1;bystander.present=False@0:0.5;bystander.position=(0,Uniform(2,9),0)@0.5")
    scores = bf.score(dataset, truth(dataset, POSITION))
    jump = dataset["counterfactual/position"][:, 0, -1, 1, 1] - 1
    for by in ("copy factual", "constant velocity"):
        assert scores.get("trajectory_error", by).value == pytest.approx(jump.mean())


def test_the_threshold_decides_what_is_affected(stopped, truth):
    scores = bf.score(stopped, truth(stopped, POSITION), threshold=0.75)
    assert scores.get("trajectory_error").count == (stopped["observational/variables/speed"] > 1.5).sum()


def test_a_change_out_of_sight_is_not_affected_for_video(make, truth):
    dataset = make(groups=2, do=["ball.position.z=0.5@0.5", "bystander.position=(0,-9,0)", "ball.position.z=0.011@0.5"])
    given = truth(dataset, POSITION)
    assert bf.score(dataset, given).get("trajectory_error").count == 6
    # Both bodies cover over 20 pixels, and a centimetre is a quarter of a pixel.
    scores = bf.score(dataset, given, min_pixels=12)
    assert {each.arm for each in scores.scores if each.metric == "trajectory_error"} == {
        "all",
        *dataset.manifest.arms[:2],
    }
    assert "2 bodies move by too few pixels" in str(scores)


def test_outcomes_match_a_count(stopped):
    speed = stopped["observational/variables/speed"]
    given = {"group_id": np.arange(40), FAR: np.tile([0.8, 0.5], (40, 1)), REACH: np.zeros((40, 2))}
    scores = bf.score(stopped, given | {ARRIVAL: np.full((40, 2), 7.0)})
    assert scores["accuracy(far)"] == 0.25
    assert scores.get("accuracy_where_changed(far)").count == (speed > 1.5).sum()
    assert scores.get("accuracy(far)", "copy factual").value == pytest.approx(1 - (speed > 1.5).mean() / 2)
    assert scores["error(reach)"] == pytest.approx(0.75 * speed.mean())
    assert scores["accuracy(arrival happens)"] == pytest.approx(1 - (speed > 1.2).mean() / 2)


def test_shuffled_outcomes_score_chance(gusty, truth):
    given = truth(gusty, FAR)
    share = given[FAR].mean()
    given[FAR] = np.random.default_rng(0).permuted(given[FAR])
    found = bf.score(gusty, given).get("accuracy(far)")
    assert found.low < share**2 + (1 - share) ** 2 < found.high < 0.6


@pytest.mark.parametrize("repeats", [1, 5])
def test_the_noise_floor_is_what_the_gusts_leave_unknown(make, truth, repeats):
    gusty = make(groups=400, do="speed=1.5", repeats=repeats, set={"gusts": 0.3})
    # A gust in the frame that ends t before the end moves the ball by about 0.3 * 0.1 * (t + 0.075).
    spread = 0.03 * np.linalg.norm(np.arange(10) / 10 + 0.075)
    found = bf.score(gusty, truth(gusty, REACH), saw_hidden=True).get("error(reach)", "noise floor")
    assert found.low < spread * (2 / np.pi * (1 + 1 / repeats)) ** 0.5 < found.high < 1.3 * found.low


def test_a_model_with_the_repeats_reaches_the_noise_floor_which_needs_what_is_hidden(gusty, truth):
    given = truth(gusty)
    for path in (POSITION, REACH, FAR):
        given[path] = gusty[path.replace("counterfactual", "interventional")].mean(axis=2, dtype=float)
    scores = bf.score(gusty, given, saw_hidden=True)
    floors = [each for each in scores.scores if each.by == "noise floor"]
    assert len({each.metric for each in floors}) == 6
    for floor in floors:
        assert floor.value == pytest.approx(scores.get(floor.metric, arm=floor.arm).value)

    unaided = bf.score(gusty, given)
    assert all(each.by != "noise floor" for each in unaided.scores)
    assert "no noise floor, as the repeats share the hidden speed" in str(unaided)


def test_absent_bodies_and_invalid_rollouts_are_counted_and_not_scored(make, truth):
    arms = ["ball.present=False@0.5", "ball.position=where(speed>1.996,(0,1,0),(0,0,1))@0.5"]
    dataset = make(groups=300, do=[arms[0], arms[1].replace("where", "np.where")], repeats=0)
    invalid = int((~dataset["counterfactual/valid"]).sum())
    scores = bf.score(dataset, truth(dataset, POSITION, REACH))
    assert invalid
    assert scores.get("trajectory_error").count == scores.get("error(reach)").count == 300 - invalid
    assert f"{invalid} counterfactuals are invalid" in str(scores)
    assert "300 counterfactuals leave reach undefined" in str(scores)


def test_a_held_out_target_is_scored_without_the_arms_that_were_trained_on(gusty, truth):
    _, unseen = bf.hold_out_target("size", test=0.5)
    groups, repeats = unseen.groups(gusty), "interventional/variables/reach"
    given = {path: rows[groups] for path, rows in truth(gusty, POSITION, REACH).items()}
    given[REACH][:, :3] += 5
    given[POSITION][:, :3] = np.nan
    scores = bf.score(gusty, given, groups=unseen)
    assert {each.arm for each in scores.scores} == {"all", "size=0.15"}
    assert (scores["error(reach)"], scores.get("error(reach)").count) == (0, len(groups))
    assert "undefined" not in str(scores)

    given = {path: rows[groups] for path, rows in truth(gusty, repeats).items()}
    expected = bf.score(gusty, given, groups=unseen, saw_hidden=True).get("energy_distance(reach)", arm="size=0.15")
    given[repeats][:, :3] += 5
    scores = bf.score(gusty, given, groups=unseen, saw_hidden=True)
    assert scores["energy_distance(reach)"] == expected.value
    assert "not scored" not in str(scores)
