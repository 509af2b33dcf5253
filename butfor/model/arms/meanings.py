"""What a parsed expression means in a scene. Trees are matched against known forms, and never evaluated."""

import ast
import inspect
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

from butfor.errors import InputError, suggest
from butfor.model.arms.syntax import dotted_name, function_name
from butfor.model.expressions.operators import ALIASES, OPERATORS
from butfor.model.expressions.programs import REDUCTIONS
from butfor.model.expressions.tree import COMPONENT_LETTERS, Expression, UnknownName, as_expression, operation
from butfor.model.language import distributions, functions
from butfor.model.names import Handle, Names

_OPERATION_NAMES: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.And: "logical_and",
    ast.BitAnd: "logical_and",
    ast.Or: "logical_or",
    ast.BitOr: "logical_or",
    ast.Not: "logical_not",
    ast.Invert: "logical_not",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_CONSTANTS = {"pi": math.pi, "np.pi": math.pi, "inf": math.inf, "np.inf": math.inf, "np.nan": math.nan}
_DISTRIBUTIONS = ("Normal", "Uniform", "LogUniform", "Bernoulli", "Choice")
_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: partial(operation, name) for name in (*OPERATORS, *ALIASES)},
    **{name: getattr(distributions, name) for name in _DISTRIBUTIONS},
    **{name: getattr(functions, name) for name in (*REDUCTIONS, "touching", "rotation")},
}
_MISPLACED = {
    "each_frame": "each_frame goes after the @; for a new value in every frame, write TARGET=VALUE@each_frame(1)",
    "one_of": "one_of chooses between whole interventions; to choose between values, write Choice([1,2,3])",
}


@dataclass(frozen=True)
class ExpressionReader:
    """Turns syntax trees into expressions. `special` sees each part first, and returns its meaning or None."""

    names: Names
    special: Callable[[ast.expr], Expression | None] = field(default=lambda _: None)

    def expression(self, tree: ast.expr) -> Expression:
        return as_expression(self._read(tree))

    def _read(self, tree: ast.expr) -> Any:
        """Return what an author's code would have here: a number, a tuple, an expression or a body."""
        meaning = self.special(tree)
        if meaning is not None:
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
            case ast.UnaryOp(symbol, operand):
                return _operation_of(symbol)(self._read(operand))
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATION_NAMES:
                return _operation_of(symbol)(self._read(left), self._read(right))
            case ast.BoolOp(symbol, operands):
                return reduce(_operation_of(symbol), map(self._read, operands))
            case ast.Compare(ops=symbols) if all(type(symbol) in _OPERATION_NAMES for symbol in symbols):
                return self._comparison(tree)
            case ast.IfExp(condition, if_true, if_false):
                return operation("where", self._read(condition), self._read(if_true), self._read(if_false))
            case ast.Call():
                return self._call(tree)
        raise InputError(f"{ast.unparse(tree)!r} is not a form that expressions allow")

    def _comparison(self, tree: ast.Compare) -> Expression:
        """Read `a < b < c` as `(a < b) & (b < c)`."""
        sides = [self._read(side) for side in (tree.left, *tree.comparators)]
        neighbours = itertools.pairwise(sides)
        tests = [_operation_of(symbol)(*pair) for symbol, pair in zip(tree.ops, neighbours, strict=True)]
        return reduce(partial(operation, "logical_and"), tests)

    def _name(self, tree: ast.Name | ast.Attribute) -> float | Expression | Handle:
        name = dotted_name(tree)
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        unknown = None
        if name:
            try:
                return self.names.resolve(name)
            except UnknownName as error:
                unknown = error
        if isinstance(tree, ast.Attribute) and tree.attr in COMPONENT_LETTERS:
            owner = self._read(tree.value)
            if not isinstance(owner, Handle):
                component: Expression = getattr(as_expression(owner), tree.attr)
                return component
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
            arguments = [arguments]  # Python's min(a, b) is NumPy's min of the vector (a, b).
        try:
            inspect.signature(_FUNCTIONS[name]).bind(*arguments, **keywords)
        except TypeError as error:
            hint = "; write decimals with a point" if "too many" in str(error) else ""
            raise InputError(f"{name}: {error}{hint}") from None
        return _FUNCTIONS[name](*arguments, **keywords)


def _operation_of(symbol: ast.AST) -> Callable[..., Expression]:
    return partial(operation, _OPERATION_NAMES[type(symbol)])
