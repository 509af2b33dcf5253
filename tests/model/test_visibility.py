"""Nothing that a learner is given yields a hidden value exactly, and nothing else is kept back."""

import numpy as np
import pytest

import butfor as bf
from butfor import Bernoulli, Choice, Normal, Uniform, each_frame, final, hidden, observed, previous
from butfor.model.arms.resolving import read_arms
from butfor.model.experiment import Experiment
from butfor.model.visibility import shown_arm_texts, withheld
from butfor.scenes import scene_names


def experiment_of(equations, arms=()):
    """A scene with the hidden `a` and `b`, the visible `v` and `w`, a ball, and then these equations."""

    @bf.scene(duration=1.0)
    def example(s):
        s.a = hidden(Uniform(1, 2))
        s.b = hidden(Uniform(1, 2))
        s.v = Uniform(1, 2)
        s.w = Uniform(1, 2)
        s.ball = bf.Body(bf.Sphere(0.1))
        for name, equation in equations.items():
            s[name] = equation(s)

    scene = example()
    return Experiment(scene, read_arms(arms, scene))


def also_withheld(equations, arms=()):
    experiment = experiment_of(equations, arms)
    return {name for name in withheld(experiment) if not experiment.scene.variables[name].hidden}


CASES = {
    "a product": ("y", {"y": lambda s: s.a * s.v**3}),
    "a chain": ("y z", {"y": lambda s: s.a * s.v, "z": lambda s: np.log(s.y) + s.w}),
    "noise after a chain": ("y", {"y": lambda s: s.a * s.v, "z": lambda s: s.y + Normal()}),
    "noise of its own": ("", {"y": lambda s: s.a * s.v + Normal(0, 1e-9)}),
    "clipped noise": ("", {"y": lambda s: s.a + np.clip(Normal(), -3, 3)}),
    "noise of no width": ("y", {"y": lambda s: Normal(s.a, 0)}),
    "noise that is seen": ("y", {"n": lambda s: Normal(), "y": lambda s: s.a + s.n}),
    "noise that is seen later": ("z", {"y": lambda s: s.a + Normal(), "z": lambda s: s.y - s.a}),
    "noise in one branch": ("y", {"y": lambda s: s.a + np.where(s.v > 1.5, Normal(), 0)}),
    "noise in both branches": ("", {"y": lambda s: s.a + (s.v > 1.5) * Normal() + (s.v <= 1.5) * Normal()}),
    "missing at random": ("y", {"y": lambda s: s.a * Bernoulli(0.5)}),
    "one equation in two": ("", {"y": lambda s: s.a * s.v + s.b}),
    "two equations in two": ("z", {"y": lambda s: s.a * s.v + s.b, "z": lambda s: s.a - s.b * s.w}),
    "the same equation twice": ("", {"y": lambda s: s.a * s.b * s.v, "z": lambda s: np.log(s.a * s.w) + np.log(s.b)}),
    "a series in two": ("y", {"y": lambda s: s.a * s.ball.position.z + s.b}),
    "a series in many": (
        "y",
        {"h": lambda s: hidden(Normal(shape=9)), "y": lambda s: s.h @ (s.ball.position.z ** np.arange(9))},
    ),
    "a series with lasting noise": ("y", {"y": lambda s: s.a * s.time + Normal()}),
    "a series with fresh noise": ("", {"y": lambda s: s.a * s.time + each_frame(Normal())}),
    "noise that grows from zero": ("y", {"y": lambda s: s.a + s.time * each_frame(Normal())}),
    "noise that grows from one": ("", {"y": lambda s: s.a + (1 + s.time) * each_frame(Normal())}),
    "noise that falls from infinity": ("", {"y": lambda s: s.a + each_frame(Normal()) / s.time + np.log(s.time)}),
    "a signal that grows with its noise": ("", {"y": lambda s: s.time * (s.a + each_frame(Normal()))}),
    "frame 0 with the later ones": (
        "z",
        {"y": lambda s: s.a + s.b + s.time * each_frame(Normal()), "z": lambda s: s.time * s.v * (s.a - s.b)},
    ),
    "an extreme after frame 0": ("y", {"y": lambda s: bf.lowest(s.a * s.ball.velocity.z)}),
    "a lag": ("y", {"y": lambda s: 0.5 * previous("y") + s.a + Normal(0, 0) + s.v}),
    "an outcome": ("y", {"y": lambda s: final(s.ball.position.z) * s.a}),
    "a threshold": ("", {"y": lambda s: s.a > s.v}),
    "a rounding": ("", {"y": lambda s: np.floor(s.a * s.v)}),
    "its noise": ("n m", {"n": lambda s: Normal(), "m": lambda s: 2 * s.n, "h": lambda s: hidden(np.exp(s.n))}),
    "the noise of a switch": ("n", {"n": lambda s: Uniform(), "h": lambda s: hidden(s.n < 0.3)}),
    "a cause with noise after it": ("", {"h": lambda s: hidden(s.v + Normal())}),
    "a component": ("y", {"y": lambda s: (s.a * s.v, Normal(), 0)}),
    "components together": ("y", {"y": lambda s: np.stack([s.a + s.b, s.a - s.b]) * s.v}),
    "one draw for two components": ("y", {"y": lambda s: np.stack([s.a, s.v]) + Normal()}),
    "a draw for each component": ("", {"y": lambda s: np.stack([s.a, s.v]) + Normal(shape=2)}),
    "a hidden vector's length": (
        "",
        {"h": lambda s: hidden(Normal(shape=3)), "y": lambda s: np.linalg.norm(s.h) * s.v},
    ),
    "a turned vector": (
        "y",
        {"h": lambda s: hidden(Normal(shape=3)), "y": lambda s: bf.rotate(s.ball.orientation, s.h)},
    ),
    "a visible part of a hidden size": ("", {"box": lambda s: bf.Body(bf.Box(hidden(Uniform(1, 2)), s.v, 1))}),
    "a force": ("y f", {"y": lambda s: s.a * s.v, "f": lambda s: bf.Force(s.ball, (s.y, 0, 0), stop=0.5)}),
    "a hidden constant": ("y", {"h": lambda s: hidden(1000), "y": lambda s: s.h * s.v}),
    "a switch": ("y", {"h": lambda s: hidden(Bernoulli()), "y": lambda s: np.where(s.h, s.v, s.w)}),
    "a table": ("y", {"h": lambda s: hidden(Choice([0, 1, 2])), "y": lambda s: np.where(s.h == 0, 7, 9) * s.v}),
    "a switch on noise": ("y", {"h": lambda s: hidden(Bernoulli()), "y": lambda s: s.h * Uniform(0, 2)}),
    "a switch on unbounded noise": ("y", {"h": lambda s: hidden(Bernoulli()), "y": lambda s: s.h * Normal()}),
    "a switch on rare noise": (
        "",
        {"h": lambda s: hidden(Bernoulli()), "y": lambda s: s.h * Bernoulli() * Uniform(1, 2)},
    ),
    "separate ranges": (
        "y z",
        {
            "h": lambda s: hidden(Bernoulli()),
            "y": lambda s: np.where(s.h, Uniform(0, 1), Uniform(2, 3)),
            "z": lambda s: (Normal(), np.exp(s.y) / 2, 0),
            "blurred": lambda s: s.y + Normal(),
        },
    ),
    "ranges that overlap": (
        "",
        {"h": lambda s: hidden(Bernoulli()), "y": lambda s: np.where(s.h, Uniform(0, 2), Uniform(1, 3))},
    ),
    "ranges that meet": ("y", {"h": lambda s: hidden(Choice([1, 2, 3])), "y": lambda s: s.h + each_frame(Uniform())}),
    "values that meet": ("", {"h": lambda s: hidden(Choice([1, 2, 3])), "y": lambda s: s.h + Bernoulli()}),
    "a flipped switch": ("", {"h": lambda s: hidden(Bernoulli()), "y": lambda s: s.h ^ Bernoulli(0.1)}),
    "a switch flipped in view": ("y", {"h": lambda s: hidden(Bernoulli()), "y": lambda s: s.h ^ (s.v > 1.5)}),
    "a function": ("y", {"y": lambda s: bf.call(np.multiply, s.a, s.v)}),
    "a mark": ("", {"y": lambda s: observed(s.a * s.v), "z": lambda s: 2 * s.y}),
    "a mark on one of two": ("y", {"y": lambda s: s.a * s.w - s.b, "z": lambda s: observed(s.a * s.v + s.b)}),
    "a mark, and another secret": ("z", {"y": lambda s: observed(2 * s.a), "z": lambda s: s.y + s.b}),
}


