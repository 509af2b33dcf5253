"""Frames a second on one core, beside `mujoco.Renderer` on OSMesa. Run: python -m benchmarks.pixels

Both draw RGB, depth and masks of a 3 s rollout in which every body moves in every frame. The rates are by CPU time,
the best of alternating rounds, and leave out compiling and building either renderer.
"""

import time
from contextlib import contextmanager
from functools import partial

import mujoco
import numpy as np

from butfor.render import Renderer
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


def draw_with_opengl(renderer, data, frames, shadows):
    """Two passes in place of the usual three: depth is read from the colour pass, and left unconverted."""
    size = renderer.height, renderer.width
    depth, viewport = np.empty(size, np.float32), mujoco.MjrRect(0, 0, *size[::-1])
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
    """Items a CPU second, for each pair of a function and the number of items that it handles."""
    rates = np.zeros(len(jobs))
    for _ in range(ROUNDS):
        for index, (job, count) in enumerate(jobs):
            start = time.process_time()
            job()
            rates[index] = max(rates[index], count / (time.process_time() - start))
    return rates


@contextmanager
def opengl_jobs(world, frames, side, samples):
    """MuJoCo with and without shadows. In its favour, its shadow map is cut to fit, and its floor to one quad."""
    model, some = opengl.build(world, frames), frames[::9]
    model.vis.quality.shadowsize, model.vis.quality.offsamples, model.vis.quality.numquads = 4 * side, samples, 1
    with opengl.open_renderer(model, side, side) as renderer:
        yield [(partial(draw_with_opengl, renderer, mujoco.MjData(model), some, on), len(some)) for on in (True, False)]


def measure(bodies, orbit, side, samples):
    world, frames = stages.carousel(bodies, 91, orbit)
    with opengl_jobs(world, frames, side, samples) as theirs:
        return best_rates([(partial(Renderer(world, side, side).draw, frames), len(frames)), *theirs])


def main():
    print("| scene | pixels | butfor | MuJoCo | no anti-aliasing | no shadows | neither |")
    print("|---" * 7 + "|")
    for name, bodies, orbit, side in CASES:
        smooth, jagged = (measure(bodies, orbit, side, samples) for samples in (4, 0))
        ours = max(smooth[0], jagged[0])
        cells = (f"{theirs:,.0f} ({ours / theirs:.1f}x)" for theirs in (smooth[1], jagged[1], smooth[2], jagged[2]))
        print(f"| {name} | {side} | {ours:,.0f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
