"""The protocol's bit-exact promises, on a heap whose chaos would magnify any slip."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.accuracy.rig import Joint, Rig, Setup, ball, box, heap, turn
from butfor.model.world import pair_index

FAR, BOB, TIP, WALL, SWING = 7, 8, 9, 10, 11
HEAP = [1, 2, 3, 4, 5, 6, SWING]
LANDING = 70


def yard(seed: int = 0) -> Setup:
    """A heap that falls on a hinged bar and, far away, a box, a double pendulum and a wall."""
    setup = heap(seed)
    others = [
        box((0.2, 0.2, 0.1), (10, 0, 0.05)),
        ball(0.05, (-10, 0, 0.6)),
        ball(0.05, (-10, 0, 0.3)),
        box((0.1, 1, 1), (0, 10, 0.5), fixed=True),
        box((0.6, 0.05, 0.02), (0.1, 0, 0.015)),
    ]
    joints = [
        Joint("hinge", -1, BOB, anchor=(-10, 0, 1), angle=1.0),
        Joint("hinge", BOB, TIP, anchor=(-10, 0, 0.6)),
        Joint("hinge", -1, SWING, anchor=(0.35, 0, 0.015), axis=(0, 0, 1), velocity=0.5),
    ]
    return Setup([*setup.bodies, *others], joints)


def test_a_fork_made_mid_collision_stays_equal_to_its_source(engine):
    rig = Rig(engine, yard(), spare=3)
    rig.loads[:, 2, 0] = 1.0
    rig.advance(LANDING)
    rig.fork(0, 1, 2)
    assert rig.engine.touched[0].any()
    assert rig.snapshot(0) == rig.snapshot(1) == rig.snapshot(2)
    rig.advance(23)
    rig.fork(2, 3)
    rig.advance(100)
    assert not rig.engine.failure.any()
    assert rig.snapshot(0) == rig.snapshot(1) == rig.snapshot(2) == rig.snapshot(3)


def test_a_fork_inherits_changes_and_overwrites_an_old_world(engine):
    rig = Rig(engine, yard(), yard(1))
    rig.advance(LANDING)
    rig.change(0, yard().with_body(2, mass=5, friction=0.1).with_joint(1, attached=0), state=((3, 7), 0.5))
    rig.advance(9)
    rig.engine.touched[0], rig.engine.impulse[0] = False, 0
    rig.fork(0, 1)
    rig.advance(80)
    assert not rig.engine.failure.any()
    assert rig.snapshot(0) == rig.snapshot(1)


def test_a_fork_and_its_source_do_not_feel_each_other(engine):
    rig = Rig(engine, yard(), yard(), spare=2)
    rig.advance(LANDING)
    rig.fork(0, 2, 3)
    rig.change(0, yard().with_body(1, mass=9))
    rig.change(3, yard().with_body(1, mass=9))
    rig.advance(60)
    assert rig.snapshot(1) == rig.snapshot(2) != rig.snapshot(0) == rig.snapshot(3)


def test_writing_the_same_values_changes_nothing(engine):
    rig = Rig(engine, yard(), yard())
    rig.trace(50, every=3, before=lambda rig: rig.change(1, yard()))
    assert rig.snapshot(0) == rig.snapshot(1)


def test_a_world_ignores_its_slot_its_neighbours_and_earlier_starts(engine):
    alone = Rig(engine, yard())
    alone.advance(150)
    crowd = Rig(engine, yard(1), yard(2), yard(3))
    crowd.advance(LANDING)
    crowd.change(2, yard(3).with_body(FAR, present=0, size=(0.1, 0.1, 0.1)).with_joint(0, attached=0))
    crowd.change(1, state=((1, 7), np.nan))
    crowd.advance(10)
    crowd.start([1, 2], [yard(), yard()])
    crowd.advance(150)
    assert alone.snapshot(0) == crowd.snapshot(1) == crowd.snapshot(2)


def test_recording_contacts_does_not_change_the_motion(engine):
    states = [Rig(engine, yard(), contacts=contacts).advance(150).tobytes() for contacts in (True, False)]
    assert states[0] == states[1]


def test_worlds_that_are_not_named_stand_still(engine):
    rig = Rig(engine, yard(), yard())
    before = rig.snapshot(0)
    rig.engine.advance(np.array([1]), 8, rig.loads, rig.joint_loads)
    assert rig.snapshot(0) == before != rig.snapshot(1)


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(splits=st.lists(st.integers(1, 60), min_size=3, max_size=6))
def test_split_advances_equal_one(engine, splits):
    whole, parts = Rig(engine, yard()), Rig(engine, yard())
    for rig in (whole, parts):
        rig.loads[0, 1], rig.joint_loads[0, 0] = (1, 0, 0, 0, 0.01, 0), 0.2
    whole.advance(sum(splits))
    for steps in splits:
        parts.advance(steps)
    assert whole.snapshot(0) == parts.snapshot(0)


def test_split_advances_equal_one_through_rest_and_waking(engine):
    setup = Setup([heap(0).bodies[0], box((0.2, 0.2, 0.1), (0, 0, 0.05), velocity=(0.5, 0, 0))])
    whole, parts = Rig(engine, setup), Rig(engine, setup)
    for force in (0, 9, 0):
        whole.loads[0, 1, 0] = parts.loads[0, 1, 0] = force
        whole.advance(105)
        parts.trace(35, every=3)
        assert whole.snapshot(0) == parts.snapshot(0)
    assert whole.engine.state[0, 1, 0] > 0.5


def push(rig: Rig, setup: Setup) -> None:
    rig.loads[1, FAR, 0] = 20


DISTURBANCES = {
    "pushed": push,
    "lifted": lambda rig, setup: rig.change(1, state=((FAR, 2), 0.5)),
    "thrown": lambda rig, setup: rig.change(1, state=((FAR, slice(7, 13)), (1, 2, 3, 4, 5, 6))),
    "heavier": lambda rig, setup: rig.change(1, setup.with_body(FAR, mass=7)),
    "bouncier": lambda rig, setup: rig.change(1, setup.with_body(FAR, restitution=0.9, friction=0.1)),
    "resized": lambda rig, setup: rig.change(1, setup.with_body(FAR, size=(0.3, 0.1, 0.05))),
    "removed": lambda rig, setup: rig.change(1, setup.with_body(FAR, present=0)),
    "joint broken": lambda rig, setup: rig.change(1, setup.with_joint(0, attached=0)),
    "link removed": lambda rig, setup: rig.change(1, setup.with_body(BOB, present=0)),
    "link resized": lambda rig, setup: rig.change(1, setup.with_body(TIP, size=(0.1, 0, 0), mass=3)),
    "motor on": lambda rig, setup: rig.change(1, setup.with_joint(1, damping=1, stiffness=5, lower=-0.5, upper=0.5)),
    "joint set": lambda rig, setup: rig.change(1, joint_state=(0, (0.2, 1.0))),
    "wall moved": lambda rig, setup: rig.change(1, state=((WALL, 1), 11)),
    "wall removed": lambda rig, setup: rig.change(1, setup.with_body(WALL, present=0)),
}


@pytest.mark.parametrize("name", DISTURBANCES)
def test_a_far_bystander_leaves_the_heap_alone(engine, name):
    for seed, moment in ((0, 0), (1, LANDING)):
        rig = Rig(engine, yard(seed), yard(seed))
        if moment:
            rig.advance(moment)
        DISTURBANCES[name](rig, yard(seed))
        state = rig.advance(170 - moment)
        assert not rig.engine.failure.any()
        assert state[0, HEAP].tobytes() == state[1, HEAP].tobytes()


@pytest.mark.parametrize("values", [{"present": 0}, {"size": (0.5, 0.5, 0.05)}, {"position": (-7, 3, 2)}], ids=str)
def test_a_bystander_that_differs_from_the_start_leaves_the_heap_alone(engine, values):
    state = Rig(engine, yard(), yard().with_body(FAR, **values)).advance(170)
    assert state[0, HEAP].tobytes() == state[1, HEAP].tobytes()


def test_a_bystander_that_comes_first_in_the_arrays_leaves_the_heap_alone(engine):
    ground, *boxes = heap(2).bodies
    setup = Setup([box((0.2, 0.2, 0.1), (10, 0, 0.05)), *boxes, ground])
    rig = Rig(engine, setup, setup, setup, setup.with_body(0, present=0))
    rig.advance(LANDING)
    rig.change(1, setup.with_body(0, present=0))
    rig.change(2, setup.with_body(0, size=(0.1, 0.1, 0.05)))
    rig.change(3, setup)
    state = rig.advance(100)
    assert len({world[1:].tobytes() for world in state}) == 1


def test_a_near_miss_leaves_the_heap_alone(engine):
    """Whatever passes close by, a body changes only after a reported contact."""
    clean = 0
    for seed in range(6):
        setup = Setup([*heap(seed, count=3).bodies, ball(0.03, (-1, 0.13, 0.2), orientation=turn((1, 0, 0), 1))])
        rig = Rig(engine, setup, setup.with_body(4, velocity=(3, 0, 1)))
        state = rig.advance(150)
        if not rig.engine.touched[:, [pair_index(4, body) for body in (1, 2, 3)]].any():
            clean += 1
            assert state[0, :4].tobytes() == state[1, :4].tobytes()
    assert clean


def test_a_fixed_body_passes_nothing_on(engine):
    """Not a table's load, and not the swing of another pendulum that hangs from it."""
    _, *boxes = heap(0).bodies
    table = box((30, 3, 0.2), (0, 0, -0.1), fixed=True)
    bodies = [table, *boxes, box((0.2, 0.2, 0.1), (10, 0, 0.05)), ball(0.05, (5, 0, -1)), ball(0.05, (7, 0, -1))]
    joints = [Joint("hinge", 0, child, anchor=(x, 0, -0.5), angle=0.5) for child, x in ((8, 5), (9, 7))]
    setup = Setup(bodies, joints)
    rig = Rig(engine, setup, setup, setup)
    rig.advance(LANDING)
    rig.change(1, setup.with_body(FAR, mass=50).with_joint(0, attached=0), state=((FAR, 2), 0.3))
    rig.change(2, setup.with_body(8, mass=4), joint_state=((0, 1), 2.0))
    state = rig.advance(100)
    assert len({world[[0, 1, 2, 3, 4, 5, 6, 9]].tobytes() for world in state}) == 1
