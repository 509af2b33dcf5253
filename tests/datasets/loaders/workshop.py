"""A scene with one of everything that a loader must handle, and its arrays as plain h5py reads them."""

import sys

import h5py
import numpy as np

import butfor as bf

ARMS = (
    "effort=Uniform(2,8)",
    "ball.present=False@0.3",
    "load=3@0.2",
    "hand=(0,4,0)@0.2:0.4; crate.velocity*=2@0.5",
    "lamp=Uniform(0,1)@each_frame(0.2)",
    "effort+=factual(load)",
    "hinge.attached=False@0.4",
    "load*=2",
)
FRAMES = 19
FLOOR, CRATE, BALL, BOB = range(4)


@bf.scene(duration=0.6, fps=30, substeps=4)
def workshop(s):
    s.load = bf.hidden(bf.Uniform(0.5, 2))
    s.effort = 4 + s.load + bf.Normal(0, 0.5)
    s.lamp = bf.Uniform(0, 1)
    s.arm = bf.Uniform(0, 1)
    s.floor = bf.Body(bf.Plane(), friction=0.2)
    s.crate = bf.Body(bf.Box(0.2, 0.2, 0.1), mass=s.load, friction=0.2, position=(0, 0, 0.05))
    s.ball = bf.Body(bf.Sphere(0.1), restitution=0.5, position=(0, 2, bf.Uniform(0.2, 0.6)))
    s.bob = bf.Body(bf.Sphere(0.05), position=(0.5, 3, 3))
    s.hinge = bf.Hinge(s.bob, axis=(0, 1, 0), anchor=(0, 3, 3))
    s.tether = bf.Spring(s.ball, (0, 2, 0), stiffness=bf.Uniform(1, 2), length=0.1)
    s.link = bf.Spring(s.ball, s.bob, stiffness=0.5, attached=bf.hidden(bf.Bernoulli(0.5)))
    s.hand = bf.Force(s.crate, (s.effort, 0, 0), stop=0.3)
    s.gust = bf.each_frame(bf.Normal(0, 0.1))
    s.drag = bf.Force(s.crate, -(s.load + s.gust) * s.crate.velocity)
    s.height = s.ball.position.z
    s.end = bf.final(s.ball.position.z)


class Stored(dict):
    def __init__(self, folder):
        self.folder = folder

    def __missing__(self, path):
        parts = []
        for shard in sorted(self.folder.glob("shard-*.h5")):
            with h5py.File(shard) as file:
                parts.append(file[path][()])
        self[path] = np.concatenate(parts)
        return self[path]

    def finite(self, path):
        return np.where(np.isnan(self[path]), 0, self[path]).astype(np.float32)


def leaves(tree, prefix=""):
    found = {}
    for name, each in tree.items():
        found |= leaves(each, f"{prefix}{name}/") if isinstance(each, dict) else {prefix + name: each}
    return found


def assert_same(left, right):
    left, right = leaves(left), leaves(right)
    assert left.keys() == right.keys()
    for name in left:
        np.testing.assert_array_equal(left[name], right[name], name, strict=True)


def read_batches(samples, order, sender):
    """A worker process, which also says what it has imported."""
    sender.send(([samples[indices] for indices in order], set(sys.modules)))