@pytest.mark.parametrize("case", CASES)
def test_exactly_what_gives_a_hidden_value_back_is_withheld(case):
    names, equations = CASES[case]
    assert also_withheld(equations) == set(names.split())


@pytest.mark.parametrize(
    ("arm", "names"),
    [
        ("v=2", ""),
        ("a=1.5", ""),
        ("w*=2", ""),
        ("n=0", "z"),
        ("n*=0", "z"),
        ("w=0", "y"),
        ("one_of(w=0,w=1)", "y"),
        ("v=2@0.5", "y"),
        ("z=10*a", "z"),
        ("a=1.5; z=factual(a)", "z"),
    ],
)
def test_an_arm_can_remove_the_noise_that_masks_a_value(arm, names):
    equations = {
        "y": lambda s: s.a * s.v + Normal(0, s.w),
        "n": lambda s: hidden(Normal()),
        "z": lambda s: s.b + s.n + s.v,
    }
    assert also_withheld(equations, [arm]) == set(names.split())


@pytest.mark.parametrize(
    ("equations", "name"),
    [
        ({"h": lambda s: hidden(s.v + s.a)}, "v"),
        ({"h": lambda s: hidden(Bernoulli()), "y": lambda s: s.h + Normal(0, s.a)}, "y"),
        ({"h": lambda s: hidden(Bernoulli()), "y": lambda s: s.h ^ Bernoulli(s.a / 4)}, "y"),
    ],
)
def test_hidden_noise_that_an_arm_switches_off_masks_nothing(equations, name):
    assert also_withheld(equations, ["a=1.5"]) == set()
    assert also_withheld(equations, ["a=0"]) == {name}


