"""A small problem with a closed-form answer, which an engine must solve before its first use in a process.

An engine that uses its library's internals could, under another build of that library, go wrong with no error. One
world holds four independent parts: a ball falls, a box slides, a ball bounces, and a motor drives a slider.
"""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from butfor.arrays import Floats
from butfor.model.failures import Failure
from butfor.model.world import JOINT_STATE, STATE, STATE_WIDTH, Joint, Solid, World, pair_index
from butfor.sim.engines.libraries import Library
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.protocol import LOAD_WIDTH, Engine, Parameters

FLOOR, FALLING, SLIDING, BOUNCING, DRIVEN = range(5)
WORLD = World(
    bodies=(
        Solid("floor", "plane", fixed=True),
        Solid("falling", "sphere"),
        Solid("sliding", "box"),
        Solid("bouncing", "sphere"),
        Solid("driven", "sphere"),
    ),
    joints=(Joint("motor", "slider", NO_BODY, DRIVEN),),
)

STEPS = 24
DURATION = STEPS * WORLD.step
GRAVITY = 10.0
MASS = 2.0
RADIUS = 0.05
FRICTION = 0.4
RESTITUTION = 0.5
SLIDING_SPEED = 2.0
IMPACT_SPEED = 4.0
MOTOR_STRENGTH = 3.0

TOLERANCE = 0.03
"""The largest relative error. It tells a broken engine from a sound one, and is no measure of accuracy."""


class Answer(NamedTuple):
    quantity: str
    found: float
    expected: float


def check_engine(engine_type: type[Engine], library: Library) -> None:
    """Raise the library's refusal unless the engine solves the problem."""
    with (
        library.looking_up("something that the engine calls"),
        contextlib.closing(engine_type(WORLD, 1, contacts=True)) as engine,
    ):
        only_world = np.zeros(1, np.int64)
        body_count = len(WORLD.bodies)
        engine.start(only_world, _parameters(), _initial_state(), np.zeros((1, 1, len(JOINT_STATE))))
        engine.advance(only_world, STEPS, np.zeros((1, body_count, LOAD_WIDTH)), np.zeros((1, 1)))
        failure = Failure(int(engine.failure[0]))
        answers = _answers(engine)
    if failure != Failure.NONE:
        raise library.refusal(f"a small known problem failed as '{failure.name.lower()}'")
    for answer in answers:
        if not math.isclose(answer.found, answer.expected, rel_tol=TOLERANCE):
            raise library.refusal(
                f"in a small known problem, {answer.quantity} is {answer.found:.3g} and should be {answer.expected:.3g}"
            )


def _parameters() -> Parameters:
    count = len(WORLD.bodies)
    size = np.tile((RADIUS, 0.0, 0.0), (count, 1))
    size[SLIDING] = 4 * RADIUS, 4 * RADIUS, 2 * RADIUS
    restitution = np.zeros(count)
    restitution[[FLOOR, BOUNCING]] = RESTITUTION
    values = {
        "gravity": (0.0, 0.0, -GRAVITY),
        "mass": np.full(count, MASS),
        "friction": np.full(count, FRICTION),
        "restitution": restitution,
        "size": size,
        "present": np.ones(count),
        "anchor": [(0.0, DRIVEN, 1.0)],
        "axis": [(1.0, 0.0, 0.0)],
        "attached": [1.0],
        "lower": [-math.inf],
        "upper": [math.inf],
        "target": [0.0],
        "stiffness": [0.0],
        # The slider stays far below this speed, so the motor pushes with all its strength.
        "speed": [10.0],
        "damping": [100.0],
        "strength": [MOTOR_STRENGTH],
    }
    return {name: np.array([value], float) for name, value in values.items()}


def _initial_state() -> Floats:
    """The state [1, B, 13]. Each part has a lane of its own along x."""
    state = np.zeros((len(WORLD.bodies), STATE_WIDTH))
    state[:, STATE["orientation"]] = 1.0, 0.0, 0.0, 0.0
    position = state[:, STATE["position"]]
    position[FALLING] = 0.0, FALLING, 1.0
    position[SLIDING] = 0.0, SLIDING, RADIUS
    position[BOUNCING] = 0.0, BOUNCING, RADIUS
    position[DRIVEN] = 0.0, DRIVEN, 1.0
    velocity = state[:, STATE["velocity"]]
    velocity[SLIDING] = SLIDING_SPEED, 0.0, 0.0
    velocity[BOUNCING] = 0.0, 0.0, -IMPACT_SPEED
    return state[None]


def _answers(engine: Engine) -> list[Answer]:
    along, _, upward = engine.state[0, :, STATE["velocity"]].T
    fallen = GRAVITY * DURATION
    # The first step is the bounce, and gravity slows the ball in the rest.
    rebound = upward[BOUNCING] + GRAVITY * (DURATION - WORLD.step)
    return [
        Answer("a falling ball's speed", found=-upward[FALLING], expected=fallen),
        Answer("the speed that a sliding box loses", found=SLIDING_SPEED - along[SLIDING], expected=FRICTION * fallen),
        Answer(
            "the floor's impulse on a box",
            found=engine.impulse[0, pair_index(FLOOR, SLIDING)],
            expected=MASS * fallen,
        ),
        Answer("a ball's speed of rebound", found=rebound, expected=RESTITUTION * IMPACT_SPEED),
        Answer(
            "a driven slider's speed",
            found=engine.joint_state[0, 0, JOINT_STATE["velocity"]],
            expected=MOTOR_STRENGTH / MASS * DURATION,
        ),
    ]
