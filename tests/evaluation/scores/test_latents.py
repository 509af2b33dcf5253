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


def test_the_true_factors_score_perfectly_where_some_are_undefined(make):
    @bf.scene(duration=0.3, fps=10, substeps=1)
    def sometimes(s):
        s.height = bf.Uniform(1, 2)
        s.ball = bf.Body(bf.Sphere(0.1), position=(0, 0, s.height), present=bf.Bernoulli(0.5))

    dataset = make(sometimes, groups=12, do=())
    z = dataset["observational/position"][:, :, 0, 2]
    height = np.broadcast_to(dataset["observational/variables/height"][:, None], z.shape)
    given = {"group_id": range(12), "latents": np.dstack([z, height])}
    assert np.isnan(z).any()
    assert bf.score(dataset, given, variables=["height", "ball.position.z"])["mcc"] == pytest.approx(1)
    with pytest.raises(bf.InputError, match="NaN"):
        bf.score(dataset, given, variables=["height"])
