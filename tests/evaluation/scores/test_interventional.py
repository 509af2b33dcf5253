"""Orders and distributions under each arm are scored against the twins and the repeats."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import butfor as bf
from butfor.evaluation.scores.energy_distance import (
    mean_distance_across_episodes,
    mean_distance_between,
    mean_distance_within,
)

REACH, UNAIDED = "interventional/variables/reach", "observational/variables/reach"
ORDERS = ("ranking(reach)", "direction(reach)", "dose_order(reach)")


def test_the_truth_scores_perfectly(gusty, truth):
    scores = bf.score(gusty, truth(gusty, REACH, UNAIDED), saw_hidden=True)
    assert [scores[metric] for metric in ORDERS] == [1, 1, 1]
    assert "or the model has seen the repeats" in str(scores)


def test_a_model_that_ignores_the_arm_scores_chance(gusty, truth):
    factual = gusty[UNAIDED]
    scores = bf.score(gusty, truth(gusty, UNAIDED) | {REACH: np.tile(factual[:, None, None], (4, 2))}, saw_hidden=True)
    assert [scores[metric] for metric in ORDERS] == [0.5] * 3
    assert scores["energy_distance(reach)"] == pytest.approx(
        scores.get("energy_distance(reach)", "ignore the arm").value
    )


def test_shuffled_predictions_score_chance(gusty):
    columns = np.column_stack([gusty["counterfactual/variables/reach"], gusty[UNAIDED]])
    shuffled = np.random.default_rng(0).permuted(columns, axis=1)
    scores = bf.score(gusty, {"group_id": gusty["group_id"], REACH: shuffled[:, :4], UNAIDED: shuffled[:, 4]})
    assert all(0.4 < scores.get(metric).low < 0.5 < scores.get(metric).high < 0.6 for metric in ORDERS)


def test_orders_match_a_count(make):
    dataset = make(groups=12, do=["speed=sweep(3,4,5)", "speed=0.5", "size=0.15"])
    scores = bf.score(dataset, {"group_id": range(12), REACH: [[1, 3, 2, 2, 0]] * 12, UNAIDED: [1.5] * 12})
    # True reaches are 3, 4, 5, 0.5 and between 1 and 2. Three pairs are wrong: (4, 5), (3, 0.5) and the last two arms.
    assert scores["ranking(reach)"] == pytest.approx(6.5 / 10)
    assert scores["dose_order(reach)"] == pytest.approx(2 / 3)
    assert (scores["direction(reach)"], scores.get("direction(reach)").count) == (0.5, 48)
    assert scores.get("ranking(reach)", "ignore the scene").value == 1


def test_ignoring_the_scene_scores_chance_where_no_order_is_commoner(make):
    arms = [f"speed=Uniform(1,2)+0*{arm}" for arm in range(14)]
    dataset = make(groups=8, do=arms, repeats=0)
    scores = bf.score(dataset, {"group_id": range(8), REACH: np.zeros((8, 14))})
    # The commonest order among the very groups that are scored would be right 64% of the time.
    assert scores.get("ranking(reach)", "ignore the scene").value == pytest.approx(0.5, abs=0.07)


def test_the_distribution_is_scored_only_where_the_model_could_know_it(gusty, make, truth):
    scores = bf.score(gusty, truth(gusty, REACH))
    assert not any(each.metric.startswith("energy") for each in scores.scores)
    assert "share the hidden speed" in str(scores)
    drawn = make(groups=2, do="speed=Uniform(1,2)", repeats=2, resample="all")
    assert "share the hidden speed" in str(bf.score(drawn, truth(drawn, REACH)))


GROUPS = 1500
DISTANCE = "energy_distance(reach)"


@pytest.fixture(scope="module", params=[1, 3], ids="{} repeats".format)
def redrawn(make, request):
    """The reach is uniform from 1 to 2, and the arm adds a quarter."""
    return make(groups=GROUPS, do="speed+=0.25", repeats=request.param, resample="all", contacts=False)


def assert_near(score, expected):
    """Within about three standard errors."""
    assert score.value == pytest.approx(expected, abs=0.75 * (score.high - score.low))


@pytest.mark.parametrize("samples", [2, 3, 4])
def test_the_true_distribution_scores_zero_and_beats_a_point_guess_however_few_its_samples(redrawn, samples):
    def scored(values):
        return bf.score(redrawn, {"group_id": range(GROUPS), REACH: values})

    draws = np.random.default_rng(samples).uniform(1.25, 2.25, (GROUPS, 1, samples))
    ideal = scored(draws)
    point = scored(np.full_like(draws, 1.75)).get(DISTANCE)
    assert_near(ideal.get(DISTANCE), 0)
    assert "too far below 0" not in str(ideal)
    # A uniform draw is a quarter of its range from the middle on average, and a third from another draw.
    assert_near(point, 2 / 4 - 1 / 3)
    assert ideal.get(DISTANCE).high < point.low


def test_ignoring_the_arm_scores_as_a_sampler_with_its_own_noise_would(redrawn):
    draws = np.random.default_rng(0).uniform(1, 2, (GROUPS, 1, 8))
    scores = bf.score(redrawn, {"group_id": range(GROUPS), REACH: draws})
    # Between two unit uniforms that are d apart, twice the integral of (F - G)² is 2 d² (1 - d / 3).
    for by in ("model", "ignore the arm"):
        assert_near(scores.get(DISTANCE, by), 2 * 0.25**2 * (1 - 0.25 / 3))
    assert scores.get(DISTANCE, "ignore the arm").low > scores.get(DISTANCE, "ideal sampler").value == 0


def test_a_single_sample_has_an_order_and_no_distance(redrawn):
    scores = bf.score(redrawn, {"group_id": range(GROUPS), REACH: np.full((GROUPS, 1), 2), UNAIDED: np.ones(GROUPS)})
    assert scores["direction(reach)"] == 1
    assert all(each.metric != DISTANCE for each in scores.scores)
    assert "give two or more independent samples" in str(scores)


def test_a_selected_counterfactual_is_no_draw_from_the_repeats_distribution(make):
    dataset = make(groups=3, do="speed+=0.25", resample="all", where="reach > 1.8")
    scores = bf.score(dataset, {"group_id": dataset["group_id"], REACH: np.ones((3, 1, 2))})
    assert all(each.metric != DISTANCE for each in scores.scores)
    assert "raise --repeats" in str(scores)


DRAWS = st.lists(st.floats(-10, 10) | st.just(np.nan), min_size=5, max_size=5)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(DRAWS, DRAWS)
def test_mean_distances_are_those_of_the_pairs(first, second):
    def expected(left, right, pairs):
        distances = [abs(left[i] - right[j]) for i, j in pairs if not np.isnan(left[i] - right[j])]
        return pytest.approx(np.mean(distances) if distances else np.nan, abs=1e-9, nan_ok=True)

    every = list(itertools.product(range(5), repeat=2))
    different = list(itertools.permutations(range(5), 2))
    assert mean_distance_within(np.array(first)) == expected(first, first, different)
    assert mean_distance_between(np.array(first), np.array(second)) == expected(first, second, every)
    assert mean_distance_across_episodes(np.array(first), np.array(second)) == expected(first, second, different)
