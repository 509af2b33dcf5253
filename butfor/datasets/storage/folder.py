"""The files of a dataset's folder, and the one way in which any file or folder is written: whole, or not at all."""

import errno
import glob
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from butfor.datasets.storage.checksums import append_checksum
from butfor.errors import InputError, RunError

MANIFEST = "manifest.json"
ASSETS = "assets"
LOGS = "logs"
TRUST = "trust"
REPLACED = ".butfor-replaced"
"""The folder in which a dataset that is being overwritten waits until its replacement is complete."""
REDRAWN = ".butfor-redrawn"
"""The folder in which shards with other pixels wait until all are drawn."""
SHARD = re.compile(r"shard-(?P<index>[0-9]{5})\.h5")
ASSET = re.compile(r"[0-9a-f]{32}\.npz")
LABELS = re.compile(r"[a-z]+-[0-9]{5}\.h5")
NOTE = re.compile(r"\.filter-[0-9a-f]{32}\.butfor-note")
"""A filter's verdicts on a block of candidates, kept until the manifest has them."""
TEMPORARY = re.compile(r"\.(?P<name>.+)\.[0-9a-f]{16}\.butfor-tmp")

_UNFINISHED = ".unfinished"


class FileStamp(NamedTuple):
    """What changes whenever a file is replaced."""

    inode: int
    modified_ns: int
    size: int


class WriteError(RunError):
    """The file system refused a write. `code` is the error's number, if it has one."""

    code: int | None = None


def shard_path(folder: Path, index: int) -> Path:
    return folder / f"shard-{index:05d}.h5"


def shard_indices(folder: Path) -> set[int]:
    """The shards that have a file."""
    matches = (SHARD.fullmatch(path.name) for path in folder.iterdir())
    return {int(match["index"]) for match in matches if match}


def note_path(folder: Path, key: str) -> Path:
    """Where a filter keeps the note that has this key, of 32 hexadecimal digits."""
    return folder / f".filter-{key}.butfor-note"


def count_notes(folder: Path) -> int:
    return sum(1 for _ in folder.glob(".filter-*"))


def is_shared_name(name: str) -> bool:
    """Whether a name is that of a manifest, a shard, a mesh or a note, which several runs may write at once."""
    return name == MANIFEST or any(pattern.fullmatch(name) for pattern in (SHARD, ASSET, NOTE))


def manifest_stamp(folder: Path) -> FileStamp | None:
    """The stamp of a folder's manifest, or None if none can be seen."""
    try:
        status = (folder / MANIFEST).stat()
    except OSError:
        return None
    return FileStamp(status.st_ino, status.st_mtime_ns, status.st_size)


@contextmanager
def replacing(path: Path, *, exclusive: bool = False) -> Iterator[Path]:
    """A unique temporary name to write to. When the block succeeds, that file is synced and becomes `path`.

    Shards and notes get their checksum first. With `exclusive`, a `path` that exists stays as it is, and
    `FileExistsError` is raised. What killed runs left of the same file is removed, unless it is one of those that the
    runs of a dataset share, which `tidy` sees to.
    """
    temporary = _temporary_name(path)
    is_shared = is_shared_name(path.name)
    try:
        yield temporary
        try:
            _publish(temporary, path, exclusive=exclusive)
        except FileNotFoundError:
            # Another run may have finished the same file meanwhile, and taken this one's for a leftover.
            if is_shared or not path.exists():
                raise
    finally:
        temporary.unlink(missing_ok=True)
    if not is_shared:
        _remove_leftovers(path)


def _publish(temporary: Path, path: Path, *, exclusive: bool) -> None:
    if SHARD.fullmatch(path.name) or NOTE.fullmatch(path.name):
        append_checksum(temporary)
    _sync(temporary)
    if exclusive:
        _link_unless_taken(temporary, path)
    else:
        temporary.replace(path)
    _sync(path.parent)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder to fill, which becomes `path` when the block succeeds. Nothing is ever replaced.

    What earlier runs left of the same folder is removed first. One that is still running then fails.
    """
    try:
        require_free(path)
        if path == Path.cwd():
            raise InputError(f"an export would replace the working folder {path}; name a folder inside it")
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}; choose another folder") from None
    _remove_leftovers(path)
    temporary = _temporary_name(path)
    try:
        temporary.mkdir()
        (temporary / _UNFINISHED).touch()
        yield temporary
        for written in filter(Path.is_file, temporary.rglob("*")):
            _sync(written)
        require_free(path)
        # This fails if a later run has removed the folder, and a writer has since made it again, incomplete.
        (temporary / _UNFINISHED).unlink()
        # Windows renames nothing over a folder, even an empty one.
        if sys.platform == "win32" and path.exists():
            path.rmdir()
        temporary.replace(path)
        _sync(path.parent)
    except OSError as error:
        if error.errno == errno.ENOENT and not (temporary / _UNFINISHED).exists():
            raise RunError(f"cannot write {path}: another run has taken it over; choose another folder") from None
        reason = os.strerror(error.errno) if error.errno else error
        raise RunError(f"cannot write {path}: {reason}; make room, or choose another folder") from None
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def require_free(path: Path) -> None:
    """Raise `InputError` unless `path` is an empty folder, or nothing."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists, and an export needs a new or empty folder; choose another, or delete it")


@contextmanager
def reporting_faults(path: Path) -> Iterator[None]:
    """Turn the file system's refusal to write `path` into a `WriteError` of one line."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        fault = WriteError(f"cannot write {path}: {reason}; when that is put right, run the same command again")
        fault.code = error.errno
        raise fault from None


def _temporary_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(8)}.butfor-tmp")


def _remove_leftovers(path: Path) -> None:
    """Delete the temporary files and folders that other runs began for `path`."""
    for leftover in list(path.parent.glob(f".{glob.escape(path.name)}.*.butfor-tmp")):
        temporary = TEMPORARY.fullmatch(leftover.name)
        if not temporary or temporary["name"] != path.name:
            continue
        with suppress(OSError):
            if leftover.is_dir():
                # Renaming it first takes it from a living writer all at once.
                shutil.rmtree(leftover.rename(_temporary_name(path)))
            else:
                leftover.unlink()


def _link_unless_taken(temporary: Path, path: Path) -> None:
    """Give a file the name `path`. Unlike a rename, a hard link fails if another run has taken that name."""
    try:
        os.link(temporary, path)
    except OSError as error:
        # Mounted buckets have no hard links. There a run that loses the race stops before its next shard.
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
            raise
        temporary.replace(path)


def _sync(path: Path) -> None:
    # Windows cannot open a folder, and syncs only a file that is open for writing.
    on_windows = sys.platform == "win32"
    if on_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if on_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder.
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)
