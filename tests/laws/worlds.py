"""Seeded random worlds as plain numbers, the changes that must not matter to them, and their conserved quantities."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

import butfor
from tests.running import run

DURATION = 0.6
SHAPES = ("Sphere", "Box", "Cylinder", "Capsule")
UPRIGHT = Rotation.identity()


@dataclass(frozen=True)
class Thing:
    name: str
    shape: str
    size: tuple
    position: np.ndarray
    turn: Rotation = UPRIGHT
    velocity: tuple = (0, 0, 0)
    angular_velocity: tuple = (0, 0, 0)
    mass: float | None = None
    friction: float = 0.5
    restitution: float = 0.0


@dataclass(frozen=True)
class Pin:
    """A hinge or a slider between two things, or from one to the world."""

    kind: str
    child: str
    parent: str | None
    anchor: np.ndarray
    axis: np.ndarray
    velocity: float


@dataclass(frozen=True)
class Setting:
    things: tuple
    pins: tuple = ()
    gravity: tuple = (0, 0, -9.81)
    substeps: int = 8
    duration: float = DURATION

    @property
    def movable(self):
        return sorted((thing for thing in self.things if thing.mass), key=lambda thing: thing.name)


def random_thing(rng, name, position, **given):
    shape = rng.choice(SHAPES)
    size = {
        "Sphere": rng.uniform(0.03, 0.08, 1),
        "Box": rng.uniform(0.04, 0.12, 3),
        "Cylinder": (rng.uniform(0.03, 0.06), rng.uniform(0.04, 0.14)),
        "Capsule": (rng.uniform(0.02, 0.04), rng.uniform(0.04, 0.12)),
    }[shape]
    surface = {"friction": rng.uniform(0.1, 0.9), "restitution": rng.choice([0, 0.3, 0.8])}
    thing = Thing(name, shape, tuple(size), np.array(position, float), Rotation.random(rng=rng), **surface)
    return replace(thing, **{"mass": 10 ** rng.uniform(-1, 1)} | given)


def cloud(seed):
    """Tumbling things fly at each other in empty space."""
    rng = np.random.default_rng(seed)
    things = []
    for place, way in enumerate(rng.permutation(np.vstack([np.eye(3), -np.eye(3)]))[: rng.integers(2, 6)]):
        motion = {"velocity": -way * rng.uniform(0.5, 2), "angular_velocity": rng.normal(0, 4, 3)}
        things.append(random_thing(rng, f"thing{place}", 0.25 * way + rng.normal(0, 0.01, 3), **motion))
    return Setting(tuple(things), gravity=(0, 0, 0))


def table(rng):
    return Thing("table", "Box", (6, 6, 0.2), np.array([0, 0, -0.1]), restitution=rng.choice([0, 0.6]))


def heap(seed):
    """Things fall on a table and on each other."""
    rng = np.random.default_rng(seed)
    things = [table(rng)]
    for place in range(rng.integers(2, 6)):
        position = (*rng.normal(0, 0.03, 2), 0.12 + 0.22 * place)
        things.append(random_thing(rng, f"thing{place}", position, velocity=(*rng.normal(0, 0.2, 2), 0)))
    return Setting(tuple(things), duration=2.0)


def slide(seed):
    """One thing starts flat on a table, and slides or rolls along x. Its motion is not chaotic."""
    rng = np.random.default_rng(seed)
    thing = random_thing(rng, "thing0", (0, 0, 0), velocity=(rng.uniform(1.5, 3), rng.normal(0, 0.3), 0))
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi))
    if thing.shape == "Box":
        size = tuple(sorted(thing.size, reverse=True))
        thing = replace(thing, size=size, friction=min(thing.friction, 0.4))
        height = size[2] / 2
    else:
        turn = turn * Rotation.from_euler("x", np.pi / 2)
        height = thing.size[0]
    return Setting((table(rng), replace(thing, position=np.array([-0.2, 0, height]), turn=turn)))


def chain(seed, free=False):
    """Links that cannot touch swing from the world, or tumble through empty space."""
    rng = np.random.default_rng(seed)
    things = []
    pins = []
    for place in range(rng.integers(2, 6)):
        name = f"link{place}"
        things.append(random_thing(rng, name, (0.2 * place + 0.1, 0, 0), mass=10 ** rng.uniform(-0.7, 0.7)))
        axis = rng.normal(0, 1, 3)
        parent = f"link{place - 1}" if place else None
        kind = "Slider" if free and rng.random() < 0.2 else "Hinge"
        speed = rng.normal(0, 3 if kind == "Hinge" else 0.2)
        pins.append(Pin(kind, name, parent, np.array([0.2 * place, 0, 0]), axis / np.linalg.norm(axis), speed))
    if not free:
        return Setting(tuple(things), tuple(pins), duration=3.0)
    things[0] = replace(things[0], velocity=rng.normal(0, 1, 3), angular_velocity=rng.normal(0, 2, 3))
    return Setting(tuple(things), tuple(pins[1:]), gravity=(0, 0, 0), duration=3.0)


def moved(setting, turn, shift):
    """The same world, turned about the origin and then shifted."""
    things = tuple(
        replace(
            thing,
            position=turn.apply(thing.position) + shift,
            turn=turn * thing.turn,
            velocity=turn.apply(thing.velocity),
            angular_velocity=turn.apply(thing.angular_velocity),
        )
        for thing in setting.things
    )
    pins = tuple(replace(pin, anchor=turn.apply(pin.anchor) + shift, axis=turn.apply(pin.axis)) for pin in setting.pins)
    return replace(setting, things=things, pins=pins, gravity=turn.apply(setting.gravity))


def heavier(setting, factor):
    things = tuple(replace(thing, mass=thing.mass and thing.mass * factor) for thing in setting.things)
    return replace(setting, things=things)


def reordered(setting):
    return replace(setting, things=setting.things[::-1], pins=setting.pins[::-1])


def cut(setting, at):
    """The same world with its table in two parts, which meet where x is `at`."""
    whole, *others = setting.things
    length, width, height = whole.size
    parts = []
    for name, start, end in (("near", -length / 2, at), ("far", at, length / 2)):
        position = whole.position + np.array([(start + end) / 2, 0, 0])
        parts.append(replace(whole, name=name, size=(end - start, width, height), position=position))
    return replace(setting, things=(*parts, *others))


def as_scene(setting):
    @butfor.scene(duration=setting.duration, substeps=setting.substeps)
    def world(s):
        s.gravity = tuple(setting.gravity)
        children = {pin.child for pin in setting.pins}
        for thing in setting.things:
            motion = {"velocity": tuple(thing.velocity), "angular_velocity": tuple(thing.angular_velocity)}
            s[thing.name] = butfor.Body(
                getattr(butfor, thing.shape)(*thing.size),
                position=tuple(thing.position),
                orientation=tuple(thing.turn.as_quat(scalar_first=True)),
                friction=thing.friction,
                restitution=thing.restitution,
                assembly="links" if setting.pins else "",
                **({"mass": thing.mass} if thing.mass else {"fixed": True}),
                **(motion if thing.mass and thing.name not in children else {}),
            )
        for pin in setting.pins:
            ends = [s[name] for name in (pin.child, pin.parent) if name]
            anchor = {"anchor": tuple(pin.anchor)} if pin.kind == "Hinge" else {}
            joint = getattr(butfor, pin.kind)(*ends, axis=tuple(pin.axis), velocity=pin.velocity, **anchor)
            s[f"{pin.child}_joint"] = joint

    return world()


def unit_moments(thing):
    """The principal moments per kilogram, from the textbook's formulas."""
    if thing.shape == "Box":
        squares = np.square(thing.size)
        return (squares.sum() - squares) / 12
    radius = thing.size[0]
    if thing.shape == "Sphere":
        return np.full(3, 0.4 * radius**2)
    height = thing.size[1]
    across = (3 * radius**2 + height**2) / 12
    tube = np.array([across, across, radius**2 / 2])
    if thing.shape == "Cylinder":
        return tube
    across = 0.4 * radius**2 + height**2 / 4 + 3 * height * radius / 8
    caps = np.array([across, across, 0.4 * radius**2])
    share = height / (height + 4 * radius / 3)
    return share * tube + (1 - share) * caps


