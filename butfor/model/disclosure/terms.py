"""Numbers with their gradients, in a large prime field.

There is no rounding, so a test of rank needs no tolerance and no units. A hash stands in for a random number, and the
chance that it makes a polynomial vanish by accident is about its degree over `PRIME` (Schwartz and Zippel).
"""

from __future__ import annotations

import hashlib
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

PRIME = 2**61 - 1


class Unknown(NamedTuple):
    """One number that a learner does not know, such as a draw in the equation of the variable `owner`."""

    owner: str
    identity: int


Gradient = dict[Unknown, int]
"""The slopes that are not zero."""


def generic(*key: object) -> int:
    """Return a number that depends on the key alone, and is otherwise as good as random."""
    digest = hashlib.blake2b(repr(key).encode(), digest_size=8).digest()
    return int.from_bytes(digest) % PRIME


def inverse(number: int) -> int:
    """Return one over a number, or zero for zero."""
    return pow(number, -1, PRIME) if number else 0


def plus_multiple(gradient: Gradient, factor: int, other: Gradient) -> Gradient:
    """Return `gradient + factor * other`."""
    total = dict(gradient)
    for unknown, slope in other.items():
        total[unknown] = (total.get(unknown, 0) + factor * slope) % PRIME
        if not total[unknown]:
            del total[unknown]
    return total


@dataclass(frozen=True, eq=False)
class Term:
    """One number in one rollout.

    Attributes:
        value: Its value in the field.
        gradient: How it changes with the unknowns.
        constant: Its real value, if that is known.
        continuous: Whether it takes a continuum of values, and not just a few.
        coarse: Whether its gradient has passed through a comparison or a rounding, which loses information.
    """

    value: int
    gradient: Gradient = field(default_factory=dict)
    constant: float | None = None
    continuous: bool = False
    coarse: bool = False

    def __add__(self, other: Term) -> Term:
        total = chained(self.value + other.value, [(1, self), (1, other)])
        return _folded(total, operator.add, self, other)

    def __neg__(self) -> Term:
        return -1 * self

    def __sub__(self, other: Term) -> Term:
        return self + -other

    def __mul__(self, other: Term) -> Term:
        if self.constant == 0 or other.constant == 0:
            return constant(0)
        product = chained(self.value * other.value, [(other.value, self), (self.value, other)])
        return _folded(product, operator.mul, self, other)

    def __rmul__(self, number: float) -> Term:
        return constant(number) * self

    def __truediv__(self, other: Term | float) -> Term:
        divisor = other if isinstance(other, Term) else constant(other)
        if divisor.constant == 0:
            return opaque("over zero", self)
        reciprocal = inverse(divisor.value)
        quotient = self.value * reciprocal
        term = chained(quotient, [(reciprocal, self), (-quotient * reciprocal, divisor)])
        return _folded(term, operator.truediv, self, divisor) if divisor.constant else term


@lru_cache(maxsize=4096)
def constant(number: float) -> Term:
    """Return a real number as a term."""
    if not math.isfinite(number):
        return Term(generic(number), constant=number)
    numerator, denominator = float(number).as_integer_ratio()
    return Term(numerator * inverse(denominator % PRIME) % PRIME, constant=float(number))


def chained(value: int, partials: Iterable[tuple[int, Term]]) -> Term:
    """Return a function's result by the chain rule, from its value and each argument with its partial derivative."""
    gradient: Gradient = {}
    continuous = False
    coarse = False
    for slope, argument in partials:
        if argument.gradient:
            gradient = plus_multiple(gradient, slope, argument.gradient)
        continuous |= argument.continuous
        coarse |= argument.coarse
    return Term(value % PRIME, gradient, continuous=continuous, coarse=coarse)


def opaque(name: str, *arguments: Term) -> Term:
    """Return the result of a smooth function of which nothing is known but its name."""
    values = [argument.value for argument in arguments]
    partials = [(generic(name, place, values), argument) for place, argument in enumerate(arguments)]
    return chained(generic(name, values), partials)


def _folded(result: Term, function: Callable[[float, float], float], first: Term, second: Term) -> Term:
    """Return a result with its real value, if both arguments have one."""
    if first.constant is None or second.constant is None:
        return result
    return replace(result, constant=function(first.constant, second.constant))
