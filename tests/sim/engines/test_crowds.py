"""The bit-exact promises in random crowds of every kind of body and joint, close enough for near misses."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.accuracy.rig import Body, Joint, Rig, Setup, ball, box, floor, turn
from butfor.model.world import Part, pair_index
from tests.sim.engines.test_bodies import CUBE, compound

LOOSE = (
    Body("sphere", (0.05, 0, 0)),
    Body("box", (0.1, 0.08, 0.06)),
    Body("cylinder", (0.04, 0.08, 0)),
    Body("capsule", (0.03, 0.06, 0)),
    compound(Part("mesh", mesh=CUBE)),
    compound(*(Part("box", (0.03, 0.08, 0.05), (x, 0, 0)) for x in (-0.04, 0.04)), Part("sphere", (0.03, 0, 0))),
)
TRAY = compound(*(Part("box", (0.6, 0.3, 0.02), (x, 0, 0)) for x in (-0.3, 0.3)), position=(0.4, 0.2, 0), fixed=True)


def crowd(random: np.random.Generator) -> Setup:
    """Ten loose bodies drop in two rows, beside three motorised arms of three links that hang from one beam."""
    bodies, joints = [floor(restitution=0.3), TRAY, box((2, 0.1, 0.1), (0.4, -0.2, 0.7), fixed=True)], []
    for spot in range(10):
        loose = replace(
            LOOSE[random.integers(len(LOOSE))],
            position=(0.2 * (spot // 2), 0.2 * (spot % 2), random.uniform(0.1, 0.15)),
            orientation=turn(random.normal(size=3), random.choice([0, 2])),
            restitution=random.choice([0, 0.6]),
        )
        bodies.append(loose)
    for x in (0.0, 0.4, 0.8):
        for level in range(3):
            motor = {"stiffness": 3, "damping": 0.1, "strength": 2, "target": random.uniform(-1, 1), "upper": 0.3}
            parent, anchor = len(bodies) - 1 if level else 2, (x, -0.2, 0.65 - 0.18 * level)
            joints.append(Joint("hinge", parent, len(bodies), anchor, (level % 2, 1 - level % 2, 0), **motor))
            bodies.append(ball(0.04, (x, -0.2, 0.47 - 0.18 * level), mass=0.3, restitution=0.5))
    return Setup(bodies, joints)


def intervene(rig: Rig, setup: Setup, random: np.random.Generator) -> int:
    """Do something to one movable body of world 1, and say which."""
    joint = int(random.integers(len(setup.joints)))
    loose, child = int(random.integers(3, 13)), setup.joints[joint].child
    match random.integers(8):
        case 0:
            rig.loads[1, loose, :2] = random.normal(0, 5, 2)
        case 1:
            rig.change(1, state=((loose, slice(7, 10)), random.normal(0, 0.7, 3)))
        case 2:
            rig.change(1, setup.with_body(loose, present=0))
        case 3:
            rig.change(1, setup.with_body(loose, mass=3, friction=0.1))
        case 4:
            rig.change(1, state=((loose, 2), 1.0))
        case 5:
            rig.change(1, setup.with_joint(joint, attached=0))
            return child
        case 6:
            rig.change(1, setup.with_joint(joint, upper=np.inf, target=1))
            return child
        case _:
            rig.change(1, setup.with_body(child, mass=1))
            return child
    return loose


def spread(reached: set[int], setup: Setup, touched: np.ndarray) -> None:
    """Add the movable bodies that joints, or contacts in either world, connect to those that have been reached."""
    movable = [index for index, body in enumerate(setup.bodies) if not body.fixed]
    links = [{a, b} for a in movable for b in movable if a < b and touched[pair_index(a, b)]]
    links += [{joint.parent, joint.child} for joint in setup.joints if joint.parent in movable]
    while new := {body for link in links if link & reached for body in link} - reached:
        reached |= new


@pytest.mark.parametrize("seed", range(12))
def test_an_intervention_spreads_only_through_joints_and_reported_contacts(engine, seed):
    random = np.random.default_rng(seed)
    setup = crowd(random)
    rig = Rig(engine, setup, spare=2)
    rig.advance(int(random.choice([1, 40, 200])))
    rig.fork(0, 1)
    reached = {intervene(rig, setup, random)}
    for _ in range(10):
        state = rig.advance(12)
        spread(reached, setup, rig.engine.touched[:2].any(0))
        rig.engine.touched[:] = False
        spared = [index for index in range(len(setup.bodies)) if index not in reached]
        pairs = [pair_index(a, b) for a in spared for b in spared if a < b]
        assert not rig.engine.failure.any()
        assert state[0, spared].tobytes() == state[1, spared].tobytes()
        assert rig.engine.impulse[0, pairs].tobytes() == rig.engine.impulse[1, pairs].tobytes()
    assert len(spared) > 5
    rig.fork(1, 0)
    rig.loads[0] = rig.loads[1]
    rig.advance(20)
    assert rig.snapshot(0) == rig.snapshot(1)


@pytest.mark.parametrize("seed", range(8))
def test_a_change_spreads_only_through_reported_contacts_among_bodies_that_rest_and_wake(engine, seed):
    """Six stacks stand a few millimetres apart. The target is a block, or a post that the last stack may lean on."""
    random = np.random.default_rng(seed)
    pitch, top = 0.1 + random.uniform(0.001, 0.01), LOOSE[random.integers(3)]
    spots = [(pitch * x, pitch * y) for x, y in np.ndindex(3, 2)]
    bodies = [box((0.1,) * 3, (*spot, 0.05)) for spot in spots] + [
        replace(top, position=(*spot, 0.16)) for spot in spots
    ]
    cue = ball(0.04, (1, 0, 0.04), velocity=(-random.uniform(0.5, 1.5), 0, 0), restitution=0.5)
    setup = Setup([*bodies, cue, box((0.1, 0.1, 0.4), (-pitch, 0, 0), fixed=True), floor()])
    rig, target = Rig(engine, setup, setup), int(random.choice([*range(12), 13, 13, 13]))
    rig.advance(int(random.integers(150)))
    rig.change(1, setup.with_body(target, friction=0.2), state=((target, slice(7, 9)), random.normal(0, 0.3, 2)))
    reached = {target}
    for _ in range(60):
        rig.engine.touched[:] = False
        state = rig.advance(4)
        touched = rig.engine.touched.any(0)
        reached |= {body for body in range(13) if body != target and touched[pair_index(body, target)]}
        spread(reached, setup, touched)
        spared = sorted({*range(15)} - reached)
        assert state[0, spared].tobytes() == state[1, spared].tobytes()
    assert not rig.engine.failure.any()
