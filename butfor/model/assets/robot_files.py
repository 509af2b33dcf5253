"""URDF and MJCF files, read by MuJoCo's parser into a compiled model."""

import copy
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from trimesh import Trimesh

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.model.assets.mesh_files import READERS, read_mesh_file
from butfor.model.assets.numbers import as_triangles
from butfor.model.assets.surfaces import FEWEST_VERTICES, shells_of, welded
from butfor.model.limits import LIMITS, require_within
from butfor.model.world import Triangles

LEAST_MASS = 1e-6
"""Kilograms. A link without mass, such as a tool frame, gets this much, because every body must have some."""

_LEAST_INERTIA = LEAST_MASS * 1e-6
"""kg m^2: that of the least mass a millimetre from its centre."""

_URDF_COLLISION_GROUP = 0
URDF_VISUAL_GROUP = 1
"""The geom group in which MuJoCo puts a URDF's visual shapes."""


@dataclass(frozen=True)
class RobotFile:
    model: mujoco.MjModel
    is_urdf: bool


class _StatedMass(NamedTuple):
    mass: float
    center: Floats


def read_robot_file(file: Path) -> RobotFile:
    """Compile a file. Messages call it "it", for the caller to name."""
    root = _read_xml(file)
    is_urdf = root.tag == "robot"
    try:
        model = _urdf_model(root, file) if is_urdf else _compile(mujoco.MjSpec.from_file(str(file)))
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        # A URDF's lines have moved by the time that MuJoCo sees them.
        cause = re.sub(r", line \d+", "", str(error)) if is_urdf else str(error)
        raise InputError(f"it is malformed: {' '.join(cause.split())}") from None
    return RobotFile(model, is_urdf)


def _read_xml(file: Path) -> Element:
    require_within(file.stat().st_size, LIMITS.asset_bytes, f"bytes in {file}")
    try:
        root = ElementTree.fromstring(file.read_bytes().strip(b"\0 \t\r\n"))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"it is not URDF or MJCF, because it is not XML: {error}") from None
    if root.tag not in ("robot", "mujoco"):
        raise InputError(f"it starts with <{root.tag}>, but URDF starts with <robot> and MJCF with <mujoco>")
    if any("xacro" in element.tag for element in root.iter()):
        raise InputError("it holds xacro macros; expand them into plain URDF first, with the xacro command")
    return root


