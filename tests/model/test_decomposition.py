"""A concave mesh collides as it is drawn, from pieces that are made once and that every part of a job shares."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

import butfor
from butfor import Body, InputError, Mesh, Plane, Sphere, final, scene
from butfor.model.assets import decomposition
from tests.jobs.datasets import QUIET, arrays, assert_same
from tests.running import ENGINES, run

RADIUS, WALL, HEIGHT = 0.06, 0.01, 0.1
BALL = 0.02


@pytest.fixture(scope="module")
def cup_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cup")
    profile = [(0, 0), (RADIUS, 0), (RADIUS, HEIGHT), (RADIUS - WALL, HEIGHT), (RADIUS - WALL, WALL), (0, WALL)]
    trimesh.creation.revolve(profile, sections=6).export(folder / "cup.stl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        Mesh(folder / "cup.stl")
        yield folder / "cup.stl"


def ball_in(cup, fixed=False):
    @scene(duration=1.0)
    def dropped(s):
        s.floor = Body(Plane())
        s.cup = Body(cup, position=(0, 0, -cup.low[2]), fixed=fixed)
        s.ball = Body(Sphere(BALL), mass=0.05, position=(butfor.Uniform(-0.01, 0.01), 0, 0.2))
        s.height = final(s.ball.position.z)

    return dropped


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("fixed", [False, True])
def test_a_ball_rests_on_the_bottom_of_a_cup(cup_file, engine, fixed):
    groups = run(ball_in(Mesh(cup_file), fixed), engine=engine)
    assert groups["observational/valid"].all()
    assert groups["observational/variables/height"] == pytest.approx(WALL + BALL, abs=0.02 * 2 * RADIUS)


def test_the_pieces_fill_the_wall_and_leave_the_hollow(cup_file):
    cup = Mesh(cup_file)
    points = np.random.default_rng(0).uniform((-RADIUS, -RADIUS, 0), (RADIUS, RADIUS, HEIGHT), (20_000, 3))
    inside = np.zeros(len(points), bool)
    for piece in cup.parts[0].pieces:
        planes = ConvexHull(piece.vertices + cup.center).equations
        # CoACD leaves cuts about a millionth of the size wide.
        inside |= (points @ planes[:, :3].T + planes[:, 3] <= 1e-6).all(axis=1)

    normals = np.radians(np.arange(30, 360, 60))
    from_axis = (points[:, :2] @ [np.cos(normals), np.sin(normals)]).max(axis=1)
    into_hollow = np.minimum((RADIUS - WALL) * np.cos(np.pi / 6) - from_axis, points[:, 2] - WALL)
    beyond_wall = from_axis - RADIUS * np.cos(np.pi / 6)
    clearance = np.maximum(into_hollow, beyond_wall)
    assert not inside[clearance > 0.02 * 2 * RADIUS].any()
    assert inside[clearance < -1e-4].all()


def test_pieces_are_made_once_for_every_scale(cup_file, monkeypatch):
    monkeypatch.delattr(decomposition, "run_coacd")
    small, large = (Mesh(cup_file, scale=scale).parts[0].pieces for scale in (1, 4))
    assert len(small) == len(large) > 1
    assert ConvexHull(large[0].vertices).volume == pytest.approx(64 * ConvexHull(small[0].vertices).volume)


def test_a_mesh_that_is_nearly_convex_or_has_a_wide_tolerance_keeps_its_hull(cup_file, tmp_path, monkeypatch):
    monkeypatch.delattr(decomposition, "run_coacd")
    ball = trimesh.creation.icosphere()
    ball.vertices[0] *= 0.98
    ball.export(tmp_path / "dented.ply")
    assert not Mesh(tmp_path / "dented.ply").parts[0].pieces
    assert not Mesh(cup_file, tolerance=1).parts[0].pieces


@pytest.mark.parametrize("answer", [lambda vertices: [], lambda vertices: [vertices], lambda vertices: [vertices / 2]])
def test_pieces_that_miss_the_tolerance_are_refused(cup_file, monkeypatch, answer):
    monkeypatch.setattr(decomposition, "run_coacd", lambda vertices, *_: answer(vertices))
    with pytest.raises(InputError, match=r"cup.stl cannot be made to collide as it is drawn.*tolerance="):
        Mesh(cup_file, tolerance=0.03)


def test_a_machine_that_splits_a_mesh_differently_takes_the_datasets_pieces(cup_file, tmp_path, monkeypatch):
    settings = {"groups": 4, "shard_size": 2, **QUIET}
    butfor.generate(ball_in(Mesh(cup_file)), tmp_path / "whole", **settings)
    butfor.generate(ball_in(Mesh(cup_file)), tmp_path / "parts", part="0/2", **settings)

    read_cached = decomposition._read_cached
    monkeypatch.setattr(decomposition, "_read_cached", lambda entry: [0.99 * each for each in read_cached(entry)])
    butfor.generate(ball_in(Mesh(cup_file)), tmp_path / "parts", part="1/2", **settings)
    assert_same(tmp_path / "parts", arrays(tmp_path / "whole"))
