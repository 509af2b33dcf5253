"""Runs CoACD in a process of its own, since it cannot be interrupted, and a tangled surface can crash or hang it."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from butfor.arrays import Floats, Indices

_REFRESH_SECONDS = 0.5


class Attempt(NamedTuple):
    """CoACD's settings.

    Attributes:
        concavity: How concave a piece may be, as a share of the surface's size.
        voxels: Along the longest side, for remaking a surface that is not a closed manifold. 0 leaves it as it is.
        seconds: The CPU time after which it is given up.
    """

    concavity: float
    voxels: int
    seconds: float


def run_coacd(vertices: Floats, faces: Indices, attempt: Attempt, label: str) -> list[Floats]:
    """Return the vertices of each convex piece, or nothing if CoACD fails. A terminal shows `label` and the time."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "surface"), vertices=vertices, faces=faces)
        command = [sys.executable, "-m", __name__, folder, json.dumps(attempt)]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
            tqdm(desc=label, bar_format="{desc} [{elapsed}]", leave=False, disable=None) as bar,
        ):
            try:
                while not _has_ended(process):
                    bar.refresh()
            finally:
                process.kill()
        result = Path(folder, "pieces.npz")
        if process.returncode != 0 or not result.exists():
            return []
        with np.load(result) as pieces:
            return list(pieces.values())


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(_REFRESH_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True


def _decompose(folder: Path, attempt: Attempt) -> None:
    import coacd

    with np.load(folder / "surface.npz") as surface:
        mesh = coacd.Mesh(surface["vertices"], surface["faces"])
    pieces = coacd.run_coacd(
        mesh,
        # CoACD scales the longest side to 2, and takes thresholds from 0.01 to 1.
        threshold=float(np.clip(2 * attempt.concavity, 0.01, 1.0)),
        preprocess_mode="on" if attempt.voxels else "off",
        preprocess_resolution=attempt.voxels or 50,
        # A shallower search than the default gives about as few pieces in half the time or less.
        mcts_iterations=30,
        mcts_nodes=10,
        mcts_max_depth=2,
        seed=0,
    )
    np.savez(folder / "pieces", *(vertices for vertices, _ in pieces))


def _exit_after(cpu_seconds: float) -> None:
    """End this process then, or as soon as its parent has gone."""
    parent = os.getppid()
    while time.process_time() < cpu_seconds and os.getppid() == parent:
        time.sleep(_REFRESH_SECONDS)
    os._exit(1)


def _main(folder: str, settings: str) -> None:
    attempt = Attempt(*json.loads(settings))
    threading.Thread(target=_exit_after, args=(attempt.seconds,), daemon=True).start()
    _decompose(Path(folder), attempt)


if __name__ == "__main__":
    _main(*sys.argv[1:])
