"""Turns the tree that an author built into the flat program that is stored."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from butfor.errors import InputError
from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.programs import Node, Program, constant_value, needed
from butfor.model.expressions.tree import MARKS, Expression, Value, as_expression
from butfor.model.limits import FORMAT_LIMITS, require_within


def walk(root: Expression) -> Iterator[Expression]:
    """Yield each distinct subexpression, after its arguments. There is no recursion, because long sums are deep."""
    seen: set[int] = set()
    stack = [(root, False)]
    while stack:
        expression, arguments_done = stack.pop()
        if arguments_done:
            yield expression
        elif id(expression) not in seen:
            seen.add(id(expression))
            require_within(len(seen), FORMAT_LIMITS.operations, "operations in one expression")
            stack.append((expression, True))
            stack.extend((argument, False) for argument in reversed(expression.args))


def flatten(root: Expression, name_noise: Callable[[Expression], str]) -> Program:
    """Return an expression as a program, with `name_noise` giving each draw its name.

    Constants are folded, so that a term which an option makes zero mentions no name. Draws are named before folding,
    so that switching one term off does not shift the others.
    """
    expressions = list(walk(root))
    inside_each_frame, outside_each_frame = _scopes(expressions)

    nodes: list[Node] = []
    index_of: dict[int, int] = {}
    for expression in expressions:
        key = id(expression)
        if expression.op in MARKS:
            raise InputError(f"{expression.op}(...) marks a whole equation; wrap all of it, or name this part first")
        if expression.op == "noise":
            if key in inside_each_frame and key in outside_each_frame:
                raise InputError("one distribution is used both inside and outside each_frame(...); name it first")
            op = "frame_noise" if key in inside_each_frame else "noise"
            node = Node(op, width=expression.width, name=name_noise(expression))
        else:
            args = tuple(index_of[id(argument)] for argument in expression.args)
            node = Node(expression.op, args, expression.width, expression.name, expression.value)
        index_of[key] = len(nodes)
        nodes.append(_fold(node, nodes))
    return _prune(nodes)


def folded_value(value: Value) -> tuple[float, ...] | None:
    """Return the numbers of a value that folds to a constant, and None for any other."""
    return constant_value(flatten(as_expression(value), name_noise=lambda _: ""))


def _scopes(expressions: list[Expression]) -> tuple[set[int], set[int]]:
    """Return the ids of the subexpressions that are used inside an `each_frame`, and of those used outside all."""
    root = expressions[-1]
    inside: set[int] = set()
    outside = {id(root)}
    for expression in reversed(expressions):
        if id(expression) in inside or expression.op == "each_frame":
            inside.update(map(id, expression.args))
        if id(expression) in outside and expression.op != "each_frame":
            outside.update(map(id, expression.args))
    return inside, outside


def _fold(node: Node, earlier: list[Node]) -> Node:
    """Return a simpler node with the same value, if constant arguments allow one."""
    if not node.args:
        return node
    arguments = [earlier[index] for index in node.args]
    first = arguments[0]
    if node.op == "item" and first.is_constant:
        return Node("constant", value=(first.value[node.component],))
    if not node.is_pure:
        return node
    if all(argument.is_constant for argument in arguments):
        with np.errstate(all="ignore"):
            result = OPERATORS[node.op].function(*(argument.array for argument in arguments))
        return Node("constant", width=node.width, value=tuple(result.ravel().tolist()))
    traits = node.traits
    if (traits.zero_if_first_is and _is_zero(first)) or (traits.zero_if_any_is and any(map(_is_zero, arguments))):
        return Node("constant", width=node.width, value=(0.0,) * max(node.width, 1))
    if node.op == "where" and first.is_constant and not first.width:
        condition, if_true, if_false = arguments
        chosen = if_false if _is_zero(condition) else if_true
        if chosen.width == node.width:
            return chosen
    if node.op == "power":
        exponent = arguments[1]
        if exponent.is_constant and exponent.value == (2.0,):
            return Node("square", node.args[:1], node.width)
    return node


def _is_zero(node: Node) -> bool:
    return node.is_constant and not any(node.value)


def _prune(nodes: list[Node]) -> Program:
    """Return the program without the nodes that folding has left unused."""
    kept = needed(nodes)
    new_index = {old: new for new, old in enumerate(kept)}
    pruned = []
    for old in kept:
        args = tuple(new_index[argument] for argument in nodes[old].args)
        pruned.append(replace(nodes[old], args=args))
    return tuple(pruned)
