"""What an author writes becomes equations, and each mistake is reported at its line."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from butfor.errors import InputError
from butfor.model.expressions.programs import Rate
from butfor.model.language.bodies import Body
from butfor.model.language.cameras import Light
from butfor.model.language.decorator import scene
from butfor.model.language.distributions import Bernoulli, Choice, LogUniform, Normal, Uniform
from butfor.model.language.forces import Force, Spring, Torque
from butfor.model.language.functions import call, each_frame, ever, final, hidden, observed, previous, touching
from butfor.model.language.joints import Hinge, Weld
from butfor.model.language.shapes import Box, Cylinder, Plane, Sphere
from butfor.model.scene_json import scene_to_json
from butfor.scenes.push import push
from tests.model.examples import evaluate, hidden_names


def test_an_equation_changes_as_often_as_its_fastest_parent():
    expected = {"effort": Rate.EPISODE, "bumps": Rate.FRAME, "drag": Rate.STEP, "distance": Rate.OUTCOME}
    assert {name: push().rates[name] for name in expected} == expected
    assert push().frames == 91


def test_each_draw_is_named_after_its_own_equation():
    @scene
    def draws(s, extra: bool = False, weight: float = 1.0):
        if extra:
            s.first = Normal()
        s.x = weight * Normal() + Uniform(0, 1, shape=3)

    assert {name: node.width for name, node in draws().noise.items()} == {"x": 0, "x#2": 3}
    assert draws(extra=True).variables["x"] == draws().variables["x"]
    assert list(draws(weight=0).noise) == ["x#2"]


def test_functions_of_hidden_variables_alone_are_hidden():
    @scene
    def secrets(s):
        s.early = previous("secret")
        s.secret, s.open, s.constant = hidden(Uniform()), Uniform(), 3
        s.scaled = s.secret * s.constant
        s.total = previous("total") + s.scaled
        s.noisy, s.mixed = s.secret + Normal(), s.secret + s.open
        s.shown = observed(2 * s.secret)
        s.after_shown = s.shown + s.secret
        s.flicker = each_frame(hidden(Normal()))

    assert hidden_names(secrets()) == {"early", "secret", "scaled", "total", "flicker"}
    assert hidden_names(push()) == {"load", "crate.mass"}


def test_hiding_a_component_hides_the_whole_vector():
    @scene
    def sized(s):
        s.box = Body(Box(hidden(Uniform(0.1, 0.3)), 0.1, 0.1), position=(hidden(Normal()), 0, 1))
        s.can = Body(Cylinder(0.1, hidden(0.4)))
        s.ball = Body(Sphere(hidden(Uniform(0.1, 0.2))))
        s.shove = Force(s.box, (hidden(Normal()), 0, 0), stop=1)

    assert hidden_names(sized()) == {"box.size", "box.initial_position", "can.size", "ball.size", "shove"}


def test_a_spring_with_hidden_wiring_does_not_give_it_away():
    @scene
    def wired(s):
        s.a, s.b = Body(Sphere(0.1)), Body(Sphere(0.1), position=(1, 0, 0))
        s.secret = Spring(s.a, s.b, 5, attached=hidden(Bernoulli()))
        s.plain = Spring(s.a, (0, 0, 1), 5)
        s.pull, s.stiffness = s.secret.x, s.plain.stiffness

    assert hidden_names(wired()) == {"secret.attached", "secret", "pull"}


def test_a_fixed_body_has_a_velocity_to_read():
    @scene
    def relative(s):
        s.wall, s.ball = Body(Box(1, 1, 1), fixed=True), Body(Sphere(0.1), position=(2, 0, 0))
        s.closing = s.ball.velocity - s.wall.velocity + s.wall.angular_velocity

    assert relative().variables["closing"].width == 3


def test_a_sum_of_thousands_of_terms_needs_no_recursion():
    @scene
    def long(s):
        s.x = Uniform(0, 4)
        s.total = sum(s.x for _ in range(3000))

    assert evaluate(long())["total"] == 6000


@pytest.mark.parametrize(
    ("given", "expected"),
    [({"count": "4"}, 4), ({"gain": "1e-3"}, 0.001), ({"gain": 2}, 2.0), ({"on": "true"}, True), ({"on": "no"}, False),
     ({"cap": "2.5"}, 2.5), ({"label": 7}, "7")],
)  # fmt: skip
def test_options_take_the_type_that_the_function_declares(given, expected):
    @scene
    def tuned(s, count=3, gain: float = 1, on=False, cap: float = None, label="a"):  # noqa: RUF013
        s.x = 1

    (found,) = (tuned(**given).options[name] for name in given)
    assert found == expected and type(found) is type(expected)


def test_any_option_can_be_stored():
    @scene
    def odd(s, file=Path("/somewhere/cup.obj"), weights=(np.float64(1), np.inf), grid=np.eye(2), rule=math.sin):  # noqa: B008
        s.x = 1

    stored = json.loads(json.dumps(scene_to_json(odd()), allow_nan=False))["options"]
    assert (stored["file"], stored["weights"], stored["grid"]) == ("cup.obj", [1, "inf"], [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("given", "message"),
    [({"confunding": 1}, "did you mean 'confounding'"), ({"confounding": "0,5"}, "point for decimals"),
     ({"duration": 0}, "above zero"), ({"duration": "nan"}, "above zero"), ({"duration": 1e9}, "too many frames"),
     ({"duration": 0.51}, "whole number of frames"), ({"substeps": 2.5}, "whole number"),
     ({"substeps": 10**400}, "too many substeps")],
)  # fmt: skip
def test_a_bad_option_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        push(**given)


def ball(**values):
    return Body(Sphere(0.1), **values)


MISTAKES = {
    "did you mean 'effort'": lambda s: s.efort,
    "did you mean 'crate.mass'": lambda s: s.crate.mas,
    "did you mean 'hand'": lambda s: s.hand.y + s.hnd,
    "'effort' is assigned twice": lambda s: setattr(s, "effort", 1),
    "before any equation reads it": lambda s: setattr(s, "gravity", 2 * s.gravity),
    "crate.mass cannot be assigned": lambda s: setattr(s.crate, "mass", 2),
    "'time' cannot be assigned": lambda s: setattr(s, "time", 1),
    "'TRUE' cannot be assigned": lambda s: setattr(s, "TRUE", 1),
    "'two words' cannot be a name": lambda s: setattr(s, "two words", 1),
    "cannot be a name": lambda s: s.__setitem__("\N{MICRO SIGN}", 1),
    "3 cannot be a name": lambda s: s.__setitem__(3, 1),
    "such as lamp": lambda s: setattr(s, "light", ball()),
    "must be s.light": lambda s: setattr(s, "sun", Light()),
    "Body needs its arguments": lambda s: setattr(s, "x", Body),
    "use np.where": lambda s: 1 if s.effort > 3 else 2,
    "np.minimum or np.maximum": lambda s: max(s.effort, 3),
    "np.sin, not math.sin": lambda s: math.sin(s.effort),
    "np.stack joins": lambda s: np.sin((s.effort, s.load)),
    "no function 'sinh'": lambda s: np.sinh(s.effort),
    "takes no keywords": lambda s: np.linalg.norm(s.hand, axis=1),
    "cannot combine a vector of 2 with a vector of 3": lambda s: s.hand + np.ones(2),
    "has no component .x": lambda s: s.effort.x,
    r"has no component \[3\]": lambda s: s.hand[3],
    "'red' is not a number": lambda s: setattr(s, "x", ball(color="red")),
    "must be a vector of 3, not a vector of 2": lambda s: setattr(s, "x", ball(position=(1, 2))),
    "a force is a vector of 3": lambda s: setattr(s, "x", Force(s.crate, 5)),
    "x.mass must be above zero, not -1": lambda s: setattr(s, "x", ball(mass=-1)),
    "every draw of x.restitution must be between 0 and 1": lambda s: setattr(s, "x", ball(restitution=Uniform(0, 2))),
    "first argument is its shape": lambda s: setattr(s, "x", Body(Plane)),
    "fixed must be True or False": lambda s: setattr(s, "x", ball(fixed=Bernoulli())),
    "cannot have a velocity": lambda s: setattr(s, "x", ball(fixed=True, velocity=(1, 0, 0))),
    "floor is fixed, so it has no mass": lambda s: s.floor.mass,
    "x.mass cannot depend on an outcome": lambda s: setattr(s, "x", ball(mass=s.distance)),
    "combined only with other outcomes": lambda s: setattr(s, "x", s.distance + s.bumps),
    "only when the rollout ends": lambda s: setattr(s, "x", ever(s.distance > 1)),
    "needed before anything moves": lambda s: setattr(s, "x", ball(position=s.crate.position + 1)),
    "link them invisibly": lambda s: [setattr(s, name, draw) for draw in [Normal()] for name in "ab"],
    "inside and outside each_frame": lambda s: [setattr(s, "x", draw + each_frame(draw)) for draw in [Normal()]],
    "marks a whole equation": lambda s: setattr(s, "x", 1 + hidden(Normal())),
    "both hidden and observed": lambda s: Box(hidden(1), observed(1), 1),
    "std cannot be negative": lambda s: Normal(0, -1),
    "low cannot be above": lambda s: Uniform(2, 1),
    "needs 0 < low": lambda s: LogUniform(0, 1),
    "between 0 and 1": lambda s: Bernoulli(50),
    "one probability for each": lambda s: Choice([1, 2], p=[1]),
    "shape must be the length": lambda s: Normal(shape=(2, 2)),
    "so a torque cannot move it": lambda s: setattr(s, "x", Torque(s.floor, (0, 0, 1))),
    "needs a body that the scene has declared": lambda s: setattr(s, "x", Force(ball(), (0, 0, 1))),
    "0 <= start < stop": lambda s: setattr(s, "x", Force(s.crate, (0, 0, 1), start=2, stop=1)),
    "two different bodies": lambda s: touching(s.crate, s.crate),
    "two different ends": lambda s: setattr(s, "x", Spring(s.crate, s.crate, 1)),
    "one joint at most": lambda s: [setattr(s, name, Weld(s.crate)) for name in "ab"],
    "lower <= angle <= upper": lambda s: setattr(s, "x", Hinge(s.crate, axis=(0, 0, 1), lower=1, upper=2)),
    "not all zero": lambda s: setattr(s, "x", Hinge(s.crate, axis=(0, 0, 0))),
    "two different functions": lambda s: setattr(s, "x", call(lambda a: a, s.load) + call(lambda a: -a, s.load)),
    "too many numbers in a vector": lambda s: Normal(shape=10**9),
    "too many bodies": lambda s: [setattr(s, f"b{index}", Body(Plane())) for index in range(10**9)],
    "ZeroDivisionError": lambda s: 1 / 0,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_reported_where_it_is_written(message):
    @scene
    def flawed(s):
        push.function(s)
        MISTAKES[message](s)

    with pytest.raises(InputError, match=message) as caught:
        flawed()
    assert str(caught.value).startswith(f"{__file__}, line {MISTAKES[message].__code__.co_firstlineno}: ")


@pytest.mark.parametrize(
    ("name", "message"),
    [("efort", "did you mean 'effort'"), ("hand", "initial= must be that too"), ("distance", "it is an outcome")],
)
def test_previous_is_checked_once_the_scene_is_whole(name, message):
    @scene
    def flawed(s):
        s.x = previous(name)
        push.function(s)

    with pytest.raises(InputError, match=f"x reads previous.*{message}"):
        flawed()


def test_outcomes_combine_with_each_other_and_with_episode_values():
    @scene
    def scored(s):
        push.function(s)
        s.far = s.distance * s.load > final(s.crate.position.y)

    assert scored().outcomes == ("distance", "far") and "far" in scored().logical


def test_the_decorator_says_how_it_is_used():
    with pytest.raises(InputError, match="whose first argument is s"):
        scene(3.0)
