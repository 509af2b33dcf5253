"""Intervals and tests agree with SciPy's and with worked cases, however the values are cut into batches."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from butfor.evaluation.effects.means import Mean, Proportion, RiskDifference, holm


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(-1, 1), min_size=3, max_size=40).filter(lambda v: len(set(v)) > 1), st.integers(0, 40))
def test_streamed_statistics_match_scipy(numbers, cut):
    values = np.array(numbers, float)
    mean = Mean()
    flips = RiskDifference()
    share = Proportion()
    for part in (values[:cut], np.array([np.nan]), values[cut:]):
        mean.add(part)
        flips.add(part)
        share.add(abs(part))
    up, changed = numbers.count(1), int(np.count_nonzero(numbers))
    assert mean.p_value() == pytest.approx(stats.ttest_1samp(values, 0).pvalue)
    assert flips.p_value() == pytest.approx(stats.binomtest(up, changed).pvalue)
    wilson = stats.binomtest(changed, len(values)).proportion_ci(method="wilson")
    assert (share.estimate().low, share.estimate().high) == pytest.approx(wilson)


def test_the_interval_for_paired_yes_or_no_outcomes_covers_a_rare_effect():
    samples = np.random.default_rng(0).choice([-1.0, 0.0, 1.0], (1000, 50), p=[0.005, 0.965, 0.03])
    hits = 0
    for sample in samples:
        flips = RiskDifference()
        flips.add(sample)
        estimate = flips.estimate()
        hits += estimate.low <= 0.025 <= estimate.high
    assert hits >= 950


def test_holms_correction_matches_a_worked_case():
    assert holm(np.array([0.04, 0.01, 0.6, 0.035])) == pytest.approx([0.105, 0.04, 0.6, 0.105])
