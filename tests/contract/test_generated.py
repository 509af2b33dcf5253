"""The guarantees hold for scenes and arms that nobody designed."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, reject, settings
from hypothesis import strategies as st

import butfor as b
from tests.contract import promises
from tests.running import run

SHAPES = (("Sphere", 0.1), ("Box", 0.2, 0.15, 0.1), ("Cylinder", 0.08, 0.15), ("Capsule", 0.05, 0.1))
EXTRAS = ("nothing", "drag", "kick", "spring", "hinge", "flicker")
VARIABLES = (
    "cause=0.3",
    "cause*=2",
    "effect+=Uniform(0,1)",
    "gust=1",
    "memory=0",
    "gravity=(1,0,-3)",
    "floor.friction=0.1",
)
PROPERTIES = (
    ".mass=3",
    ".mass*=effect",
    ".friction=0",
    ".restitution=0.9",
    ".size*=0.8",
    ".present=False",
    ".force=(4,0,9)",
    ".torque.z=0.1",
    ".color=(1,0,0)",
)
STATES = (
    ".velocity=(0,0,1)",
    ".velocity.x=factual(b0.velocity.y)",
    ".position.z=0.7",
    ".angular_velocity=(0,3,0)",
    ".orientation=rotation((1,0,0),0.3)",
)
TIMES = ("", "@0.2", "@0.1:0.3", "@Uniform(0,0.4)", "@each_frame(0.2)", "@first_time(touching(b0,floor))-0.05")


def build(bodies, speed, bounce):
    @b.scene(duration=0.5)
    def generated(s):
        s.cause = b.hidden(b.Uniform(0.5, 1.5))
        s.effect = s.cause * b.LogUniform(0.5, 2)
        s.gust = b.each_frame(b.Normal())
        s.memory = 0.5 * b.previous("memory") + s.gust
        s.floor = b.Body(b.Plane(), restitution=bounce)
        for i, ((shape, *size), extra) in enumerate(bodies):
            x, y = np.cos(1.6 * i), np.sin(1.6 * i)
            s[f"b{i}"] = b.Body(
                getattr(b, shape)(*size),
                mass=s.effect if i % 2 else 1.0,
                restitution=bounce,
                position=(0.35 * x, 0.35 * y, b.Uniform(0.15, 0.3)),
                velocity=(0, 0, 0) if extra == "hinge" else (-speed * x, -speed * y, 0),
                present=b.Bernoulli(0.5) if extra == "flicker" else True,
            )
            body = s[f"b{i}"]
            if extra == "drag":
                s[f"drag{i}"] = b.Force(body, -(1 + s.memory) * body.velocity)
            elif extra == "kick":
                s[f"kick{i}"] = b.Force(body, (s.effect, 0, 0), start=0.11, stop=0.3, point=(0, 0.05, 0))
            elif extra == "spring" and i:
                s[f"spring{i}"] = b.Spring(body, s.b0, 10 * s.cause)
            elif extra == "hinge":
                s[f"hinge{i}"] = b.Hinge(body, axis=(-y, x, 0), anchor=(0.2 * x, 0.2 * y, 0.5))
        s.met = b.ever(b.touching(s.b0, s.b1))
        s.height = b.highest(s.b1.position.z)

    return generated()


@st.composite
def arms(draw, count):
    bodies = st.sampled_from([f"b{i}" for i in range(count)])
    action = st.sampled_from(VARIABLES) | st.builds(str.__add__, bodies, st.sampled_from(PROPERTIES + STATES))
    terms = draw(st.lists(st.builds(str.__add__, action, st.sampled_from(TIMES)), min_size=1, max_size=3))
    return f"one_of({', '.join(terms)}, none)" if draw(st.integers(0, 5)) == 5 else ";".join(terms)


@pytest.mark.parametrize(("engine", "examples", "count"), [("mujoco", 80, 3), ("pybullet", 8, 1)])
def test_generated_scenes_and_arms_keep_every_guarantee(engine, examples, count):
    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    @given(st.data())
    def check(data):
        bodies = data.draw(
            st.lists(st.tuples(st.sampled_from(SHAPES), st.sampled_from(EXTRAS)), min_size=2, max_size=4)
        )
        scene = build(bodies, data.draw(st.sampled_from([0.0, 1.0, 2.5])), data.draw(st.sampled_from([0.0, 0.7])))
        chosen = data.draw(st.lists(arms(len(bodies)), min_size=1, max_size=2, unique=True))
        try:
            groups = run(scene, *chosen, groups=count, repeats=1, engine=engine)
        except b.InputError:
            reject()
        promises.every_promise(groups)
        plain = run(scene, *chosen, groups=[count - 1], repeats=1, engine=engine, share=False, contacts=False)
        promises.same_group(groups, count - 1, plain, 0)

    check()
