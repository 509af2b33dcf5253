"""A stored equation as text, which reads back as the same equation.

The notation is that of arms. A part that is used twice gets a name with `:=` if it is long, or if it holds a draw,
since writing a distribution twice would mean two draws.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.programs import Node, Program
from butfor.model.expressions.tree import component_names


class _Bracketed(int):
    """The index of a node whose text needs brackets, unless it has a name."""


Piece = str | int
"""Literal text, or the index of a node whose text goes there."""

# Any other infix operation gets brackets, and puts them around its operands, whatever Python would do.
_PRECEDENCE = {"add": 1, "subtract": 1, "multiply": 2, "divide": 2}
_LOOSEST = 0
_SIGN = 3
_ATOM = 4

_CONNECTIVES = ("logical_and", "logical_or")

_MOST_REPEATED_NODES = 8
"""A part with no more operations than this, and no draw, is written out wherever it is used."""


def program_text(program: Program) -> str:
    """Return an equation's right-hand side. There is no recursion, because long sums are deep."""
    writer = _Writer(_with_equal_nodes_merged(program))
    result = len(program) - 1
    pieces = {index: writer.pieces(index) for index in range(result)}
    pieces[result] = writer.windowed_load(result) or writer.pieces(result)
    named = _worth_naming(writer.program, pieces)

    names: dict[int, str] = {}
    text = []
    stack: list[Piece] = [result]
    while stack:
        piece = stack.pop()
        if isinstance(piece, str):
            text.append(piece)
        elif piece in names:
            text.append(names[piece])
        elif piece in named:
            names[piece] = f"_{len(names) + 1}"
            stack.extend(reversed([f"({names[piece]} := ", *pieces[piece], ")"]))
        elif isinstance(piece, _Bracketed):
            stack.extend(reversed(["(", *pieces[piece], ")"]))
        else:
            stack.extend(reversed(pieces[piece]))
    return "".join(text)


def _with_equal_nodes_merged(program: Program) -> Program:
    """Return the program with each argument replaced by the first node that equals it."""
    first_of: dict[Node, int] = {}
    places: list[int] = []
    nodes = []
    for index, node in enumerate(program):
        merged = replace(node, args=tuple(places[argument] for argument in node.args))
        # Zero and minus zero are equal, and yet differ.
        places.append(index if node.is_constant else first_of.setdefault(merged, index))
        nodes.append(merged)
    return tuple(nodes)


def _worth_naming(program: Program, pieces: dict[int, list[Piece]]) -> set[int]:
    """Return the nodes that the text mentions more than once, and that are long or hold a draw."""
    mentions = Counter([len(program) - 1])
    for index in reversed(range(len(program))):
        if mentions[index]:
            mentions.update(piece for piece in pieces[index] if isinstance(piece, int))

    named = set()
    lengths: list[float] = []
    for index, node in enumerate(program):
        length = math.inf if node.draws else 1 + sum(lengths[argument] for argument in node.args)
        if mentions[index] > 1 and length > _MOST_REPEATED_NODES:
            named.add(index)
            length = 1
        lengths.append(length)
    return named


