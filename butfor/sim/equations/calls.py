"""Calls an author's batched function so that a rollout's result cannot depend on the rest of its batch."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from butfor.arrays import Floats, Indices, ceil_div
from butfor.errors import InputError
from butfor.model.expressions.programs import Node

BLOCK = 256
"""A function always gets this many rows, because matrix products round differently for different shapes."""

_REARRANGEMENT = (np.arange(BLOCK) // 2 + 3) % BLOCK
"""Half of a block's rows, each twice and out of place, which changes both their neighbours and the block's mean."""


def call_batched(
    function: Callable[..., ArrayLike], node: Node, parents: Sequence[Floats], rows: int, *, check: bool
) -> Floats:
    """Return a function's results for `rows` rollouts, as a batch.

    `parents` are batches, with the rollouts last, while the function takes and returns arrays with the rollouts first.
    With `check`, the first block is run again rearranged, and each row must get the same result.
    """
    arguments = [np.broadcast_to(parent, (*parent.shape[:-1], rows)).T for parent in parents]
    # The last rollout is repeated to fill the last block.
    padded_rows = np.minimum(np.arange(ceil_div(rows, BLOCK) * BLOCK), rows - 1)
    blocks = padded_rows.reshape(-1, BLOCK)
    results = [_call_on_block(function, node, arguments, block) for block in blocks]
    if check:
        rearranged = _call_on_block(function, node, arguments, blocks[0][_REARRANGEMENT])
        if not np.array_equal(rearranged, results[0][_REARRANGEMENT], equal_nan=True):
            raise InputError(
                f"{node.name} gave a row another result when the rows around it changed, so twins would not be exact; "
                "make it treat each row alone, and pass any randomness in as a variable"
            )
    return np.ascontiguousarray(np.concatenate(results)[:rows].T)


def _call_on_block(function: Callable[..., ArrayLike], node: Node, arguments: list[Floats], block: Indices) -> Floats:
    given = [argument[block] for argument in arguments]
    try:
        result = np.asarray(function(*given), dtype=float)
    except Exception as error:
        raise InputError(f"{node.name} failed: {type(error).__name__}: {error}") from error
    expected = (BLOCK, node.width) if node.width else (BLOCK,)
    if result.shape != expected:
        raise InputError(f"{node.name} got {BLOCK} rows and must return the shape {expected}, not {result.shape}")
    return result
