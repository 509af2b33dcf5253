"""By how much one random world breaks each law that needs no reference: python -m tests.laws.errors [ENGINE] [COUNT]

Each function takes a seed and an engine. It returns NaN if a rollout is invalid, since that claims nothing.
"""

import sys
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from tests.laws.worlds import Motion, chain, cloud, cut, heap, heavier, moved, reordered, slide


def _drift(terms):
    """How far the sum of vectors [T, things, 3] strays, as a share of the terms' largest total length."""
    total = terms.sum(axis=1)
    return np.linalg.norm(total - total[0], axis=1).max() / np.linalg.norm(terms, axis=2).sum(axis=1).max()


def _if_valid(motion, error):
    return np.nan if motion.failure else error(motion)


def momentum_in_collisions(seed, engine):
    return _if_valid(Motion(cloud(seed), engine), lambda motion: _drift(motion.momenta))


def angular_momentum_in_collisions(seed, engine):
    def error(motion):
        total = motion.angular_momenta.sum(axis=1)
        # Things that meet head on have next to none, so it is measured against their momentum times their size.
        scale = 0.1 * np.linalg.norm(motion.momenta[0], axis=1).sum()
        return np.linalg.norm(total - total[0], axis=1).max() / scale

    return _if_valid(Motion(cloud(seed), engine), error)


def momentum_of_a_free_chain(seed, engine):
    return _if_valid(Motion(chain(seed, free=True), engine), lambda motion: _drift(motion.momenta))


def angular_momentum_of_a_free_chain(seed, engine):
    return _if_valid(Motion(chain(seed, free=True), engine), lambda motion: _drift(motion.angular_momenta))


def _energy_gain(motion):
    return (motion.energy - motion.energy[0]).max() / motion.kinetic_energy.max()


def _energy_change(motion):
    return np.abs(motion.energy - motion.energy[0]).max() / motion.kinetic_energy.max()


def energy_gained_in_collisions(seed, engine):
    return _if_valid(Motion(cloud(seed), engine), _energy_gain)


def energy_gained_in_a_heap(seed, engine):
    return _if_valid(Motion(heap(seed), engine), _energy_gain)


def energy_of_a_swinging_chain(seed, engine):
    return _if_valid(Motion(chain(seed), engine), _energy_change)


def energy_of_a_free_chain(seed, engine):
    return _if_valid(Motion(chain(seed, free=True), engine), _energy_change)


def _extent(thing, turn, directions):
    """How far a thing reaches from its centre along unit directions [N, 3]."""
    local = turn.apply(directions, inverse=True)
    if thing.shape == "Box":
        return np.abs(local) @ thing.size / 2
    if thing.shape == "Sphere":
        return np.full(len(local), thing.size[0])
    radius, height = thing.size
    rim = radius if thing.shape == "Capsule" else radius * np.hypot(local[:, 0], local[:, 1])
    return rim + np.abs(local[:, 2]) * height / 2


def depth_in_the_table(seed, engine):
    """In metres: the most by which a thing of a heap stays sunk through the last fifth of a second."""

    def depth(motion, frame):
        turns = Rotation.from_quat(motion.orientation[frame], scalar_first=True)
        down = np.array([[0.0, 0.0, -1.0]])
        reaches = [_extent(thing, turn, down)[0] for thing, turn in zip(motion.setting.movable, turns, strict=True)]
        on_table = np.abs(motion.position[frame, :, :2]).max(axis=1) < 2.8
        return np.where(on_table, reaches - motion.position[frame, :, 2], 0)

    def error(motion):
        return np.min([depth(motion, frame) for frame in range(-6, 0)], axis=0).max().clip(0)

    return _if_valid(Motion(heap(seed), engine), error)


def _calm_world(seed):
    """A world that has too few collisions to be chaotic."""
    worlds = (slide(seed), replace(chain(seed), duration=0.4), replace(chain(seed, free=True), duration=0.4))
    pair = cloud(seed)
    return (*worlds, replace(pair, things=pair.things[:2]))[seed % 4]


def _gap(first, second, back=lambda position: position):
    """The largest distance between two motions, as a share of the longest way that a thing travels."""
    if first.failure or second.failure:
        return np.nan
    travel = np.linalg.norm(np.diff(first.position, axis=0), axis=2).sum(axis=0).max()
    return np.linalg.norm(first.position - back(second.position), axis=2).max() / travel


def turning_and_shifting_the_world(seed, engine):
    world = _calm_world(seed)
    turn = Rotation.random(rng=seed)
    shift = np.random.default_rng(seed).normal(0, 10, 3)
    other = Motion(moved(world, turn, shift), engine)
    return _gap(Motion(world, engine), other, back=lambda position: (position - shift) @ turn.as_matrix())


def scaling_all_masses(seed, engine):
    world = _calm_world(seed)
    factor = 10 ** np.random.default_rng(seed).uniform(-4, 4)
    return _gap(Motion(world, engine), Motion(heavier(world, factor), engine))


def reordering_the_bodies(seed, engine):
    world = _calm_world(seed)
    return _gap(Motion(world, engine), Motion(reordered(world), engine))


def cutting_the_table_in_two(seed, engine):
    world = slide(seed)
    return _gap(Motion(world, engine), Motion(cut(world, np.random.default_rng(seed).uniform(-0.2, 0.2)), engine))


def four_times_the_substeps(seed, engine):
    """The error at 32 substeps as a share of that at 8, both against 256. Errors under 0.5% count as that much."""
    world = _calm_world(seed)
    coarse, fine, finest = (Motion(replace(world, substeps=substeps), engine) for substeps in (8, 32, 256))
    return _gap(finest, fine) / np.maximum(_gap(finest, coarse), 0.005)


LAWS = (
    momentum_in_collisions,
    angular_momentum_in_collisions,
    momentum_of_a_free_chain,
    angular_momentum_of_a_free_chain,
    energy_gained_in_collisions,
    energy_gained_in_a_heap,
    energy_of_a_swinging_chain,
    energy_of_a_free_chain,
    depth_in_the_table,
    turning_and_shifting_the_world,
    scaling_all_masses,
    reordering_the_bodies,
    cutting_the_table_in_two,
    four_times_the_substeps,
)


def main(engine="mujoco", count=200):
    print("| law | invalid | median | 99th percentile | worst | its seed |\n|---|---|---|---|---|---|")
    for law in LAWS:
        errors = np.array([law(seed, engine) for seed in range(int(count))])
        figures = (f"{figure:.2g}" for figure in np.nanpercentile(errors, (50, 99, 100)))
        print("", law.__name__.replace("_", " "), np.isnan(errors).sum(), *figures, np.nanargmax(errors), "", sep=" | ")


if __name__ == "__main__":
    main(*sys.argv[1:])
