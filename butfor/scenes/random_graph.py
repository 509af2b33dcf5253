from typing import Any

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
    order = [f"x{i}" for i in random.permutation(size)]
    parents = {x: [p for p in order[:i] if random.rand() < degree / (size - 1)] for i, x in enumerate(order)}
    for u in (f"u{k}" for k in range(confounders)):
        for child in random.choice(order, 2, replace=False):
            parents[child].append(u)
        s[u] = bf.hidden(NOISE[noise]())
    pilot = {name: random.randn(4000) for name in [*order, *(f"u{k}" for k in range(confounders))]}
    for x in order:
        terms = [
            (p, random.choice([-1, 1]) * random.uniform(0.6, 1), random.choice(LINKS[equations])) for p in parents[x]
        ]
        if not terms:
            s[x] = NOISE[noise]()
            continue
        # A pilot sample scales the parents' part to explain this share of a unit variance.
        share, signal = random.uniform(0.4, 0.7), np.sum([weight * link(pilot[p]) for p, weight, link in terms], axis=0)
        scale, spread = share**0.5 / signal.std(), round((1 - share) ** 0.5, 2)
        pilot[x] = scale * (signal - signal.mean()) + spread * pilot[x]
        first, *rest = (round(scale * weight, 2) * link(s[p]) for p, weight, link in terms)
        if offset := round(-scale * signal.mean(), 1):
            rest.append(offset)
        s[x] = sum(rest, first) + spread * NOISE[noise]()

    s.floor = bf.Body(bf.Plane(), friction=0)
    for i in range(size):
        s[f"ball{i}"] = bf.Body(bf.Sphere(0.08), position=(0.25 * (i - (size - 1) / 2), 0, 0.08))
        ball, damping = s[f"ball{i}"], 16 + bf.each_frame(bf.Normal(0, 2))
        s[f"pull{i}"] = bf.Force(ball, (0, 64 * (0.15 * s[f"x{i}"] - ball.position.y) - damping * ball.velocity.y, 0))
        s[f"reach{i}"] = bf.final(ball.position.y)
    s.camera = bf.Camera(position=(0, -0.15 * max(size, 8), 0.3 * max(size, 8)), look_at=(0, 0, 0))
