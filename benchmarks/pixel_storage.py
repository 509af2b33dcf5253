"""Ways to keep 128x128 frames in HDF5 with standard filters, on one core. Run: python -m benchmarks.pixel_storage

A job draws RGB, depth and masks, deflates them with ISA-L, and writes the chunks to a file. Its rate stands beside
that of `mujoco.Renderer`, which only draws. Reading is with plain h5py. Each row changes one thing in the first.
"""

import tempfile
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib

from benchmarks.pixels import SIX, Job, best_rates, opengl_jobs
from butfor.render import Renderer
from tests.render import stages

SIDE = 128
COUNT = 96
CLIP = 16
CLIP_STARTS = range(0, COUNT - CLIP, 10)


@dataclass(frozen=True)
class Layout:
    frames: int = 16
    rows: int = 16
    level: int = 1
    shuffle: bool = False
    depth: str = "depth_mm"


LAYOUTS = {
    "16 frames x 16 rows, level 1, uint16 depth": Layout(),
    "whole frames, 1 a chunk": Layout(frames=1, rows=SIDE),
    "whole frames, 16 a chunk": Layout(rows=SIDE),
    "8 frames x 16 rows": Layout(frames=8),
    "96 frames x 8 rows": Layout(frames=96, rows=8),
    **{f"level {level}": Layout(level=level) for level in (0, 2, 3)},
    "shuffled": Layout(shuffle=True),
    "float32 depth": Layout(depth="depth"),
    "float32 depth, shuffled": Layout(depth="depth", shuffle=True),
}


def write(path, renderer, frames, layout):
    images = renderer.draw(frames, ["rgb", layout.depth, "mask"])
    with h5py.File(path, "w") as file:
        for name, image in images.items():
            shape = layout.frames, layout.rows, *image.shape[2:]
            array = file.create_dataset(
                name, image.shape, image.dtype, chunks=shape, compression="gzip", shuffle=layout.shuffle
            )
            for frame, row in product(range(0, COUNT, layout.frames), range(0, SIDE, layout.rows)):
                chunk = image[frame : frame + layout.frames, row : row + layout.rows]
                if layout.shuffle:
                    chunk = np.moveaxis(chunk[..., None].view(np.uint8), -1, 0)
                corner = (frame, row) + (0,) * (image.ndim - 2)
                array.id.write_direct_chunk(corner, isal_zlib.compress(chunk.tobytes(), layout.level))
    return images


def read(path, length):
    """Read clips that start at uneven frames, with no cache, as a shuffled loader meets them."""
    with h5py.File(path, rdcc_nbytes=0) as file:
        for array, start in product(list(file.values()), CLIP_STARTS):
            array[start : start + length]


def main():
    world, frames = stages.carousel(SIX, COUNT)
    renderer = Renderer(world, SIDE, SIDE)
    print(f"| layout | frames/s | kB a frame | ms to read a frame | ms to read {CLIP} |" + "\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder, opengl_jobs(world, frames, SIDE, samples=4) as (shadowed, _):
        path = Path(folder, "frames.h5")
        for name, layout in LAYOUTS.items():
            job = partial(write, path, renderer, frames, layout)
            images = job()
            with h5py.File(path) as file:
                assert all(np.array_equal(file[channel], image) for channel, image in images.items()), name
            reads = [Job(partial(read, path, length), len(CLIP_STARTS)) for length in (1, CLIP)]
            ours, theirs, one, many = best_rates([Job(job, COUNT), shadowed, *reads])
            size = path.stat().st_size / COUNT / 1000
            print(
                f"| {name} | {ours:,.0f} ({ours / theirs:.0f}x) | {size:.1f} | {1000 / one:.1f} | {1000 / many:.1f} |"
            )


if __name__ == "__main__":
    main()
