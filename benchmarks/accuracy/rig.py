"""Small worlds, written as plain numbers and run straight through the engine protocol."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from butfor.arrays import Floats
from butfor.model import engines
from butfor.model.world import STATE, JointKind, Part, ShapeKind, Solid, World
from butfor.model.world import Joint as WorldJoint
from butfor.sim.engines import engine_type
from butfor.sim.engines.protocol import LOAD_WIDTH

ENGINES = tuple(engines.ENGINES)
STEP = 1 / 240
GRAVITY = 9.81
WEIGHTLESS = (0.0, 0.0, 0.0)

# The columns of a state.
POSITION = STATE["position"]
ORIENTATION = STATE["orientation"]
VELOCITY = STATE["velocity"]
ANGULAR_VELOCITY = STATE["angular_velocity"]
POSE = slice(POSITION.start, ORIENTATION.stop)
X, Y, Z = range(POSITION.start, POSITION.stop)
VX, VY, VZ = range(VELOCITY.start, VELOCITY.stop)

BODY_PARAMETERS = ("mass", "friction", "restitution", "size", "present")
JOINT_PARAMETERS = ("attached", "lower", "upper", "target", "stiffness", "speed", "damping", "strength")
JOINT_PLACEMENT = ("anchor", "axis")
"""The parameters that only `start` takes."""

Vector = Sequence[float]


@dataclass(frozen=True)
class Body:
    kind: ShapeKind
    size: Vector = (0, 0, 0)
    position: Vector = (0, 0, 0)
    orientation: Vector = (1, 0, 0, 0)
    velocity: Vector = (0, 0, 0)
    angular_velocity: Vector = (0, 0, 0)
    mass: float = 1.0
    friction: float = 0.5
    restitution: float = 0.0
    present: float = 1.0
    fixed: bool = False
    parts: tuple[Part, ...] = ()
    inertia: tuple[tuple[float, float, float], ...] = ()
    assembly: str = ""


@dataclass(frozen=True)
class Joint:
    kind: JointKind
    parent: int
    child: int
    anchor: Vector = (0, 0, 0)
    axis: Vector = (0, 1, 0)
    angle: float = 0.0
    velocity: float = 0.0
    attached: float = 1.0
    lower: float = -math.inf
    upper: float = math.inf
    target: float = 0.0
    stiffness: float = 0.0
    speed: float = 0.0
    damping: float = 0.0
    strength: float = math.inf


@dataclass(frozen=True)
class Setup:
    """One world's numbers. The setups of a batch share their bodies' kinds and their wiring."""

    bodies: Sequence[Body]
    joints: Sequence[Joint] = ()
    gravity: Vector = (0, 0, -GRAVITY)

    def with_body(self, index: int, **values) -> "Setup":
        bodies = list(self.bodies)
        bodies[index] = replace(bodies[index], **values)
        return replace(self, bodies=bodies)

    def with_joint(self, index: int, **values) -> "Setup":
        joints = list(self.joints)
        joints[index] = replace(joints[index], **values)
        return replace(self, joints=joints)

    def world(self) -> World:
        """What the setups of a batch share."""
        solids = [
            Solid(f"body{index}", body.kind, body.fixed, body.parts, body.inertia, body.assembly)
            for index, body in enumerate(self.bodies)
        ]
        joints = [
            WorldJoint(f"joint{index}", joint.kind, joint.parent, joint.child)
            for index, joint in enumerate(self.joints)
        ]
        return World(tuple(solids), tuple(joints))

    def state(self) -> Floats:
        """[B, 13]."""
        rows = [(*body.position, *body.orientation, *body.velocity, *body.angular_velocity) for body in self.bodies]
        return np.array(rows, float)

    def joint_state(self) -> Floats:
        """[J, 2]."""
        return np.array([(joint.angle, joint.velocity) for joint in self.joints], float).reshape(-1, 2)


@dataclass(frozen=True)
class Reading:
    """The worst error in a valid world, the most that the manual promises, and the share of worlds that are invalid."""

    quantity: str
    error: float
    bound: float
    invalid: float = 0.0

    @classmethod
    def worst_of(cls, quantity: str, errors: Floats, bound: float) -> "Reading":
        """The reading of worlds with these errors, which are NaN for the invalid ones, as from `valid_states`."""
        invalid = np.isnan(errors)
        return cls(quantity, errors[~invalid].max(initial=0), bound, invalid.mean())


def floor(**values) -> Body:
    return Body("plane", fixed=True, **values)


def ball(radius: float, position: Vector, **values) -> Body:
    return Body("sphere", (radius, 0, 0), position, **values)


def box(size: Vector, position: Vector, **values) -> Body:
    return Body("box", size, position, **values)


def turn(axis: Vector, angle: float) -> Vector:
    """The quaternion of a rotation."""
    return (math.cos(angle / 2), *(math.sin(angle / 2) * np.array(axis) / math.hypot(*axis)))


def rotate(quaternion: Floats, vector: Floats) -> Floats:
    """Vectors [..., 3] turned by unit quaternions [..., 4]."""
    twice = 2 * np.cross(quaternion[..., 1:], vector)
    return vector + quaternion[..., :1] * twice + np.cross(quaternion[..., 1:], twice)


def parameters(setups: Sequence[Setup]) -> dict[str, Floats]:
    """The setups' parameters, as an engine takes them."""
    table = {"gravity": np.array([setup.gravity for setup in setups], float)}
    for name in BODY_PARAMETERS:
        table[name] = np.array([_values(setup.bodies, name) for setup in setups])
    for name in JOINT_PARAMETERS:
        table[name] = np.array([_values(setup.joints, name) for setup in setups])
    for name in JOINT_PLACEMENT:
        table[name] = np.array([_values(setup.joints, name).reshape(-1, 3) for setup in setups])
    return table


