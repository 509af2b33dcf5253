"""A checksum of a whole file, in a line of text at its end. HDF5 ignores what follows its own data."""

import os
from pathlib import Path

from isal import isal_zlib

_LINE = b"\nbutfor crc32 %08x\n"
CHECKSUM_BYTES = len(_LINE % 0)
_READ_BYTES = 2**20


def append_checksum(path: Path) -> None:
    line = _checksum_line(path, path.stat().st_size)
    # Append mode would create the file again if another run had just tidied it away.
    with path.open("r+b") as file:
        file.seek(0, os.SEEK_END)
        file.write(line)


def matches_checksum(path: Path) -> bool:
    """Whether every byte of a file is as it was when its checksum was appended."""
    length = max(path.stat().st_size - CHECKSUM_BYTES, 0)
    with path.open("rb") as file:
        file.seek(length)
        return file.read() == _checksum_line(path, length)


def is_sound(path: Path) -> bool:
    """Whether a file is there, can be read, and matches its checksum."""
    try:
        return matches_checksum(path)
    except OSError:
        return False


def _checksum_line(path: Path, length: int) -> bytes:
    """The line that follows the first `length` bytes of a file."""
    checksum = 0
    with path.open("rb") as file:
        for start in range(0, length, _READ_BYTES):
            block = file.read(min(_READ_BYTES, length - start))
            checksum = isal_zlib.crc32(block, checksum)
    return _LINE % checksum
