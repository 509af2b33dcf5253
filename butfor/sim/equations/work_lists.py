"""Sorts an equation's operations by how often they must be done again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from butfor.arrays import Floats
from butfor.model.expressions.programs import Node, Rate, needed, rates
from butfor.model.scene import Scene, Variable


class BoundOperation(NamedTuple):
    """Computes the value in `slot` from those in the slots `arguments`."""

    slot: int
    function: Callable[..., Floats]
    arguments: tuple[int, ...]


@dataclass(eq=False)
class CompiledEquation:
    """A variable's equation, ready to run on a batch.

    Attributes:
        node_rates: How often each node's value can change.
        slots: Each node's latest value, as a batch.
        work: For each rate, what must be done again when that much time has passed.
    """

    variable: Variable
    node_rates: list[Rate]
    slots: list[Floats]
    work: dict[Rate, list[BoundOperation]]

    def __post_init__(self) -> None:
        self.name = self.variable.name
        self.rate = self.node_rates[-1]

    def run(self, rate: Rate) -> Floats:
        """Do the work of one rate, and return the equation's value."""
        slots = self.slots
        for slot, function, arguments in self.work[rate]:
            slots[slot] = function(*[slots[argument] for argument in arguments])
        return slots[-1]


def compile_equation(
    variable: Variable, scene: Scene, function_of: Callable[[Node], Callable[..., Floats]]
) -> CompiledEquation:
    """Return an equation's work lists. They leave out reductions, whose slots the caller fills at each frame."""
    program = variable.equation
    node_rates = rates(program, scene.rates.__getitem__)
    operations = {
        slot: BoundOperation(slot, function_of(node), node.args)
        for slot, node in enumerate(program)
        if not node.is_constant and not node.is_reduction
    }

    def with_rate(*wanted: Rate) -> list[BoundOperation]:
        return [operation for slot, operation in operations.items() if node_rates[slot] in wanted]

    # What feeds only a per-frame node, such as `each_frame`, need not be done between frames.
    stepping = needed(program, lambda slot: node_rates[slot] == Rate.STEP)
    work = {
        Rate.EPISODE: with_rate(Rate.EPISODE, Rate.FRAME, Rate.STEP),
        Rate.FRAME: with_rate(Rate.FRAME, Rate.STEP),
        Rate.STEP: [operations[slot] for slot in stepping],
        Rate.OUTCOME: with_rate(Rate.OUTCOME),
    }
    slots = [node.array if node.is_constant else np.empty(0) for node in program]
    return CompiledEquation(variable, node_rates, slots, work)
