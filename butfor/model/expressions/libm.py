"""Transcendental functions that give the same bits on every CPU and at every place in an array.

NumPy picks a vector routine by CPU, and those routines disagree in the last bits. These call the C library one
number at a time, as the engines do.
"""

import math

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

_FUNCTIONS = ("normal_quantile", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "tanh", "exp", "log", "log10",
              "arctan2", "power")  # fmt: skip


def apply(name: str, first: Floats, second: Floats | None = None) -> Floats:
    """Apply one of these functions to each element, with broadcasting."""
    x, y = (first, first) if second is None else np.broadcast_arrays(first, second)
    result = np.empty(x.shape)
    _apply(_FUNCTIONS.index(name), x.flatten(), y.flatten(), result.reshape(-1))
    return result


@kernel
def _ratio(table: Floats, x: float) -> float:
    above = below = 0.0
    for power in range(8):
        above = above * x + table[0, power]
        below = below * x + table[1, power]
    return above / below


@kernel
def _normal_quantile(p: float) -> float:
    offset = p - 0.5
    if abs(offset) <= 0.425:
        return offset * _ratio(_CENTRE, 0.180625 - offset * offset)
    depth = math.sqrt(-math.log(min(p, 1 - p)))
    return math.copysign(_ratio(_NEAR_TAIL, depth - 1.6) if depth <= 5 else _ratio(_FAR_TAIL, depth - 5), offset)


@kernel
def _apply(function: int, first: Floats, second: Floats, result: Floats) -> None:
    for index in range(len(first)):
        x = first[index]
        if function == 0:
            x = _normal_quantile(x)
        elif function == 1:
            x = math.sin(x)
        elif function == 2:
            x = math.cos(x)
        elif function == 3:
            x = math.tan(x)
        elif function == 4:
            x = math.asin(x)
        elif function == 5:
            x = math.acos(x)
        elif function == 6:
            x = math.atan(x)
        elif function == 7:
            x = math.tanh(x)
        elif function == 8:
            x = math.exp(x)
        elif function == 9:
            x = math.log(x)
        elif function == 10:
            x = math.log10(x)
        elif function == 11:
            x = math.atan2(x, second[index])
        else:
            x = math.pow(x, second[index])
        result[index] = x
