"""The meshes that a dataset's scene uses. Each is a file named by a digest of its numbers, so no path is stored."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from butfor.datasets.storage.folder import ASSETS, replacing
from butfor.errors import InputError, RunError
from butfor.model.scene import mesh_digest
from butfor.model.world import Triangles


def write_meshes(folder: Path, meshes: Mapping[str, Triangles]) -> None:
    """Write those of the meshes, given by digest, that the folder lacks or holds damaged."""
    for digest, mesh in meshes.items():
        path = _mesh_path(folder, digest)
        if _intact_mesh(path, digest) is None:
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as temporary, temporary.open("wb") as file:
                np.savez(file, vertices=mesh.vertices, faces=mesh.faces)


def read_mesh(folder: Path, digest: str) -> Triangles:
    path = _mesh_path(folder, digest)
    mesh = _intact_mesh(path, digest)
    if mesh is None:
        raise RunError(f"the mesh {path} is missing or damaged; run the command that generated the dataset again")
    return mesh


def _mesh_path(folder: Path, digest: str) -> Path:
    if not re.fullmatch("[0-9a-f]{32}", digest):
        raise InputError(f"the stored scene names a mesh {digest[:50]!r}, which is no digest")
    return folder / ASSETS / f"{digest}.npz"


def _intact_mesh(path: Path, digest: str) -> Triangles | None:
    """The mesh in a file, or None unless it can be read and has this digest."""
    try:
        with np.load(path) as stored:
            mesh = Triangles(stored["vertices"], stored["faces"])
        return mesh if mesh_digest(mesh) == digest else None
    except Exception:  # A damaged archive fails in the zip reader or in NumPy's parser, in a dozen different ways.
        return None