@dataclass(frozen=True)
class _Writer:
    """Writes each node of a program in terms of its arguments."""

    program: Program

    def pieces(self, index: int) -> list[Piece]:
        node = self.program[index]
        arguments: list[list[Piece]] = [[argument] for argument in node.args]
        if node.is_constant:
            numbers: list[list[Piece]] = [[_number_text(number)] for number in node.value]
            return _vector(numbers) if node.width else numbers[0]
        if node.reads_present_value:
            return [node.name]
        if self._symbol(node):
            return self._infix(node)
        if node.args and self.program[node.args[0]].draws:
            return self._distribution(node)
        match node.op:
            case "time":
                return ["time"]
            case "item":
                (vector,) = node.args
                return [*self._operand(vector, _ATOM), component_names("", self.program[vector].width)[node.component]]
            case "negative":
                return ["-", *self._operand(node.args[0], _ATOM)]
            case "vector" if not any(self.program[argument].width for argument in node.args):
                return _vector(arguments)
            case "touching":
                return _call(node.op, ([body] for body in node.touching_bodies))
            case "previous":
                return _call(node.op, [[f'"{node.name}"'], *arguments])
            case "call":
                return _call(node.op, [[node.name], *arguments, *_shape(node.width)])
        return _call(node.op, arguments)

    def windowed_load(self, index: int) -> list[Piece] | None:
        """Return "VALUE from START to STOP s" for `where(share, share * VALUE, 0)`, as `Force` stores that."""
        node = self.program[index]
        if node.op != "where":
            return None
        share, product, _zero = (self.program[argument] for argument in node.args)
        if share.op == "each_frame":
            share = self.program[share.args[0]]
        if share.op != "window":
            return None
        start, stop = share.args
        # The product of a value of zero has been folded into that value.
        value = product.args[1] if product.args else node.args[1]
        never_stops = self.program[stop] == Node("constant", value=(math.inf,))
        until: list[Piece] = [] if never_stops else [" to ", stop]
        return [value, " from ", start, *until, " s"]

    def _symbol(self, node: Node) -> str:
        # Arms refuse ^, which is easily taken for a power.
        return OPERATORS[node.op].symbol if node.is_pure and node.op != "logical_xor" else ""

    def _infix(self, node: Node) -> list[Piece]:
        left, right = node.args
        outer = _PRECEDENCE.get(node.op, _ATOM if node.op == "power" else _SIGN)
        after = min(outer + 1, _SIGN) if node.op != "power" else _ATOM
        is_comparison = node.traits.logical and node.op not in _CONNECTIVES
        if is_comparison and any(self.program[argument].op in _CONNECTIVES for argument in node.args):
            # Arms refuse a comparison of & or |, in brackets too.
            return _call(node.op, [[left], [right]])
        return [*self._operand(left, outer), f" {self._symbol(node)} ", *self._operand(right, after)]

    def _operand(self, index: int, least: int) -> list[Piece]:
        """Return an operand, in brackets unless its precedence is at least `least`."""
        node = self.program[index]
        precedence = _ATOM
        if self._symbol(node):
            precedence = _PRECEDENCE.get(node.op, _LOOSEST)
        elif node.op == "negative" or (node.is_constant and not node.width and math.copysign(1, node.value[0]) < 0):
            precedence = _SIGN
        return [index] if precedence >= least else [_Bracketed(index)]

    def _distribution(self, node: Node) -> list[Piece]:
        """Return a distribution as its author wrote it, without its uniform draw."""
        draw, *parameters = node.args
        shape = _shape(self.program[draw].width)
        if node.op != "Choice":
            arguments: list[list[Piece]] = [[parameter] for parameter in parameters]
            has_shape_of_parameters = any(self.program[parameter].width for parameter in parameters)
            return _call(node.op, arguments if has_shape_of_parameters else arguments + shape)
        weights, *values = parameters
        are_equal = self.program[weights].is_constant and set(self.program[weights].value) == {1.0}
        chances: list[list[Piece]] = [] if are_equal else [["p=", weights]]
        options = _listed([value] for value in values)
        return _call(node.op, [["[", *options, "]"], *chances, *shape])


def _number_text(number: float) -> str:
    """Return the shortest text that gives exactly this number."""
    return "np.nan" if math.isnan(number) else repr(float(number)).removesuffix(".0")


def _shape(width: int) -> list[list[Piece]]:
    return [[f"shape={width}"]] if width else []


def _listed(items: Iterable[list[Piece]]) -> list[Piece]:
    return [piece for item in items for piece in (", ", *item)][1:]


def _call(function: str, arguments: Iterable[list[Piece]]) -> list[Piece]:
    return [f"{function}(", *_listed(arguments), ")"]


def _vector(components: list[list[Piece]]) -> list[Piece]:
    return ["(", *_listed(components), ",)" if len(components) == 1 else ")"]
