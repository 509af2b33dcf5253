"""The files of a dataset's folder, and the one way in which any of them is written."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MANIFEST = "manifest.json"
ASSETS = "assets"
SHARD = re.compile(r"shard-(\d{5})\.h5")
TEMPORARY = re.compile(r"\.(?P<name>.+)\.[0-9a-f]{16}\.butfor-tmp")
_ASSET = re.compile(r"[0-9a-f]{32}\.npz")


def shard_path(folder: Path, index: int) -> Path:
    return folder / f"shard-{index:05d}.h5"


def shard_indices(folder: Path) -> set[int]:
    """The shards that have a file."""
    return {int(match[1]) for path in folder.iterdir() if (match := SHARD.fullmatch(path.name))}


def own_files(folder: Path) -> list[Path]:
    """The files that butfor wrote, with the manifest last, so that deleting them in order can be resumed."""
    shards = [path for path in folder.iterdir() if SHARD.fullmatch(path.name) or TEMPORARY.fullmatch(path.name)]
    assets = [path for path in (folder / ASSETS).glob("*") if _ASSET.fullmatch(path.name)]
    return [*shards, *assets, *folder.glob(MANIFEST)]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A unique temporary name to write to. When the block succeeds, that file is synced and becomes `path`."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(8)}.butfor-tmp")
    try:
        yield temporary
        _sync(temporary)
        temporary.replace(path)
        _sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