@pytest.mark.parametrize(
    ("velocity", "arms", "names"),
    [
        (lambda: (0, 0, 0), [], "y"),
        (lambda: (Uniform(), 0, 0), [], "y"),
        (lambda: (0, 0, 1), [], ""),
        (lambda: (0, 0, Uniform()), [], ""),
        (lambda: (0, 0, 1), ["box.initial_velocity.z=0"], "y"),
    ],
)
def test_noise_that_grows_with_speed_masks_nothing_at_rest(velocity, arms, names):
    equations = {
        "box": lambda s: bf.Body(bf.Box(1, 1, 1), velocity=velocity()),
        "y": lambda s: s.a + s.box.velocity.z * each_frame(Normal()),
    }
    assert also_withheld(equations, arms) == set(names.split())


@pytest.mark.parametrize(("speed", "names"), [(0, "y"), (1, "")])
@pytest.mark.parametrize("reading", [lambda s: s.hinge.velocity, lambda s: s.ball.angular_velocity.y])
def test_a_joint_decides_whether_its_body_starts_at_rest(reading, speed, names):
    equations = {
        "hinge": lambda s: bf.Hinge(s.ball, anchor=(0, 0, 1), axis=(0, 1, 0), velocity=speed),
        "y": lambda s: s.a + reading(s) * each_frame(Normal()),
    }
    assert also_withheld(equations) == set(names.split())


@pytest.mark.parametrize("seed", range(40))
def test_linear_scenes_agree_with_linear_algebra(seed):
    random = np.random.default_rng(seed)
    size = 7
    weights = np.tril(random.integers(-2, 3, (size, size)) * (random.random((size, size)) < 0.4), -1)
    noisy = (random.random(size) < 0.5) | ~weights.any(axis=1)
    marked = random.random(size) < 0.3

    @bf.scene
    def linear(s):
        for i in range(size):
            value = sum(int(weights[i, j]) * s[f"x{j}"] for j in range(i)) + (Normal() if noisy[i] else 0)
            s[f"x{i}"] = hidden(value) if marked[i] else value

    scene = linear()
    by_noise = np.linalg.solve(np.eye(size) - weights, np.diag(noisy.astype(float))).round()
    secrets = [i for i in range(size) if scene.variables[f"x{i}"].hidden and by_noise[i].any()]

    def gives_back(seen):
        rank = np.linalg.matrix_rank(by_noise[seen]) if seen else 0
        return any(np.linalg.matrix_rank(by_noise[[*seen, i]]) == rank for i in secrets)

    left_out = [int(name[1:]) for name in withheld(Experiment(scene))]
    seen = [i for i in range(size) if i not in left_out]
    assert not gives_back(seen)
    assert all(gives_back([*seen, i]) for i in left_out if not scene.variables[f"x{i}"].hidden)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in scene_names()),
        ("switches", {"wiring": "master"}),
        ("switches", {"wiring": "one_to_many"}),
        ("random_graph", {"confounders": 2, "equations": "nonlinear", "noise": "laplace"}),
    ],
)
def test_the_built_in_scenes_give_nothing_away(name, options):
    scene = bf.find_scene(name)(**options)
    experiment = Experiment(scene, read_arms(scene.default_arms, scene))
    assert withheld(experiment) == tuple(variable.name for variable in scene.equations if variable.hidden)


def test_an_arms_text_keeps_all_but_hidden_values():
    experiment = experiment_of({}, ["a=sweep(1.25,1.75)", "one_of(v=3,none,b=1.5;w=2)@0.5", "a*=2"])
    assert shown_arm_texts(experiment) == (
        "a=hidden (arm 0)",
        "a=hidden (arm 1)",
        "one_of(v=3@0.5,none@0.5,b=hidden@0.5;w=2@0.5)",
        "a*=2",
    )
