"""Orders and distributions under each arm are scored against the twins and the repeats."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import butfor as bf
from butfor.evaluation.scores.energy_distance import energy_distance, sampling_distance

REACH, UNAIDED = "interventional/variables/reach", "observational/variables/reach"
ORDERS = ("ranking(reach)", "direction(reach)", "dose_order(reach)")


def test_the_truth_scores_perfectly(gusty, truth):
    scores = bf.score(gusty, truth(gusty, REACH, UNAIDED), saw_hidden=True)
    assert [scores[metric] for metric in (*ORDERS, "energy_distance(reach)")] == [1, 1, 1, 0]


def test_a_model_that_ignores_the_arm_scores_chance(gusty, truth):
    factual = gusty[UNAIDED]
    scores = bf.score(gusty, truth(gusty, UNAIDED) | {REACH: np.tile(factual[:, None], 4)}, saw_hidden=True)
    assert [scores[metric] for metric in ORDERS] == [0.5] * 3
    assert scores["energy_distance(reach)"] == scores.get("energy_distance(reach)", "ignore the arm").value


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


def test_the_distribution_is_scored_only_where_the_model_could_know_it(gusty, make, truth):
    scores = bf.score(gusty, truth(gusty, REACH))
    assert not any(each.metric.startswith("energy") for each in scores.scores)
    assert "share the hidden speed" in str(scores)
    redrawn = make(groups=150, do="speed+=0.1", repeats=4, resample="all")
    assert bf.score(redrawn, truth(redrawn, REACH, UNAIDED, "control/variables/reach"))["direction(reach)"] == 1
    samples = np.random.default_rng(0).uniform(1.1, 2.1, (150, 1, 8))
    scores = bf.score(redrawn, {"group_id": range(150), REACH: samples})
    # Two uniform draws are a third of their range apart on average.
    for by in ("model", "ideal sampler"):
        found = scores.get("energy_distance(reach)", by)
        assert found.low < (1 / 4 + 1 / 8) / 3 < found.high


SAMPLES = st.lists(st.floats(-10, 10), min_size=1, max_size=6)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(SAMPLES, SAMPLES)
def test_energy_distance_agrees_with_scipy(first, second):
    found = energy_distance(np.array([np.nan, *first]), np.array([*second, np.nan]))
    assert found == pytest.approx(stats.energy_distance(first, second) ** 2, abs=1e-9)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(SAMPLES.filter(lambda samples: len(samples) > 1), st.integers(1, 9))
def test_the_ideal_samplers_distance_comes_from_the_mean_difference_of_pairs(samples, draws):
    mean_difference = np.mean([abs(first - second) for first, second in itertools.combinations(samples, 2)])
    found = sampling_distance(np.array([np.nan, *samples]), draws)
    assert found == pytest.approx(mean_difference * (1 / len(samples) + 1 / draws), abs=1e-9)
