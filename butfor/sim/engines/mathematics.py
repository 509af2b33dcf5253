"""Samples of the C library's functions that each engine calls.

The library picks its code by the CPU's instructions, and its versions round about one result in a thousand
differently. A short rollout can miss that, and many calls do not.
"""

import math
from functools import cache
from importlib import import_module

import numpy as np

SAMPLES = 2**14


@cache
def sampled_mathematics(engine: str) -> bytes:
    numbers = (np.arange(1, SAMPLES) / (SAMPLES + 1)).tolist()
    if engine == "mujoco":
        # Stepping needs only a sine and a cosine for each turn.
        turn = import_module("mujoco").mju_axisAngle2Quat
        results, axis = np.empty((len(numbers), 4)), np.array([1.0, 0.0, 0.0])
        for result, number in zip(results, numbers, strict=True):
            turn(result, axis, 6 * number)
        return results.tobytes()
    functions = (math.sin, math.cos, math.asin, math.acos, math.atan, math.exp)
    return np.array([list(map(function, numbers)) for function in functions]).tobytes()
