"""What a dataset holds and how much of it is invalid, for `info` and for the end of a run."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from butfor.datasets.storage.folder import shard_path
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import Shard
from butfor.model.failures import ADVICE, Failure

TOLERATED = 0.01
"""The share of invalid rollouts, in any one arm, above which a run fails."""


@dataclass(frozen=True)
class Tally:
    """One arm, or the observational rollouts. `invalid` is by reason; `idle` counts groups where it never fired."""

    name: str
    rollouts: int
    invalid: dict[str, int]
    idle: int

    @property
    def share(self) -> float:
        return sum(self.invalid.values()) / max(self.rollouts, 1)


@dataclass(frozen=True)
class Summary:
    """Covers the `shards` that were looked at, perhaps one `part`'s, which hold `groups` and take `size` bytes."""

    folder: Path
    manifest: Manifest
    shards: list[int]
    groups: int
    size: int
    tallies: list[Tally]
    part: str | None = None

    def __str__(self) -> str:
        manifest, recipe = self.manifest, self.manifest.recipe
        whole = len(self.shards) == manifest.shards
        groups = f"{self.groups:,}" if whole else f"{self.groups:,} of {manifest.groups:,}"
        shards = f"{len(self.shards):,}" if whole else f"{len(self.shards):,} of {manifest.shards:,}"
        lines = [
            f"{self.folder}: {groups} groups of {manifest.scene['name']} in {shards} "
            f"shard{'s' * (manifest.shards > 1)}, {self.size / 1e6:,.1f} MB",
            f"{manifest.frames} frames at {manifest.fps:g} a second, {len(manifest.bodies)} bodies, "
            f"{recipe.engine}, seed {recipe.seed}",
            *self._notes(),
            f"{'invalid':>9} {'never fired':>12}  arm",
        ]
        for tally in self.tallies:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in tally.invalid.items())
            lines.append(f"{tally.share:>9.2%} {tally.idle:>12,}  {tally.name}{f'  ({reasons})' if reasons else ''}")
        return "\n".join(lines)

    @property
    def missing(self) -> list[int]:
        return sorted(set(range(self.manifest.shards)) - set(self.shards))

    def as_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            **self.manifest.model_dump(mode="json", exclude={"scene": True, "graph": True, "selection": {"kept"}}),
            "finished_groups": self.groups,
            "finished_shards": len(self.shards),
            **({"part": self.part} if self.part else {"missing_shards": self.missing}),
            "bytes": self.size,
            "tallies": [asdict(tally) for tally in self.tallies],
        }

    def complaint(self) -> str | None:
        """What to change, if too many rollouts are invalid."""
        worst = max(self.tallies, key=lambda tally: tally.share)
        worst = self.tallies[0] if self.tallies[0].share > TOLERATED else worst
        if worst.share <= TOLERATED:
            return None
        reason = max(worst.invalid, key=worst.invalid.__getitem__)
        return (
            f"{worst.share:.1%} of the rollouts of {worst.name} are invalid, and are stored as such in {self.folder}: "
            f"{ADVICE[Failure[reason.upper()]]}"
        )

    def _notes(self) -> Iterable[str]:
        manifest, recipe = self.manifest, self.manifest.recipe
        if recipe.render:
            yield f"pixels: {recipe.pixels_text}"
        if self.part:
            idle = ", which has no shard; a smaller --shard-size would give every part some" * (not self.shards)
            yield f"these are the figures of part {self.part}{idle}"
        if manifest.selection and manifest.selection.chosen:
            yield "the groups were chosen from another dataset, and keep its group_id"
        elif manifest.selection:
            chosen = f" where {recipe.where}" if recipe.where else ""
            yield f"kept {manifest.selection.acceptance:.2%} of {manifest.selection.candidates:,} candidates{chosen}"
        if not (manifest.arms and recipe.repeats):
            return
        repeats = f"{recipe.repeats} repeat{'s' * (recipe.repeats > 1)} of each arm, resample {recipe.resample}"
        if recipe.resample == "all":
            yield f"{repeats}: all noise is fresh, so they sample P(Y | do(x))"
        elif any(node["op"] == "frame_noise" for each in manifest.scene["equations"] for node in each["equation"]):
            yield f"{repeats}: only per-frame noise is fresh, from the arm's start; hidden variables are the group's"
        else:
            yield f"{repeats}: the scene has no per-frame noise, so they equal the counterfactual"


def summarise(folder: Path, manifest: Manifest, shards: Iterable[int], part: str | None = None) -> Summary:
    counts = np.zeros((1 + len(manifest.arms), len(Failure)), int)
    idle, groups, indices = np.zeros(len(counts), int), 0, list(shards)
    for index in indices:
        shard = Shard(folder, manifest, index)
        own, twins, repeats, start = (
            shard.read(path, 0, shard.groups)
            for path in ("observational/failure", "counterfactual/failure", "interventional/failure", "arms/start")
        )
        shard.close()
        for row, codes in zip(counts, [own, *np.dstack([twins, repeats]).swapaxes(0, 1)], strict=True):
            row += np.bincount(codes.ravel(), minlength=len(Failure))
        idle[1:] += (start < 0).sum(axis=0)
        groups += shard.groups
    tallies = [
        Tally(name, int(row.sum()), {each.name.lower(): int(row[each]) for each in ADVICE if row[each]}, int(never))
        for name, row, never in zip(("observation", *manifest.arms), counts, idle, strict=True)
    ]
    size = sum(shard_path(folder, index).stat().st_size for index in indices)
    return Summary(folder, manifest, indices, groups, size, tallies, part)
