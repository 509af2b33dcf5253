"""Reads the expressions in arms and filters. Text is parsed and matched against known forms, never evaluated."""

import ast
import inspect
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NoReturn

from butfor.errors import InputError, suggest
from butfor.model.expressions.operators import ALIASES, OPERATORS
from butfor.model.expressions.programs import REDUCTIONS
from butfor.model.expressions.tree import Expression, UnknownName, as_expression, operation
from butfor.model.language import distributions, functions
from butfor.model.limits import LIMITS, require_within
from butfor.model.names import Handle, Names

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder", ast.Pow: "power", ast.BitAnd: "logical_and", ast.BitOr: "logical_or",
    ast.And: "logical_and", ast.Or: "logical_or", ast.Not: "logical_not",
    ast.Invert: "logical_not", ast.USub: "negative", ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater",
    ast.GtE: "greater_equal", ast.Eq: "equal", ast.NotEq: "not_equal",
}  # fmt: skip
_CONSTANTS = {"pi": math.pi, "np.pi": math.pi, "inf": math.inf, "np.inf": math.inf}
DISTRIBUTIONS = ("Normal", "Uniform", "LogUniform", "Bernoulli", "Choice")
_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: partial(operation, name) for name in (*OPERATORS, *ALIASES)},
    **{name: getattr(distributions, name) for name in DISTRIBUTIONS},
    **{name: getattr(functions, name) for name in (*REDUCTIONS, "touching", "rotation")},
}
_MISPLACED = {
    "each_frame": "each_frame goes after the @; for a new value in every frame, write TARGET=VALUE@each_frame(1)",
    "one_of": "one_of chooses between whole interventions; to choose between values, write Choice([1,2,3])",
}
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{MULTIPLICATION SIGN}": "*"})


def split(text: str, separator: str) -> list[str]:
    """Cut at each separator that is outside all brackets."""
    pieces, depth, start = [], 0, 0
    for place, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        require_within(depth, LIMITS.nesting, "nested brackets")
        if depth < 0:
            break
        if character == separator and depth == 0:
            pieces.append(text[start:place].strip())
            start = place + 1
    if depth:
        raise InputError("its brackets do not match")
    return [*pieces, text[start:].strip()]


def tidied(text: str) -> str:
    """Text pasted from a document has its own dashes and spaces."""
    return " ".join(text.translate(_TYPOGRAPHY).split())


