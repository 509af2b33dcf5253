"""Writes an export's folder, and its JSON and NumPy files."""

import json
import os
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from butfor.datasets.folder import replacing
from butfor.errors import InputError, RunError


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder to fill, which becomes `path` when the block succeeds. Nothing is ever replaced."""
    try:
        _require_free(path)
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
                    with written.open("rb") as file:
                        os.fsync(file)
                _require_free(path)
            except BaseException:
                shutil.rmtree(temporary)
                raise
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise RunError(f"cannot write {path}: {reason}; make room, or choose another folder") from None


def _require_free(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists, and an export needs a new or empty folder; choose another, or delete it")


def write_json(path: Path, data: Any) -> None:
    path.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class Stream:
    """An array that comes in pieces along its first axis."""

    shape: tuple[int, ...]
    dtype: DTypeLike
    pieces: Iterable[NDArray[Any]]


def write_npz(path: Path, arrays: Mapping[str, Stream | ArrayLike]) -> None:
    """As `np.savez_compressed`, without holding a stream in memory."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                if not isinstance(array, Stream):
                    np.save(file, array, allow_pickle=False)
                    continue
                header = {"descr": np.dtype(array.dtype).str, "fortran_order": False, "shape": array.shape}
                np.lib.format.write_array_header_1_0(file, header)
                for piece in array.pieces:
                    file.write(np.asarray(piece, array.dtype).tobytes())
