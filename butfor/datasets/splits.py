"""Splits. A group's side follows from its id or from its own values, so it stays put when a dataset grows."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Indices
from butfor.datasets.reader import Dataset
from butfor.datasets.view import StoredGroups, group_batches
from butfor.errors import InputError, suggest
from butfor.model.arms.interventions import Target
from butfor.model.experiment import Experiment
from butfor.sim.noise import uniforms


@dataclass(frozen=True)
class HeldRange:
    """The numbers from `low` to `high`, both included."""

    low: float
    high: float

    def __post_init__(self) -> None:
        unbounded = self.low == -math.inf and self.high == math.inf
        if unbounded or not self.low <= self.high:
            raise InputError(
                f"the range to hold out needs a low or a high end, with low <= high, not {self.low} to {self.high}"
            )

    def contains(self, values: NDArray[np.floating]) -> Flags:
        return (self.low <= values) & (values <= self.high)


@dataclass(frozen=True)
class HeldVariable:
    """A range of a variable, of one of its components, or of a vector's length."""

    name: str
    held: HeldRange

    def keeps(self, groups: StoredGroups, *, inside: bool) -> Flags:
        """Return [G, rollouts], true where a rollout and its group's observational one always stay on this side."""
        layout = groups.layout
        if not layout.knows(self.name) or layout.locate_start(self.name).timed:
            hint = suggest(self.name, layout.variables)
            raise InputError(f"no variable {self.name!r} with one value for an episode; {hint}")
        location = layout.locate(self.name)
        rollouts = groups.all_rollouts
        values = rollouts.at_each_frame(self.name) if location.timed else rollouts.at_start(self.name)
        if location.width:
            values = np.linalg.norm(values, axis=-1)

        on_side: Flags = (self.held.contains(values) == inside) & ~np.isnan(values)
        if location.timed:
            on_side = np.asarray(on_side.all(axis=2))
        observational = on_side[:, :1]
        return on_side & observational


@dataclass(frozen=True)
class HeldTarget:
    """The interventions on a target, or on any target of a body, perhaps only those with these `doses`."""

    name: str
    doses: HeldRange | None = None

    def keeps(self, groups: StoredGroups, *, inside: bool) -> Flags:
        """Return [G, rollouts], true where such an intervention fires if `inside`, and else where none does."""
        experiment = groups.layout.experiment
        named = self._named_targets(experiment)
        # Setting a whole vector sets its components too.
        targets = [target for target in experiment.targets if target in named or any(map(target.covers, named))]
        labels = groups.all_rollouts.labels.interventions
        held = np.isin(labels.target, [experiment.targets.index(target) for target in targets])

        undecided = np.zeros_like(held)
        if self.doses:
            width = named[0].width
            _require_single_doses(experiment, targets, width)
            doses = labels.value[..., 0]
            if width:
                # A number that scales a vector is itself the dose, though it is stored for each component.
                arms = experiment.numbering.coordinates(np.arange(experiment.rollouts)).arm
                is_number = groups.layout.filled_by_number[arms, :, 0]
                doses = np.where(is_number, np.abs(doses), np.sqrt(np.nansum(labels.value**2, axis=-1)))
            # A rollout whose dose is not stored could belong to either side, so it is on neither.
            undecided = held & labels.value_is_lost
            held &= self.doses.contains(doses) & ~undecided
        if inside:
            return np.asarray(held.any(axis=2))
        return np.asarray(~(held | undecided).any(axis=2))

    def _named_targets(self, experiment: Experiment) -> list[Target]:
        named = [each for each in experiment.targets if each.text == self.name or each.text.startswith(f"{self.name}.")]
        if not named:
            hint = suggest(self.name, (target.text for target in experiment.targets))
            raise InputError(f"no arm sets {self.name!r}; {hint}")
        return named


def _require_single_doses(experiment: Experiment, targets: list[Target], width: int) -> None:
    for intervention in experiment.interventions:
        target = intervention.target
        if target is None or target not in targets:
            continue
        if not experiment.has_one_value(intervention) or target.width != width:
            raise InputError(f"{intervention.text} has no single dose to compare; hold out its target instead")


