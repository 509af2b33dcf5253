"""The largest input that butfor accepts. Anything larger is refused before work starts."""

from dataclasses import dataclass, replace

from butfor.errors import InputError

_LARGEST_SHOWN = 1e18


@dataclass(frozen=True)
class Limits:
    bodies: int = 500
    variables: int = 50_000
    vector: int = 1_000
    operations: int = 20_000
    frames: int = 30_000
    substeps: int = 1_000
    arms: int = 1_000
    repeats: int = 1_000
    groups: int = 1_000_000_000
    shards: int = 100_000
    group_bytes: int = 2**30
    arm_characters: int = 10_000
    sweep_characters: int = 200_000
    nesting: int = 50
    recipe_bytes: int = 1_000_000
    asset_bytes: int = 200_000_000
    triangles: int = 1_000_000
    pieces: int = 256
    resolution: int = 2_048


FORMAT_LIMITS = Limits()
"""The most that any release has stored, which bounds the work of reading. These can rise, and never fall."""

LIMITS = replace(FORMAT_LIMITS)
"""The most that may run. To lower a limit, give its new value here."""


def require_within(count: float, limit: int, what: str) -> None:
    if count > limit:
        shown = f"{count:,.0f}" if count < _LARGEST_SHOWN else "over 1e18"
        raise InputError(f"too many {what}: {shown}, and the limit is {limit:,}")
