"""Frames a second on one core, beside `mujoco.Renderer` on OSMesa. Run: python -m benchmarks.pixels [TABLE]

Both draw RGB, depth and masks. The first table is of drawing alone, and the second of all that `generate --render`
does: simulating, drawing, compressing and writing. The rates are by CPU time, the best of alternating rounds, and leave
out compiling and building either renderer. The third table is the peak memory of a process that generates at 256x256.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import mujoco
import numpy as np

import butfor as bf
from butfor.arrays import ceil_div
from butfor.datasets.pixels.renderer_inputs import RendererInputs, frames_of
from butfor.jobs.building.shard import pixel_bytes
from butfor.render import Renderer
from butfor.visualization.previews import twins_of
from tests.render import opengl, stages

ROUNDS = 5
SIX = stages.primitives("sphere", "box", "sphere", "cylinder", "box", "capsule")
RINGS = [stages.ring(f"ring{index}", 100, 50) for index in range(6)]
CASES = [
    ("six bodies", SIX, 0.0, 64),
    ("six bodies", SIX, 0.0, 128),
    ("six bodies", SIX, 0.0, 256),
    ("six bodies, moving camera", SIX, 0.5, 128),
    ("six meshes, 60,000 triangles", RINGS, 0.0, 128),
]
HEADINGS = "butfor | MuJoCo | no anti-aliasing | no shadows | neither"
JOB_FRAMES = 3000
PEAK = """
import re, sys, butfor, pathlib
groups = int(sys.argv[2])
settings = {"groups": groups, "shard_size": groups, "render": "rgb,depth,mask,flow", "resolution": 256}
butfor.generate("push", sys.argv[1], workers=2, progress=False, **settings)
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@bf.scene(duration=3.0, fps=30, substeps=8)
def juggling(s):
    """Six bodies that circle and spin in every frame. It has no arms, so no frame is shared."""
    s.gravity = (0, 0, 0)
    s.floor = bf.Body(bf.Plane())
    shapes = {"sphere": bf.Sphere(0.12), "box": bf.Box(0.24, 0.18, 0.14)}
    shapes |= {"cylinder": bf.Cylinder(0.09, 0.2), "capsule": bf.Capsule(0.07, 0.18)}
    for index, body in enumerate(SIX):
        x = 0.5 * np.cos(index * np.pi / 3)
        y = 0.5 * np.sin(index * np.pi / 3)
        spin = bf.Normal(0, 1.5, shape=3)
        s[body.name] = bf.Body(shapes[body.kind], position=(x, y, 0.25), velocity=(-y, x, 0), angular_velocity=spin)
        s[f"pull{index}"] = bf.Force(s[body.name], np.array([0, 0, 0.25]) - s[body.name].position)
    s.camera = bf.Camera(position=(0.7, -1.9, 0.9), look_at=(0, 0, 0.25))


JOBS = [
    *(("six bodies, no arms", juggling, side) for side in (64, 128, 256)),
    *((f"`{name}`, default arms", name, 128) for name in ("billiards", "arm")),
]


class Job(NamedTuple):
    """A function to time, and the number of items that it handles."""

    run: Callable[[], object]
    items: int


def draw_with_opengl(renderer, data, frames, shadows):
    """Two passes in place of the usual three: depth is read from the colour pass, and left unconverted."""
    depth = np.empty((renderer.height, renderer.width), np.float32)
    viewport = mujoco.MjrRect(0, 0, renderer.width, renderer.height)
    for index in range(len(frames)):
        opengl.pose(renderer.model, data, frames, index)
        renderer.update_scene(data, 0)
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = shadows
        renderer.disable_segmentation_rendering()
        renderer.render()
        mujoco.mjr_readPixels(None, depth, viewport, renderer._mjr_context)
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        renderer.enable_segmentation_rendering()
        renderer.render()


def best_rates(jobs):
    """Return each job's items a CPU second, in the best of alternating rounds."""
    rates = np.zeros(len(jobs))
    for _ in range(ROUNDS):
        for index, job in enumerate(jobs):
            start = time.process_time()
            job.run()
            rates[index] = max(rates[index], job.items / (time.process_time() - start))
    return rates


@contextmanager
def opengl_jobs(world, frames, side, samples):
    """Yield jobs for MuJoCo with and without shadows. In its favour, its shadow map and its floor are cut down."""
    model = opengl.build(world, frames)
    model.vis.quality.shadowsize = 4 * side
    model.vis.quality.offsamples = samples
    model.vis.quality.numquads = 1
    some = frames[::9]
    with opengl.open_renderer(model, side, side) as renderer:
        draw = partial(draw_with_opengl, renderer, mujoco.MjData(model), some)
        yield [Job(partial(draw, shadows=shadows), len(some)) for shadows in (True, False)]


def observed(scene):
    """Return a scene's experiment, and the frames of its first observational rollout."""
    twins = twins_of(scene)
    rows = RendererInputs(twins.experiment).rows(lambda name: twins.read(f"observational/{name}"))
    return twins.experiment, frames_of(rows[:-1])


def compare(name, world, frames, side, ours):
    """Print a row that sets the job `ours` beside MuJoCo's drawing of the same frames."""
    ours.run()
    with opengl_jobs(world, frames, side, samples=4) as theirs:
        first_rate, full, no_shadows = best_rates([ours, *theirs])
    with opengl_jobs(world, frames, side, samples=0) as theirs:
        second_rate, no_antialiasing, neither = best_rates([ours, *theirs])
    rate = max(first_rate, second_rate)
    cells = (f"{theirs:,.0f} ({rate / theirs:.1f}x)" for theirs in (full, no_antialiasing, no_shadows, neither))
    print(f"| {name} | {side} | {rate:,.0f} | {' | '.join(cells)} |", flush=True)


def drawing():
    print(f"| drawing | pixels | {HEADINGS} |\n" + "|---" * 7 + "|")
    cases = [(name, *stages.carousel(bodies, 91, orbit), side) for name, bodies, orbit, side in CASES]
    experiment, frames = observed("arm")
    for name, world, each, side in [*cases, ("`arm`", experiment.scene.world, frames, 128)]:
        compare(name, world, each, side, Job(partial(Renderer(world, side, side).draw, each), len(each)))


def whole_job():
    print(f"| whole job | pixels | {HEADINGS} |\n" + "|---" * 7 + "|")
    for name, scene, side in JOBS:
        experiment, frames = observed(scene)
        group_frames = experiment.rollouts * len(frames)
        groups = ceil_div(JOB_FRAMES, group_frames)
        settings = {"render": "rgb,depth,mask", "resolution": side, "workers": 1, "overwrite": True, "progress": False}
        with tempfile.TemporaryDirectory() as folder:
            job = partial(bf.generate, scene, folder, groups=groups, **settings)
            compare(name, experiment.scene.world, frames, side, Job(job, groups * group_frames))


def memory():
    print("| groups in the shard | GB of pixels in it | peak MB |\n" + "|---" * 3 + "|")
    for groups in (2, 16):
        with tempfile.TemporaryDirectory() as folder:
            peak = int(subprocess.check_output([sys.executable, "-c", PEAK, folder, str(groups)])) * 1024
            dataset = bf.load(folder)
            pixels = groups * pixel_bytes(dataset.experiment, dataset.manifest.recipe)
        print(f"| {groups} | {pixels / 1e9:.1f} | {peak / 1e6:,.0f} |", flush=True)


TABLES = {"drawing": drawing, "job": whole_job, "memory": memory}

if __name__ == "__main__":
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
        print()
