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
CLIP_LENGTH = 16
PAIRS_IN_A_BATCH = 128
CLIPS_IN_A_BATCH = 32
STEPS = 150
ROUNDS = 3
SMALL_CACHE = 2**23
LARGE_CACHE = 2**28


class PlainReader:
    """What a careful user would write: each worker opens each file and array once, with a chunk cache for each."""

    def __init__(self, dataset, cache_bytes):
        self.folder = dataset.folder
        self.shard_size = dataset.manifest.shard_size
        self.groups = len(dataset)
        self.cache_bytes = cache_bytes
        self.files = {}
        self.arrays = {}

    def array(self, shard, path):
        if (shard, path) not in self.arrays:
            if shard not in self.files:
                cache = {"rdcc_nbytes": self.cache_bytes, "rdcc_nslots": 100_003}
                self.files[shard] = h5py.File(shard_path(self.folder, shard), **cache)
            self.arrays[shard, path] = self.files[shard][path]
        return self.arrays[shard, path]


class PlainPairs(PlainReader):
    def __init__(self, dataset, cache_bytes):
        super().__init__(dataset, cache_bytes)
        self.arms = len(dataset.manifest.arms)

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


class PlainClips(PlainReader):
    def __init__(self, dataset, cache_bytes):
        super().__init__(dataset, cache_bytes)
        self.starts = dataset.manifest.frames - CLIP_LENGTH + 1

    def __len__(self):
        return self.groups * self.starts

    def __getitem__(self, index):
        group, start = divmod(index, self.starts)
        shard, row = divmod(group, self.shard_size)
        return {"rgb": self.array(shard, "observational/rgb")[row, start : start + CLIP_LENGTH]}


class RepeatedSample:
    """One sample again and again, which leaves only what the DataLoader itself costs."""

    def __init__(self, sample):
        self.sample = sample

    def __getitem__(self, index):
        return self.sample


def make_dataset(folder, scene, **settings):
    bf.generate(scene, folder, progress=False, repeats=0, **settings)
    return bf.load(folder)


def in_workers(samples, order, *, whole_batches=False):
    """Return a DataLoader over the batches of indices in `order`, and that order."""
    from torch.utils.data import DataLoader

    options = {"sampler": order, "batch_size": None} if whole_batches else {"batch_sampler": order}
    return DataLoader(samples, num_workers=2, **options), order


def in_this_process(samples, order):
    """Return the batches of a copy of a loader, whose caches are empty, and their order."""
    fresh = copy.deepcopy(samples)
    return (fresh[indices] for indices in order), order


