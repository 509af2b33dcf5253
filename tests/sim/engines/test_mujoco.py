"""What is particular to the MuJoCo engine: each shortcut against a run without it, and life beside MuJoCo itself."""

import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.accuracy.rig import (
    GRAVITY,
    WEIGHTLESS,
    Body,
    Joint,
    Rig,
    Setup,
    ball,
    box,
    floor,
    heap,
    rotate,
    simulate,
    turn,
)
from benchmarks.stepping import billiards, crate, plain_batch, pyramid
from butfor.errors import RunError
from butfor.model.failures import Failure
from butfor.model.world import Part
from butfor.sim.engines.mujoco import allocation, native

CUBE = (0.1, 0.1, 0.1)
ADVICE = r"\. Version 4\.2\.0 is known to work; run: pip install"


def run_with(setups, steps, **constants) -> Rig:
    with pytest.MonkeyPatch.context() as patch:
        for name, value in constants.items():
            patch.setattr(allocation, name, value)
        rig = Rig("mujoco", *setups)
    rig.advance(steps)
    assert not rig.engine.failure.any()
    return rig


def zoo() -> Setup:
    """Every kind of work at once: a heap, convex collisions, a rolling ball, and a motor that meets its limit."""
    others = [
        Body("cylinder", (0.05, 0.1, 0), (0, 0, 1.2), turn((1, 1, 0), 1)),
        Body("capsule", (0.03, 0.1, 0), (0, 0, 1.5), turn((0, 1, 1), 2)),
        ball(0.05, (-1, 0, 0.05), velocity=(2, 0, 0)),
        ball(0.05, (5, 0, 0.7)),
        box(CUBE, (5, 0, 0.4)),
    ]
    joints = [
        Joint("hinge", -1, 7, (5, 0, 1), angle=1),
        Joint("hinge", 7, 8, (5, 0, 0.7), target=2, stiffness=3, upper=0.5),
    ]
    return Setup([*heap(0, count=3).bodies, *others], joints)


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32), friction=st.floats(0, 2), restitution=st.floats(0, 1))
def test_a_single_contact_gets_the_force_that_mujoco_finds(seed, friction, restitution):
    random, surface = np.random.default_rng(seed), {"friction": friction, "restitution": restitution}

    def thrown(body):
        velocity, spin = random.normal(size=(2, 3))
        return replace(body, velocity=velocity, angular_velocity=10 * spin, mass=random.uniform(0.1, 10), **surface)

    corner_down = turn((1, -1, 0), math.acos(3**-0.5))
    bodies = [
        ball(0.05, (0, 0, 0.05)),
        box(CUBE, (1, 0, 0.05 * 3**0.5), orientation=corner_down),
        ball(0.05, (2, 0, 1)),
        ball(0.03, (2.08, 0, 1)),
    ]
    setups = [Setup([floor(**surface), *map(thrown, bodies)]) for _ in range(20)]
    quick, full = (run_with(setups, 1, CLOSED_FORM=on) for on in (True, False))
    assert quick.engine.touched.sum() == 3 * len(setups)
    assert quick.engine.state.tobytes() != full.engine.state.tobytes()
    np.testing.assert_allclose(quick.engine.state, full.engine.state, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(quick.engine.impulse, full.engine.impulse, atol=1e-6)


@pytest.mark.parametrize(("setup", "steps"), [(pyramid(0), 56), (zoo(), 100)], ids=["pyramid", "zoo"])
def test_sparse_and_dense_islands_move_alike(setup, steps):
    """Up to just after the first impacts, whose chaos then magnifies the last bits."""
    sparse, dense = (run_with([setup], steps, WIDEST_DENSE=width).advance(0) for width in (0, 1000))
    assert sparse.tobytes() != dense.tobytes()
    assert abs(sparse[0, :-1, 7:10]).max() > 1
    np.testing.assert_allclose(sparse[..., :7], dense[..., :7], atol=1e-6)


def test_a_sleeping_tower_matches_one_that_is_solved_at_every_step_and_falls_alike():
    blocks = [box(CUBE, (0.01 * level, 0, 0.05 + 0.1 * level)) for level in range(3)]
    setup = Setup([floor(), *blocks, ball(0.04, (-2, 0, 0.04), velocity=(2.8, 0, 0))])
    asleep, solved = (run_with([setup], 150, SLEEPING_PAIRS_PER_BODY=room) for room in (6, 0))
    assert [rig.engine._bodies["awake"][0, 1:4].sum() for rig in (asleep, solved)] == [0, 3]
    assert asleep.engine.state.tobytes() == solved.engine.state.tobytes()
    np.testing.assert_allclose(asleep.engine.impulse, solved.engine.impulse, rtol=1e-4)
    np.testing.assert_allclose(asleep.advance(120)[..., :3], solved.advance(120)[..., :3], atol=5e-4)
    assert asleep.engine.state[0, 1, 0] > 0.02


def test_whether_an_island_sleeps_does_not_depend_on_other_islands():
    """With room for one pair to a body, a box in a corner does not sleep, however much room the others leave."""
    walls = [box((0.1, 1, 1), (0.1, 0, 0), fixed=True), box((1, 0.1, 1), (0, 0.1, 0), fixed=True)]
    setup = Setup([floor(), *walls, box(CUBE, (0, 0, 0.05)), box(CUBE, (5, 5, 0.05))])
    rig = run_with([setup, setup.with_body(4, present=0)], 60, SLEEPING_PAIRS_PER_BODY=1)
    assert rig.engine._bodies["awake"][:, 3:].tolist() == [[True, False], [True, False]]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32))
