"""Random scenes and arms. Each is a function of a seed alone, so that a failure can be run again."""

import math
import random
from dataclasses import dataclass

import butfor as bf

WEDGE = """\
v 0 0 0
v 0.2 0 0
v 0 0.15 0
v 0.02 0.03 0.12
f 1 3 2
f 1 2 4
f 2 3 4
f 3 1 4
"""
"""An OBJ file of a tetrahedron with no symmetry, so that its inertia tensor is full."""

SHAPES = ("sphere", "box", "cylinder", "capsule", "mesh")
JOINTS = ("hinge", "slider", "weld")
EXTRAS = (None, "drag", "kick", "spring", "flicker")
LIMIT = 0.05
"""How far a limited joint may go either way. It is small, so that joints reach it."""

ON_VARIABLES = (
    "cause=0.3",
    "cause*=2",
    "effect+=Uniform(0,1)",
    "gust=1",
    "memory=0",
    "gravity=(1,0,-3)",
    "floor.friction=0.1",
)
ON_PROPERTIES = (
    "mass=3",
    "mass*=effect",
    "friction=0",
    "restitution=0.9",
    "present=False",
    "force=(4,0,9)",
    "torque.z=0.1",
    "color=(1,0,0)",
)
ON_PRIMITIVES = ("size*=0.8",)
ON_FREE_BODIES = (
    "velocity=(0,0,1)",
    "velocity.x=factual(b0.velocity.y)",
    "position.z=0.7",
    "angular_velocity=(0,3,0)",
    "orientation=rotation((1,0,0),0.3)",
)
ON_JOINTS = ("attached=False",)
ON_MOVING_JOINTS = ("angle=0.03", "velocity=-0.5", "torque=0.5", "upper=0.1")
ON_MOTORS = ("target=-0.2", "stiffness*=3", "speed=1", "strength=0.05")

WINDOW = "@0.1:0.3"
TIMES = ("", "@0.2", WINDOW, WINDOW, "@Uniform(0,0.4)", "@each_frame(0.2)", "@first_time(touching(b0,floor))-0.05")


@dataclass(frozen=True)
class BodyPlan:
    """A body `b{index}`, and its joint `j{index}` if it has one. A `chained` joint ties it to the body before it."""

    index: int
    shape: str
    extra: str | None
    joint: str | None
    chained: bool
    motor: bool
    limited: bool

    @property
    def name(self):
        return f"b{self.index}"

    @property
    def joint_name(self):
        return f"j{self.index}"


@dataclass(frozen=True)
class Example:
    bodies: tuple[BodyPlan, ...]
    speed: float
    restitution: float
    arms: tuple[str, ...]
    resample: str


def random_example(seed):
    chance = random.Random(seed)
    bodies = tuple(_random_body(chance, index) for index in range(chance.randint(2, 4)))
    arms = [_random_arm(chance, bodies) for _ in range(chance.randint(2, 3))]
    resample = chance.choice(["future", "future", "all"])
    if resample == "all":
        # Its repeat is the unintervened episode, against which the others' past can be checked.
        arms.append("none")
    return Example(
        bodies,
        speed=chance.choice([0.0, 1.0, 2.5]),
        restitution=chance.choice([0.0, 0.7]),
        arms=tuple(dict.fromkeys(arms)),
        resample=resample,
    )


def _random_body(chance, index):
    joint = chance.choice(JOINTS) if chance.random() < 0.5 else None
    moves = joint in ("hinge", "slider")
    return BodyPlan(
        index,
        shape=chance.choice(SHAPES),
        extra=chance.choice(EXTRAS),
        joint=joint,
        chained=joint is not None and index > 0 and chance.random() < 0.5,
        motor=moves and chance.random() < 0.5,
        limited=moves and chance.random() < 0.5,
    )


def _random_arm(chance, bodies):
    terms = [_random_action(chance, bodies) + chance.choice(TIMES) for _ in range(chance.randint(1, 3))]
    if chance.random() < 0.15:
        return f"one_of({', '.join(terms)}, none)"
    return ";".join(terms)


