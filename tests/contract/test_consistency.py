"""x=factual(x) changes nothing, for every kind of target, in the middle of a collision."""

import numpy as np
import pytest

from butfor import (
    Body,
    Box,
    Force,
    Hinge,
    Normal,
    Plane,
    Sphere,
    Spring,
    Torque,
    Uniform,
    each_frame,
    final,
    previous,
    scene,
)
from butfor.model.properties import Role
from tests.contract import promises
from tests.running import ENGINES, run

IMPACT = "first_time(touching(ball,box))"


@scene(duration=0.5)
def crash(s):
    s.speed = Uniform(2, 3)
    s.jitter = each_frame(Normal(0, 0.2))
    s.drift = previous("drift") + s.jitter
    s.floor = Body(Plane(), restitution=0.3)
    s.ball = Body(Sphere(0.1), position=(-0.5, 0.03, 0.12), velocity=(s.speed, 0, 0), restitution=0.5)
    s.box = Body(Box(0.2, 0.3, 0.2), mass=Uniform(0.5, 1), position=(0, 0, 0.1), restitution=0.5)
    s.door = Body(Box(0.04, 0.4, 0.2), position=(0.16, 0, 0.15))
    s.hinge = Hinge(s.door, axis=(0, 0, 1), anchor=(0.16, 0.2, 0.15), damping=0.01)
    s.drag = Force(s.ball, -(1 + s.drift) * s.ball.velocity, point=(0, 0, 0.01))
    s.twist = Torque(s.box, (0, 0, s.jitter), start=0.1, stop=0.41)
    s.tether = Spring(s.ball, s.box, 2.0, length=0.3)
    s.bystander = Body(Sphere(0.1), position=(9, 9, 1))
    s.end = final(s.box.position.x)


def arms():
    built = crash()
    for each in built.equations:
        if not each.name.startswith(("bystander", "door", "camera", "light")):
            takes_no_time = each.role == Role.INITIAL or each.name == "end"
            when = "" if takes_no_time else f"@{IMPACT}"
            yield f"{each.name}=factual({each.name}){when}"
    fields = ("position", "position.x", "orientation", "velocity", "velocity.z", "angular_velocity")
    for name in (*(f"ball.{field}" for field in fields), "hinge.angle", "hinge.velocity", "floor.position"):
        for when in ("0", IMPACT, f"{IMPACT}:start+0.2"):
            yield f"{name}=factual({name})@{when}"


@pytest.mark.parametrize("engine", ENGINES)
def test_every_target_can_be_set_to_its_factual_value(engine):
    groups = run(crash, *arms(), groups=1, engine=engine, share=False)
    assert groups["observational/valid"].all()
    assert (groups["arms/start"] >= 0).all()
    assert np.ptp(groups["observational/joint_angle"]) > 0.01
    promises.nothing_changed(groups)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_world_that_forks_in_a_collision_carries_on_exactly(engine):
    groups = run(crash, *(f"bystander.velocity.x=1@{IMPACT}+{shift}/30" for shift in (-1, 0, 1)), engine=engine)
    affected = groups["counterfactual/affected_from"]
    assert (affected[..., -1] == groups["arms/start"]).all()
    assert (affected[..., :-1] == -1).all()
