"""Shuffled reads beside plain h5py, and how the reader's memory and cost vary with a dataset's size.

    python -m benchmarks.loaders speed [FOLDER]
    python -m benchmarks.loaders scale [FOLDER]

Both need the `examples` dependency group and Linux. Datasets are made in FOLDER, and used again if they are there.
"""

import itertools
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np

import butfor as bf
from butfor.datasets.folder import shard_path
from butfor.datasets.manifest import write_manifest

STATE = ["position", "orientation", "velocity", "angular_velocity"]
LENGTH = 16


class Plain:
    """What a careful user would write: each worker opens each file and array once, with a large chunk cache.

    The `cache` is for each array of each shard, and comes to at least as much as butfor's.
    """

    def __init__(self, data):
        self.folder, self.shard_size, self.groups = data.folder, data.manifest.shard_size, len(data)
        self.files, self.arrays = {}, {}

    def array(self, shard, path):
        if (shard, path) not in self.arrays:
            if shard not in self.files:
                cache = {"rdcc_nbytes": self.cache, "rdcc_nslots": 100_003}
                self.files[shard] = h5py.File(shard_path(self.folder, shard), **cache)
            self.arrays[shard, path] = self.files[shard][path]
        return self.arrays[shard, path]


class PlainPairs(Plain):
    cache = 2**23

    def __init__(self, data):
        super().__init__(data)
        self.arms = len(data.manifest.arms)

    def __len__(self):
        return self.groups * self.arms

    def __getitem__(self, index):
        group, arm = divmod(index, self.arms)
        shard, row = divmod(group, self.shard_size)
        labels = ("active", "interventions/target", "interventions/value")
        return {
            "factual": {name: self.array(shard, f"observational/{name}")[row] for name in STATE},
            "counterfactual": {name: self.array(shard, f"counterfactual/{name}")[row, arm] for name in STATE},
            "intervention": {name: self.array(shard, f"arms/{name}")[row, arm] for name in labels},
        }


class PlainClips(Plain):
    cache = 2**28

    def __init__(self, data):
        super().__init__(data)
        self.starts = data.manifest.frames - LENGTH + 1

    def __len__(self):
        return self.groups * self.starts

    def __getitem__(self, index):
        group, start = divmod(index, self.starts)
        shard, row = divmod(group, self.shard_size)
        return {"rgb": self.array(shard, "observational/rgb")[row, start : start + LENGTH]}


def make(folder, scene, **settings):
    bf.generate(scene, folder, progress=False, repeats=0, **settings)
    return bf.load(folder)


def rate(samples, order, whole_batches=False):
    """Samples a second through a DataLoader with two workers, and CPU milliseconds a sample in all three processes."""
    from torch.utils.data import DataLoader

    options = {"sampler": order, "batch_size": None} if whole_batches else {"batch_sampler": order}
    began, used = time.perf_counter(), sum(os.times()[:4])
    for _ in DataLoader(samples, num_workers=2, **options):
        pass
    count = sum(map(len, order))
    return count / (time.perf_counter() - began), 1000 * (sum(os.times()[:4]) - used) / count


def compare(title, plain, ours, size, steps, drawn=None):
    blocked = list(itertools.islice(bf.Batches(ours, size), steps))
    uniform = np.random.default_rng(0).permutation(len(plain))[: size * steps].reshape(-1, size).tolist()
    for each in filter(None, (ours, drawn)):
        each[0]  # Loads the compiled kernels, which forked workers then have.
        each.dataset.close()
    runs = {
        "h5py, uniform shuffle": (plain, uniform),
        "h5py, butfor's order": (plain, blocked),
        "butfor, `batch_sampler`": (ours, blocked),
        "butfor, `sampler`": (ours, blocked, True),
        "butfor, uniform shuffle": (ours, uniform, True),
        **({"butfor, drawn on demand": (drawn, blocked[: steps // 8])} if drawn else {}),
    }
    rounds = [[rate(*run) for run in runs.values()] for _ in range(3)]
    found = np.median(rounds, axis=0)
    for name, (speed, cost) in zip(runs, found, strict=True):
        print(f"| {title} | {name} | {speed:,.0f} | {speed / found[0, 0]:.1f}x | {cost:.3f} |", flush=True)


def speed(folder):
    print("| samples | reader | samples/s | over h5py | CPU ms a sample |\n|---|---|---|---|---|")
    state = make(folder / "state", "push", groups=10_000)
    compare("state pairs", PlainPairs(state), bf.Pairs(state, STATE), size=128, steps=150)
    video = make(folder / "video", "billiards", groups=500, do=[], render="rgb")
    bare = make(folder / "bare", "billiards", groups=500, do=[])
    compare("RGB clips", PlainClips(video), bf.Clips(video, "rgb"), size=32, steps=150, drawn=bf.Clips(bare, "rgb"))


def tile(source, folder, groups):
    """A larger dataset that repeats one shard under new group ids, since reading costs the same as for new groups."""
    manifest = source.manifest
    larger = manifest.model_copy(update={"recipe": manifest.recipe.model_copy(update={"groups": groups})})
    folder.mkdir(exist_ok=True)
    for index in range(larger.shards):
        if not shard_path(folder, index).exists():
            with h5py.File(shutil.copy(shard_path(source.folder, 0), shard_path(folder, index)), "r+") as file:
                file["group_id"][:] = larger.group_ids(index)
    write_manifest(folder, larger, source.scene)


def measure(folder, count=200_000):
    """In a new process: CPU seconds to open, CPU microseconds a pair, and the peak memory in MB."""
    loader, began = bf.Pairs, time.process_time()
    pairs = loader(folder, STATE, split=bf.split(0.9, 0.1)[0])
    opening = time.process_time() - began
    pairs[0]
    order, used, read = bf.Batches(pairs, 128), time.process_time(), 0
    for indices in itertools.islice(itertools.chain.from_iterable(itertools.repeat(order)), count // 128):
        read += len(pairs[indices]["arm"])
    cost = 1e6 * (time.process_time() - used) / read
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return opening, cost, int(peak.split()[1]) / 1000


def scale(folder):
    print("| groups | CPU seconds to open | CPU µs a pair | peak memory, MB |\n|---|---|---|---|")
    source = make(folder / "shard", "push", groups=1000, shard_size=1000, set={"duration": 1})
    for groups in (1_000, 10_000, 100_000, 1_000_000):
        tile(source, folder / f"tiled-{groups}", groups)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            opening, cost, peak = pool.submit(measure, folder / f"tiled-{groups}").result()
        print(f"| {groups:,} | {opening:.2f} | {cost:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"speed": speed, "scale": scale}[sys.argv[1]](Path(sys.argv[2] if sys.argv[2:] else scratch))
