"""Calls an author's batched function so that a rollout's result cannot depend on the rest of its batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.expressions.programs import Node

BLOCK = 256
"""A function always gets this many rows, because matrix products round differently for different shapes."""


def call_batched(function: Callable[..., Any], node: Node, parents: list[Floats], rows: int, check: bool) -> Floats:
    """With `check`, the first block is run again in another order, and must give the same rows."""
    padded = np.minimum(np.arange(-(-rows // BLOCK) * BLOCK), rows - 1).reshape(-1, BLOCK)
    columns = [np.broadcast_to(parent, (*parent.shape[:-1], rows)).T for parent in parents]
    results = [_block(function, node, [column[block] for column in columns]) for block in padded]
    if check:
        order = (np.arange(BLOCK) // 2 + 3) % BLOCK
        again = _block(function, node, [column[padded[0][order]] for column in columns])
        if not np.array_equal(again, results[0][order], equal_nan=True):
            raise InputError(
                f"{node.name} gave a row another result when the rows around it changed, so twins would not be exact; "
                "make it treat each row alone, and pass any randomness in as a variable"
            )
    return np.ascontiguousarray(np.concatenate(results)[:rows].T)


def _block(function: Callable[..., Any], node: Node, arguments: list[Floats]) -> Floats:
    try:
        result = np.asarray(function(*arguments), dtype=float)
    except Exception as error:
        raise InputError(f"{node.name} failed: {type(error).__name__}: {error}") from error
    expected = (BLOCK, node.width) if node.width else (BLOCK,)
    if result.shape != expected:
        raise InputError(f"{node.name} got {BLOCK} rows and must return the shape {expected}, not {result.shape}")
    return result
