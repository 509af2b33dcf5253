"""Samples of the C library's functions that each engine calls.

The library picks its code by the CPU's instructions, and its versions round about one result in a thousand
differently. A short rollout can miss that, and many calls do not.
"""

from functools import cache

import numpy as np

from butfor.sim.engines import engine_type

SAMPLES = 2**14


@cache
def sampled_mathematics(engine: str) -> bytes:
    """The results of the named engine's `sample_mathematics` for evenly spaced numbers between 0 and 1."""
    numbers = (np.arange(1, SAMPLES) / (SAMPLES + 1)).tolist()
    return engine_type(engine).sample_mathematics(numbers).tobytes()
