"""Splits. A group's side follows from its id or from its own values, so it stays put when a dataset grows."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats, Indices
from butfor.datasets.reader import Dataset
from butfor.errors import InputError, suggest
from butfor.model.arms.interventions import Intervention
from butfor.model.experiment import KINDS, Experiment
from butfor.sim.noise import uniforms


@dataclass(frozen=True)
class HeldVariable:
    name: str
    low: float
    high: float

    def keeps(self, dataset: Dataset, start: int, stop: int, inside: bool) -> Flags:
        """A group goes by its observational value. A rollout that is ever on the other side is on neither."""
        variables = dataset.scene.variables
        name, letter = (self.name, "") if self.name in variables else self.name.rpartition(".")[::2]
        if name not in dataset.manifest.variables or letter not in ("", *"xyz"[: 3 * (variables[name].width == 3)]):
            hint = suggest(self.name, dataset.manifest.variables)
            raise InputError(f"no variable {self.name!r} with one value for an episode; {hint}")
        stored = "series" if name in dataset.manifest.series else "variables"
        values = _by_rollout(dataset, [f"{kind}/{stored}/{name}" for kind in KINDS], start, stop)
        if variables[name].width:
            values = values[..., "xyz".index(letter)] if letter else np.linalg.norm(values, axis=-1)
        sided = (((self.low <= values) & (values <= self.high)) == inside) & ~np.isnan(values)
        kept: Flags = sided.reshape(*sided.shape[:2], -1).all(axis=2)
        return kept & kept[:, :1]


@dataclass(frozen=True)
class HeldTarget:
    name: str
    doses: tuple[float, float] | None

    def keeps(self, dataset: Dataset, start: int, stop: int, inside: bool) -> Flags:
        """The rollouts in which it is set, or those in which it is not."""
        experiment = dataset.experiment
        named = [each for each in experiment.targets if f"{each.text}.".startswith(f"{self.name}.")]
        if not named:
            raise InputError(f"no arm sets {self.name!r}; {suggest(self.name, dataset.manifest.targets)}")
        # Setting a whole vector sets its components too.
        places = [i for i, each in enumerate(experiment.targets) if each in named or any(map(each.covers, named))]
        held = np.isin(_labels(dataset, "target", start, stop), places)
        if self.doses:
            for each in experiment.interventions:
                if each.target and experiment.targets.index(each.target) in places:
                    _require_one_dose(each, named[0].width, experiment)
            values = _labels(dataset, "value", start, stop)
            doses = np.sqrt(np.nansum(values**2, axis=-1)) if named[0].width else values[..., 0]
            held &= (self.doses[0] <= doses) & (doses <= self.doses[1])
        found: Flags = np.pad(held.any(axis=2), [(0, 0), (1, 0)]) == inside
        return found


@dataclass(frozen=True)
class Split:
    """One side of a split: the groups whose hash is in [`low`, `high`), and their rollouts on one side of `held`."""

    low: float = 0.0
    high: float = 1.0
    seed: int = 0
    held: HeldVariable | HeldTarget | None = None
    inside: bool = False

    def keeps(self, dataset: Dataset, start: int, stop: int) -> Flags:
        """[groups, rollouts] for the groups from `start` to `stop`, with rollouts numbered as in `Experiment`."""
        hashes = uniforms(self.seed, "split", dataset.read("group_id", start, stop), 1, 0).T
        kept = np.repeat((self.low <= hashes) & (hashes < self.high), dataset.experiment.rollouts, axis=1)
        return kept & self.held.keeps(dataset, start, stop, self.inside) if self.held else kept

    def groups(self, dataset: Dataset) -> Indices:
        """The indices of the groups that have a rollout on this side, valid or not."""
        size = dataset.manifest.shard_size
        parts = [self.keeps(dataset, start, start + size).any(axis=1) for start in range(0, len(dataset), size)]
        return np.flatnonzero(np.concatenate([np.zeros(0, bool), *parts]))


def split(*shares: float, seed: int = 0) -> tuple[Split, ...]:
    """Sides that take about these shares of the groups: `train, test = split(0.8, 0.2)`."""
    if not all(isinstance(share, int | float) and share > 0 for share in shares) or not math.isclose(sum(shares), 1):
        raise InputError(f"a split's shares must be above 0 and add up to 1, as in split(0.8, 0.2), not {shares}")
    edges = [0.0, *itertools.accumulate(shares[:-1]), 1.0]
    return tuple(Split(low, high, seed) for low, high in itertools.pairwise(edges))


def hold_out_variable(name: str, low: float = -math.inf, high: float = math.inf) -> tuple[Split, Split]:
    """Train where a variable is outside [low, high], and test where it is inside. A vector counts by its length."""
    return _sides(HeldVariable(name, *_span(low, high)), Split(), Split())


def hold_out_target(target: str, *, test: float = 0.2, seed: int = 0) -> tuple[Split, Split]:
    """Train on rollouts that never set a target, or any of a body, and test on those that do, in other groups."""
    return _sides(HeldTarget(target, None), *split(1 - test, test, seed=seed))


def hold_out_dose(
    target: str, low: float = -math.inf, high: float = math.inf, *, test: float = 0.2, seed: int = 0
) -> tuple[Split, Split]:
    """As `hold_out_target`, for the interventions whose value is in [low, high]. A vector counts by its length."""
    return _sides(HeldTarget(target, _span(low, high)), *split(1 - test, test, seed=seed))


def _require_one_dose(intervention: Intervention, width: int, experiment: Experiment) -> None:
    assert intervention.target
    if not experiment.has_one_value(intervention) or intervention.target.width != width:
        raise InputError(f"{intervention.text} has no single dose to compare; hold out its target instead")


def _sides(held: HeldVariable | HeldTarget, train: Split, test: Split) -> tuple[Split, Split]:
    return replace(train, held=held), replace(test, held=held, inside=True)


def _span(low: float, high: float) -> tuple[float, float]:
    if not low <= high or (low, high) == (-math.inf, math.inf):
        raise InputError(f"the range to hold out needs a low or a high end, with low <= high, not {low} to {high}")
    return low, high


def _labels(dataset: Dataset, name: str, start: int, stop: int) -> Floats:
    """An intervention label for each rollout but the observational one."""
    path = f"arms/interventions/{name}"
    if f"interventional/{path}" in dataset.paths:
        return _by_rollout(dataset, ["", path, f"interventional/{path}"], start, stop)
    labels = dataset.read(path, start, stop)
    return np.concatenate([labels, labels.repeat(dataset.experiment.repeats, axis=1)], axis=1)


def _by_rollout(dataset: Dataset, paths: list[str], start: int, stop: int) -> NDArray[Any]:
    """One array of each kind, joined as [groups, rollouts, ...]."""
    parts = [(axes, dataset.read(path, start, stop)) for axes, path in enumerate(paths, 1) if path]
    shaped = [part.reshape(len(part), math.prod(part.shape[1:axes]), *part.shape[axes:]) for axes, part in parts]
    return np.concatenate(shaped, axis=1)


def valid_rollouts(dataset: Dataset, start: int, stop: int) -> Flags:
    """[groups, rollouts]"""
    return _by_rollout(dataset, [f"{kind}/valid" for kind in KINDS], start, stop)
