"""The corrections to Bullet's contacts, sleep and momentum, against closed forms and a planar integration."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks.accuracy.rig import (
    ANGULAR_VELOCITY,
    GRAVITY,
    ORIENTATION,
    POSITION,
    STEP,
    VELOCITY,
    VX,
    WEIGHTLESS,
    Body,
    Joint,
    Rig,
    Setup,
    X,
    Y,
    Z,
    attempt,
    ball,
    box,
    floor,
    simulate,
    turn,
)
from butfor.model.failures import Failure

CUBE = (0.1, 0.1, 0.1)
LYING = turn((1, 0, 0), math.pi / 2)
TABLES = {
    "plane": floor(),
    "box": box((8, 8, 0.1), (0, 0, -0.05), fixed=True),
    "disc": Body("cylinder", (4, 0.1, 0), (0, 0, -0.05), fixed=True),
}


def final_states(setups, seconds):
    return simulate("pybullet", setups, 1, every=round(seconds / STEP))[-1]


def test_a_dropped_box_sleeps_on_the_floor_and_not_in_it():
    heights = np.random.default_rng(0).uniform(0.2, 1, 8)
    end = final_states([Setup([floor(), box(CUBE, (0, 0, height))]) for height in heights], 2)[:, 1]
    assert end[:, Z] == approx(0.05, abs=3e-5)
    assert not end[:, VELOCITY].any()


@pytest.mark.parametrize("force", [-1e-4, -1e-3, -5e-3])
def test_a_ball_that_rolls_against_a_slight_force_turns_and_comes_back(force):
    acceleration = 5 / 7 * force
    speed = -acceleration
    rolling = ball(0.05, (0, 0, 0.05), velocity=(speed, 0, 0), angular_velocity=(0, speed / 0.05, 0))
    rig = Rig("pybullet", Setup([floor(), rolling]))
    rig.loads[0, 1, X] = force
    assert rig.advance(720)[0, 1, X] == approx(speed * 3 + acceleration * 3**2 / 2, rel=0.01)


def test_a_heavy_cube_rests_on_a_light_one():
    stacks = [
        Setup([floor(), box(CUBE, (0, 0, 0.05)), box(CUBE, (offset, 0, 0.15), mass=mass)])
        for mass in (30, 100)
        for offset in (0, 0.004, 0.02)
    ]
    assert final_states(stacks, 3)[:, 2, Z] == approx(0.15, abs=1e-3)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("kind", ["cylinder", "capsule"])
def test_a_round_body_that_rolls_keeps_its_speed(kind, table):
    speeds = np.array([0, 0.01, 0.1, 0.5])
    lying = Body(kind, (0.05, 0.1, 0), (-1, -0.5, 0.05), LYING)
    rolling = [replace(lying, velocity=(speed, 0, 0), angular_velocity=(0, speed / 0.05, 0)) for speed in speeds]
    end = final_states([Setup([TABLES[table], body]) for body in rolling], 3)[:, 1]
    assert end[:, VX] == approx(speeds, rel=0.01, abs=1e-4)


def test_a_box_slides_over_flush_tiles_as_over_one_slab():
    speeds = np.random.default_rng(0).uniform(1, 2.6, 8)
    tiles = [box((0.3, 1, 0.1), (0.3 * place, 0, -0.05), friction=0.2, fixed=True) for place in range(8)]
    setups = [Setup([*tiles, box(CUBE, (0, 0, 0.05), friction=0.2, velocity=(speed, 0, 0))]) for speed in speeds]
    path = simulate("pybullet", setups, 90, every=4)[:, :, -1]
    assert path[-1, :, X] == approx(speeds**2 / (2 * 0.2 * GRAVITY) - speeds * STEP / 2, rel=0.01)
    assert path[..., Z] == approx(0.05, abs=1e-4)


def planar_slide(speed, spin, friction):
    """Where a cube that slides and spins on its four corners stops, by Coulomb's law in small steps."""
    corners = 0.05 * np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    step = 2e-4
    position = 0j
    velocity = complex(speed)
    angle = 0.0
    while abs(velocity) > 1e-3:
        levers = corners * np.exp(1j * angle)
        slips = velocity + 1j * spin * levers
        accelerations = -friction * GRAVITY / 4 * slips / abs(slips)
        velocity += step * accelerations.sum()
        spin += step * (levers.conj() * accelerations).imag.sum() / (0.1**2 / 6)
        position += step * velocity
        angle += step * spin
    return position.real


@pytest.mark.parametrize("spin", [15, 30])
def test_a_box_that_spins_slides_as_far_as_coulombs_law_says(spin):
    flat = box((0.1, 0.1, 0.01), (0, 0, 0.005), velocity=(1, 0, 0), angular_velocity=(0, 0, spin), friction=0.3)
    end = final_states([Setup([floor(friction=0.3), flat])], 1)[0, 1]
    assert end[X] == approx(planar_slide(1, spin, 0.3), rel=0.06)