class Motion:
    """A world's movable things at each frame, as [T, things, ...] in the order of their names."""

    def __init__(self, setting, engine="mujoco"):
        self.setting = setting
        groups = run(as_scene(setting), groups=1, engine=engine, contacts=False)
        order = [groups.experiment.scene.body_index[thing.name] for thing in setting.movable]
        self.failure = int(groups["observational/failure"][0])
        self.position, self.orientation, self.velocity, self.angular_velocity = (
            groups[f"observational/{name}"][0][:, order].astype(float)
            for name in ("position", "orientation", "velocity", "angular_velocity")
        )
        self.mass = np.array([[thing.mass] for thing in setting.movable])

    @property
    def own_angular_momentum(self):
        turns = Rotation.from_quat(self.orientation.reshape(-1, 4), scalar_first=True)
        moments = self.mass * [unit_moments(thing) for thing in self.setting.movable]
        local = turns.apply(self.angular_velocity.reshape(-1, 3), inverse=True).reshape(self.velocity.shape)
        return turns.apply((moments * local).reshape(-1, 3)).reshape(self.velocity.shape)

    @property
    def momenta(self):
        return self.mass * self.velocity

    @property
    def angular_momenta(self):
        """About the common centre of mass."""
        centre = (self.mass * self.position).sum(axis=1, keepdims=True) / self.mass.sum()
        drift = self.momenta.sum(axis=1, keepdims=True) / self.mass.sum()
        return self.own_angular_momentum + self.mass * np.cross(self.position - centre, self.velocity - drift)

    @property
    def kinetic_energy(self):
        twice = self.momenta * self.velocity + self.own_angular_momentum * self.angular_velocity
        return twice.sum(axis=(1, 2)) / 2

    @property
    def energy(self):
        """Velocities lag poses by half a step, so heights are taken half a step earlier too."""
        half_step = 1 / 30 / self.setting.substeps / 2
        positions = self.position - half_step * self.velocity
        return self.kinetic_energy - (self.mass * positions * self.setting.gravity).sum(axis=(1, 2))
