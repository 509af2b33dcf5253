"""Exogenous draws. Each is a hash of the seed and of its own name, group, frame and component, and nothing else."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Indices
from butfor.model.expressions.programs import Node
from butfor.model.scene import Scene

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def uniforms(seed: int, stream: str, groups: Indices, frames: int, width: int) -> Floats:
    """Draws in (0, 1), shaped [frames, G] or [frames, width, G]."""
    key = np.frombuffer(hashlib.blake2b(f"{seed} {stream}".encode(), digest_size=16).digest(), "<u8")
    origins = _mix(_mix(key[0] + _GOLDEN * groups.astype(np.uint64)) ^ key[1])
    places = (np.arange(frames, dtype=np.uint64)[:, None] << np.uint64(32)) + np.arange(width or 1, dtype=np.uint64)
    bits = _mix(origins + _mix(_GOLDEN * (places + np.uint64(1)))[..., None])
    draws: Floats = ((bits >> np.uint64(12)) + 0.5) * 2.0**-52
    return draws if width else draws[:, 0]


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def scene_noise(scene: Scene, seed: int, groups: Indices, repeat: int | None = None) -> dict[str, Floats]:
    """A scene's draws by name, with frames first and groups last: the group's own, or one repeat's fresh ones."""
    source = "scene" if repeat is None else f"repeat {repeat}"
    return {
        name: uniforms(seed, f"{source} {name}", groups, scene.frames if node.op == "frame_noise" else 1, node.width)
        for name, node in scene.noise.items()
    }


@dataclass(frozen=True)
class Noise:
    """The draws of N rollouts. `columns` [T, N] says which column of each table a rollout reads at each frame."""

    tables: dict[str, Floats]
    own: Indices
    columns: Indices

    def read(self, node: Node, frame: int) -> Floats:
        table = self.tables[node.name]
        if node.op == "noise":
            return table[0].take(self.own, axis=-1)  # type: ignore[no-any-return]
        return table[frame].take(self.columns[frame], axis=-1)  # type: ignore[no-any-return]