def _values(owners: Sequence[Body | Joint], name: str) -> Floats:
    return np.array([getattr(owner, name) for owner in owners], float)


class Rig:
    """An engine whose first worlds hold `setups`, with room for `spare` more."""

    def __init__(self, engine: str, *setups: Setup, spare: int = 0, contacts: bool = True) -> None:
        count = len(setups) + spare
        self.world = setups[0].world()
        self.engine = engine_type(engine)(self.world, count, contacts)
        self.loads = np.zeros((count, len(self.world.bodies), LOAD_WIDTH))
        self.joint_loads = np.zeros((count, len(self.world.joints)))
        self.live: set[int] = set()
        self.start(range(len(setups)), setups)

    def __del__(self) -> None:
        if hasattr(self, "engine"):
            self.engine.close()

    def start(self, worlds: Sequence[int], setups: Sequence[Setup]) -> None:
        state = np.array([setup.state() for setup in setups])
        joint_state = np.array([setup.joint_state() for setup in setups])
        self.engine.start(np.array(worlds), parameters(setups), state, joint_state)
        self.live.update(worlds)

    def fork(self, source: int, *worlds: int) -> None:
        self.engine.fork(np.full(len(worlds), source), np.array(worlds))
        self.live.update(worlds)

    def change(self, world: int, setup: Setup | None = None, state: tuple = (), joint_state: tuple = ()) -> None:
        """Write all of the setup's changeable parameters; `state` and `joint_state` are each an (index, value)."""
        given = parameters([setup]) if setup else {}
        values = {name: value for name, value in given.items() if name not in JOINT_PLACEMENT}
        arrays = self.engine.state[[world]], self.engine.joint_state[[world]]
        for array, edit in zip(arrays, (state, joint_state), strict=True):
            if edit:
                index, value = edit
                array[0][index] = value
        self.engine.change(np.array([world]), values, *arrays)

    def advance(self, steps: int) -> Floats:
        """Step every world that has been started, and return a copy of the state."""
        self.engine.advance(np.array(sorted(self.live)), steps, self.loads, self.joint_loads)
        return self.engine.state.copy()

    def trace(self, samples: int, every: int = 1, before: Callable[["Rig"], None] = lambda rig: None) -> Floats:
        """The state [samples + 1, N, B, 13], now and after each `every` steps."""
        states = [self.engine.state.copy()]
        for _ in range(samples):
            before(self)
            states.append(self.advance(every))
        return np.array(states)

    def snapshot(self, world: int) -> list[bytes]:
        """Everything that the engine reports about a world, for bit-exact comparison."""
        engine = self.engine
        arrays = engine.state, engine.joint_state, engine.touched, engine.impulse, engine.failure
        return [array[world].tobytes() for array in arrays]


def attempt(engine: str, setups: Sequence[Setup], samples: int, every: int = 1) -> tuple[Floats, np.ndarray]:
    """Run any number of setups: their states [samples + 1, n, B, 13] and their failure codes."""
    size = min(engine_type(engine).capacity, len(setups))
    rig = Rig(engine, *setups[:size], contacts=False)
    states = []
    failures = []
    for first in range(0, len(setups), size):
        batch = setups[first : first + size]
        rig.live.clear()
        rig.start(range(len(batch)), batch)
        states.append(rig.trace(samples, every)[:, : len(batch)])
        failures.append(rig.engine.failure[: len(batch)].copy())
    return np.concatenate(states, axis=1), np.concatenate(failures)


def simulate(engine: str, setups: Sequence[Setup], samples: int, every: int = 1) -> Floats:
    """The states of setups that must all stay valid."""
    states, failures = attempt(engine, setups, samples, every)
    if failures.any():
        raise RuntimeError(f"{engine} failed {failures.astype(bool).sum()} of {len(setups)} sound worlds: {failures}")
    return states


def valid_states(engine: str, setups: Sequence[Setup], samples: int, every: int = 1) -> Floats:
    """The states of setups that an engine may label invalid. Those are NaN throughout."""
    states, failures = attempt(engine, setups, samples, every)
    states[:, failures != 0] = np.nan
    return states


def heap(seed: int, restitution: float = 0.3, count: int = 6) -> Setup:
    """A floor, and boxes that tumble onto one spot."""
    random = np.random.default_rng(seed)
    boxes = [
        box(
            random.uniform(0.06, 0.14, 3),
            (*random.uniform(-0.04, 0.04, 2), 0.15 + 0.25 * level),
            orientation=turn(random.normal(size=3), random.uniform(0, 3)),
            angular_velocity=random.uniform(-3, 3, 3),
            mass=random.uniform(0.5, 2),
            restitution=restitution,
        )
        for level in range(count)
    ]
    return Setup([floor(restitution=restitution), *boxes])


def box_energy(setup: Setup, states: Floats) -> Floats:
    """The mechanical energy [T] of the setup's movable boxes, from their states [T, B, 13]."""
    total = np.zeros(len(states))
    for body, state in zip(setup.bodies, states.transpose(1, 0, 2), strict=True):
        if not body.fixed:
            squares = np.square(body.size)
            unit_moments = (squares.sum() - squares) / 12
            to_body = state[:, ORIENTATION] * (1, -1, -1, -1)
            angular_velocity = rotate(to_body, state[:, ANGULAR_VELOCITY])
            kinetic = ((state[:, VELOCITY] ** 2).sum(1) + (angular_velocity**2 * unit_moments).sum(1)) / 2
            potential = -(state[:, POSITION] * setup.gravity).sum(1)
            total += body.mass * (kinetic + potential)
    return total
