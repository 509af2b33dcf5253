"""Where a shard keeps pixels."""

import re

import h5py

from butfor.datasets.storage.manifest import Manifest
from butfor.model.experiment import KINDS
from butfor.model.recipe import CHANNELS, Recipe

CALIBRATION = ("intrinsics", "extrinsics")

_PATH = re.compile(rf"(?:{'|'.join(KINDS)})/(?:cameras/[^/]+/)?(?P<name>{'|'.join(CHANNELS + CALIBRATION)})")


def pixel_path(kind: str, name: str, camera: str, cameras: tuple[str, ...]) -> str:
    """Return the path of a channel or a calibration. The first camera's lie beside the state; others have a folder."""
    if camera == cameras[0]:
        return f"{kind}/{name}"
    return f"{kind}/cameras/{camera}/{name}"


def is_pixel_path(path: str) -> bool:
    """Return whether an array is a channel or a camera's calibration, and so is drawn from the others."""
    return _PATH.fullmatch(path) is not None


def holds_pixels(file: h5py.File, recipe: Recipe) -> bool:
    """Return whether a shard has all of a recipe's channels, at its resolution."""
    for channel in recipe.render:
        array = file.get(f"observational/{channel}")
        if array is None:
            return False
        height_and_width = array.shape[2:4]  # after the groups and the frames
        if tuple(reversed(height_and_width)) != recipe.resolution:
            return False
    return True


def is_listed(path: str, manifest: Manifest) -> bool:
    """Return whether an array belongs to the dataset, unlike pixels that an unfinished `butfor render` has left."""
    match = _PATH.fullmatch(path)
    if match is None:
        return True
    channels = manifest.recipe.render
    return bool(channels) and match["name"] in channels + CALIBRATION
