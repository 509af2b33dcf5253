"""Runs one baseline with a process for each core, and writes butfor's state arrays with butfor's own compressor.

python -m benchmarks.baselines SCRIPT SCENE GROUPS FOLDER [stock] [zero]
"""

import multiprocessing
import os
import sys
from importlib import import_module
from pathlib import Path

import h5py
import numpy as np

from benchmarks.baselines.tasks import ARMS, FRAMES, ROLLOUTS, TASKS, draw
from butfor.datasets.storage.chunks import LEVEL, chunk_shape, compress
from butfor.model.world import STATE

SCRIPTS = {"batch": ("on_mujoco", "batched"), "mujoco": ("on_mujoco", "looped"), "pybullet": ("on_pybullet", "looped")}
KINDS = {"observational": 0, "counterfactual": slice(1, 1 + ARMS), "interventional": slice(1 + ARMS, None)}
MOST_GROUPS = 64


def write_part(script: str, name: str, groups: int, path: Path, seed: int, flags: list[str]) -> None:
    module, function = SCRIPTS[script]
    simulate = getattr(import_module(f"benchmarks.baselines.{module}"), function)
    free = simulate(name, draw(name, groups, seed, "zero" in flags), "stock" in flags)
    fixed = np.array([(*piece.place, 1, *[0] * 9) for piece in TASKS[name].fixed], np.float32)
    state = np.concatenate([np.broadcast_to(fixed, (len(free), FRAMES, *fixed.shape)), free], axis=2)
    state = state.reshape(groups, ROLLOUTS, *state.shape[1:])
    with h5py.File(path, "w") as file:
        for kind, rollouts in KINDS.items():
            for field, columns in STATE.items():
                array = state[:, rollouts, ..., columns]
                chunk = chunk_shape(array.shape, array.itemsize)
                filters = {"shuffle": True, "compression": LEVEL, "fletcher32": True}
                stored = file.create_dataset(f"{kind}/{field}", array.shape, array.dtype, chunks=chunk, **filters)
                for corner, piece in compress(array, 0, array.shape, chunk).pieces:
                    stored.id.write_direct_chunk(corner, piece)


def main(script: str, name: str, count: str, folder: str, *flags: str) -> None:
    cores, groups = len(os.sched_getaffinity(0)), int(count)
    parts = cores * max(-(-groups // (MOST_GROUPS * cores)), 4)
    sizes = [len(part) for part in np.array_split(np.arange(groups), parts) if len(part)]
    Path(folder).mkdir()
    calls = [(script, name, size, Path(folder) / f"shard-{i}.h5", i, flags) for i, size in enumerate(sizes)]
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        pool.starmap(write_part, calls, chunksize=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
