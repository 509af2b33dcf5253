"""Expressions as they are stored and run: flat lists of operations, each after its arguments, the result last."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.tree import MARKS, Expression
from butfor.model.limits import LIMITS, require_within


class Rate(IntEnum):
    """How often a value can change when nothing intervenes. An outcome is known only when the rollout ends."""

    EPISODE = 0
    FRAME = 1
    STEP = 2
    OUTCOME = 3


REDUCTIONS = ("final", "ever", "first_time", "highest", "lowest")


@dataclass(frozen=True)
class Node:
    """One operation. `args` index earlier nodes. Besides the pure operators, `op` is one of:

    - `constant` (`value`), `item` (component `value[0]` of its argument), `time`;
    - `noise` and `frame_noise`: a uniform draw called `name`;
    - `variable` and `state`: the present value of `name`; `previous`: its value a frame ago, or else the argument;
    - `touching`: whether the two bodies in `name`, which a space separates, touched during the last frame;
    - `each_frame`: its argument as at the start of the frame;
    - `window`: the share of the physics step that lies between two times;
    - `call`: the author's function `name`; one of the reductions; or, in an arm, the `factual` reading `name`.
    """

    op: str
    args: tuple[int, ...] = ()
    width: int = 0
    name: str = ""
    value: tuple[float, ...] = ()

    @property
    def array(self) -> Floats:
        """A constant as a batch that all rollouts share."""
        return np.array(self.value).reshape((self.width, 1) if self.width else (1,))


Program = tuple[Node, ...]

_OWN_RATES = {
    **dict.fromkeys(("frame_noise", "previous", "touching", "each_frame"), Rate.FRAME),
    **dict.fromkeys(("state", "time", "window"), Rate.STEP),
    **dict.fromkeys(REDUCTIONS, Rate.OUTCOME),
}


def walk(root: Expression) -> Iterator[Expression]:
    """Each distinct subexpression, after its arguments. There is no recursion, because long sums are deep."""
    seen: set[int] = set()
    stack = [(root, False)]
    while stack:
        expression, ready = stack.pop()
        if ready:
            yield expression
        elif id(expression) not in seen:
            seen.add(id(expression))
            require_within(len(seen), LIMITS.operations, "operations in one expression")
            stack.append((expression, True))
            stack.extend((argument, False) for argument in reversed(expression.args))


def flatten(root: Expression, name_noise: Callable[[Expression], str]) -> Program:
    """Store an expression. Constants are folded, so that a term which an option makes zero mentions no name.

    Draws are named before folding, so that switching one term off does not shift the others.
    """
    order = list(walk(root))
    inside: set[int] = set()
    outside = {id(root)}
    for expression in reversed(order):
        if id(expression) in inside or expression.op == "each_frame":
            inside.update(map(id, expression.args))
        if id(expression) in outside and expression.op != "each_frame":
            outside.update(map(id, expression.args))

    nodes: list[Node] = []
    place: dict[int, int] = {}
    for expression in order:
        args = tuple(place[id(argument)] for argument in expression.args)
        node = Node(expression.op, args, expression.width, expression.name, expression.value)
        if node.op in MARKS:
            raise InputError(f"{node.op}(...) marks a whole equation; wrap all of it, or name this part first")
        if node.op == "noise":
            if id(expression) in inside and id(expression) in outside:
                raise InputError("one distribution is used both inside and outside each_frame(...); name it first")
            node = Node("frame_noise" if id(expression) in inside else "noise", (), node.width, name_noise(expression))
        place[id(expression)] = len(nodes)
        nodes.append(_fold(node, nodes))
    return _prune(nodes)


def _fold(node: Node, earlier: list[Node]) -> Node:
    arguments = [earlier[index] for index in node.args]
    known = [argument.op == "constant" for argument in arguments]
    zero = [argument.op == "constant" and not any(argument.value) for argument in arguments]
    if node.op == "item" and known[0]:
        return Node("constant", value=(arguments[0].value[int(node.value[0])],))
    if node.op in OPERATORS and all(known):
        with np.errstate(all="ignore"):
            result = OPERATORS[node.op].function(*(argument.array for argument in arguments))
        return Node("constant", width=node.width, value=tuple(result.ravel().tolist()))
    if (node.op in ("multiply", "logical_and") and any(zero)) or (node.op == "divide" and zero[0]):
        return Node("constant", width=node.width, value=(0.0,) * max(node.width, 1))
    if node.op == "where" and known[0] and not arguments[0].width:
        chosen = arguments[2 if zero[0] else 1]
        if chosen.width == node.width:
            return chosen
    if node.op == "power" and known[1] and arguments[1].value == (2.0,):
        return Node("square", node.args[:1], node.width)
    return node


def needed(program: Program | list[Node], follow: Callable[[int], bool] = lambda _: True) -> list[int]:
    """The nodes that the result depends on, by way of nodes that `follow` accepts."""
    found = {len(program) - 1}
    for index in reversed(range(len(program))):
        if index in found and follow(index):
            found.update(program[index].args)
    return [index for index in sorted(found) if follow(index)]


def _prune(nodes: list[Node]) -> Program:
    place = {old: new for new, old in enumerate(needed(nodes))}
    return tuple(replace(nodes[old], args=tuple(place[index] for index in nodes[old].args)) for old in place)


def rates(program: Program, rate_of: Callable[[str], Rate]) -> list[Rate]:
    """The rate of each node, given the rates of the names that it reads."""
    found: list[Rate] = []
    for node in program:
        given = {found[index] for index in node.args}
        if Rate.OUTCOME in given and (node.op in _OWN_RATES or given & {Rate.FRAME, Rate.STEP}):
            raise InputError(
                "an outcome is known only when the rollout ends, so it can be combined only with other outcomes "
                "and with values that stay the same all episode"
            )
        rate = max(given, default=Rate.EPISODE)
        if node.op in ("variable", "factual"):
            rate = rate_of(node.name)
        elif node.op == "call" and rate == Rate.STEP:
            rate = Rate.FRAME
        found.append(_OWN_RATES.get(node.op, rate))
    return found


def constant_value(program: Program) -> tuple[float, ...] | None:
    return program[-1].value if program[-1].op == "constant" else None


def uniform_ends(program: Program) -> tuple[float, ...]:
    """The two ends of the range, if a program is one uniform or log-uniform number between constants."""
    if program[-1].op not in ("Uniform", "LogUniform") or program[-1].width:
        return ()
    ends = [program[index] for index in program[-1].args[1:]]
    return tuple(end.value[0] for end in ends) if all(end.op == "constant" for end in ends) else ()


def number_text(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")