def _random_action(chance, bodies):
    body = chance.choice(bodies)
    kind = chance.choice(["variable", "property", "motion", "motion"])
    if kind == "variable":
        return chance.choice(ON_VARIABLES)
    if kind == "property":
        actions = ON_PROPERTIES if body.shape == "mesh" else ON_PROPERTIES + ON_PRIMITIVES
        return f"{body.name}.{chance.choice(actions)}"
    if body.joint is None:
        return f"{body.name}.{chance.choice(ON_FREE_BODIES)}"
    actions = ON_JOINTS
    if body.joint != "weld":
        actions += ON_MOVING_JOINTS
    if body.motor:
        actions += ON_MOTORS
    return f"{body.joint_name}.{chance.choice(actions)}"


def build_scene(example, mesh_file):
    """Return a scene whose bodies stand in a ring. The free ones are thrown at its middle."""

    @bf.scene(duration=0.5)
    def generated(s):
        s.cause = bf.hidden(bf.Uniform(0.5, 1.5))
        s.effect = s.cause * bf.LogUniform(0.5, 2)
        s.gust = bf.each_frame(bf.Normal())
        s.memory = 0.5 * bf.previous("memory") + s.gust
        s.floor = bf.Body(bf.Plane(), restitution=example.restitution)
        for plan in example.bodies:
            x, y = _bearing(plan)
            speed = 0 if plan.joint else example.speed
            s[plan.name] = bf.Body(
                _shape(plan.shape, mesh_file),
                mass=s.effect if plan.index % 2 else 1.0,
                restitution=example.restitution,
                position=(0.35 * x, 0.35 * y, bf.Uniform(0.15, 0.3)),
                velocity=(-speed * x, -speed * y, 0),
                present=bf.Bernoulli(0.5) if plan.extra == "flicker" else True,
            )
            _add_load(s, plan)
            if plan.joint:
                s[plan.joint_name] = _joint(s, plan)
        s.met = bf.ever(bf.touching(s.b0, s.b1))
        s.height = bf.highest(s.b1.position.z)

    return generated()


def _bearing(plan):
    """Return the horizontal direction from the ring's middle to a body."""
    angle = 1.6 * plan.index
    return math.cos(angle), math.sin(angle)


def _shape(kind, mesh_file):
    if kind == "mesh":
        return bf.Mesh(mesh_file)
    primitives = {
        "sphere": bf.Sphere(0.1),
        "box": bf.Box(0.2, 0.15, 0.1),
        "cylinder": bf.Cylinder(0.08, 0.15),
        "capsule": bf.Capsule(0.05, 0.1),
    }
    return primitives[kind]


def _add_load(s, plan):
    body = s[plan.name]
    name = f"{plan.extra}{plan.index}"
    if plan.extra == "drag":
        s[name] = bf.Force(body, -(1 + s.memory) * body.velocity)
    elif plan.extra == "kick":
        s[name] = bf.Force(body, (s.effect, 0, 0), start=0.11, stop=0.3, point=(0, 0.05, 0))
    elif plan.extra == "spring" and plan.index > 0:
        s[name] = bf.Spring(body, s.b0, 10 * s.cause)


def _joint(s, plan):
    body = s[plan.name]
    parent = s[f"b{plan.index - 1}"] if plan.chained else None
    if plan.joint == "weld":
        return bf.Weld(body, parent)
    options = {}
    if plan.motor:
        options |= {"target": 0.1 * s.effect, "stiffness": 20, "damping": 0.5, "strength": 8}
    if plan.limited:
        options |= {"lower": -LIMIT, "upper": LIMIT}
    x, y = _bearing(plan)
    if plan.joint == "slider":
        return bf.Slider(body, parent, axis=(-x, -y, -0.5), **options)
    return bf.Hinge(body, parent, axis=(-y, x, 0), anchor=(0.2 * x, 0.2 * y, 0.5), **options)