@dataclass(frozen=True)
class Split:
    """One side of a split.

    Attributes:
        low: It has the groups whose hashed id, a number between 0 and 1, is at least this.
        high: And below this.
        seed: The key of that hash.
        held: What the split holds out, which narrows the side to some of those groups' rollouts.
        inside: Whether this is the side that has what is held out.
    """

    low: float = 0.0
    high: float = 1.0
    seed: int = 0
    held: HeldVariable | HeldTarget | None = None
    inside: bool = False

    def groups(self, dataset: Dataset) -> Indices:
        """List the groups that have a rollout on this side, valid or not.

        Args:
            dataset: What `butfor.load` returned.

        Returns:
            Their indices in the dataset, in order.
        """
        parts = [np.zeros(0, np.int64)]
        for groups in group_batches(dataset):
            parts.append(groups.places[self.keeps_among(groups).any(axis=1)])
        return np.concatenate(parts)

    def keeps_among(self, groups: StoredGroups) -> Flags:
        """Return [G, rollouts], true for the rollouts that are on this side."""
        hashes = uniforms(self.seed, "split", groups.ids, 1, 0)[0]
        in_share = (self.low <= hashes) & (hashes < self.high)
        kept = np.repeat(in_share[:, None], groups.layout.experiment.rollouts, axis=1)
        if self.held:
            kept &= self.held.keeps(groups, inside=self.inside)
        return kept


def split(*shares: float, seed: int = 0) -> tuple[Split, ...]:
    """Split the groups at random, as in `train, test = split(0.8, 0.2)`.

    Args:
        *shares: About what share of the groups each side takes. They add up to 1.
        seed: Another seed gives another split.

    Returns:
        One side for each share, to pass to a loader as `split=`.
    """
    positive = all(isinstance(share, int | float) and share > 0 for share in shares)
    if not positive or not math.isclose(sum(shares), 1):
        raise InputError(f"a split's shares must be above 0 and add up to 1, as in split(0.8, 0.2), not {shares}")
    edges = [0.0, *itertools.accumulate(shares[:-1]), 1.0]
    return tuple(Split(low, high, seed) for low, high in itertools.pairwise(edges))


def hold_out_variable(name: str, low: float = -math.inf, high: float = math.inf) -> tuple[Split, Split]:
    """Train where a variable is outside a range, and test where it is inside.

    A group goes by its observational value. A rollout whose arm takes the value across an end is on neither side.

    Args:
        name: A variable with one value for an episode, or a component of one. A vector counts by its length.
        low: The range's lower end, which is included.
        high: Its upper end, which is included.

    Returns:
        The training side and the test side.
    """
    return _holding_out(HeldVariable(name, HeldRange(low, high)), Split(), Split())


def hold_out_target(target: str, *, test: float = 0.2, seed: int = 0) -> tuple[Split, Split]:
    """Train on rollouts that never set a target, and test on those that do, in other groups.

    Args:
        target: A target of the arms, or a body's name for all of its targets.
        test: About what share of the groups goes to the test side.
        seed: Another seed gives another split of the groups.

    Returns:
        The training side and the test side.
    """
    train_groups, test_groups = split(1 - test, test, seed=seed)
    return _holding_out(HeldTarget(target), train_groups, test_groups)


def hold_out_dose(
    target: str, low: float = -math.inf, high: float = math.inf, *, test: float = 0.2, seed: int = 0
) -> tuple[Split, Split]:
    """Train on rollouts that never set a target to a value in a range, and test on those that do, in other groups.

    Args:
        target: A target of the arms. A vector's value counts by its length.
        low: The range's lower end, which is included.
        high: Its upper end, which is included.
        test: About what share of the groups goes to the test side.
        seed: Another seed gives another split of the groups.

    Returns:
        The training side and the test side.
    """
    held = HeldTarget(target, HeldRange(low, high))
    train_groups, test_groups = split(1 - test, test, seed=seed)
    return _holding_out(held, train_groups, test_groups)


def _holding_out(held: HeldVariable | HeldTarget, train: Split, test: Split) -> tuple[Split, Split]:
    return replace(train, held=held), replace(test, held=held, inside=True)
