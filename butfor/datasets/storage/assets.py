"""The meshes that a dataset's scene uses. Each is a file named by a digest of its numbers, so no path is stored."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from butfor.datasets.storage.folder import ASSETS, replacing
from butfor.errors import InputError, RunError
from butfor.model.scene import mesh_digest
from butfor.model.world import Triangles


def write_meshes(folder: Path, meshes: Mapping[str, Triangles]) -> None:
    """Write those that are missing or damaged."""
    for digest, mesh in meshes.items():
        with suppress(RunError):
            read_mesh(folder, digest)
            continue
        (folder / ASSETS).mkdir(exist_ok=True)
        with replacing(folder / ASSETS / f"{digest}.npz") as temporary, temporary.open("wb") as file:
            np.savez(file, vertices=mesh.vertices, faces=mesh.faces)


def read_mesh(folder: Path, digest: str) -> Triangles:
    if not re.fullmatch("[0-9a-f]{32}", digest):
        raise InputError(f"the stored scene names a mesh {digest[:50]!r}, which is no digest")
    path = folder / ASSETS / f"{digest}.npz"
    try:
        with np.load(path) as stored:
            mesh = Triangles(stored["vertices"], stored["faces"])
        if mesh_digest(mesh) == digest:
            return mesh
    except Exception:  # A damaged archive fails in the zip reader or in NumPy's parser, in a dozen different ways.
        pass
    raise RunError(f"the mesh {path} is missing or damaged; run the command that generated the dataset again")
