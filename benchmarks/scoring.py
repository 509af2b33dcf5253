"""The memory and time that `butfor score` takes as a dataset grows: python -m benchmarks.scoring"""

import subprocess
import sys
import tempfile
from pathlib import Path

import h5py

import butfor

SIZES = (10_000, 100_000)
ARMS = ("effort=12", "crate.mass=4@0.2")
OPTIONS = {"duration": 0.5, "substeps": 2}
DISTANCE = "counterfactual/variables/distance"
PATHS = ("group_id", "counterfactual/position", DISTANCE, "interventional/variables/distance")
RUNS = (("model.h5", "counterfactual"), ("model.h5", "interventional"), ("model.csv", "counterfactual"))

# Each run has a process of its own, so that its peak memory is that of scoring alone.
CHILD = """
import pathlib, re, sys, time, butfor
dataset, predictions, task = sys.argv[1:]
assert butfor.score(dataset, predictions, task=task).scores
peak_kib = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(f"{int(peak_kib) / 1024:.0f} | {time.process_time():.1f}")
"""


def write_predictions(folder, dataset):
    """Write the truth as a model would predict it, in both formats."""
    with h5py.File(folder / "model.h5", "w") as file, (folder / "model.csv").open("w") as table:
        for path in PATHS:
            file[path] = dataset[path]
        print("group_id,arm,distance", file=table)
        for group, distances in enumerate(dataset[DISTANCE].tolist()):
            table.writelines(f"{group},{arm},{distance}\n" for arm, distance in enumerate(distances))


def main():
    print("| groups | predictions | task | peak MiB | CPU seconds |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in SIZES:
            butfor.generate("push", folder / "data", groups=size, do=ARMS, set=OPTIONS, shard_size=2000, progress=False)
            write_predictions(folder, butfor.load(folder / "data"))
            for file, task in RUNS:
                command = [sys.executable, "-c", CHILD, folder / "data", folder / file, task]
                cost = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
                print(f"| {size:,} | {file} | {task} | {cost} |", flush=True)


if __name__ == "__main__":
    main()