def parse(text: str) -> ast.expr:
    """The tree of an expression, with the ways of typing one thing reduced to one."""
    require_within(len(text), LIMITS.arm_characters, "characters")
    tidy = tidied(text)
    if re.search(r"[#'\"\\]", tidy):
        raise InputError(f"{text!r} has a quote, a backslash or a #, and expressions hold only numbers and names")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(tidy, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        hint = "; write decimals with a point" if re.search(r"\d,\d", text) else ""
        hint = "; separate numbers with commas" if re.search(r"\d\s+-?\d", text) else hint
        hint = "; leave out units, which are always SI" if re.search(r"\d\s*[a-df-zA-Z]", text) else hint
        if re.search(r"&&|\|\||!(?!=)|[≤≥≠]|(?<![<>=!])=(?!=)|\b(AND|OR|NOT)\b", re.sub(r"[(,] ?\w+ ?=", "", tidy)):
            hint = "; compare with == != <= >=, and join conditions with and, or, not"
        raise InputError(f"{text!r} is not an expression{hint}" if tidy else "a value or a time is missing") from None
    level: list[ast.AST] = [tree]
    depth = 0
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
        require_within(depth, LIMITS.nesting, "nested operations")
    canonical: ast.expr = _Canonical().visit(tree)
    return canonical


def text_of(tree: ast.expr) -> str:
    """The one spelling of a parsed expression."""
    return re.sub(r"(?<!\w) | (?!\w)", "", ast.unparse(tree))


def dotted(tree: ast.expr) -> str | None:
    if isinstance(tree, ast.Attribute):
        owner = dotted(tree.value)
        return owner and f"{owner}.{tree.attr}"
    return tree.id if isinstance(tree, ast.Name) else None


def function_name(tree: ast.AST) -> str:
    """The function that a tree calls, without NumPy's prefixes, or nothing if it is no call."""
    return re.sub(r"^(np|numpy)\.(linalg\.)?", "", dotted(tree.func) or "") if isinstance(tree, ast.Call) else ""


class _Canonical(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        number = node.value
        if not isinstance(number, int | float):
            raise InputError(f"{number!r} is not a number; to remove a body, write NAME.present=False")
        if abs(number) > 1e300:
            raise InputError("a number is larger than 1e300; write inf for infinity")
        whole = isinstance(number, float) and number.is_integer() and number < 1e15
        return ast.Constant(int(number) if whole else number)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(node.id.lower() == "true") if node.id.lower() in ("true", "false") else node

    def visit_List(self, node: ast.List) -> ast.expr:
        return ast.Tuple([self.visit(item) for item in node.elts], ast.Load())

    def visit_BitXor(self, _: ast.BitXor) -> NoReturn:
        raise InputError("^ is ambiguous; write ** for a power, or != for exclusive or")

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        # Python reads `a>1 & b<2` as `a > (1&b) < 2`, which nobody means.
        sides = (node.left, *node.comparators)
        if any(isinstance(getattr(side, "op", None), ast.BitAnd | ast.BitOr | ast.Invert) for side in sides):
            raise InputError("&, | and ~ bind before a comparison; bracket it, as in (a>1)&(b<2), or use and, or, not")
        return self.generic_visit(node)


@dataclass(frozen=True)
class Reader:
    """Turns trees into expressions. `special` sees each node first, and may return its meaning."""

    names: Names
    special: Callable[[ast.expr], Expression | None] = field(default=lambda _: None)

    def expression(self, tree: ast.expr) -> Expression:
        return as_expression(self._read(tree))

    def _read(self, tree: ast.expr) -> Any:
        if (meaning := self.special(tree)) is not None:
            return meaning
        match tree:
            case ast.Constant(value):
                return value
            case ast.Tuple(items):
                return tuple(map(self._read, items))
            case ast.Name() | ast.Attribute():
                return self._name(tree)
            case ast.Subscript(vector, ast.Constant(int(index))):
                return self.expression(vector)[index]
            case ast.Subscript(vector, ast.UnaryOp(ast.USub(), ast.Constant(int(index)))):
                return self.expression(vector)[-index]
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.expression(operand)
            case ast.UnaryOp(op, operand):
                return operation(_OPERATORS[type(op)], self._read(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return operation(_OPERATORS[type(op)], self._read(left), self._read(right))
            case ast.BoolOp(op, values):
                return reduce(partial(operation, _OPERATORS[type(op)]), map(self._read, values))
            case ast.Compare(first, ops, rest) if all(type(op) in _OPERATORS for op in ops):
                sides = [self._read(side) for side in (first, *rest)]
                tests = [operation(_OPERATORS[type(op)], *sides[at : at + 2]) for at, op in enumerate(ops)]
                return reduce(partial(operation, "logical_and"), tests)
            case ast.IfExp(test, yes, no):
                return operation("where", self._read(test), self._read(yes), self._read(no))
            case ast.Call():
                return self._call(tree)
        raise InputError(f"{ast.unparse(tree)!r} is not a form that expressions allow")

    def _name(self, tree: ast.Name | ast.Attribute) -> Any:
        name = dotted(tree)
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        unknown = None
        if name:
            try:
                return self.names.resolve(name)
            except UnknownName as error:
                unknown = error
        if isinstance(tree, ast.Attribute) and tree.attr in ("w", "x", "y", "z"):
            owner = self._read(tree.value)
            if not isinstance(owner, Handle):
                return getattr(as_expression(owner), tree.attr)
        raise unknown or InputError(f"{ast.unparse(tree)!r} is not a variable or a component of one")

    def _call(self, tree: ast.Call) -> Expression:
        name = function_name(tree)
        if name in _MISPLACED:
            raise InputError(_MISPLACED[name])
        if name not in _FUNCTIONS:
            raise InputError(f"no function {ast.unparse(tree.func)!r} can be used here; {suggest(name, _FUNCTIONS)}")
        arguments = [self._read(argument) for argument in tree.args]
        keywords = {str(keyword.arg): self._read(keyword.value) for keyword in tree.keywords}
        if name in ("min", "max") and len(arguments) > 1:
            arguments = [arguments]
        try:
            inspect.signature(_FUNCTIONS[name]).bind(*arguments, **keywords)
        except TypeError as error:
            hint = "; write decimals with a point" if "too many" in str(error) else ""
            raise InputError(f"{name}: {error}{hint}") from None
        return _FUNCTIONS[name](*arguments, **keywords)
