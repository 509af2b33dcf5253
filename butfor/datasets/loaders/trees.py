"""Samples and batches are trees: arrays by name, in nested dictionaries."""

from collections.abc import Callable
from typing import Any

from butfor.datasets.view import Array

Tree = dict[str, Any]
"""Each value is an array or another tree."""


def map_tree(function: Callable[..., Array], *trees: Tree) -> Tree:
    """Return the tree of `function`'s results for the arrays that stand at one place in all the trees."""
    mapped: Tree = {}
    for name, first in trees[0].items():
        branches = [tree[name] for tree in trees]
        if isinstance(first, dict):
            mapped[name] = map_tree(function, *branches)
        else:
            mapped[name] = function(*branches)
    return mapped


def unstack(batch: Tree) -> list[Tree]:
    """Return a batch's samples. A branch that holds no array is left out."""
    by_name = {}
    for name, branch in batch.items():
        if len(branch):
            by_name[name] = unstack(branch) if isinstance(branch, dict) else branch
    return [dict(zip(by_name, row, strict=True)) for row in zip(*by_name.values(), strict=True)]
