"""What mere friction detectors score on exported clips: python -m benchmarks.reversals"""

import tempfile
from pathlib import Path

import av
import numpy as np

import butfor

CHANGED_GRAY_LEVELS = 20

DETECTORS = {
    "absolute change": np.abs,
    "squared change": np.square,
    "changed pixels": lambda change: np.abs(change) > CHANGED_GRAY_LEVELS,
}
"""How each detector sizes a pixel's change between two frames."""


def losses_of(path):
    """For each detector, how much more the picture changes in the clip's last third than in its first."""
    with av.open(str(path)) as container:
        video = np.array([frame.to_ndarray(format="gray") for frame in container.decode()], np.float32)
    changes = np.diff(video, axis=0)
    third = len(video) // 3
    return {name: size(changes[-third:]).mean() - size(changes[:third]).mean() for name, size in DETECTORS.items()}


def main():
    print("| scene | pairs | detector | RSI | CCI |\n|---|---|---|---|---|")
    for scene in ("billiards", "push"):
        with tempfile.TemporaryDirectory() as name:
            data = Path(name, "data")
            arrow = Path(name, "arrow")
            butfor.generate(scene, data, groups=1000, do=(), progress=False)
            butfor.export_reversals(data, arrow, pairs=200, resolution=128, progress=False)
            losses = {path.name: losses_of(path) for path in (arrow / "clips").iterdir()}
            for detector in DETECTORS:
                scores = butfor.score(arrow, {clip: each[detector] for clip, each in losses.items()})
                cci = scores.get("cci")
                interval = f"{cci.value:.2f} [{cci.low:.2f}, {cci.high:.2f}]"
                print(f"| {scene} | {cci.count} | {detector} | {scores['rsi']:.2f} | {interval} |", flush=True)


if __name__ == "__main__":
    main()
