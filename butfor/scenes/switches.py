import itertools
from typing import Any

import numpy as np

import butfor as bf

WIRINGS = ("one_to_one", "one_to_many", "many_to_one", "master")
ARMS = ("pressed0=1-factual(pressed0)", "switch1.force=(0,4,0)@1.2:1.5", "lamp0=1@1")


@bf.scene(duration=2.0, fps=30, substeps=4, arms=ARMS)
def switches(s: Any, count: int = 4, wiring: str = "one_to_one") -> None:
    """Pushed switches light lamps through hidden wiring, which each episode draws anew.

    `wire1_2` says whether switch 1 feeds lamp 2. In `one_to_many` each lamp picks a switch, and in `many_to_one` each
    switch picks a lamp. `master` is one to one, but no lamp lights until a hidden master switch is on. Lighting a lamp
    moves no switch.
    """
    if not 2 <= count <= 16 or wiring not in WIRINGS:
        raise bf.InputError(f"choose count from 2 to 16 and wiring from {[*WIRINGS]}, not {count} and {wiring!r}")
    across = 0.3 * (np.arange(count) - (count - 1) / 2)

    s.floor = bf.Body(bf.Plane())
    for i in range(count):
        s[f"switch{i}"] = bf.Body(bf.Box(0.16, 0.16, 0.06), position=(across[i], -0.3, 0.04), color=(0.2, 0.4, 0.8))
        switch = s[f"switch{i}"]
        s[f"rail{i}"] = bf.Slider(switch, axis=(0, 1, 0), lower=0, upper=0.2)
        s[f"pressed{i}"] = bf.Bernoulli(0.5)
        s[f"when{i}"] = bf.Uniform(0.1, 1.2)
        s[f"finger{i}"] = bf.Force(switch, (0, 4 * s[f"pressed{i}"], 0), start=s[f"when{i}"], stop=s[f"when{i}"] + 0.3)
        s[f"drag{i}"] = bf.Force(switch, -(3 + bf.each_frame(bf.Normal(0, 1))) * switch.velocity)
        s[f"on{i}"] = s[f"rail{i}"].angle > 0.15

    s.draws = bf.hidden(bf.Uniform(shape=count))
    if wiring in ("one_to_many", "many_to_one"):
        picks = [np.floor(count * draw) for draw in s.draws]
    else:
        # The ranks of independent draws are a random permutation.
        picks = [np.sum(s.draws < draw) for draw in s.draws]
    for i, j in itertools.product(range(count), repeat=2):
        s[f"wire{i}_{j}"] = (picks[j] == i) if wiring == "one_to_many" else (picks[i] == j)

    # Yes and no are 1 and 0, so a product is "and", and a sum counts.
    if wiring == "master":
        s.master = bf.hidden(bf.Choice(range(count)))
        s.power = sum((s.master == i) * s[f"on{i}"] for i in range(count))
    else:
        s.power = 1

    for j in range(count):
        s[f"lamp{j}"] = s.power * (sum(s[f"wire{i}_{j}"] * s[f"on{i}"] for i in range(count)) > 0)
        color = 0.2 + s[f"lamp{j}"] * np.array([0.8, 0.7, 0])
        s[f"bulb{j}"] = bf.Body(bf.Sphere(0.1), position=(across[j], 0.3, 0.1), color=color, fixed=True)

    s.lit = bf.final(sum(s[f"lamp{j}"] for j in range(count)))
    s.camera = bf.Camera(position=(0, -0.3 * max(count, 4), 0.35 * max(count, 4)), look_at=(0, 0, 0))
