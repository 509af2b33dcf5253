"""How a job tells how far it has come."""

from collections.abc import Callable
from typing import NoReturn

from tqdm import tqdm

Advance = Callable[[int], object]
"""Is told how many more groups are done. It may be called from any thread that writes a shard."""

QUIET_SECONDS = 0.5
"""A job that ends within this time shows no bar."""


def ignore_progress(_groups: int) -> None:
    pass


def progress_bar(total: int, *, shown: bool, label: str | None = None, unit: str = "groups") -> "tqdm[NoReturn]":
    """A bar on stderr that goes when the work ends. Its rate is the mean so far, since work ends in bursts."""
    return tqdm(
        total=total, desc=label, unit=f" {unit}", disable=not shown, leave=False, delay=QUIET_SECONDS, smoothing=0
    )
