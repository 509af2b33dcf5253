"""Expressions as they are stored and run: flat lists of operations, each after its arguments, the result last."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.expressions.traits import TRAITS, Traits

REDUCTIONS = tuple(name for name, traits in TRAITS.items() if traits.reduction)
"""The names of the operations that make outcomes."""


class Rate(IntEnum):
    """How often a value can change when nothing intervenes. An outcome is known only when the rollout ends."""

    EPISODE = 0
    FRAME = 1
    STEP = 2
    OUTCOME = 3


@dataclass(frozen=True)
class Node:
    """One operation of a program.

    Attributes:
        op: A key of `traits.TRAITS`, which says what each operation does with `name` and `value`.
        args: The indices of its arguments, which are earlier nodes.
        width: 0 for a number, and n for a vector of n.
    """

    op: str
    args: tuple[int, ...] = ()
    width: int = 0
    name: str = ""
    value: tuple[float, ...] = ()

    @property
    def traits(self) -> Traits:
        return TRAITS[self.op]

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def is_pure(self) -> bool:
        """Whether it is one of `OPERATORS`."""
        return TRAITS[self.op].pure

    @property
    def is_leaf(self) -> bool:
        """Whether it has no arguments."""
        return TRAITS[self.op].leaf

    @property
    def is_reduction(self) -> bool:
        """Whether it makes an outcome, as `final` and `ever` do."""
        return TRAITS[self.op].reduction

    @property
    def is_factual(self) -> bool:
        """Whether it reads the observational rollout, which only an arm can."""
        return self.op == "factual"

    @property
    def draws(self) -> bool:
        """Whether it is noise, of an episode or of a frame."""
        return TRAITS[self.op].draws

    @property
    def draws_once(self) -> bool:
        """Whether it is noise that is drawn once in an episode."""
        return self.draws and not TRAITS[self.op].per_frame

    @property
    def draws_each_frame(self) -> bool:
        return self.draws and TRAITS[self.op].per_frame

    @property
    def reads_rollout(self) -> bool:
        """Whether it gives a present variable, piece of state or contact of its own rollout, or the time."""
        return TRAITS[self.op].reads_rollout

    @property
    def reads_scene(self) -> bool:
        """Whether it gives a present variable, piece of state or contact: `reads_rollout`, but for the time."""
        return self.reads_present_value or self.reads_motion

    @property
    def reads_motion(self) -> bool:
        """Whether it gives a present piece of state or contact."""
        return TRAITS[self.op].reads_motion

    @property
    def reads_variable(self) -> bool:
        """Whether `name` can be that of a variable, whose present or previous value it gives."""
        return TRAITS[self.op].reads_variable

    @property
    def reads_present_value(self) -> bool:
        """Whether it gives the present value of the variable or piece of state `name`."""
        return self.op in ("variable", "state")

    @property
    def reads_value(self) -> bool:
        """Whether it gives the present or the previous value of the variable or piece of state `name`."""
        return self.reads_present_value or self.reads_variable

    @property
    def own_rate(self) -> Rate | None:
        """The rate that the operation has whatever its arguments are, or None if it follows what it reads."""
        traits = TRAITS[self.op]
        if traits.reduction:
            return Rate.OUTCOME
        if traits.per_step:
            return Rate.STEP
        return Rate.FRAME if traits.per_frame else None

    @property
    def component(self) -> int:
        """The component of its argument that an `item` takes."""
        return int(self.value[0])

    @property
    def touching_bodies(self) -> list[str]:
        """The names of the two bodies of a `touching`."""
        return self.name.split(" ")

    @property
    def array(self) -> Floats:
        """A constant as a batch that all rollouts share: [1] for a number, and [width, 1] for a vector."""
        return np.array(self.value).reshape((self.width, 1) if self.width else (1,))


Program = tuple[Node, ...]


def needed(program: Sequence[Node], follow: Callable[[int], bool] = lambda _: True) -> list[int]:
    """Return the indices of the nodes that the result depends on, by way of nodes that `follow` accepts."""
    found = {len(program) - 1}
    for index in reversed(range(len(program))):
        if index in found and follow(index):
            found.update(program[index].args)
    return [index for index in sorted(found) if follow(index)]


def rates(program: Program, rate_of: Callable[[str], Rate]) -> list[Rate]:
    """Return the rate of each node, given the rates of the names that the program reads."""
    found: list[Rate] = []
    for node in program:
        own_rate = node.own_rate
        argument_rates = {found[index] for index in node.args}
        if Rate.OUTCOME in argument_rates and (own_rate is not None or argument_rates & {Rate.FRAME, Rate.STEP}):
            raise InputError(
                "an outcome is known only when the rollout ends, so it can be combined only with other outcomes "
                "and with values that stay the same all episode"
            )
        fastest = max(argument_rates, default=Rate.EPISODE)
        if own_rate is not None:
            found.append(own_rate)
        elif node.reads_variable or node.is_factual:
            found.append(rate_of(node.name))
        elif node.op == "call" and fastest == Rate.STEP:
            found.append(Rate.FRAME)  # An author's function is called at most once a frame.
        else:
            found.append(fastest)
    return found


def constant_value(program: Program) -> tuple[float, ...] | None:
    """Return the numbers of a program that is a constant, and None for any other."""
    result = program[-1]
    return result.value if result.is_constant else None


def uniform_ends(program: Program) -> tuple[float, ...]:
    """Return the two ends of a program that is one uniform or log-uniform number between constants, or else ()."""
    result = program[-1]
    if result.op not in ("Uniform", "LogUniform") or result.width:
        return ()
    _draw, *ends = (program[index] for index in result.args)
    if not all(end.is_constant for end in ends):
        return ()
    return tuple(end.value[0] for end in ends)
