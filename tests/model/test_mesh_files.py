"""A mesh file gives the same solid however its exporter wrote it."""

import re

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor import InputError, Mesh
from butfor.model.assets.mesh_files import read_mesh_file
from tests.model.test_meshes import FACES, POST, QUADS, SLAB, assert_solid, corners, write_obj, write_stl

RESAVED = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: f"# créé par l'exportateur\no pièce\n{text}".encode("latin-1"),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "indented": lambda text: text.replace("\n", "\n  ").encode(),
    "comments": lambda text: text.replace("\n", " # note\n").encode(),
    "a comment that ends in a backslash": lambda text: text.replace("\nv", "\n# C:\\models\\\nv").encode(),
    "vertex colours": lambda text: re.sub(r"(?m)^(v .*)$", r"\1 0.5 0.5 0.5 1", text).encode(),
    "continued": lambda text: text.replace("f ", "f \\\n").encode(),
    "loose edges": lambda text: f"{text}\nv 9 9 9\nl 1 17\nf 2 17\np 17\n".encode(),
    "missing materials": lambda text: f"mtllib gone.mtl\n{text}".replace("\nf", "\nusemtl red\nf").encode(),
    "no object names": lambda text: text.replace("o piece", "# piece").encode(),
}


@pytest.mark.parametrize("way", RESAVED)
def test_an_obj_is_the_same_however_it_is_saved(tmp_path, way):
    file = write_obj(tmp_path / "a.obj", [SLAB, POST])
    file.write_bytes(RESAVED[way](file.read_text()))
    shape = Mesh(file)
    assert len(shape.parts) == 2
    assert_solid(shape, [SLAB, POST])


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    relative=st.lists(st.booleans(), min_size=1, max_size=4),
    attributes=st.sampled_from(["", "/1", "//1", "/1/1", "/-1/-1"]),
)
def test_every_object_is_read_whichever_way_its_indices_count(tmp_path_factory, relative, attributes):
    boxes = [((2 * place, 0, 0), (2 * place + 1, 0.1, 0.3)) for place in range(len(relative))]
    lines = ["vt 0 0", "vn 0 0 1"]
    for place, box in enumerate(boxes):
        first = -8 if relative[place] else 1 + 8 * place
        lines += [f"v {x} {y} {z}" for x, y, z in corners(box)]
        lines += ["f " + " ".join(f"{first + corner}{attributes}" for corner in quad) for quad in QUADS]
    file = tmp_path_factory.mktemp("obj") / "a.obj"
    file.write_text("\n".join(lines))
    assert_solid(Mesh(file), boxes, densities=(1,) * len(boxes))


def test_a_concave_polygon_is_cut_into_triangles_that_stay_inside_it(tmp_path):
    letter_u = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
    (tmp_path / "u.obj").write_text("".join(f"v {x} {y} 0\n" for x, y in letter_u) + "f 1 2 3 4 5 6 7 8\n")
    assert trimesh.triangles.area(read_mesh_file(tmp_path / "u.obj").corners).sum() == pytest.approx(7)


def test_a_ply_may_mix_concave_polygons_with_triangles(tmp_path):
    points = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3), (0, -2)]
    header = "ply\nformat ascii 1.0\nelement vertex 9\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    header += "element face 2\nproperty list uchar int vertex_indices\nend_header\n"
    vertices = "".join(f"{x} {y} 0\n" for x, y in points)
    (tmp_path / "u.ply").write_text(f"{header}{vertices}8 0 1 2 3 4 5 6 7\n3 0 8 1\n")
    assert trimesh.triangles.area(read_mesh_file(tmp_path / "u.ply").corners).sum() == pytest.approx(7 + 3)


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_ply_that_is_cut_short_is_refused(tmp_path, encoding, share):
    data = trimesh.creation.icosphere(1).export(file_type="ply", encoding=encoding)
    (tmp_path / "a.ply").write_bytes(data[: int(len(data) * share)])
    with pytest.raises(InputError, match="export it again"):
        Mesh(tmp_path / "a.ply")