def cpu_seconds():
    """Return the CPU time of this process and of its finished children."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def time_reading(batches, order):
    """Return the samples a second, and the CPU milliseconds a sample in all processes."""
    wall_before = time.perf_counter()
    cpu_before = cpu_seconds()
    for _ in batches:
        pass
    wall = time.perf_counter() - wall_before
    cpu = cpu_seconds() - cpu_before
    count = sum(map(len, order))
    return count / wall, 1000 * cpu / count


def compare(title, make_plain, loader, batch_size, drawing_loader=None):
    """Print a row for each way of reading. `make_plain` makes the h5py reader, given the size of its cache."""
    blocked = list(itertools.islice(bf.Batches(loader, batch_size), STEPS))
    shuffled = np.random.default_rng(0).permutation(len(loader))
    uniform = shuffled[: batch_size * STEPS].reshape(STEPS, batch_size).tolist()
    # Reading a sample loads the compiled kernels, which forked workers then have.
    loader[0]
    # A large cache slows h5py down unless the order suits the cache.
    runs = {
        "h5py, uniform shuffle": lambda: in_workers(make_plain(SMALL_CACHE), uniform),
        "h5py, butfor's order, 256 MiB cache": lambda: in_workers(make_plain(LARGE_CACHE), blocked),
        "butfor": lambda: in_workers(loader, blocked, whole_batches=True),
        "butfor, `batch_sampler`": lambda: in_workers(loader, blocked),
        "butfor, uniform shuffle": lambda: in_workers(loader, uniform, whole_batches=True),
        "butfor, NumPy in one process": lambda: in_this_process(loader, blocked),
        "the DataLoader alone, reading nothing": lambda: in_workers(RepeatedSample(make_plain(0)[0]), blocked),
    }
    if drawing_loader:
        drawing_loader[0]
        fewer = blocked[: STEPS // 8]
        runs["butfor, drawn on demand"] = lambda: in_workers(drawing_loader, fewer, whole_batches=True)

    timings = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            timings[name].append(time_reading(*run()))
    baseline, _ = np.median(timings["h5py, uniform shuffle"], axis=0)
    for name, rounds in timings.items():
        rate, cost = np.median(rounds, axis=0)
        print(f"| {title} | {name} | {rate:,.0f} | {rate / baseline:.1f}x | {cost:.3f} |", flush=True)


def speed(folder):
    print("| samples | reader | samples/s | over h5py | CPU ms a sample |\n|---|---|---|---|---|")
    state = make_dataset(folder / "state", "push", groups=10_000)
    compare("state pairs", partial(PlainPairs, state), bf.Pairs(state, STATE), PAIRS_IN_A_BATCH)
    video = make_dataset(folder / "video", "billiards", groups=500, do=[], render="rgb")
    bare = make_dataset(folder / "bare", "billiards", groups=500, do=[])
    compare("RGB clips", partial(PlainClips, video), bf.Clips(video, "rgb"), CLIPS_IN_A_BATCH, bf.Clips(bare, "rgb"))


def tile(source, folder, groups):
    """Write a larger dataset that repeats one shard under new group ids. It costs as much to read as new groups."""
    manifest = source.manifest
    larger = manifest.model_copy(update={"recipe": manifest.recipe.model_copy(update={"groups": groups})})
    folder.mkdir(exist_ok=True)
    for index in range(larger.shards):
        path = shard_path(folder, index)
        if not path.exists():
            shutil.copy(shard_path(source.folder, 0), path)
            with h5py.File(path, "r+") as file:
                file["group_id"][:] = larger.group_ids(index)
    write_manifest(folder, larger, source.scene)


def peak_megabytes():
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith("VmHWM"):
            _, kilobytes, _ = line.split()
            return int(kilobytes) / 1000
    raise RuntimeError("this system does not report a process's peak memory")


def measure_pairs(folder, count=200_000):
    """Return the CPU seconds to open, the CPU microseconds a pair, and a new process's peak memory in MB."""
    # Looking the class up imports it, which is not part of opening.
    make_pairs = bf.Pairs
    before_opening = time.process_time()
    train, _ = bf.split(0.9, 0.1)
    pairs = make_pairs(folder, STATE, split=train)
    opening = time.process_time() - before_opening

    pairs[0]
    endless_epochs = itertools.chain.from_iterable(itertools.repeat(bf.Batches(pairs, PAIRS_IN_A_BATCH)))
    before_reading = time.process_time()
    read = 0
    for indices in itertools.islice(endless_epochs, count // PAIRS_IN_A_BATCH):
        read += len(pairs[indices]["arm"])
    cost = 1e6 * (time.process_time() - before_reading) / read
    return opening, cost, peak_megabytes()


def scale(folder):
    print("| groups | CPU seconds to open | CPU µs a pair | peak memory, MB |\n|---|---|---|---|")
    source = make_dataset(folder / "shard", "push", groups=1000, shard_size=1000, set={"duration": 1})
    for groups in (1_000, 10_000, 100_000, 1_000_000):
        tiled = folder / f"tiled-{groups}"
        tile(source, tiled, groups)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            opening, cost, peak = pool.submit(measure_pairs, tiled).result()
        print(f"| {groups:,} | {opening:.2f} | {cost:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    benchmark = {"speed": speed, "scale": scale}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(sys.argv[2] if len(sys.argv) > 2 else scratch))
