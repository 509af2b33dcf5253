"""The only code that deletes from a dataset's folder. It never deletes what butfor did not write."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import h5py

from butfor.datasets.storage.folder import ASSET, ASSETS, LABELS, MANIFEST, NOTE, SHARD, TEMPORARY, TRUST
from butfor.errors import InputError

_MANIFEST_KEYS = (b'"format_version"', b'"fingerprint"', b'"recipe"', b'"probe"', b'"graph"')


def own_files(folder: Path) -> list[Path]:
    """A dataset's files, with the manifest last, so that deleting them in order can be resumed.

    Raises `InputError` if someone else's file has a name that a dataset needs.
    """
    described = has_own_manifest(folder)
    shards = [path for path in folder.glob("*") if SHARD.fullmatch(path.name)]
    for path in shards:
        if not _is_own_shard(path, described):
            raise _stranger(path)
    assets = [path for path in (folder / ASSETS).glob("*") if described and ASSET.fullmatch(path.name)]
    labels = filter(_is_own_label_file, (folder / TRUST).glob("*"))
    return [*_leftovers(folder), *labels, *shards, *assets, *folder.glob(MANIFEST)]


def has_own_manifest(folder: Path) -> bool:
    """Whether there is a manifest, even a damaged one. Raises `InputError` for another program's."""
    path = folder / MANIFEST
    try:
        text = path.read_bytes()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if sum(key in text for key in _MANIFEST_KEYS) < 3:
        raise _stranger(path)
    return True


def tidy(folder: Path, finished: Collection[int]) -> None:
    """Delete what killed runs left of the manifest, its notes and meshes, and the `finished` shards.

    A file that is still being written may go too. Its writer then finds that the work is done, or tries again.
    """
    for path in _leftovers(folder):
        shard = SHARD.fullmatch(_final_name(path))
        if not shard or int(shard[1]) in finished:
            with suppress(OSError):
                path.unlink()


def _leftovers(folder: Path) -> list[Path]:
    return [
        path
        for path in (*folder.glob(".*"), *(folder / ASSETS).glob(".*"))
        if (name := _final_name(path)) == MANIFEST or any(form.fullmatch(name) for form in (SHARD, ASSET, NOTE))
    ]


def _final_name(path: Path) -> str:
    return match["name"] if (match := TEMPORARY.fullmatch(path.name)) else path.name


def _is_own_shard(path: Path, described: bool) -> bool:
    """A file that does not open is taken for a damaged shard only beside a manifest."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            return "fingerprint" in file.attrs and "format_version" in file.attrs
    except (OSError, KeyError, RuntimeError):
        return described and path.is_file()


def _is_own_label_file(path: Path) -> bool:
    if LABELS.fullmatch(_final_name(path)):
        if TEMPORARY.fullmatch(path.name):
            return True
        with suppress(OSError, KeyError, RuntimeError), h5py.File(path, "r", locking=False) as file:
            return "dataset" in file.attrs and "scales" in file
    return False


def _stranger(path: Path) -> InputError:
    return InputError(f"{path} is not recognisable as butfor's, so it is left alone; choose another folder, or move it")
