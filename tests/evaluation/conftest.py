"""The scenes and datasets that the tests of scores share."""

from typing import Any

import numpy as np
import pytest

import butfor as bf
from tests.running import made


@bf.scene(duration=1.0, fps=10, substeps=2)
def glide(s: Any, gusts: float = 0.0) -> None:
    """Without gusts, the ball is at x = speed * t, and the bystander never moves."""
    s.gravity = (0, 0, 0)
    s.speed = bf.hidden(bf.Uniform(1, 2))
    s.size = bf.Uniform(0.1, 0.2)
    s.ball = bf.Body(bf.Sphere(0.1), velocity=(s.speed, 0, 0))
    s.bystander = bf.Body(bf.Sphere(s.size), position=(0, 1, 0))
    s.gust = bf.each_frame(bf.Normal(0, 1))
    s.wind = bf.Force(s.ball, (gusts * s.gust, 0, 0))
    s.reach = bf.final(s.ball.position.x)
    s.far = s.reach > 1.5
    s.arrival = bf.first_time(s.ball.position.x > 1.2)
    s.camera = bf.Camera(position=(1, -5, 0), look_at=(1, 0, 0))


@pytest.fixture(scope="session")
def make(tmp_path_factory):
    def make(scene=glide, **settings):
        folder = tmp_path_factory.mktemp("data")
        return made(scene, folder, **settings)

    return make


@pytest.fixture(scope="session")
def stopped(make):
    """The first arm stops the ball half way, and the second does nothing."""
    return make(groups=40, shard_size=16, do=["ball.velocity=(0,0,0)@0.5", "none@0.5"])


@pytest.fixture(scope="session")
def gusty(make):
    return make(groups=200, do=["speed=sweep(1.1,1.5,1.9)", "size=0.15"], repeats=5, set={"gusts": 0.3})


@pytest.fixture
def truth():
    def truth(dataset, *paths):
        return {path: np.array(dataset[path]) for path in ("group_id", *paths)}

    return truth


@bf.scene(duration=0.1, fps=10)
def chain(s: Any) -> None:
    s.a = bf.Normal(0, 1)
    s.b = s.a + bf.Normal(0, 1)
    s.c = bf.Normal(0, 1)
    s.link = bf.hidden(s.b + s.c + bf.Normal(0, 1))
    s.d = s.link + bf.Normal(0, 1)


@pytest.fixture(scope="session")
def chained(make):
    return make(chain, groups=400, do=())


@pytest.fixture
def table(tmp_path):
    """A function that writes lines into a CSV file, and returns its path."""

    def table(*lines):
        (tmp_path / "table.csv").write_text("\n".join(lines))
        return tmp_path / "table.csv"

    return table
