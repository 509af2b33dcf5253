"""Where a shard keeps pixels."""

import re

import h5py

from butfor.datasets.storage.manifest import Manifest
from butfor.model.experiment import KINDS
from butfor.model.recipe import CHANNELS, Recipe

CALIBRATION = ("intrinsics", "extrinsics")

_PATH = re.compile(rf"(?:{'|'.join(KINDS)})/(?:cameras/[^/]+/)?({'|'.join(CHANNELS + CALIBRATION)})")


def pixel_path(kind: str, name: str, camera: str, cameras: tuple[str, ...]) -> str:
    """The first camera's arrays lie beside the state, and each other camera has a folder."""
    return f"{kind}/{name}" if camera == cameras[0] else f"{kind}/cameras/{camera}/{name}"


def is_pixel_path(path: str) -> bool:
    """Whether an array is a channel or a camera's calibration, and so is drawn from the others."""
    return _PATH.fullmatch(path) is not None


def holds_pixels(file: h5py.File, recipe: Recipe) -> bool:
    """Whether a shard has all of a recipe's channels, at its resolution."""
    arrays = (file.get(f"observational/{channel}") for channel in recipe.render)
    return all(array is not None and array.shape[3:1:-1] == recipe.resolution for array in arrays)


def is_listed(path: str, manifest: Manifest) -> bool:
    """False for pixels that an unfinished `butfor render` has put in some shards: they are not yet the dataset's."""
    match, channels = _PATH.fullmatch(path), manifest.recipe.render
    return match is None or (bool(channels) and match[1] in channels + CALIBRATION)
