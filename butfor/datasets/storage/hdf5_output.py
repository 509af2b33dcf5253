"""Writes an HDF5 file so that a full disk gives an `OSError`.

HDF5 cannot recover from a write that fails while it closes an array or a file: the process later crashes. So it is
never told of a failure. What does not reach the disk is kept in memory, and the error is raised outside HDF5.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py

_LAYOUT = "v110"
"""HDF5 1.10's layout has checksums on all its own structures."""


class Hdf5Output(NamedTuple):
    """A new file. A writer calls `require_written` after each batch, to stop soon after a write has failed."""

    file: h5py.File
    require_written: Callable[[], None]


@contextmanager
def new_hdf5(path: Path) -> Iterator[Hdf5Output]:
    """Create an HDF5 file. If any write failed, leaving the block raises its `OSError`, and the file is useless."""
    with _ForgivingFile(path) as raw:
        with h5py.File(raw, "w", libver=(_LAYOUT, _LAYOUT)) as file:
            yield Hdf5Output(file, raw.require_written)
        raw.require_written()


class _ForgivingFile(io.FileIO):
    """A new file whose writes seem to succeed. From the first that fails, it keeps them in memory."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "x+")
        self._fault: BaseException | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def require_written(self) -> None:
        if self._fault:
            raise self._fault

    def write(self, data: Any) -> int:
        content = memoryview(data)
        start = self.tell()
        try:
            written = 0
            while written < len(content) and not self._fault:
                written += super().write(content[written:])
        except (OSError, KeyboardInterrupt) as error:
            self._fault = error
        if self._fault:
            self._unwritten.append((start, bytes(content)))
            self.seek(start + len(content))
        return len(content)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._fault = self._fault or error
        return size or 0

    def readinto(self, buffer: Any) -> int:
        """Fill a buffer with what was written, whether or not that reached the disk, and with zeros past the end."""
        target = memoryview(buffer).cast("B")
        start = self.tell()
        stop = start + len(target)
        target[:] = (self.read(len(target)) or b"").ljust(len(target), b"\0")
        for offset, content in self._unwritten:
            first = max(start, offset)
            last = min(stop, offset + len(content))
            if first < last:
                target[first - start : last - start] = content[first - offset : last - offset]
        self.seek(stop, os.SEEK_SET)
        return len(target)
