"""Transcendental functions that give the same bits on every CPU and at every place in an array.

NumPy picks a vector routine by CPU, and those routines disagree in the last bits. These call the C library one
number at a time, as the engines do.
"""

import math
from enum import IntEnum

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.kernels import kernel

# Wichura's rational approximations (Applied Statistics algorithm AS 241): numerator and denominator, high power first.
_CENTRE = np.array([
    [2.5090809287301226727e3, 3.3430575583588128105e4, 6.7265770927008700853e4, 4.5921953931549871457e4,
     1.3731693765509461125e4, 1.9715909503065514427e3, 1.3314166789178437745e2, 3.3871328727963666080],
    [5.2264952788528545610e3, 2.8729085735721942674e4, 3.9307895800092710610e4, 2.1213794301586595867e4,
     5.3941960214247511077e3, 6.8718700749205790830e2, 4.2313330701600911252e1, 1.0],
])  # fmt: skip
_NEAR_TAIL = np.array([
    [7.74545014278341407640e-4, 2.27238449892691845833e-2, 2.41780725177450611770e-1, 1.27045825245236838258,
     3.64784832476320460504, 5.76949722146069140550, 4.63033784615654529590, 1.42343711074968357734],
    [1.05075007164441684324e-9, 5.47593808499534494600e-4, 1.51986665636164571966e-2, 1.48103976427480074590e-1,
     6.89767334985100004550e-1, 1.67638483018380384940, 2.05319162663775882187, 1.0],
])  # fmt: skip
_FAR_TAIL = np.array([
    [2.01033439929228813265e-7, 2.71155556874348757815e-5, 1.24266094738807843860e-3, 2.65321895265761230930e-2,
     2.96560571828504891230e-1, 1.78482653991729133580, 5.46378491116411436990, 6.65790464350110377720],
    [2.04426310338993978564e-15, 1.42151175831644588870e-7, 1.84631831751005468180e-5, 7.86869131145613259100e-4,
     1.48753612908506148525e-2, 1.36929880922735805310e-1, 5.99832206555887937690e-1, 1.0],
])  # fmt: skip


class _Function(IntEnum):
    NORMAL_QUANTILE = 0
    SIN = 1
    COS = 2
    TAN = 3
    ARCSIN = 4
    ARCCOS = 5
    ARCTAN = 6
    TANH = 7
    EXP = 8
    LOG = 9
    LOG10 = 10
    ARCTAN2 = 11
    POWER = 12


def apply(name: str, first: Floats, second: Floats | None = None) -> Floats:
    """Apply the function that has this name in NumPy, or "normal_quantile", to each element, with broadcasting."""
    if second is None:
        second = first
    else:
        first, second = np.broadcast_arrays(first, second)
    result = np.empty(first.shape)
    _apply(_Function[name.upper()].value, first.flatten(), second.flatten(), result.reshape(-1))
    return result


@kernel
def _ratio(table: Floats, x: float) -> float:
    """Return the ratio of a table's two polynomials at `x`."""
    numerator = 0.0
    denominator = 0.0
    for term in range(table.shape[1]):
        numerator = numerator * x + table[0, term]
        denominator = denominator * x + table[1, term]
    return numerator / denominator


@kernel
def _normal_quantile(p: float) -> float:
    """Return the standard normal's inverse CDF. The bounds and shifts of the three regions are those of AS 241."""
    offset = p - 0.5
    if abs(offset) <= 0.425:
        return offset * _ratio(_CENTRE, 0.180625 - offset * offset)
    depth = math.sqrt(-math.log(min(p, 1 - p)))
    magnitude = _ratio(_NEAR_TAIL, depth - 1.6) if depth <= 5 else _ratio(_FAR_TAIL, depth - 5)
    return math.copysign(magnitude, offset)


@kernel
def _apply(function: int, first: Floats, second: Floats, result: Floats) -> None:
    for index in range(len(first)):
        x = first[index]
        if function == _Function.NORMAL_QUANTILE:
            x = _normal_quantile(x)
        elif function == _Function.SIN:
            x = math.sin(x)
        elif function == _Function.COS:
            x = math.cos(x)
        elif function == _Function.TAN:
            x = math.tan(x)
        elif function == _Function.ARCSIN:
            x = math.asin(x)
        elif function == _Function.ARCCOS:
            x = math.acos(x)
        elif function == _Function.ARCTAN:
            x = math.atan(x)
        elif function == _Function.TANH:
            x = math.tanh(x)
        elif function == _Function.EXP:
            x = math.exp(x)
        elif function == _Function.LOG:
            x = math.log(x)
        elif function == _Function.LOG10:
            x = math.log10(x)
        elif function == _Function.ARCTAN2:
            x = math.atan2(x, second[index])
        else:
            x = math.pow(x, second[index])
        result[index] = x