def test_only_reported_contacts_spread_a_change_among_bodies_that_sleep_and_wake(seed):
    random = np.random.default_rng(seed)
    stacks = [box(CUBE, (0.16 * x, 0.16 * y, 0.05 + 0.1 * z)) for x, y, z in np.ndindex(2, 2, 2)]
    cue = ball(0.04, (-1, 0, 0.04), velocity=(random.uniform(1, 3), random.uniform(0, 0.3), 0), restitution=0.5)
    setup = Setup([*stacks, cue, floor()])
    rig, target = Rig("mujoco", setup, setup), random.integers(8)
    rig.advance(random.integers(60))
    rig.change(1, setup.with_body(target, mass=3), state=((target, slice(7, 9)), random.normal(0, 0.7, 2)))
    reached, (second, first) = np.arange(10) == target, np.tril_indices(10, -1)
    for _ in range(200):
        rig.engine.touched[:] = False
        state = rig.advance(1)
        touching = rig.engine.touched.any(axis=0) & (second != 9)
        while (spreading := touching & (reached[first] != reached[second])).any():
            reached[first[spreading]] = reached[second[spreading]] = True
        assert state[0, ~reached].tobytes() == state[1, ~reached].tobytes()
    assert state[0, target].tobytes() != state[1, target].tobytes()


@pytest.mark.parametrize("mass", [1e2, 1e4, 1e6])
def test_a_heavy_block_does_not_sink_into_a_light_one(mass):
    setup = Setup([floor(), box(CUBE, (0, 0, 0.05)), box(CUBE, (0.01, 0, 0.15), mass=mass)])
    np.testing.assert_allclose(simulate("mujoco", [setup], 1, 720)[1, 0, 2, :3], (0.01, 0, 0.15), atol=2e-4)


PLAIN = {
    "a crate slides to rest": (crate(0), 480, 1e-3),
    "a ball slides and then rolls": (Setup([floor(), ball(0.05, (0, 0, 0.05), velocity=(2, 1, 0))]), 480, 1e-2),
    "a ball creeps just above the speed of rest": (
        Setup([floor(), ball(0.05, (0, 0, 0.05), velocity=(2e-4, 0, 0), angular_velocity=(0, 4e-3, 0))]),
        720,
        1e-5,
    ),
    "a block starts to tip, 1 mm past an edge": (
        Setup([floor(), box(CUBE, (0, 0, 0.05), mass=5), box(CUBE, (0.051, 0, 0.15))]),
        72,
        1e-3,
    ),
    "one crate pushes another, and a third stands by": (
        Setup([*crate(1).bodies, box((0.2, 0.2, 0.1), (0.2, 0, 0.05)), box(CUBE, (0, 3, 0.05))]),
        240,
        3e-3,
    ),
}


@pytest.mark.parametrize("name", PLAIN)
def test_islands_and_rest_agree_with_mujocos_own_loop(name):
    setup, steps, tolerance = PLAIN[name]
    start, end = simulate("mujoco", [setup], 1, steps)[:, 0, 1:, :3]
    with plain_batch([setup]) as batch:
        batch.step(nstep=steps)
        np.testing.assert_allclose(end, batch.qpos.reshape(-1, 7)[:, :3], atol=tolerance)
    assert abs(end - start).max() > 10 * tolerance


