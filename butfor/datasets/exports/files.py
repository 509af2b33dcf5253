"""Writes an export's JSON and NumPy files."""

import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


def write_json(path: Path, data: object) -> None:
    path.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class StreamedArray:
    """An array whose elements come in pieces, in C order."""

    shape: tuple[int, ...]
    dtype: DTypeLike
    pieces: Iterable[ArrayLike]

    def save(self, file: IO[bytes]) -> None:
        """Write it in the `.npy` format."""
        header = {"descr": np.dtype(self.dtype).str, "fortran_order": False, "shape": self.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for piece in self.pieces:
            file.write(np.asarray(piece, self.dtype).tobytes())


def write_npz(path: Path, arrays: Mapping[str, StreamedArray | ArrayLike]) -> None:
    """Write what `np.savez_compressed` would, without holding a streamed array in memory."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                if isinstance(array, StreamedArray):
                    array.save(file)
                else:
                    np.save(file, array, allow_pickle=False)
