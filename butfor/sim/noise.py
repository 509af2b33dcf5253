"""Exogenous draws. Each is a hash of the seed and of its own name, group, frame and component, and nothing else."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats, Indices
from butfor.model.expressions.programs import Node
from butfor.model.scene import Scene

Draws = dict[str, Floats]
"""Uniform draws by name, each [frames, G] or [frames, width, G]. A draw that lasts the episode has one frame."""

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
"""SplitMix64's step between states: 2**64 over the golden ratio."""

_FRACTION_BITS = 52


def uniforms(seed: int, stream: str, groups: Indices, frames: int, width: int) -> Floats:
    """Return a stream's draws in (0, 1) for G groups: [frames, G] if `width` is 0, and else [frames, width, G]."""
    digest = hashlib.blake2b(f"{seed} {stream}".encode(), digest_size=16).digest()
    first_key, second_key = np.frombuffer(digest, "<u8")
    group_hashes = _mix(_mix(first_key + _INCREMENT * groups.astype(np.uint64)) ^ second_key)

    # A draw's counter has the frame in its upper half and the component in its lower half.
    frame_numbers = np.arange(frames, dtype=np.uint64)[:, None]
    components = np.arange(width or 1, dtype=np.uint64)
    counters = (frame_numbers << np.uint64(32)) + components
    counter_hashes = _mix(_INCREMENT * (counters + np.uint64(1)))

    # The top bits pick one of 2**52 equal intervals. The draw is its middle, so it is never 0 or 1.
    intervals = _mix(group_hashes + counter_hashes[..., None]) >> np.uint64(64 - _FRACTION_BITS)
    draws: Floats = (intervals + 0.5) * 2.0**-_FRACTION_BITS
    return draws if width else draws[:, 0]


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Apply the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def scene_noise(scene: Scene, seed: int, groups: Indices, repeat: int | None = None) -> Draws:
    """Return all of a scene's draws for some groups: the groups' own, or the fresh ones of one `repeat`."""
    source = "scene" if repeat is None else f"repeat {repeat}"
    draws = {}
    for name, node in scene.noise.items():
        frames = scene.frames if node.draws_each_frame else 1
        draws[name] = uniforms(seed, f"{source} {name}", groups, frames, node.width)
    return draws


def select_groups(draws: Draws, part: slice) -> Draws:
    """Return the draws of a part of the groups."""
    return {name: table[..., part] for name, table in draws.items()}


@dataclass(frozen=True)
class Noise:
    """The draws of N rollouts, as columns of shared `tables`: one for each group, and more for repeats' fresh draws.

    A rollout reads its per-episode draws from its column in `episode_columns` [N], and its per-frame draws from its
    column in `frame_columns` [T, N].
    """

    tables: Draws
    episode_columns: Indices
    frame_columns: Indices

    def read(self, node: Node, frame: int) -> Floats:
        """Return a draw at a frame, as a batch."""
        table = self.tables[node.name]
        if node.draws_each_frame:
            return np.asarray(table[frame].take(self.frame_columns[frame], axis=-1))
        return np.asarray(table[0].take(self.episode_columns, axis=-1))
