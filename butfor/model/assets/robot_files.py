"""URDF and MJCF files, read by MuJoCo's parser into a compiled model."""

import copy
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.assets.meshes import MESH_SUFFIXES, convex_pieces, read_surface, triangles
from butfor.model.limits import LIMITS, require_within
from butfor.model.world import Triangles

LEAST_MASS = 1e-6
"""Kilograms. A link without mass, such as a tool frame, gets this much, because every body must have some."""


@dataclass(frozen=True)
class RobotFile:
    model: Any
    is_urdf: bool


def read_robot_file(file: Path) -> RobotFile:
    require_within(file.stat().st_size, LIMITS.asset_bytes, f"bytes in {file}")
    try:
        root = ElementTree.fromstring(file.read_bytes().strip(b"\0 \t\r\n"))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"it is not URDF or MJCF, because it is not XML: {error}") from None
    if root.tag not in ("robot", "mujoco"):
        raise InputError(f"it starts with <{root.tag}>, but URDF starts with <robot> and MJCF with <mujoco>")
    if any("xacro" in element.tag for element in root.iter()):
        raise InputError("it holds xacro macros; expand them into plain URDF first, with the xacro command")
    try:
        if root.tag == "robot":
            return RobotFile(_urdf_model(root, file), True)
        return RobotFile(_compile(mujoco.MjSpec.from_file(str(file))), False)
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        # A URDF's lines have moved by the time that MuJoCo sees them.
        cause = re.sub(r", line \d+", "", str(error)) if root.tag == "robot" else str(error)
        raise InputError(f"it is malformed: {' '.join(cause.split())}") from None


def _compile(spec: Any) -> Any:
    require_within(len(spec.bodies) - 1, LIMITS.bodies, "links")
    spec.compiler.fusestatic = spec.compiler.alignfree = False
    spec.compiler.boundmass = max(spec.compiler.boundmass, LEAST_MASS)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, LEAST_MASS * 1e-6)
    return spec.compile()


def _urdf_model(root: Element, file: Path) -> Any:
    """A link whose stated inertia is impossible keeps its mass and centre, and takes its inertia from its shapes."""
    stated = _drop_impossible_inertias(root)
    model = _compile(_urdf_spec(root, file))
    for name, (mass, center) in stated.items():
        if body := model.body(name).id:
            model.body_inertia[body] *= mass / model.body_mass[body]
            model.body_mass[body], model.body_ipos[body], model.body_sameframe[body] = mass, center, 0
    return model


def _urdf_spec(root: Element, file: Path) -> Any:
    """Meshes are read here, since MuJoCo reads neither package paths nor a collision mesh's separate pieces."""
    extension = root.find("mujoco/compiler")
    folder = file.parent / (extension.get("meshdir", "") if extension is not None else "")
    surfaces: dict[str, Triangles] = {}
    for link in root.findall("link"):
        for shape in link.findall("*/geometry/mesh/../.."):
            link.remove(shape)
            for piece in _pieces(shape, folder):
                name = f"surface{len(surfaces)}"
                surfaces[name] = piece
                link.append(twin := copy.deepcopy(shape))
                twin.attrib.clear()
                twin.findall("geometry/mesh")[0].attrib = {"filename": f"{name}.obj"}
    for old in root.findall("mujoco"):
        root.remove(old)
    ElementTree.SubElement(ElementTree.SubElement(root, "mujoco"), "compiler", discardvisual="false")
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    colliding = {geom.meshname for geom in spec.geoms if geom.contype}
    for mesh in spec.meshes:
        surface = surfaces[mesh.name]
        mesh.file, mesh.uservert, mesh.userface = "", surface.vertices.ravel(), surface.faces.ravel()
        mesh.inertia = getattr(
            mujoco.mjtMeshInertia, f"mjMESH_INERTIA_{'CONVEX' if mesh.name in colliding else 'SHELL'}"
        )
    spec.compiler.inertiagrouprange = (0, 0)
    return spec


def _pieces(shape: Element, folder: Path) -> list[Triangles]:
    """A visual mesh that is missing or in another format is left out, and its link shows its collision shapes."""
    mesh = shape.findall("geometry/mesh")[0]
    name, scale = mesh.get("filename", ""), np.array(mesh.get("scale", "1 1 1").split(), float)
    file, transform = _find(name, folder), np.eye(3) * scale
    if shape.tag == "visual":
        if file is None or file.suffix.lower() not in MESH_SUFFIXES:
            return []
        surface = read_surface(file, transform)
        return [triangles(surface.vertices, surface.faces)] if len(surface.vertices) >= 4 else []
    if file is None:
        raise InputError(f"its mesh {name} is not in {folder} or a folder above that")
    return [triangles(piece.vertices, piece.faces) for piece in convex_pieces(read_surface(file, transform), file)]


def _find(name: str, folder: Path) -> Path | None:
    """A package is a folder at or above the file. Its name in the path may be stale, as after a download."""
    package = name.removeprefix("package://")
    tails = [package, package.partition("/")[2]] if package != name else [name.removeprefix("file://")]
    places = (place / tail for tail in tails for place in (folder, *folder.resolve().parents))
    return next((place for place in places if place.is_file()), None)


def _drop_impossible_inertias(root: Element) -> dict[str, tuple[float, Floats]]:
    dropped = {}
    for link in root.findall("link"):
        for inertial in link.findall("inertial"):
            stated = {key: text for part in inertial for key, text in part.attrib.items()}
            entries = [[stated.get(f"i{min(row, column)}{max(row, column)}", 0) for column in "xyz"] for row in "xyz"]
            least, middle, most = np.linalg.eigvalsh(np.array(entries, float))
            mass = float(stated.get("value", 0))
            if not (mass > 0 and least > 0 and least + middle >= most):
                link.remove(inertial)
                dropped[link.get("name", "")] = (
                    max(mass, LEAST_MASS),
                    np.array(stated.get("xyz", "0 0 0").split(), float),
                )
    return dropped
