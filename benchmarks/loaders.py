"""Shuffled reads beside plain h5py, and how the reader's memory and cost vary with a dataset's size.

    python -m benchmarks.loaders speed [FOLDER]
    python -m benchmarks.loaders scale [FOLDER]

Both need the `examples` dependency group and Linux. Datasets are made in FOLDER, and used again if they are there.
"""

import copy
import itertools
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import numpy as np

import butfor as bf
from butfor.datasets.storage.folder import shard_path
from butfor.datasets.storage.manifest import write_manifest

STATE = ["position", "orientation", "velocity", "angular_velocity"]
LENGTH, ROUNDS = 16, 3


class Plain:
    """What a careful user would write: each worker opens each file and array once, with a chunk cache for each."""

    def __init__(self, data, cache):
        self.folder, self.shard_size, self.groups = data.folder, data.manifest.shard_size, len(data)
        self.files, self.arrays, self.cache = {}, {}, cache

    def array(self, shard, path):
        if (shard, path) not in self.arrays:
            if shard not in self.files:
                cache = {"rdcc_nbytes": self.cache, "rdcc_nslots": 100_003}
                self.files[shard] = h5py.File(shard_path(self.folder, shard), **cache)
            self.arrays[shard, path] = self.files[shard][path]
        return self.arrays[shard, path]


class PlainPairs(Plain):
    def __init__(self, data, cache):
        super().__init__(data, cache)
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
    def __init__(self, data, cache):
        super().__init__(data, cache)
        self.starts = data.manifest.frames - LENGTH + 1

    def __len__(self):
        return self.groups * self.starts

    def __getitem__(self, index):
        group, start = divmod(index, self.starts)
        shard, row = divmod(group, self.shard_size)
        return {"rgb": self.array(shard, "observational/rgb")[row, start : start + LENGTH]}


class Unread:
    """One sample again and again, which leaves only what the DataLoader itself costs."""

    def __init__(self, sample):
        self.sample = sample

    def __getitem__(self, index):
        return self.sample


def make(folder, scene, **settings):
    bf.generate(scene, folder, progress=False, repeats=0, **settings)
    return bf.load(folder)


def in_workers(samples, order, whole_batches=False):
    from torch.utils.data import DataLoader

    options = {"sampler": order, "batch_size": None} if whole_batches else {"batch_sampler": order}
    return DataLoader(samples, num_workers=2, **options), order


def rate(batches, order):
    """Samples a second, and CPU milliseconds a sample in all processes."""
    began, used = time.perf_counter(), sum(os.times()[:4])
    for _ in batches:
        pass
    count = sum(map(len, order))
    return count / (time.perf_counter() - began), 1000 * (sum(os.times()[:4]) - used) / count


def compare(title, plain, ours, size, steps, drawn=None):
    """`plain` makes the h5py dataset, given its cache. A large cache slows it down unless the order suits the cache."""
    blocked = list(itertools.islice(bf.Batches(ours, size), steps))
    uniform = np.random.default_rng(0).permutation(len(ours))[: size * steps].reshape(-1, size).tolist()
    for each in filter(None, (ours, drawn)):
        each[0]  # Loads the compiled kernels, which forked workers then have.
    runs = {
        "h5py, uniform shuffle": lambda: in_workers(plain(2**23), uniform),
        "h5py, butfor's order, 256 MiB cache": lambda: in_workers(plain(2**28), blocked),
        "butfor": lambda: in_workers(ours, blocked, True),
        "butfor, `batch_sampler`": lambda: in_workers(ours, blocked),
        "butfor, uniform shuffle": lambda: in_workers(ours, uniform, True),
        "butfor, NumPy in one process": lambda: (map(copy.deepcopy(ours).__getitem__, blocked), blocked),
        "the DataLoader alone, reading nothing": lambda: in_workers(Unread(plain(0)[0]), blocked),
        **({"butfor, drawn on demand": lambda: in_workers(drawn, blocked[: steps // 8], True)} if drawn else {}),
    }
    found = np.median([[rate(*run()) for run in runs.values()] for _ in range(ROUNDS)], axis=0)
    for name, (speed, cost) in zip(runs, found, strict=True):
        print(f"| {title} | {name} | {speed:,.0f} | {speed / found[0, 0]:.1f}x | {cost:.3f} |", flush=True)


def speed(folder):
    print("| samples | reader | samples/s | over h5py | CPU ms a sample |\n|---|---|---|---|---|")
    state = make(folder / "state", "push", groups=10_000)
    compare("state pairs", partial(PlainPairs, state), bf.Pairs(state, STATE), size=128, steps=150)
    video = make(folder / "video", "billiards", groups=500, do=[], render="rgb")
    drawn = bf.Clips(make(folder / "bare", "billiards", groups=500, do=[]), "rgb")
    compare("RGB clips", partial(PlainClips, video), bf.Clips(video, "rgb"), size=32, steps=150, drawn=drawn)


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