@pytest.mark.parametrize("header", [b"", b"solid from a binary exporter", "créé".encode("latin-1")])
@pytest.mark.parametrize("padding", [b"", b"\0\0", b"\xff" * 100])
def test_a_binary_stl_may_have_any_header_and_padding(tmp_path, header, padding):
    file = write_stl(tmp_path / "a.stl", POST, binary=True)
    file.write_bytes(header + file.read_bytes()[len(header) :] + padding)
    assert_solid(Mesh(file), [POST])


@pytest.mark.parametrize("suffix", [".stl", ".ply"])
def test_pieces_that_touch_stay_apart_in_a_file_that_does_not_name_them(tmp_path, suffix):
    boxes = [SLAB, ((3, 0, 0), (4, 2, 1))]
    trimesh.util.concatenate([trimesh.Trimesh(corners(box), FACES) for box in boxes]).export(tmp_path / f"a{suffix}")
    shape = Mesh(tmp_path / f"a{suffix}")
    assert len(shape.parts) == 2
    assert_solid(shape, boxes)


def test_faces_that_are_written_twice_to_show_both_sides_count_once(tmp_path):
    assert_solid(Mesh(write_obj(tmp_path / "a.obj", [SLAB], [np.vstack([FACES, FACES[:, ::-1]])])), [SLAB])


def test_a_small_hole_leaves_the_mass_where_it_is(tmp_path):
    ring = trimesh.creation.torus(1, 0.2)
    trimesh.Trimesh(ring.vertices, ring.faces[1:]).export(tmp_path / "scan.ply")
    assert Mesh(tmp_path / "scan.ply", tolerance=1).volume == pytest.approx(ring.volume, rel=0.02)


@pytest.mark.parametrize("suffix", [".glb", ".gltf"])
def test_gltf_nodes_are_placed_and_y_is_up(tmp_path, suffix):
    scene = trimesh.Scene()
    scene.graph.update("above", matrix=np.diag([1.0, 2.0, 1.0, 1.0]))
    lift = trimesh.transformations.translation_matrix((0, 1, 0))
    scene.add_geometry(trimesh.Trimesh(corners(SLAB), FACES), parent_node_name="above", transform=lift)
    scene.export(tmp_path / f"a{suffix}")
    assert_solid(Mesh(tmp_path / f"a{suffix}"), [((0, -1, 2), (3, 0, 6))])
    assert_solid(Mesh(tmp_path / f"a{suffix}", up="z"), [((0, 2, 0), (3, 6, 1))])


def write_dae(path, box, up):
    """A box in centimetres with its outline, placed twice, as SketchUp writes one."""
    numbers = " ".join(map(str, 100 * corners(box).ravel()))
    quads = " ".join(map(str, QUADS.ravel()))
    vertices = '<input semantic="VERTEX" source="#v" offset="0"/>'
    path.write_bytes(
        f"""<?xml version="1.0" encoding="ISO-8859-1"?>
        <COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
        <asset><unit meter="0.01"/><up_axis>{up}</up_axis></asset>
        <library_geometries><geometry id="g" name="pièce"><mesh>
          <source id="p"><float_array id="a" count="24">{numbers}</float_array><technique_common>
            <accessor source="#a" count="8" stride="3">
              <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
            </accessor></technique_common></source>
          <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
          <polylist count="6">{vertices}<vcount>4 4 4 4 4 4</vcount><p>{quads}</p></polylist>
          <lines count="1">{vertices}<p>0 1</p></lines>
        </mesh></geometry></library_geometries>
        <library_visual_scenes><visual_scene id="s">
          <node><instance_geometry url="#g"/></node>
          <node><translate>400 0 0</translate><instance_geometry url="#g"/></node>
        </visual_scene></library_visual_scenes>
        <scene><instance_visual_scene url="#s"/></scene></COLLADA>""".encode("latin-1")
    )
    return path


@pytest.mark.parametrize(
    ("up", "boxes"),
    [
        ("Z_UP", [SLAB, ((4, 0, 0), (7, 2, 1))]),
        ("Y_UP", [((0, -1, 0), (3, 0, 2)), ((4, -1, 0), (7, 0, 2))]),
        ("X_UP", [((-2, -1, 0), (0, 0, 3)), ((-2, -1, 4), (0, 0, 7))]),
    ],
)
def test_a_dae_has_its_units_its_nodes_and_its_up_axis(tmp_path, up, boxes):
    assert_solid(Mesh(write_dae(tmp_path / "a.dae", SLAB, up)), boxes)
