"""A checksum of a whole file, in a line of text at its end. HDF5 ignores what follows its own data."""

from pathlib import Path

from isal import isal_zlib

_SEAL = b"\nbutfor crc32 %08x\n"
SEAL_BYTES = len(_SEAL % 0)
_BLOCK = 2**20


def seal(path: Path) -> None:
    line = _seal_of(path, path.stat().st_size)
    with path.open("r+b") as file:
        file.seek(0, 2)
        file.write(line)


def is_sealed(path: Path) -> bool:
    """Whether every byte is as it was when the file was sealed."""
    length = max(path.stat().st_size - SEAL_BYTES, 0)
    with path.open("rb") as file:
        file.seek(length)
        return file.read() == _seal_of(path, length)


def _seal_of(path: Path, length: int) -> bytes:
    checksum = 0
    with path.open("rb") as file:
        for start in range(0, length, _BLOCK):
            checksum = isal_zlib.crc32(file.read(min(_BLOCK, length - start)), checksum)
    return _SEAL % checksum
