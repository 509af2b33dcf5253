"""The pure operations of the scene language, on terms. A value is laid out as a batch of one: [1] or [width, 1]."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.model.disclosure.terms import PRIME, Gradient, Term, Unknown, chained, constant, generic, inverse, opaque
from butfor.model.expressions.operators import OPERATORS

Terms = NDArray[Any]
"""An array of `Term` objects."""

_ARITHMETIC = frozenset({
    "add", "subtract", "multiply", "divide", "negative", "square",
    "vector", "sum", "mean", "dot", "cross", "rotate", "compose",
})  # fmt: skip
"""The operations whose own functions need only the arithmetic that a term has."""

_REDUCED = {"min": "minimum", "max": "maximum", "any": "logical_or", "all": "logical_and"}
_ROUNDINGS = ("floor", "ceil", "rint", "sign", "floor_divide")
_ORDERINGS = {"less": False, "less_equal": False, "greater": True, "greater_equal": True}
"""Whether each is true where its first argument is the larger."""

_ZERO = constant(0)
_ONE = constant(1)


def as_value(terms: Sequence[Term], width: int) -> Terms:
    """Return the value of this width that has these components."""
    return np.array(terms, object).reshape((width, 1) if width else (1,))


def each(function: Callable[..., Term], *values: Terms) -> Terms:
    """Apply a function of terms component by component."""
    # Constants, such as the time at frame 0, can be outside a function's domain.
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(function, len(values), 1)(*values))


@dataclass(frozen=True)
class Step:
    """An `unknown` that stands for a discrete result, and becomes known with the numbers that have these `inputs`."""

    unknown: Unknown
    inputs: tuple[Gradient, ...]


@dataclass
class Operations:
    """Computes on terms, in one of two ways.

    A discrete value can hide another discrete one, but it leaves a continuous one only a few candidates. So a scene is
    examined once with its discrete values taken as known, and once with them as unknowns.

    Attributes:
        discrete: Whether discrete values are unknowns.
        trial: Decides which way each branch goes. An odd trial goes the other way than the one before it.
        owner: The variable that is being evaluated.
        branched: Whether the trial has decided anything.
        steps: The discrete unknowns so far, by identity.
    """

    discrete: bool
    trial: int
    owner: str = ""
    branched: bool = False
    steps: dict[int, Step] = field(default_factory=dict)
    _results: dict[Hashable, Terms] = field(default_factory=dict)

    def apply(self, op: str, *arguments: Terms) -> Terms:
        """Return the result of one of `OPERATORS`. Equations repeat each other's parts, so each is computed once."""
        key = (op, *((argument.ndim, *argument.flat) for argument in arguments))
        if key not in self._results:
            self._results[key] = self._result(op, *arguments)
        return self._results[key]

    def _result(self, op: str, *arguments: Terms) -> Terms:
        if op in _ARITHMETIC:
            return np.asarray(OPERATORS[op].function(*arguments), object)
        if op in _REDUCED:
            return reduce(partial(self.apply, _REDUCED[op]), arguments[0])
        if op == "norm":
            return self.apply("sqrt", self.apply("dot", *arguments, *arguments))
        if op == "Choice":
            draw, weights, *options = arguments
            return each(partial(self._choice, list(weights.flat)), draw, *options)
        return each(partial(self._scalar, op), *arguments)

    def step(self, name: str, *arguments: Term) -> Term:
        """Return the result of a function that takes only a few values."""
        result = opaque(name, *arguments)
        if not self.discrete or not any(argument.gradient for argument in arguments):
            return Term(result.value)
        if not result.continuous:
            return replace(result, coarse=True)
        return self.stand_in(result.value, arguments)

    def stand_in(self, identity: int, inputs: Sequence[Term]) -> Term:
        """Return a discrete unknown which follows from `inputs`, and does not give them back."""
        new = Step(Unknown(self.owner, identity), tuple(term.gradient for term in inputs))
        step = self.steps.setdefault(identity, new)
        return Term(identity, {step.unknown: 1})

    def _scalar(self, op: str, *terms: Term) -> Term:
        if all(term.constant is not None for term in terms):
            return _computed(op, terms)
        if op in _ROUNDINGS:
            return self.step(op, *terms)
        if op in _ORDERINGS:
            first, second = terms
            larger = self._is_positive(first - second)
            return larger if _ORDERINGS[op] else _ONE - larger
        if op.startswith("logical_"):
            return _logic(op, *map(self._truth, terms))
        match op, terms:
            case "equal", (first, second):
                return _ONE - self._is_not_zero(first - second)
            case "not_equal", (first, second):
                return self._is_not_zero(first - second)
            case "isfinite" | "isnan", _:
                return constant(op == "isfinite")
            case "where", (condition, yes, no):
                truth = self._truth(condition)
                return truth * yes + (_ONE - truth) * no
            case "minimum" | "maximum", (first, second):
                return self._extreme(first, second, largest=op == "maximum")
            case "clip", (value, low, high):
                return self._extreme(self._extreme(value, low, largest=True), high, largest=False)
            case "Normal", (draw, mean, std):
                return mean + std * draw
            case "Uniform", (draw, low, high):
                return low + (high - low) * draw
            case "LogUniform", (draw, low, high):
                return low * _smooth("exp", (_smooth("log", high) - _smooth("log", low)) * draw)
            case "Bernoulli", (draw, p):
                return p if p.constant in (0, 1) else self._is_positive(p - draw)
        return _smooth(op, *terms)

    def _pick(self, count: int, key: int) -> int:
        self.branched = True
        return (generic(key, self.trial // count) + self.trial) % count

    def _is_positive(self, term: Term) -> Term:
        # A number and its negative must get opposite answers.
        if term.value > PRIME // 2:
            return _ONE - self._is_positive(-term)
        return self._test("positive", term)

    def _is_not_zero(self, term: Term) -> Term:
        return _ONE if term.continuous else self._test("not zero", term)

    def _truth(self, term: Term) -> Term:
        if term.constant is not None:
            return constant(term.constant != 0)
        return term if self.discrete and term.gradient and not term.continuous else self._is_not_zero(term)

    def _test(self, name: str, term: Term) -> Term:
        """Return a yes or a no."""
        if self.discrete and term.gradient:
            return self.step(name, term)
        return constant(self._pick(2, term.value))

    def _extreme(self, first: Term, second: Term, *, largest: bool) -> Term:
        # Nobody can tell where a bound has cut noise off, so a constant is taken never to win.
        if first.constant is not None or second.constant is not None:
            return second if second.constant is None else first
        first_is_larger = self._is_positive(first - second)
        larger = first_is_larger * first + (_ONE - first_is_larger) * second
        return larger if largest else first + second - larger

    def _choice(self, weights: list[Term], draw: Term, *options: Term) -> Term:
        possible = [option for weight, option in zip(weights, options, strict=True) if weight.constant != 0]
        if len(possible) < 2:
            return possible[0] if possible else _ZERO
        if not self.discrete:
            return possible[self._pick(len(possible), draw.value)]
        return opaque("Choice", self.step("index", draw, *weights), *possible)


def _computed(op: str, terms: Sequence[Term]) -> Term:
    """Return an operation's result on constants. NumPy's own function spares loading the compiled one."""
    function = getattr(np, op) if op in ("power", "arctan2") or len(terms) == 1 else OPERATORS[op].function
    with np.errstate(all="ignore"):
        return constant(float(function(*(np.float64(term.constant) for term in terms))))


def _logic(op: str, first: Term, second: Term = _ZERO) -> Term:
    """Return a logical operation as the polynomial that agrees with it on 0 and 1."""
    both = first * second
    either = first + second - both
    return {"logical_and": both, "logical_or": either, "logical_xor": either - both, "logical_not": _ONE - first}[op]


def _smooth(op: str, *terms: Term) -> Term:
    """Return a smooth function's result, with the true derivative where that is what makes powers and logs cancel."""
    value = generic(op, [term.value for term in terms])
    match op, terms:
        case "exp", (exponent,):
            return chained(value, [(value, exponent)])
        case "log" | "log10", (argument,):
            scale = 1 if op == "log" else generic(op)
            return chained(value, [(scale * inverse(argument.value), argument)])
        case "sqrt", (argument,):
            return _smooth("power", argument, constant(0.5))
        case "absolute", (argument,):
            return chained(value, [(value * inverse(argument.value), argument)])
        case "hypot", (first, second):
            return _smooth("sqrt", first * first + second * second)
        case "radians" | "degrees", (angle,):
            return Term(generic(op)) * angle
        case "remainder", (dividend, divisor):
            return chained(value, [(1, dividend), (generic(value), divisor)])
        case "power", (base, exponent):
            if exponent.constant is not None and exponent.constant.is_integer():
                value = pow(base.value, int(exponent.constant) % (PRIME - 1), PRIME)
            by_base = exponent.value * value * inverse(base.value)
            by_exponent = value * _smooth("log", base).value
            return chained(value, [(by_base, base), (by_exponent, exponent)])
    return opaque(op, *terms)