def test_a_floating_chain_accelerates_as_it_does_in_mujoco(monkeypatch):
    """Over a step so short that how it is integrated does not show."""
    step = 1e-8
    world_of = Setup.world
    monkeypatch.setattr(Setup, "world", lambda setup: replace(world_of(setup), step=step))
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><worldbody><body><freejoint/><geom type="box" size=".1 .05 .15" mass="2"/>
        <body pos=".4 0 .1"><joint axis="0 1 0" pos="-.2 0 0"/><geom type="cylinder" size=".05 .1" mass="1"/>
        <body pos="0 .4 0"><joint type="slide" axis=".6 0 .8"/><geom type="capsule" size=".03 .05" mass=".5"/>
        </body></body></body></worldbody></mujoco>"""
    )
    data = mujoco.MjData(model)
    data.qpos[7:], data.qvel, data.qfrc_applied[6:] = (0.7, 0.1), (1, 2, 3, 4, -5, 6, 3, -2), (0.3, -1)
    data.xfrc_applied[3] = 1, -2, 3, 0.1, 0.2, -0.3
    mujoco.mj_forward(model, data)
    bodies = [
        box((0.2, 0.1, 0.3), (0, 0, 0), mass=2, velocity=(1, 2, 3), angular_velocity=(4, -5, 6)),
        Body("cylinder", (0.05, 0.2, 0), (0.4, 0, 0.1)),
        Body("capsule", (0.03, 0.1, 0), (0.4, 0.4, 0.1), mass=0.5),
    ]
    joints = [
        Joint("hinge", 0, 1, (0.2, 0, 0.1), angle=0.7, velocity=3),
        Joint("slider", 1, 2, axis=(0.6, 0, 0.8), angle=0.1, velocity=-2),
    ]
    rig = Rig("mujoco", Setup(bodies, joints))
    rig.loads[0, 2], rig.joint_loads[0] = data.xfrc_applied[3], data.qfrc_applied[6:]
    velocities = np.append(rig.advance(1)[0, 0, 7:], rig.engine.joint_state[0, :, 1])
    np.testing.assert_allclose((velocities - data.qvel) / step, data.qacc, atol=1e-5)


@pytest.mark.parametrize("angle", [1, 2, 3])
def test_a_double_pendulum_keeps_its_energy_for_five_seconds(angle):
    bodies = [ball(0.05, (0, 0, -0.3)), ball(0.05, (0, 0, -0.6))]
    joints = [Joint("hinge", -1, 0, angle=angle), Joint("hinge", 0, 1, anchor=(0, 0, -0.3))]
    states = simulate("mujoco", [Setup(bodies, joints)], 150, every=8)[:, 0]
    kinetic = (states[..., 7:10] ** 2).sum(-1) + 0.4 * 0.05**2 * (states[..., 10:] ** 2).sum(-1)
    energy = (kinetic / 2 + GRAVITY * (states[..., 2] + (0.3, 0.6))).sum(1)
    # Velocities lag poses by half a step, so single samples stray further than a second's mean does.
    assert abs(energy[1:].reshape(5, 30).mean(1) / energy[0] - 1).max() < 0.03


def test_a_rod_that_bounces_while_spinning_fast_does_not_spin_up():
    random, moments = np.random.default_rng(0), np.array([1.65e-3, 1.65e-3, 2e-4])
    rod = Body("compound", parts=(Part("capsule", (0.02, 0.1, 0)),), inertia=tuple(map(tuple, np.diag(moments))))
    rod = replace(rod, position=(0, 0, 0.1), friction=2, restitution=0.9)
    setups = [
        Setup([floor(restitution=0.9), replace(rod, angular_velocity=random.uniform(-150, 150, 3))]) for _ in range(128)
    ]
    states = simulate("mujoco", setups, 60, every=8)[:, :, 1]
    spin = rotate(states[..., 3:7] * (1, -1, -1, -1), states[..., 10:])
    energy = ((states[..., 7:10] ** 2).sum(-1) + (moments * spin**2).sum(-1)) / 2 + GRAVITY * states[..., 2]
    assert ((energy - np.minimum.accumulate(energy)) / energy[0]).max() < 0.02


def test_every_touching_pair_among_many_bodies_is_found():
    random = np.random.default_rng(0)
    places = random.permutation(np.indices((6, 6, 6)).reshape(3, -1).T)[:130]
    rig = Rig("mujoco", Setup([ball(0.05, 0.1 * place) for place in places], gravity=WEIGHTLESS))
    rig.engine.touched[:] = False
    rig.advance(1)
    second, first = np.tril_indices(len(places), -1)
    assert rig.engine.touched[0].tolist() == (abs(places[first] - places[second]).sum(1) == 1).tolist()


def test_tunnelling_is_found_between_bodies_far_apart_in_the_arrays():
    crowd = [ball(0.05, (k, 5, 0)) for k in range(130)]
    wall, shot = box((0.01, 1, 1), (0, 0, 0), fixed=True), ball(0.01, (-0.1, 0, 0), velocity=(50, 0, 0))
    for bodies in ([wall, *crowd, shot], [*crowd[:70], shot, *crowd[70:], wall]):
        rig = Rig("mujoco", Setup(bodies, gravity=WEIGHTLESS))
        rig.advance(2)
        assert rig.engine.failure[0] == Failure.TUNNELLED


def test_running_out_of_room_for_contacts_is_a_failure(monkeypatch):
    monkeypatch.setattr(allocation, "CONTACTS_PER_GEOM", 1)
    rig = Rig("mujoco", pyramid(0))
    rig.advance(1)
    assert rig.engine.failure[0] == Failure.DROPPED_CONTACTS


def test_a_world_outside_the_engine_is_refused():
    rig = Rig("mujoco", crate(0))
    with pytest.raises(IndexError, match="not all among"):
        rig.engine.advance(np.array([0, 1]), 1, rig.loads, rig.joint_loads)


def test_engines_on_threads_match_one_alone():
    rigs = [Rig("mujoco", zoo(), zoo()) for _ in range(4)]
    alone = rigs.pop().advance(300)
    with ThreadPoolExecutor(3) as pool:
        assert {state.tobytes() for state in pool.map(lambda rig: rig.advance(300), rigs)} == {alone.tobytes()}


def test_the_engine_and_a_users_own_model_do_not_feel_each_other():
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><worldbody><geom type="plane" size="1 1 1"/>
        <body pos="0 0 .2" euler="20 30 0"><freejoint/><geom type="box" size=".1 .1 .1"/></body>
        </worldbody></mujoco>"""
    )

    def users_run(between):
        data = mujoco.MjData(model)
        for _ in range(200):
            mujoco.mj_step(model, data)
            between()
        return data.qpos.tobytes()

    before, alone, calls = users_run(lambda: None), Rig("mujoco", zoo()).advance(200), []
    mujoco.set_mjcb_control(lambda model, data: calls.append(model.nv))
    mujoco.set_mjcb_passive(lambda model, data: None)
    try:
        native.check_layouts.__wrapped__()
        rig = Rig("mujoco", zoo())
        assert users_run(lambda: rig.advance(1)) == before
    finally:
        mujoco.set_mjcb_control(None)
        mujoco.set_mjcb_passive(None)
    assert calls == [6] * 200
    assert rig.engine.state.tobytes() == alone.tobytes()


