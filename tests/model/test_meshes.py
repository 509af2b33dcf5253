"""A mesh has the centre of mass and inertia of the solid that it encloses, and collides piece by piece."""

import itertools
import runpy

import numpy as np
import pytest

from butfor.errors import InputError
from butfor.model.language.bodies import Body
from butfor.model.language.decorator import scene
from butfor.model.language.distributions import Uniform
from butfor.model.language.meshes import Mesh
from butfor.model.scene_json import scene_from_json, scene_to_json

QUADS = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
FACES = np.vstack([QUADS[:, [0, 1, 2]], QUADS[:, [0, 2, 3]]])
SLAB, POST = ((0, 0, 0), (3, 2, 1)), ((0, 0, 1), (1, 2, 4))


def corners(box):
    return np.array(list(itertools.product(*zip(*box, strict=True))), float)


def write_obj(path, boxes, faces=None):
    lines = []
    for place, box in enumerate(boxes):
        lines += [f"o piece{place}", *(f"v {x} {y} {z}" for x, y, z in corners(box))]
        lines += ["f " + " ".join(map(str, face + 1 + 8 * place)) for face in (faces[place] if faces else QUADS)]
    path.write_text("\n".join(lines))
    return path


def write_stl(path, box, binary):
    triangles = corners(box)[FACES]
    if binary:
        records = b"".join(bytes(12) + each.astype("<f4").tobytes() + bytes(2) for each in triangles)
        path.write_bytes(bytes(80) + len(triangles).to_bytes(4, "little") + records)
    else:
        loops = ("".join(f"vertex {x} {y} {z}\n" for x, y, z in each) for each in triangles)
        facets = "".join(f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
        path.write_text(f"solid box\n{facets}endsolid box\n")
    return path


def assert_solid(shape, boxes, densities=(1, 1)):
    """Compare with the boxes' closed forms, joined by the parallel-axis theorem."""
    sizes, middles = np.diff(boxes, axis=1)[:, 0], np.mean(boxes, axis=1)
    masses = sizes.prod(axis=1) * densities[: len(boxes)]
    center = masses @ middles / masses.sum()
    spread = sum(
        mass * (np.diag(size**2 / 12) + np.outer(middle - center, middle - center))
        for mass, size, middle in zip(masses, sizes, middles, strict=True)
    )
    np.testing.assert_allclose(shape.center, center, atol=1e-12)
    np.testing.assert_allclose(shape.inertia, (np.trace(spread) * np.eye(3) - spread) / masses.sum(), atol=1e-12)
    np.testing.assert_allclose(shape.volume, masses.sum())
    vertices = np.vstack([part.mesh.vertices for part in shape.parts])
    for found in ([vertices.min(axis=0), vertices.max(axis=0)], [shape.low, shape.high]):
        np.testing.assert_allclose(found, [np.min(boxes, (0, 1)), np.max(boxes, (0, 1))] - center, atol=1e-12)


@pytest.mark.parametrize("binary", [False, True])
def test_an_stl_box_has_a_boxs_inertia(tmp_path, binary):
    assert_solid(Mesh(write_stl(tmp_path / "box.STL", POST, binary)), [POST])


MIXED = np.vstack([FACES[:5, ::-1], FACES[5:]])


@pytest.mark.parametrize("faces", [None, [FACES, FACES[:, ::-1]], [MIXED, MIXED[:, ::-1]]])
def test_a_concave_mesh_keeps_its_pieces_however_they_are_wound(tmp_path, faces):
    shape = Mesh(write_obj(tmp_path / "step.obj", [SLAB, POST], faces))
    assert len(shape.parts) == 2
    assert_solid(shape, [SLAB, POST])


def test_a_cavity_has_no_mass(tmp_path):
    cavity = ((0.5, 0.5, 0.25), (1.5, 1, 0.75))
    file = write_obj(tmp_path / "a.obj", [SLAB, cavity], [FACES, FACES[:, ::-1]])
    assert_solid(Mesh(file, tolerance=1), [SLAB, cavity], (1, -1))


def test_a_surface_that_encloses_nothing_has_the_mass_of_its_hull(tmp_path):
    assert_solid(Mesh(write_obj(tmp_path / "open.obj", [SLAB], [QUADS[:-1]]), tolerance=1), [SLAB])


def test_scale_is_along_the_files_axes_and_up_turns_it(tmp_path):
    assert_solid(Mesh(write_obj(tmp_path / "a.obj", [SLAB]), scale=(1, 2, 5), up="y"), [((0, -5, 0), (3, 0, 4))])


def test_a_path_starts_at_the_authors_file(tmp_path):
    write_obj(tmp_path / "a.obj", [SLAB])
    (tmp_path / "mine.py").write_text("from butfor.model.language.meshes import Mesh\nshape = Mesh('a.obj')")
    assert_solid(runpy.run_path(str(tmp_path / "mine.py"))["shape"], [SLAB])


def test_a_scene_stores_triangles_by_digest_and_no_path(tmp_path):
    @scene
    def twins(s):
        s.a, s.b = (Body(Mesh(write_obj(tmp_path / name, [SLAB, POST]))) for name in ("a.obj", "b.obj"))

    written = twins()
    data = scene_to_json(written)
    assert len(written.meshes) == 2 and ".obj" not in str(data)
    assert scene_to_json(scene_from_json(data, written.meshes.__getitem__)) == data


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.obj", None, {}, "there is no file"),
        ("a.fbx", "", {}, "not an OBJ, STL, PLY"),
        ("a.dae", "<a/>", {}, "export it again"),
        ("a.glb", "glTF", {}, "export it again"),
        ("a.ply", "ply", {}, "export it again"),
        ("a.gltf", '{"extensionsRequired": ["KHR_draco_mesh_compression"]}', {}, "compressed with KHR_draco"),
        ("a.gltf", '{"extensionsRequired": ["KHR_mesh_quantization"]}', {}, "compressed with KHR_mesh"),
        ("a.gltf", '{"meshes": [{"primitives": [{"mode": 6}]}]}', {}, "triangle fans"),
        ("a.obj", "v 5e6 0 0\nv 5000001 0 0\nv 5e6 1 0\nf 1 2 3", {}, "far from its origin"),
        ("a.obj", "", {"tolerance": 2}, "share of the mesh's size"),
        ("a.obj", "", {}, "export it again"),
        ("a.stl", "some words", {}, "export it again"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nf 1 2 9", {}, "export it again"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3", {}, "export it again"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4", {}, "is flat"),
        ("a.obj", "", {"scale": 0}, "above zero"),
        ("a.obj", "", {"scale": "mm"}, "above zero"),
        ("a.obj", "", {"scale": Uniform(1, 2)}, "same scale in every episode"),
        ("a.obj", "", {"up": "x"}, "up must be"),
    ],
)
def test_an_unusable_mesh_is_refused(tmp_path, name, text, options, message):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Mesh(tmp_path / name, **options)
