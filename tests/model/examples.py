"""Scenes that several tests share, and a plain evaluator for the equations that need no rollout."""

import numpy as np

from butfor.model.expressions.operators import OPERATORS
from butfor.model.language.bodies import Body
from butfor.model.language.decorator import scene
from butfor.model.language.distributions import Uniform
from butfor.model.language.forces import Spring
from butfor.model.language.functions import each_frame, previous, touching
from butfor.model.language.joints import Hinge
from butfor.model.language.shapes import Box, Sphere
from butfor.scenes.push import push


@scene
def playground(s):
    push.function(s)
    s.wall = Body(Box(0.1, 1, 1), position=(3, 0, 0.5), fixed=True)
    for place, name in enumerate(("ball", "ball1", "ball2", "block3", "bob")):
        s[name] = Body(Sphere(0.1), position=(0, 1 + place, 1))
    s.pivot = Hinge(s.bob, axis=(0, 1, 0), anchor=(0, 5, 2))
    s.cord = Spring(s.ball1, s.ball2, 10)
    s.hue = each_frame(Uniform(0, 1))
    s.hits = previous("hits") + touching(s.ball, s.wall)


def run(program, values=None, draw=0.5):
    """A program's value in one episode, where every draw is `draw`."""
    slots = []
    for node in program:
        arguments = [slots[index] for index in node.args]
        if node.op == "constant":
            slots.append(node.array)
        elif node.op == "variable":
            slots.append(np.reshape(values[node.name], (node.width, 1) if node.width else 1).astype(float))
        elif node.op == "noise":
            slots.append(np.full((node.width, 1) if node.width else 1, draw))
        elif node.op == "item":
            slots.append(arguments[0][int(node.value[0])])
        else:
            with np.errstate(all="ignore"):
                slots.append(OPERATORS[node.op].function(*arguments))
    return slots[-1][..., 0]


def evaluate(written, draw=0.5, **replaced):
    values = {}
    for variable in written.equations:
        values[variable.name] = np.asarray(replaced.get(variable.name, run(variable.equation, values, draw)), float)
    return values


def hidden_names(written):
    return {variable.name for variable in written.equations if variable.hidden}