def test_structs_that_are_laid_out_otherwise_are_refused(monkeypatch):
    monkeypatch.setattr(native, "OPTION_OFFSET", native.OPTION_OFFSET + 8)
    with pytest.raises(RunError, match=f"where butfor expects it{ADVICE}"):
        native.check_layouts.__wrapped__()


@pytest.mark.parametrize(
    ("struct", "fields", "complaint"),
    [
        ("mjNoSuchStruct", {"nv": int}, "the struct mjNoSuchStruct is missing"),
        ("mjModel", {"no_such_field": int}, "the struct mjModel is missing or has changed.*no_such_field"),
        ("mjModel", {"nv": float}, "mjModel.nv is of type int64"),
    ],
)
def test_a_struct_that_has_changed_is_refused(struct, fields, complaint):
    with pytest.raises(RunError, match=f"{complaint}.*{ADVICE}"):
        native.fields_of(struct, type("Fields", (), {"__annotations__": fields}))


def test_a_missing_symbol_is_refused():
    with pytest.raises(RunError, match=f"the symbol mj_noSuchFunction is missing.*{ADVICE}"):
        native.address_of("mj_noSuchFunction")


@pytest.mark.parametrize("value", [0, 1e-300, 1e15, 1e300, math.inf, math.nan])
def test_wild_numbers_leave_no_log_and_no_unflagged_nan(value, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    setups = [zoo().with_body(6, **{name: value}) for name in ("mass", "friction", "restitution")]
    setups += [zoo().with_body(1, **{name: (0.1, 0.1, value)}) for name in ("size", "velocity", "angular_velocity")]
    setups += [zoo().with_joint(1, **{name: value}) for name in ("stiffness", "damping", "target", "lower", "angle")]
    rig = Rig("mujoco", *setups)
    assert np.isfinite(rig.advance(120)[rig.engine.failure == 0]).all()
    assert (list(tmp_path.iterdir()), capfd.readouterr()) == ([], ("", ""))


def fingerprint() -> str:
    rigs = [Rig("mujoco", setup) for setup in (zoo(), billiards(0), pyramid(0))]
    return "".join(rig.advance(120).tobytes().hex() + rig.engine.impulse.tobytes().hex() for rig in rigs)


def test_results_do_not_depend_on_the_cpus_instructions():
    script = f"import runpy; print(runpy.run_path({__file__!r})['fingerprint']())"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    root = Path(__file__).parents[3]
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=root, text=True).split() == [
        fingerprint()
    ]
