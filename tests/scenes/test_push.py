"""Seeing and doing disagree about effort, by the amounts that an independent integration gives."""

import numpy as np
import pytest
from scipy import stats

from butfor import find_scene, graph_of
from tests.running import run

push = find_scene("push")


def slope(groups, kind, cause):
    return stats.linregress(groups[f"{kind}/variables/{cause}"].ravel(), groups[f"{kind}/variables/distance"].ravel())


def integrate(effort, mass, bumps):
    """Coulomb friction and drag in one dimension, in much smaller steps."""
    place = np.zeros_like(mass)
    speed = np.zeros_like(mass)
    step = 1 / 3000
    for tick in range(9000):
        force = effort * (tick < 900) - (0.2 + bumps[:, tick // 100]) * speed - 0.3 * 9.81 * mass
        faster = np.maximum(speed + step * force / mass, 0)
        place = place + step * (speed + faster) / 2
        speed = faster
    return place


def test_harder_pushes_are_seen_to_go_less_far_but_do_go_further():
    groups = run(push, "effort=Uniform(8,14)", groups=300)
    assert slope(groups, "observational", "effort").slope < -0.1
    effort = groups["counterfactual/variables/effort"][:, 0]
    mass = groups["observational/variables/load"]
    expected = stats.linregress(effort, integrate(effort, mass, stats.norm.ppf(groups["noise/bumps"], 0, 0.1))).slope
    assert expected > 0.1
    assert slope(groups, "counterfactual", "effort").slope == pytest.approx(expected, rel=0.02)


def test_the_gauge_moves_nothing():
    groups = run(push, "gauge=100", groups=20)
    assert (groups["counterfactual/affected_from"] == -1).all()
    assert (groups["counterfactual/variables/gauge"] == 100).all()


def test_without_confounding_the_edge_is_gone_and_seeing_agrees_with_doing():
    assert graph_of(push()).parents("effort") == ["load"]
    assert graph_of(push(confounding=0)).parents("effort") == []
    groups = run(push(confounding=0), "effort=Normal(6,0.5)", groups=2000, contacts=False)
    seen, done = (slope(groups, kind, "effort") for kind in ("observational", "counterfactual"))
    assert seen.slope > 4 * seen.stderr
    assert abs(seen.slope - done.slope) < 2 * np.hypot(seen.stderr, done.stderr)
