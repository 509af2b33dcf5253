"""The version of butfor's own physics and scheduling. A stored dataset is simulated only under the one that made it."""

from pathlib import Path

from butfor.datasets.storage.manifest import PHYSICS_KEY, Manifest
from butfor.errors import InputError

PHYSICS_VERSION = 2
"""Raise it with any change that makes the same stored scene, arms and seed give other arrays.

That covers the stepping, the contact law, the noise, and when and how an intervention acts. It does not cover a change
to a built-in scene, which a dataset stores for itself. No older physics is kept: an older release has it.
"""


class OtherPhysics(InputError):
    """A dataset was simulated under another physics version, so it can be read but not simulated."""


def physics_record() -> dict[str, str]:
    """The entry that a new dataset has among its manifest's `versions`."""
    return {PHYSICS_KEY: str(PHYSICS_VERSION)}


def require_same_physics(folder: Path, manifest: Manifest) -> None:
    """Raise `OtherPhysics`, naming the release to install, unless this butfor's physics made the dataset."""
    if manifest.physics_version != PHYSICS_VERSION:
        raise OtherPhysics(
            f"{folder} was simulated with physics version {manifest.physics_version}, and this butfor has version "
            f"{PHYSICS_VERSION}, so it can read the dataset but not simulate it; "
            f"install butfor {manifest.versions['butfor']}, which wrote it, or generate the dataset afresh"
        )
