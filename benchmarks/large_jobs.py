"""A million groups in a thousand shards, and how near `--dry-run` comes.

Run: python -m benchmarks.large_jobs [million|estimates]

Memory is the resident size of the command and its workers, sampled twenty times a second.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

import butfor

BUTFOR = str(Path(sys.executable).with_name("butfor"))
MILLION = (
    "push -n 1000000 --shard-size 1000 --do effort=12 --repeats 0 --set duration=0.1 --set fps=10 --set substeps=2"
)
ESTIMATED = (
    "push -n 5000",
    "push -n 1500 --where load>1.8",
    "push -n 100 --render rgb --resolution 64",
    "billiards -n 1000 --shard-size 100",
    "tower -n 600",
    "push -n 500 --engine pybullet",
)


def watched(arguments: str, folder: Path) -> Iterator[int]:
    """Run `generate`, and give its memory again and again until it ends."""
    command = [BUTFOR, "generate", *arguments.split(), "-o", str(folder)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            yield sum(each.memory_info().rss for each in (process, *process.children()))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"failed: {' '.join(command)}")


def million() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, began, peaks = Path(scratch), time.perf_counter(), {}
        for memory in watched(MILLION, folder):
            fifth = min(sum(1 for _ in folder.glob("shard-*")) // 200, 4)
            peaks[fifth] = max(peaks.get(fifth, 0), memory)
        print(f"generated in {time.perf_counter() - began:.0f} s\n\n| shards written | peak memory, MB |\n|---|---|")
        for fifth, peak in peaks.items():
            print(f"| {200 * fifth} to {200 * fifth + 200} | {peak / 1e6:.0f} |")
        load = butfor.load
        began = time.perf_counter()
        dataset = load(folder)
        last = dataset[-1]["group_id"]
        seconds = time.perf_counter() - began
        print(f"\nopened {len(dataset):,} groups and read group {last:,} in {seconds:.3f} s, imports aside")


def estimates() -> None:
    print("| generate | estimated / actual time | memory | bytes |\n|---|---|---|---|")
    for arguments in ESTIMATED:
        command = [BUTFOR, "generate", *arguments.split(), "--dry-run", "--json"]
        # The first dry run fills the cache of compiled code.
        subprocess.check_output([*command, "-n", "2"])
        guess = json.loads(subprocess.check_output(command))
        with tempfile.TemporaryDirectory() as scratch:
            began = time.perf_counter()
            memory = max(watched(arguments, Path(scratch)))
            seconds, size = time.perf_counter() - began, sum(path.stat().st_size for path in Path(scratch).iterdir())
        print(
            f"| `{arguments}` | {guess['startup_seconds'] + guess['seconds']:.1f} / {seconds:.1f} s "
            f"| {guess['memory'] / 1e6:.0f} / {memory / 1e6:.0f} MB "
            f"| {guess['size'] / 1e6:.1f} / {size / 1e6:.1f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("million", "estimates"):
        {"million": million, "estimates": estimates}[name]()
