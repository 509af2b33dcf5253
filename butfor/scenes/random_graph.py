import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

import butfor as bf

LINKS: dict[str, Any] = {
    "linear": [lambda x: x],
    "nonlinear": [lambda x: np.tanh(2 * x), lambda x: np.sin(2 * x), lambda x: np.hypot(x, 0.5)],
}
NOISE: dict[str, Any] = {
    "normal": lambda: bf.Normal(0, 1),
    "uniform": lambda: bf.Uniform(-(3**0.5), 3**0.5),
    "laplace": lambda: np.log(bf.Uniform() / bf.Uniform()) / 2**0.5,
    "exponential": lambda: -np.log(bf.Uniform()) - 1,
}
"""Each has a mean of 0 and a variance of 1."""

PILOT_SIZE = 4000


class ParentTerm(NamedTuple):
    """`weight * link(parent)`, in a child's equation."""

    parent: str
    weight: float
    link: Callable[[Any], Any]


def draw_graph(random: np.random.RandomState, size: int, degree: float) -> dict[str, list[str]]:
    """Return each variable's parents, with the variables in causal order."""
    edge_probability = degree / (size - 1)
    parents: dict[str, list[str]] = {}
    for index in random.permutation(size):
        parents[f"x{index}"] = [earlier for earlier in parents if random.rand() < edge_probability]
    return parents


def draw_term(random: np.random.RandomState, parent: str, links: Any) -> ParentTerm:
    sign = random.choice([-1, 1])
    return ParentTerm(parent, weight=sign * random.uniform(0.6, 1), link=random.choice(links))


@bf.scene(duration=1.0, fps=30, substeps=4, arms=lambda size, **_: [f"x{i}=Normal(0,2)" for i in range(size)])
def random_graph(
    s: Any,
    size: int = 6,
    degree: float = 2.0,
    equations: str = "linear",
    noise: str = "normal",
    confounders: int = 0,
    graph_seed: int = 0,
) -> None:
    """A random DAG of additive-noise equations, whose variables each pull a ball along a lane.

    `graph_seed` fixes the graph, so the groups are independent samples of one model, with an arm for each variable. A
    variable has `degree` neighbours on average, and each hidden confounder `u0`, `u1`, ... has two children. Names are
    shuffled and variances are near 1, so that neither gives the causal order away.
    """
    if not (2 <= size <= 50 and 0 <= confounders <= size):
        raise bf.InputError(f"size must be from 2 to 50 and confounders from 0 to size, not {size} and {confounders}")
    if not (degree >= 0 and 0 <= graph_seed < 2**32):
        raise bf.InputError(f"degree must be 0 or more and graph_seed from 0 to 2**32-1, not {degree} and {graph_seed}")
    if equations not in LINKS or noise not in NOISE:
        raise bf.InputError(f"choose equations from {[*LINKS]} and noise from {[*NOISE]}, not {equations!r}, {noise!r}")

    # RandomState's stream is the same in every NumPy. The graph is drawn first, so later options leave it alone.
    random = np.random.RandomState(graph_seed)
    parents = draw_graph(random, size, degree)
    hidden_names = [f"u{k}" for k in range(confounders)]
    for name in hidden_names:
        for child in random.choice(list(parents), 2, replace=False):
            parents[child].append(name)
        s[name] = bf.hidden(NOISE[noise]())

    # Each variable's pilot sample begins as that of its noise.
    pilot = {name: random.randn(PILOT_SIZE) for name in [*parents, *hidden_names]}
    for name, own_parents in parents.items():
        terms = [draw_term(random, parent, LINKS[equations]) for parent in own_parents]
        if not terms:
            s[name] = NOISE[noise]()
            continue
        # The parents' part is scaled and centred on the pilot sample, to explain this share of a unit variance.
        share = random.uniform(0.4, 0.7)
        signal = np.sum([term.weight * term.link(pilot[term.parent]) for term in terms], axis=0)
        scale = share**0.5 / signal.std()
        offset = round(-scale * signal.mean(), 1)
        spread = round((1 - share) ** 0.5, 2)
        pilot[name] = scale * (signal - signal.mean()) + spread * pilot[name]

        summands = [round(scale * term.weight, 2) * term.link(s[term.parent]) for term in terms]
        if offset:
            summands.append(offset)
        s[name] = reduce(operator.add, summands) + spread * NOISE[noise]()

    s.floor = bf.Body(bf.Plane(), friction=0)
    for i in range(size):
        s[f"ball{i}"] = bf.Body(bf.Sphere(0.08), position=(0.25 * (i - (size - 1) / 2), 0, 0.08))
        ball = s[f"ball{i}"]
        # A spring, critically damped on average, draws the ball to 0.15 times its variable.
        damping = 16 + bf.each_frame(bf.Normal(0, 2))
        s[f"pull{i}"] = bf.Force(ball, (0, 64 * (0.15 * s[f"x{i}"] - ball.position.y) - damping * ball.velocity.y, 0))
        s[f"reach{i}"] = bf.final(ball.position.y)
    s.camera = bf.Camera(position=(0, -0.15 * max(size, 8), 0.3 * max(size, 8)), look_at=(0, 0, 0))
