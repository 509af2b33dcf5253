"""What a dataset holds and how much of it is invalid, for `info` and for the end of a run.

It needs only the manifest's own keys and the shards, so it also describes a dataset whose scene cannot be loaded.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.datasets.storage.folder import shard_path
from butfor.datasets.storage.manifest import Manifest
from butfor.datasets.storage.shards import Shard
from butfor.model.failures import NO_CULPRIT, Failure, advice

TOLERATED = 0.01
"""The share of invalid rollouts, in any one arm, above which a run fails."""


@dataclass(frozen=True)
class Example:
    """One invalid rollout: its `group`, the `frame` from which it is invalid, and the `body` at fault, if known."""

    group: int
    frame: int
    body: str | None


@dataclass(frozen=True)
class Tally:
    """The counts for one arm, or for the observational rollouts.

    Attributes:
        name: The arm's text, or "observation".
        rollouts: How many rollouts it has, repeats included.
        invalid: How many of them are invalid, by reason.
        idle: In how many groups its counterfactual never fired.
        examples: The first invalid rollout for each reason.
    """

    name: str
    rollouts: int
    invalid: dict[str, int]
    idle: int
    examples: dict[str, Example]

    @property
    def share(self) -> float:
        """The share of its rollouts that are invalid."""
        return sum(self.invalid.values()) / max(self.rollouts, 1)

    def diagnosis(self, substeps: int) -> str:
        """Return where the commonest reason first struck, and what to change. Some rollout must be invalid."""
        reason = max(self.invalid, key=self.invalid.__getitem__)
        example = self.examples[reason]
        remedy = advice(Failure[reason.upper()], example.body, substeps)
        return f"at frame {example.frame} of group {example.group}, {remedy}"

    def __str__(self) -> str:
        line = f"{self.share:>9.2%} {self.idle:>12,}  {self.name}"
        if not self.invalid:
            return line
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.invalid.items())
        return f"{line}  ({reasons})"


@dataclass(frozen=True)
class Summary:
    """What some or all of a dataset's shards hold.

    Attributes:
        folder: The dataset.
        manifest: Its manifest.
        shards: The shards that were looked at.
        groups: How many groups they hold.
        size: Their size in bytes.
        tallies: The observational rollouts' counts, and then each arm's.
        part: The part of a run that the shards belong to, such as "2/8", if they are only that part's.
    """

    folder: Path
    manifest: Manifest
    shards: list[int]
    groups: int
    size: int
    tallies: list[Tally]
    part: str | None = None

    def __str__(self) -> str:
        manifest = self.manifest
        recipe = manifest.recipe
        groups = f"{self.groups:,}"
        shards = f"{len(self.shards):,}"
        if len(self.shards) != manifest.shards:
            groups += f" of {manifest.groups:,}"
            shards += f" of {manifest.shards:,}"
        shards += " shards" if manifest.shards > 1 else " shard"
        lines = [
            f"{self.folder}: {groups} groups of {manifest.scene['name']} in {shards}, {self.size / 1e6:,.1f} MB",
            f"{manifest.frames} frames at {manifest.fps:g} a second, {len(manifest.bodies)} bodies, "
            f"{recipe.engine}, seed {recipe.seed}",
            *self._notes(),
            f"{'invalid':>9} {'never fired':>12}  arm",
        ]
        for tally in self.tallies:
            lines.append(str(tally))
            if tally.invalid:
                lines.append(f"{'':>24}{tally.diagnosis(self._substeps)}")
        return "\n".join(lines)

    @property
    def missing(self) -> list[int]:
        """The dataset's shards that were not looked at."""
        return sorted(set(range(self.manifest.shards)) - set(self.shards))

    def as_json(self) -> dict[str, Any]:
        """Return what `--json` prints: the manifest without its bulky keys, and the counts."""
        coverage = {"part": self.part} if self.part else {"missing_shards": self.missing}
        return {
            "folder": str(self.folder),
            **self.manifest.model_dump(mode="json", exclude={"scene": True, "graph": True, "selection": {"kept"}}),
            "finished_groups": self.groups,
            "finished_shards": len(self.shards),
            **coverage,
            "bytes": self.size,
            "tallies": [asdict(tally) for tally in self.tallies],
        }

    def complaint(self) -> str | None:
        """Return advice on what to change if too many rollouts are invalid, and else None."""
        observation = self.tallies[0]
        # An arm inherits the failures of the observation, so that is blamed first.
        worst = observation if observation.share > TOLERATED else max(self.tallies, key=lambda tally: tally.share)
        if worst.share <= TOLERATED:
            return None
        return (
            f"{worst.share:.1%} of the rollouts of {worst.name} are invalid, and are stored as such in {self.folder}: "
            f"{worst.diagnosis(self._substeps)}"
        )

    @property
    def _substeps(self) -> int:
        return int(self.manifest.scene["substeps"])

    def _notes(self) -> Iterator[str]:
        manifest = self.manifest
        recipe = manifest.recipe
        if recipe.render:
            yield f"pixels: {recipe.pixels_text}"
        if self.part:
            advice = "" if self.shards else ", which has no shard; a smaller --shard-size would give every part some"
            yield f"these are the figures of part {self.part}{advice}"
        if manifest.selection and manifest.selection.chosen:
            yield "the groups were chosen from another dataset, and keep its group_id"
        elif manifest.selection:
            condition = f" where {recipe.where}" if recipe.where else ""
            yield f"kept {manifest.selection.acceptance:.2%} of {manifest.selection.candidates:,} candidates{condition}"
        if manifest.arms and recipe.repeats:
            repeats = f"{recipe.repeats} repeats" if recipe.repeats > 1 else "1 repeat"
            yield f"{repeats} of each arm, resample {recipe.resample}: {_meaning_of_repeats(manifest)}"