def _compile(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a model in which every link of the file is a body of its own, in its own frame, with some mass."""
    _world, *links = spec.bodies
    require_within(len(links), LIMITS.bodies, "links")
    spec.compiler.fusestatic = False
    spec.compiler.alignfree = False
    spec.compiler.boundmass = max(spec.compiler.boundmass, LEAST_MASS)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, _LEAST_INERTIA)
    return spec.compile()


def _urdf_model(root: Element, file: Path) -> mujoco.MjModel:
    """Compile a URDF. A link whose stated inertia is impossible keeps its mass and centre, with its shapes' inertia."""
    stated = _drop_impossible_inertias(root)
    model = _compile(_urdf_spec(root, file))
    for name, (mass, center) in stated.items():
        body = model.body(name).id
        if body != 0:  # A link called "world" is MuJoCo's own first body.
            model.body_inertia[body] *= mass / model.body_mass[body]
            model.body_mass[body] = mass
            model.body_ipos[body] = center
            model.body_sameframe[body] = 0
    return model


def _urdf_spec(root: Element, file: Path) -> mujoco.MjSpec:
    """Parse a URDF. Its meshes are read here, since MuJoCo reads neither package paths nor a mesh's separate pieces."""
    compiler = root.find("mujoco/compiler")
    mesh_folder = file.parent if compiler is None else file.parent / compiler.get("meshdir", "")
    surfaces = _replace_meshes(root, mesh_folder)
    for extension in root.findall("mujoco"):
        root.remove(extension)
    ElementTree.SubElement(ElementTree.SubElement(root, "mujoco"), "compiler", discardvisual="false")

    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    colliding = {geom.meshname for geom in spec.geoms if geom.contype}
    for mesh in spec.meshes:
        mesh.file = ""
        mesh.uservert = surfaces[mesh.name].vertices.ravel()
        mesh.userface = surfaces[mesh.name].faces.ravel()
        if mesh.name in colliding:
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
        else:
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    spec.compiler.inertiagrouprange = (_URDF_COLLISION_GROUP, _URDF_COLLISION_GROUP)
    return spec


def _replace_meshes(root: Element, folder: Path) -> dict[str, Triangles]:
    """Give each piece of each mesh a <visual> or <collision> of its own, and return the pieces by their new names."""
    surfaces: dict[str, Triangles] = {}
    for link in root.findall("link"):
        for shape in link.findall("*/geometry/mesh/../.."):
            link.remove(shape)
            for piece in _pieces(shape, folder):
                name = f"surface{len(surfaces)}"
                surfaces[name] = piece
                replacement = copy.deepcopy(shape)
                replacement.attrib.clear()
                _mesh_element(replacement).attrib = {"filename": f"{name}.obj"}
                link.append(replacement)
    return surfaces


def _mesh_element(shape: Element) -> Element:
    return shape.findall("geometry/mesh")[0]


def _pieces(shape: Element, folder: Path) -> list[Triangles]:
    """Return the surfaces of a <visual> or a <collision>.

    A visual mesh that is missing or in another format is left out, so that its link shows its collision shapes.
    """
    mesh = _mesh_element(shape)
    name = mesh.get("filename", "")
    scale = _numbers(mesh.get("scale", "1 1 1"))
    if len(scale) not in (1, 3):
        raise InputError(f"the scale of its mesh {name} has {len(scale)} numbers; give three")
    file = _find_mesh(name, folder)
    if shape.tag == "visual":
        if file is None or file.suffix.lower() not in READERS:
            return []
        surface = _read_surface(file, scale)
        return [as_triangles(surface.vertices, surface.faces)] if len(surface.vertices) >= FEWEST_VERTICES else []
    if file is None:
        raise InputError(f"its mesh {name} is not in {folder} or a folder above that")
    return [as_triangles(shell.vertices, shell.faces) for shell in shells_of(_read_surface(file, scale), file)]


def _read_surface(file: Path, scale: Floats) -> Trimesh:
    """A URDF means its meshes in their own axes, whichever of those a file calls up."""
    return welded(read_mesh_file(file).corners * scale)


def _find_mesh(name: str, folder: Path) -> Path | None:
    """Return the file that a URDF names, from `folder` or the nearest folder above that has it."""
    if name.startswith("package://"):
        with_package = name.removeprefix("package://")
        # The package's folder may have another name, as it has after a download.
        _package, _, within_package = with_package.partition("/")
        paths = [with_package, within_package]
    else:
        paths = [name.removeprefix("file://")]
    for path in paths:
        for start in (folder, *folder.resolve().parents):
            if (start / path).is_file():
                return start / path
    return None


def _drop_impossible_inertias(root: Element) -> dict[str, _StatedMass]:
    """Remove each <inertial> that no real body has, and return what else those stated, by link."""
    dropped = {}
    for link in root.findall("link"):
        for inertial in link.findall("inertial"):
            stated = {key: text for element in inertial for key, text in element.attrib.items()}
            tensor_keys = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))
            entries = [stated.get(key, 0) for row in tensor_keys for key in row]
            least, middle, greatest = np.linalg.eigvalsh(np.array(entries, float).reshape(3, 3))
            mass = float(stated.get("value", 0))
            if not (mass > 0 and least > 0 and least + middle >= greatest):
                link.remove(inertial)
                center = _numbers(stated.get("xyz", "0 0 0"))
                dropped[link.get("name", "")] = _StatedMass(max(mass, LEAST_MASS), center)
    return dropped


def _numbers(text: str) -> Floats:
    return np.array(text.split(), float)
