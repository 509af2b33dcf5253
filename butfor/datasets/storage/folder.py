"""The files of a dataset's folder, and the one way in which any file or folder is written: whole, or not at all."""

import errno
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from butfor.datasets.storage.checksums import append_checksum
from butfor.errors import InputError, RunError

MANIFEST = "manifest.json"
ASSETS = "assets"
LOGS = "logs"
TRUST = "trust"
SHARD = re.compile(r"shard-(?P<index>[0-9]{5})\.h5")
ASSET = re.compile(r"[0-9a-f]{32}\.npz")
LABELS = re.compile(r"[a-z]+-[0-9]{5}\.h5")
NOTE = re.compile(r"\.filter-[0-9a-f]{32}\.butfor-note")
"""A filter's verdicts on a block of candidates, kept until the manifest has them."""
TEMPORARY = re.compile(r"\.(?P<name>.+)\.[0-9a-f]{16}\.butfor-tmp")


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
    `FileExistsError` is raised.
    """
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(8)}.butfor-tmp")
    try:
        yield temporary
        if SHARD.fullmatch(path.name) or NOTE.fullmatch(path.name):
            append_checksum(temporary)
        _sync(temporary)
        if exclusive:
            _link_unless_taken(temporary, path)
        else:
            temporary.replace(path)
        _sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder to fill, which becomes `path` when the block succeeds. Nothing is ever replaced."""
    try:
        require_free(path)
        if path == Path.cwd():
            raise InputError(f"an export would replace the working folder {path}; name a folder inside it")
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}; choose another folder") from None
    try:
        with replacing(path) as temporary:
            temporary.mkdir()
            try:
                yield temporary
                for written in filter(Path.is_file, temporary.rglob("*")):
                    _sync(written)
                require_free(path)
                # Windows renames nothing over a folder, even an empty one.
                if sys.platform == "win32" and path.exists():
                    path.rmdir()
            except BaseException:
                shutil.rmtree(temporary)
                raise
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise RunError(f"cannot write {path}: {reason}; make room, or choose another folder") from None


def require_free(path: Path) -> None:
    """Raise `InputError` unless `path` is an empty folder, or nothing."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists, and an export needs a new or empty folder; choose another, or delete it")


@contextmanager
def reporting_faults(path: Path) -> Iterator[None]:
    """Turn the file system's refusal to write `path` into a `WriteError` of one line."""
    try:
        yield
    except RunError:
        raise
    except (OSError, RuntimeError) as error:
        # When closing a file fails, HDF5 gives the error's number only in its text.
        stated = re.search(r"errno = (?P<code>\d+)", str(error))
        code: int | None
        if stated:
            code = int(stated["code"])
        elif isinstance(error, OSError):
            code = error.errno
        else:
            raise
        reason = os.strerror(code) if code else error
        fault = WriteError(f"cannot write {path}: {reason}; when that is put right, run the same command again")
        fault.code = code
        raise fault from None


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