@pytest.mark.parametrize("side", [1, -1])
def test_a_cube_that_is_pushed_off_centre_turns(side):
    finger = Body("capsule", (0.025, 0.2, 0), (-0.076, 0.01 * side, 0.135), mass=5)
    rail = Joint("slider", -1, 2, axis=(1, 0, 0), velocity=0.3, speed=0.3, damping=1e6)
    end = final_states([Setup([floor(), box(CUBE, (0, 0, 0.05), mass=0.5), finger], [rail])], 1)[0, 1]
    w, _, _, z = end[ORIENTATION]
    from_a_planar_integration = -56
    assert math.degrees(2 * math.atan2(z, w)) == approx(side * from_a_planar_integration, rel=0.15)


@pytest.mark.parametrize(
    "shape", [("capsule", (0.005, 0.1, 0)), ("box", (0.01, 0.01, 0.1)), ("cylinder", (0.03, 0.004, 0))]
)
def test_no_thin_body_ends_behind_a_thin_wall_in_a_valid_rollout(shape):
    random = np.random.default_rng(0)
    wall = box((0.005, 10, 10), (0.15, 0, 0), fixed=True)
    setups = []
    for _ in range(100):
        orientation = turn(random.normal(size=3), random.uniform(0, 3))
        dart = Body(*shape, (random.uniform(0, 0.05), 0, 0), orientation, (random.uniform(0.5, 6), 0, 0), mass=0.01)
        setups.append(Setup([wall, dart], gravity=WEIGHTLESS))
    states, failures = attempt("pybullet", setups, 1, every=120)
    assert (failures == 0).sum() >= 5
    assert (states[-1, failures == 0, 1, X] < 0.15).all()


def eel(seed, height, **values):
    """Three balls of unequal mass, which two motors swing about upright axes."""
    random = np.random.default_rng(seed)
    balls = [ball(0.05, (0.3 * place, 0, height), mass=random.uniform(0.3, 3), **values) for place in range(3)]
    hinges = [
        Joint("hinge", place, place + 1, (0.15 + 0.3 * place, 0, height), (0, 0, 1), target=target, stiffness=5)
        for place, target in enumerate(random.uniform(-0.6, 0.6, 2))
    ]
    return balls, hinges


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("on_ice", [False, True])
def test_a_jointed_body_cannot_swim(seed, on_ice):
    balls, hinges = eel(seed, height=0.05 if on_ice else 1, friction=0)
    setup = Setup([*balls, floor()], hinges, gravity=(0, 0, -GRAVITY * on_ice))
    path = simulate("pybullet", [setup], 30, every=24)[:, 0, :3]
    masses = np.array([body.mass for body in balls])
    assert np.ptp(path[:, 0, Y]) > 0.005

    centre = np.average(path[..., POSITION], axis=1, weights=masses)
    assert abs(centre - centre[0])[:, :Z].max() < 1e-9
    per_kilogram = np.cross(path[..., POSITION], path[..., VELOCITY]) + 0.4 * 0.05**2 * path[..., ANGULAR_VELOCITY]
    assert abs(per_kilogram[..., Z] @ masses).max() < 1e-7


@pytest.mark.parametrize(("restitution", "failure"), [(1, Failure.STRUCK_ROW), (0, Failure.NONE)])
def test_a_row_of_balls_is_struck_as_one_lump_only_if_it_is_not_lively(restitution, failure):
    row = [ball(0.05, (0.1 * place, 0, 0), restitution=restitution) for place in range(3)]
    striker = ball(0.05, (-0.2, 0, 0), velocity=(1, 0, 0), restitution=restitution)
    states, failures = attempt("pybullet", [Setup([striker, *row], gravity=WEIGHTLESS)], 1, every=60)
    assert failures[0] == failure
    if not failure:
        assert states[-1, 0, :, VX] == approx(1 / 4, abs=1e-3)


def test_a_box_that_lands_before_a_seam_slides_as_on_one_slab_or_is_invalid():
    tiles = [box((0.3, 1, 0.1), (0.3 * place, 0, -0.05), friction=0.1, fixed=True) for place in range(8)]
    slab = box((8, 1, 0.1), (0, 0, -0.05), friction=0.1, fixed=True)
    random = np.random.default_rng(0)
    launches = zip(random.uniform(0.05, 0.15, 24), random.uniform(0.5, 2, 24), strict=True)
    boxes = [box(CUBE, (0, 0, height), friction=0.1, velocity=(speed, 0, 0)) for height, speed in launches]
    on_slab = final_states([Setup([slab, body]) for body in boxes], 0.75)[:, -1, X]
    states, failures = attempt("pybullet", [Setup([*tiles, body]) for body in boxes], 1, every=180)
    assert set(failures) == {Failure.NONE, Failure.TRIPPED}
    assert states[-1, failures == 0, -1, X] == approx(on_slab[failures == 0], rel=0.03)


def test_a_box_that_lands_at_the_foot_of_a_wall_has_not_tripped():
    wall = box((0.1, 1, 1), (0.3, 0, 0.5), fixed=True)
    heights = np.random.default_rng(0).uniform(0.06, 0.15, 12)
    setups = [Setup([floor(), wall, box(CUBE, (0, 0, height), velocity=(1.6, 0, 0))]) for height in heights]
    assert (final_states(setups, 1)[:, 2, X] < 0.201).all()
