"""Surfaces of several pieces, and impacts on bodies that touch, beyond the cases of the accuracy table."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.accuracy.rig import (
    ANGULAR_VELOCITY,
    POSITION,
    VELOCITY,
    VX,
    WEIGHTLESS,
    Rig,
    Setup,
    X,
    Z,
    ball,
    box,
    box_energy,
    floor,
    simulate,
    turn,
)
from benchmarks.accuracy.seams import FLOORS, RIDERS, SLAB
from butfor.model.world import pair_index

CUBE = (0.1, 0.1, 0.1)


@pytest.mark.parametrize("surface", ["tiles", "mesh"])
@pytest.mark.parametrize("rider", ["box", "ball", "capsule"])
def test_a_body_that_tumbles_onto_seams_moves_as_on_one_slab(surface, rider):
    random = np.random.default_rng(0)
    throws = [
        replace(
            RIDERS[rider],
            position=(random.uniform(0.1, 0.2), random.uniform(-0.04, 0.08), 0.14),
            orientation=turn(random.normal(size=3), random.uniform(0, 3)),
            velocity=(random.uniform(0, 0.5), 0, random.uniform(-3, 0)),
            angular_velocity=random.uniform(-5, 5, 3),
        )
        for _ in range(20)
    ]
    on_pieces, on_slab = (
        simulate("mujoco", [Setup([*ground, thrown]) for thrown in throws], 1, every=60)[-1, :, -1, POSITION]
        for ground in (FLOORS[surface], SLAB)
    )
    assert abs(on_pieces - on_slab).max() < 2e-3


@pytest.mark.parametrize("rider", RIDERS)
def test_a_wall_that_stands_on_a_seam_stops_what_comes(rider):
    wall = box((0.3, 2, 0.4), (0.6, 0, 0.2), fixed=True)
    launches = [replace(RIDERS[rider], velocity=(speed, 0, 0), friction=0) for speed in (0.7, 2, 4)]
    path = simulate("mujoco", [Setup([*FLOORS["tiles"], wall, launched]) for launched in launches], 180)[:, :, -1]
    assert (path[..., X].max(axis=0) > 0.3).all()
    assert path[..., X].max() < 0.45


@pytest.mark.parametrize("width", [0.003, 0.02])
def test_a_ball_rests_in_the_groove_between_two_tiles(width):
    radius = 0.05
    height = math.sqrt(radius**2 - width**2 / 4)
    tiles = [box(CUBE, (side * (0.05 + width / 2), 0, -0.05), fixed=True) for side in (-1, 1)]
    end = simulate("mujoco", [Setup([*tiles, ball(radius, (0, 0, radius))])], 1, every=240)[-1, 0, -1]
    assert end[Z] == pytest.approx(height, abs=1e-5)
    assert not end[VELOCITY].any()


def test_a_tile_that_was_never_touched_can_be_removed_to_no_effect():
    rider = replace(RIDERS["box"], velocity=(1.5, 0.3, 0), angular_velocity=(0, 0, 4), friction=0.1)
    setup = Setup([*FLOORS["tiles"], rider])
    tile_count = len(setup.bodies) - 1
    rig = Rig("mujoco", setup, *(setup.with_body(tile, present=0) for tile in range(tile_count)))
    states = rig.advance(120)[:, -1]
    touched = [rig.engine.touched[0, pair_index(tile, tile_count)] for tile in range(tile_count)]
    changed = (states[1:] != states[0]).any(axis=1)
    assert 4 <= sum(touched) < tile_count
    assert changed.any()
    assert not (changed & ~np.array(touched)).any()


def _cluster(seed: int, restitution: float) -> Setup:
    """Unequal balls, each of which touches an earlier one, and a last ball that strikes the first."""
    random = np.random.default_rng(seed)
    radius = 0.05
    places = [np.zeros(3)]
    while len(places) < 8:
        direction = random.normal(size=3)
        place = places[random.integers(len(places))] + 2 * radius * direction / np.linalg.norm(direction)
        if place[0] > 0 and np.linalg.norm(place - places, axis=1).min() > 2 * radius - 1e-12:
            places.append(place)
    surface = {"restitution": restitution, "friction": 0}
    balls = [ball(radius, place, mass=random.uniform(0.3, 3), **surface) for place in places]
    return Setup([*balls, ball(radius, (-0.12, 0, 0), velocity=(2, 0, 0), **surface)], gravity=WEIGHTLESS)


@pytest.mark.parametrize(("restitution", "least_energy"), [(1, 0.99), (0.6, 0)])
def test_a_struck_cluster_keeps_its_momentum_and_gains_no_energy(restitution, least_energy):
    setups = [_cluster(seed, restitution) for seed in range(20)]
    masses = np.array([[body.mass for body in setup.bodies] for setup in setups])[..., np.newaxis]
    velocities = simulate("mujoco", setups, 30)[..., VELOCITY]
    momenta = (masses * velocities).sum(axis=2)
    energies = (masses * velocities**2).sum(axis=(2, 3))
    assert abs(momenta - momenta[0]).max() < 1e-6
    assert (energies / energies[0]).max() < 1.001
    assert (energies / energies[0]).min() > least_energy


def test_an_impact_passes_along_a_row_of_boxes_that_stay_on_the_floor():
    surface = {"restitution": 1, "friction": 0}
    row = [box(CUBE, (0.1 * place, 0, 0.05), **surface) for place in range(4)]
    striker = box(CUBE, (-0.13, 0, 0.05), velocity=(1, 0, 0), **surface)
    path = simulate("mujoco", [Setup([floor(**surface), striker, *row])], 60)[:, 0, 1:]
    assert path[-1, :, VX] == pytest.approx([0, 0, 0, 0, 1], abs=0.01)
    assert path[..., Z].max() < 0.0501
    assert abs(path[..., ANGULAR_VELOCITY]).max() < 0.05


def test_a_bouncy_stack_is_not_thrown_up_by_a_box_that_lands_on_it():
    stack = [box(CUBE, (0, 0, 0.05 + 0.1 * level), restitution=0.9) for level in range(4)]
    setup = Setup([floor(restitution=0.9), *stack, box(CUBE, (0, 0, 0.6), restitution=0.9)])
    path = simulate("mujoco", [setup], 120)[:, 0]
    assert abs(path[:, 1:5, Z] - path[0, 1:5, Z]).max() < 1e-3
    energy = box_energy(setup, path)
    assert energy.max() <= energy[0]
