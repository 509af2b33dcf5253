"""Reads the triangles of OBJ, STL, PLY, glTF and COLLADA files, with their node transforms and units applied.

Assimp reads the formats that may hold concave polygons, and trimesh reads the others.
"""

import io
import json
import re
import struct
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import assimp_py
import charset_normalizer
import numpy as np
import trimesh

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.limits import LIMITS, require_within

UpAxis = Literal["x", "y", "z"]

OBJ_COMMENT = re.compile(r"#.*")
OBJ_GEOMETRY = re.compile(r"^[ \t]*(v(?:[ \t]+\S+){1,3}|f[ \t].*)", re.MULTILINE)
"""A face, or a vertex without the colour that may follow its coordinates."""

OBJ_CORNER_ATTRIBUTES = re.compile(r"/\S*")
OBJ_EDGE_AS_FACE = re.compile(r"^f[ \t]+\S+[ \t]+\S+[ \t]*$", re.MULTILINE)
PLY_FACE_COUNT = re.compile(rb"element\s+face\s+(\d+)")
STL_HEADER_BYTES = 84
STL_TRIANGLE_BYTES = 50
GLB_FIRST_CHUNK = 12
GLB_CHUNK_HEADER_BYTES = 8
GLTF_TRIANGLE_FAN = 6
FLOAT32_DIGITS = 7

FARTHEST_ORIGIN = 1e4
"""In sizes of the mesh. From there, single precision still resolves a thousandth of its size."""

COLLADA_WITHOUT_SURFACE = ("lines", "linestrips", "instance_light", "instance_camera", "bind_material")
COLLADA_LIBRARIES_USED = ("geometries", "controllers", "nodes", "visual_scenes")


@dataclass(frozen=True)
class MeshFile:
    """What a mesh file draws.

    Attributes:
        corners: [F, 3, 3], the corners of each triangle in the file's order and axes, in metres if it has units.
        up: The vertical axis that the file or its format states, or None.
    """

    corners: Floats
    up: UpAxis | None = None


def read_mesh_file(file: Path) -> MeshFile:
    """Return a file's triangles, or refuse it with the reason."""
    suffix = file.suffix.lower()
    if suffix not in READERS:
        raise InputError(f"{file} is not an OBJ, STL, PLY, glTF, GLB or DAE file; export it as one")
    require_within(file.stat().st_size, LIMITS.asset_bytes, f"bytes in {file}")
    try:
        # trimesh warns about materials, which are not used.
        with warnings.catch_warnings(action="ignore"):
            mesh = READERS[suffix](file)
    except Exception as error:
        raise InputError(f"{file} cannot be read as a mesh ({error}); export it again") from error
    if not len(mesh.corners) or not np.isfinite(mesh.corners).all():
        raise InputError(f"{file} holds no triangles, or has corners that are not finite; export it again")
    require_within(len(mesh.corners), LIMITS.triangles, f"triangles in {file}")
    size = np.ptp(mesh.corners, axis=(0, 1)).max()
    if np.abs(mesh.corners).max() > FARTHEST_ORIGIN * size:
        raise InputError(f"{file} lies so far from its origin that rounding spoils its shape; move it to the origin")
    return mesh


def _read_obj(file: Path) -> MeshFile:
    """Only vertices and faces reach Assimp, whose bindings fail on loose edges and on names that are not UTF-8."""
    text = str(charset_normalizer.from_path(file).best() or "")
    text = OBJ_COMMENT.sub("", "\n".join(text.splitlines())).replace("\\\n", " ")
    geometry = "\n".join(OBJ_GEOMETRY.findall(text))
    geometry = OBJ_CORNER_ATTRIBUTES.sub("", geometry)
    geometry = OBJ_EDGE_AS_FACE.sub("", geometry)
    return MeshFile(_read_with_assimp(f"{geometry}\n".encode(), ".obj"))


def _read_collada(file: Path) -> MeshFile:
    """Only surfaces reach Assimp, as for OBJ. It is told that y is up, so that it turns nothing."""
    root = ElementTree.fromstring(file.read_bytes())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if _bears_on_surface(child.tag)]
    axes: dict[str, UpAxis] = {"X_UP": "x", "Y_UP": "y", "Z_UP": "z"}
    up = axes[(root.findtext("asset/up_axis") or "Y_UP").strip()]
    for element in root.iter("up_axis"):
        element.text = "Y_UP"
    return MeshFile(_read_with_assimp(ElementTree.tostring(root), ".dae"), up)


