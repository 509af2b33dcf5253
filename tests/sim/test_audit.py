"""What is not right is invalid, on every engine, and what is right is left alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from butfor import Body, Box, Force, Hinge, LogUniform, Plane, RunError, Sphere, Spring, Uniform, generate, scene
from butfor.model.failures import Failure
from butfor.sim.simulator import engine_type
from tests.running import ENGINES, run

STEP = 1 / 240
VERDICT = ("failure", "failed_from", "failed_body")


@scene(duration=0.5)
def bead(s, own_force=False, bystander=False):
    s.gravity = (0, 0, 0)
    s.stiffness = LogUniform(0.1, 100)
    s.damping = LogUniform(1e-3, 0.6)
    s.bead = Body(Sphere(0.005), mass=0.001, position=(0.1, 0, 0))
    if own_force:
        s.cord = Force(s.bead, -s.stiffness * s.bead.position - s.damping * s.bead.velocity)
    else:
        s.cord = Spring(s.bead, (0, 0, 0), stiffness=s.stiffness, damping=s.damping)
    if bystander:
        s.train = Body(Sphere(1), mass=1e6, position=(0, 9, 0), velocity=(100, 0, 0))


@scene(duration=1.0)
def yard(s):
    s.floor = Body(Plane())
    s.wall = Body(Box(0.02, 1, 1), position=(1, 0, 0.5), fixed=True)
    s.crate = Body(Box(0.1, 0.1, 0.1), position=(0.94, 0, 0.05))
    s.ball = Body(Sphere(0.05), position=(0, 0, 20), velocity=(3, 0, 0))
    s.train = Body(Sphere(1), mass=1e6, position=(0, 9, 50), velocity=(100, 0, 0))


def with_fault(monkeypatch, fault):
    """Make the default engine misreport its worlds after each call, by `fault(engine, worlds, calls so far)`."""
    engine_class = engine_type("mujoco")
    advance = engine_class.advance
    calls = []

    def faulty_advance(engine, worlds, *arguments):
        advance(engine, worlds, *arguments)
        calls.append(None)
        fault(engine, worlds, len(calls))

    monkeypatch.setattr(engine_class, "advance", faulty_advance)


def verdict(groups):
    return tuple(int(groups[f"observational/{name}"][0]) for name in VERDICT)


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        (1.005, (Failure.NONE, -1, -1)),
        (1.02, (Failure.ENERGY_GAINED, 10, 3)),
        (0.98, (Failure.NONE, -1, -1)),
        (0.96, (Failure.ENERGY_LOST, 10, 3)),
    ],
)
def test_energy_from_nothing_is_found_beside_a_heavy_fast_bystander(monkeypatch, factor, expected):
    def change_speed(engine, worlds, frame):
        if frame == 10:
            engine.state[worlds, 3, 7:10] *= factor

    with_fault(monkeypatch, change_speed)
    assert verdict(run(yard, groups=1)) == expected


@pytest.mark.parametrize(("depth", "frame"), [(0.001, -1), (0.005, 18), (0.02, 5)])
def test_an_overlap_is_invalid_at_once_if_deep_and_later_if_it_lasts(monkeypatch, depth, frame):
    def sink(engine, worlds, frame):
        if frame >= 5:
            engine.overlap[worlds, 2] = depth

    with_fault(monkeypatch, sink)
    assert verdict(run(yard, groups=1)) == ((Failure.SUNK, frame, 2) if frame > 0 else (Failure.NONE, -1, -1))


def test_a_body_that_comes_out_behind_a_wall_has_tunnelled(monkeypatch):
    def cross(engine, worlds, frame):
        if frame == 3:
            engine.state[worlds, 2, 0] = 1.06

    with_fault(monkeypatch, cross)
    assert verdict(run(yard, groups=1)) == (Failure.TUNNELLED, 3, 2)


@pytest.mark.parametrize("own_force", [False, True])
def test_a_bead_on_a_spring_is_right_or_invalid(own_force):
    groups = run(bead(own_force=own_force), groups=300)
    valid = groups["observational/valid"]
    frequency = np.sqrt(groups["observational/variables/stiffness"] / 0.001)
    decay = groups["observational/variables/damping"] / 0.001
    assert valid[(frequency * STEP < 0.24) & (decay * STEP < 0.25)].all()
    assert not valid[(frequency * STEP > 0.35) | (decay * STEP > 0.7)].any()
    assert set(groups["observational/failure"][~valid]) == {Failure.TOO_STIFF}
    assert np.abs(groups["observational/position"][valid]).max() < 0.1 * 1.015


@pytest.mark.parametrize("engine", ENGINES)
def test_the_verdict_depends_on_the_rollout_alone(engine):
    arms = ("cord=factual(cord)", "bead.position=factual(bead.position)@0.1:0.3", "bead.mass=factual(bead.mass)@0.1")
    plain = run(bead(), groups=6, engine=engine)
    assert 0 < plain["observational/valid"].sum() < 6
    shared = run(bead(), *arms, groups=6, engine=engine)
    apart = run(bead(bystander=True), *arms, groups=6, engine=engine, share=False, contacts=False)
    for name in VERDICT:
        expected = plain[f"observational/{name}"]
        for groups in (shared, apart):
            assert_array_equal(groups[f"observational/{name}"], expected)
            assert_array_equal(groups[f"counterfactual/{name}"], np.tile(expected[:, None], len(arms)))


@pytest.mark.parametrize("engine", ENGINES)
def test_what_interventions_and_motors_supply_is_not_held_against_a_rollout(engine):
    @scene(duration=1.0)
    def workshop(s):
        s.floor = Body(Plane())
        s.crate = Body(Box(0.2, 0.2, 0.1), position=(0, 0, 0.05), velocity=(Uniform(0, 1), 0, 0))
        s.ball = Body(Sphere(0.05), position=(0, 2, 9))
        s.bob = Body(Box(0.05, 0.05, 0.3), position=(0, 4, 1))
        s.pin = Hinge(s.bob, axis=(0, 1, 0), anchor=(0, 4, 1.15), angle=Uniform(-1, 1))

    arms = (
        "crate.velocity=(1,0,1)@0.2:0.6", "crate.position.z=0.3@0.3:0.5", "crate.torque=(0,0,1)@0.1",
        "ball.mass*=5@0.5", "ball.size*=2@0.5", "ball.present=False@0.2:0.4", "gravity=(0,3,-5)@0.5",
        "floor.position.z=-0.1@0.3", "pin.torque=1@0.3", "pin.stiffness=5@0.5", "pin.velocity=3@0.2:0.6",
        "pin.attached=False@0.7",
    )  # fmt: skip
    assert not run(workshop, *arms, groups=1, engine=engine)["counterfactual/failure"].any()


def test_a_failed_run_names_the_body_the_frame_and_the_setting(tmp_path):
    with pytest.raises(RunError, match=r"at frame 1 of group \d+, .* too stiff .* 'bead'.*--set substeps=32"):
        generate(bead, tmp_path, groups=10, do=[], workers=1, progress=False)
