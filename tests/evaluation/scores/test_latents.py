"""Latents are scored by their correlation with the true factors, under the best matching."""

import numpy as np
import pytest

import butfor as bf


def test_latents_are_matched_whatever_their_order_sign_and_scale(chained):
    a, c = (chained[f"observational/variables/{name}"] for name in "ac")
    noise = np.random.default_rng(0).normal(size=400)

    def scored(*columns):
        return bf.score(chained, {"group_id": range(400), "latents": np.column_stack(columns)}, variables=["a", "c"])

    exact = scored(noise, 1e6 - 3 * c, np.ones(400), a / 100)
    assert (exact["mcc"], exact.settings["matching"]) == (pytest.approx(1), ["a=3", "c=1"])
    assert scored(a + noise)["mcc"] == pytest.approx(np.corrcoef(a, a + noise)[0, 1] / 2)
    assert scored(np.roll(a, 1), np.roll(c, 1))["mcc"] < 2 / 400**0.5


def test_latents_of_each_frame_are_scored_against_series_and_state(stopped, table):
    x, gust = stopped["observational/position"][:, :, 0, 0], stopped["observational/series/gust"]
    rows = [f"{g},{t},{gust[g, t]},{x[g, t] ** 2}" for g in range(40) for t in range(11)]
    scores = bf.score(stopped, table("group_id,frame,p,q", *rows), task="latents", variables=["ball.position", "gust"])
    assert scores["mcc"] == pytest.approx((1 + np.corrcoef(x.ravel(), x.ravel() ** 2)[0, 1]) / 2)
    assert "constant, and not scored: ball.position.y, ball.position.z" in scores.notes