def _bears_on_surface(tag: str) -> bool:
    if tag.startswith("library_"):
        return tag.removeprefix("library_") in COLLADA_LIBRARIES_USED
    return tag not in COLLADA_WITHOUT_SURFACE


def _read_stl(file: Path) -> MeshFile:
    """Some exporters pad a binary file, so it is cut to the length that its header states.

    In a text file, the bytes that would hold that length state one of gigabytes.
    """
    data = file.read_bytes()
    count = int.from_bytes(data[STL_HEADER_BYTES - 4 : STL_HEADER_BYTES], "little")
    stated = data[: STL_HEADER_BYTES + count * STL_TRIANGLE_BYTES]
    return MeshFile(np.array(trimesh.load_mesh(io.BytesIO(stated), "stl", process=False).triangles))


def _read_ply(file: Path) -> MeshFile:
    """trimesh cuts concave polygons wrongly, but Assimp crashes on a damaged file. So trimesh reads it first."""
    data = file.read_bytes()
    corners = np.array(trimesh.load_mesh(io.BytesIO(data), "ply", process=False, skip_materials=True).triangles)
    stated = PLY_FACE_COUNT.search(data)
    faces = int(stated[1]) if stated else 0
    if len(corners) < faces:
        raise ValueError("it is cut short")
    has_polygons = len(corners) > faces
    return MeshFile(_read_with_assimp(data, ".ply") if has_polygons else corners)


def _read_gltf(file: Path) -> MeshFile:
    """What trimesh would leave out in silence is refused."""
    description = _gltf_description(file.read_bytes())
    for extension in description.get("extensionsRequired", ()):
        if extension.endswith(("_compression", "_quantization")):
            raise ValueError(f"it is compressed with {extension}")
    for mesh in description.get("meshes", ()):
        if any(primitive.get("mode") == GLTF_TRIANGLE_FAN for primitive in mesh["primitives"]):
            raise ValueError("it holds triangle fans")
    return MeshFile(np.array(trimesh.load_mesh(file, process=False, skip_materials=True).triangles), "y")


def _gltf_description(data: bytes) -> dict[str, Any]:
    """Return the JSON of a text file, or that in the first chunk of a binary one."""
    if data.startswith(b"glTF"):
        (length,) = struct.unpack_from("<I", data, GLB_FIRST_CHUNK)
        start = GLB_FIRST_CHUNK + GLB_CHUNK_HEADER_BYTES
        data = data[start : start + length]
    description: dict[str, Any] = json.loads(data)
    return description


def _read_with_assimp(contents: bytes, suffix: str) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"mesh{suffix}")
        path.write_bytes(contents)
        try:
            scene = assimp_py.import_file(str(path), assimp_py.Process_Triangulate)
        except RuntimeError as error:
            raise ValueError(str(error).rpartition(f"{path}': ")[2] or "it draws nothing") from error
    return np.concatenate([np.zeros((0, 3, 3)), *_placed_triangles(scene, scene.root_node, np.eye(4))])


def _placed_triangles(scene: assimp_py.Scene, node: assimp_py.Node, above: Floats) -> Iterator[Floats]:
    """Yield the corners of each mesh at or below a node. `above` is the 4x4 transform of the node's parent."""
    transform = above @ _as_written(np.array(node.transformation))
    for index in node.mesh_indices or ():
        mesh = scene.meshes[index]
        vertices = _as_written(np.array(mesh.vertices, np.float64).reshape(-1, 3))
        yield trimesh.transform_points(vertices, transform)[np.array(mesh.indices).reshape(-1, 3)]
    for child in node.children or ():
        yield from _placed_triangles(scene, child, transform)


def _as_written(numbers: Floats) -> Floats:
    """Return the decimals that Assimp's single-precision numbers stand for, so that 0.1 is not 0.100000001."""
    magnitude = np.floor(np.log10(np.where(numbers == 0, 1.0, np.abs(numbers))))
    shift = 10.0 ** np.clip(FLOAT32_DIGITS - 1 - magnitude, 0, 22)
    rounded: Floats = np.round(numbers * shift) / shift
    return rounded


READERS: dict[str, Callable[[Path], MeshFile]] = {
    ".obj": _read_obj,
    ".stl": _read_stl,
    ".ply": _read_ply,
    ".gltf": _read_gltf,
    ".glb": _read_gltf,
    ".dae": _read_collada,
}