def _meaning_of_repeats(manifest: Manifest) -> str:
    if manifest.recipe.resample == "all":
        return "all noise is fresh, so they sample P(Y | do(x))"
    for variable in manifest.scene["equations"]:
        if any(node["op"] == "frame_noise" for node in variable["equation"]):
            return "only per-frame noise is fresh, from the arm's start; hidden variables are the group's"
    return "the scene has no per-frame noise, so they equal the counterfactual"


def summarise(folder: Path, manifest: Manifest, shards: Iterable[int], part: str | None = None) -> Summary:
    """Count the rollouts and the failures in these shards of a dataset."""
    indices = list(shards)
    observed = _FailureCount(manifest)
    by_arm = [_FailureCount(manifest) for _ in manifest.arms]
    never_fired = np.zeros(len(manifest.arms), np.int64)
    groups = 0
    for index in indices:
        with Shard(folder, manifest, index) as shard:
            observed.add(shard, "observational", shard.read("observational/failure", 0, shard.groups))
            for kind in ("counterfactual", "interventional"):
                codes = shard.read(f"{kind}/failure", 0, shard.groups)
                for arm, count in enumerate(by_arm):
                    count.add(shard, kind, codes, arm)
            arm_starts = shard.read("arms/start", 0, shard.groups)
        never_fired += (arm_starts < 0).sum(axis=0)
        groups += shard.groups

    tallies = [observed.tally("observation", idle=0)]
    for arm, text in enumerate(manifest.arms):
        tallies.append(by_arm[arm].tally(text, idle=int(never_fired[arm])))
    size = sum(shard_path(folder, index).stat().st_size for index in indices)
    return Summary(folder, manifest, indices, groups, size, tallies, part)


class _FailureCount:
    """Counts the rollouts of one arm, or the observational ones, by `Failure`, and keeps the first example of each."""

    def __init__(self, manifest: Manifest) -> None:
        self._bodies = manifest.bodies
        self._by_code = np.zeros(len(Failure), np.int64)
        self._examples: dict[str, Example] = {}

    def add(self, shard: Shard, kind: str, codes: NDArray[np.uint8], arm: int | None = None) -> None:
        """Count in a shard's array of failure `codes` for one kind of rollout, or in one arm's part of it."""

        def own_part(array: NDArray[Any]) -> NDArray[Any]:
            return array if arm is None else array[:, arm]

        def value_at(name: str, group: int, repeat: list[np.intp]) -> int:
            return int(own_part(shard.read(f"{kind}/{name}", group, group + 1))[0, *repeat])

        codes = own_part(codes)
        counts = np.bincount(codes.ravel(), minlength=len(Failure))
        self._by_code += counts
        for failure in map(Failure, np.flatnonzero(counts).tolist()):
            reason = failure.name.lower()
            if failure == Failure.NONE or reason in self._examples:
                continue
            group, *repeat = np.argwhere(codes == failure)[0]
            has_bodies = f"{kind}/failed_body" in shard.paths
            body = value_at("failed_body", group, repeat) if has_bodies else NO_CULPRIT
            self._examples[reason] = Example(
                group=int(shard.read("group_id", group, group + 1)[0]),
                frame=value_at("failed_from", group, repeat),
                body=None if body == NO_CULPRIT else self._bodies[body],
            )

    def tally(self, name: str, idle: int) -> Tally:
        by_reason = {failure.name.lower(): int(self._by_code[failure]) for failure in Failure if failure}
        invalid = {reason: count for reason, count in by_reason.items() if count}
        return Tally(name, int(self._by_code.sum()), invalid, idle, self._examples)
