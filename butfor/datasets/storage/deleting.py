"""The only code that deletes from a dataset's folder. It never deletes what butfor did not write."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import h5py

from butfor.datasets.storage.folder import ASSET, ASSETS, LABELS, MANIFEST, SHARD, TEMPORARY, TRUST, is_shared_name
from butfor.errors import InputError

_MANIFEST_KEYS = (b'"format_version"', b'"fingerprint"', b'"recipe"', b'"probe"', b'"graph"')
_KEYS_TO_RECOGNISE = 3
"""A manifest that has this many of the keys is butfor's, even if it is cut short or no longer parses."""


def delete_dataset(folder: Path) -> None:
    """Delete a dataset's files. The manifest goes last, so that this can be resumed if it is interrupted."""
    for path in dataset_files(folder):
        path.unlink(missing_ok=True)


def dataset_files(folder: Path) -> list[Path]:
    """The files that butfor wrote for a folder's dataset, with the manifest last. Logs are not among them."""
    require_replaceable(folder)
    files = _leftovers(folder)
    files += [path for path in (folder / TRUST).glob("*") if _is_own_label_file(path)]
    files += _named_as_shards(folder)
    if has_own_manifest(folder):
        files += [path for path in (folder / ASSETS).glob("*") if ASSET.fullmatch(path.name)]
        files.append(folder / MANIFEST)
    return files


def require_replaceable(folder: Path) -> None:
    """Raise `InputError` if another program's file has the name of a manifest or a shard."""
    beside_manifest = has_own_manifest(folder)
    for path in _named_as_shards(folder):
        if not _is_own_shard(path, beside_manifest=beside_manifest):
            raise _not_ours(path)


def has_own_manifest(folder: Path) -> bool:
    """Whether there is a manifest, even a damaged one. Raises `InputError` for another program's."""
    path = folder / MANIFEST
    try:
        text = path.read_bytes()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if sum(key in text for key in _MANIFEST_KEYS) < _KEYS_TO_RECOGNISE:
        raise _not_ours(path)
    return True


def tidy(folder: Path, finished: Collection[int]) -> None:
    """Delete a filter's notes, and the temporary files of the manifest, the meshes and the `finished` shards.

    A file that is still being written may go too. Its writer then finds that the work is done, or tries again.
    """
    for path in _leftovers(folder):
        shard = SHARD.fullmatch(_final_name(path))
        if shard is None or int(shard["index"]) in finished:
            with suppress(OSError):
                path.unlink()


def _named_as_shards(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if SHARD.fullmatch(path.name)]


def _leftovers(folder: Path) -> list[Path]:
    """The hidden files that butfor wrote: temporary ones, and a filter's notes."""
    hidden = [*folder.glob(".*"), *(folder / ASSETS).glob(".*")]
    return [path for path in hidden if is_shared_name(_final_name(path))]


def _final_name(path: Path) -> str:
    """The name that a temporary file was to get, or any other file's own."""
    temporary = TEMPORARY.fullmatch(path.name)
    return temporary["name"] if temporary else path.name


def _is_own_shard(path: Path, *, beside_manifest: bool) -> bool:
    """Whether butfor wrote a file. One that does not open is taken for a damaged shard only beside a manifest."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            return "fingerprint" in file.attrs and "format_version" in file.attrs
    except (OSError, KeyError, RuntimeError):
        return beside_manifest and path.is_file()


def _is_own_label_file(path: Path) -> bool:
    if not LABELS.fullmatch(_final_name(path)):
        return False
    if TEMPORARY.fullmatch(path.name):
        return True
    try:
        with h5py.File(path, "r", locking=False) as file:
            return "dataset" in file.attrs and "scales" in file
    except (OSError, KeyError, RuntimeError):
        return False


def _not_ours(path: Path) -> InputError:
    return InputError(f"{path} is not recognisable as butfor's, so it is left alone; choose another folder, or move it")
