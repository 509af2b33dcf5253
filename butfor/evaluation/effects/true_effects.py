"""The true effect of one arm on one measure, from the twins and the repeats."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.datasets.view import ArmLabels, StoredGroups
from butfor.evaluation.effects.means import Mean, Proportion, RiskDifference
from butfor.evaluation.effects.potential_outcomes import PotentialOutcomes
from butfor.evaluation.effects.results import QUANTILES, Effect, Spread
from butfor.evaluation.measures import Measure
from butfor.model.arms.interventions import Intervention
from butfor.model.arms.resolving import Arm
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate

OWN_CONTROL = "the same draw without the arm"


def repeats_vary(experiment: Experiment) -> bool:
    """Whether the repeats hold anything that the counterfactuals do not."""
    has_frame_noise = any(node.draws_each_frame for node in experiment.scene.noise.values())
    return experiment.repeats > 0 and (has_frame_noise or experiment.resample == "all")


def find_control_arms(experiment: Experiment, batches: Iterable[StoredGroups]) -> list[int | None]:
    """For each arm, the first control arm that starts with it wherever it fires, and so has the same fresh noise.

    It is None if there is no such arm, and wherever the repeats need none.
    """
    arms = experiment.arms
    controls = [number for number, arm in enumerate(arms) if not any(each.target for each in arm.interventions)]
    if not (controls and repeats_vary(experiment) and experiment.resample == "future"):
        return [None] * len(arms)
    matches = np.ones((len(controls), len(arms)), bool)
    for groups in batches:
        starts = groups.counterfactual.labels.start
        for row, control in enumerate(controls):
            matches[row] &= ((starts == starts[:, [control]]) | (starts < 0)).all(axis=0)
    return [controls[column.argmax()] if column.any() else None for column in matches.T]


class TrueEffect:
    """The average of the individual effects Y(arm) - Y, and what else the twins tell.

    `add` each batch, then take the `result`. The quantiles are those of the first batch that has an effect.
    """

    def __init__(
        self, experiment: Experiment, arm: int, measure: Measure, *, control_arm: int | None, selected: bool
    ) -> None:
        self._experiment = experiment
        self._arm = arm
        self._measure = measure
        self._control_arm = control_arm
        self._selected = selected
        self._compares_repeats = repeats_vary(experiment) and (control_arm is not None or experiment.resample == "all")

        paired_mean = RiskDifference if measure.is_binary else Mean
        self._average = paired_mean()
        self._where_fired = paired_mean()
        self._alternatives = {slots: paired_mean() for slots in _alternatives(experiment.arms[arm])}
        self._quantiles: tuple[float, ...] = ()
        self._counts = Counter[str]()
        self._necessity = Proportion()
        self._sufficiency = Proportion()
        self._repeats_effect = Mean()
        self._control_variance = Mean()

    def add(self, batch: PotentialOutcomes) -> None:
        counterfactual = batch.groups.counterfactual[:, self._arm]
        labels = counterfactual.labels
        effects = batch.individual_effects(self._arm)
        valid = batch.groups.observational.valid & counterfactual.valid
        defined = ~np.isnan(effects)
        fired = labels.start >= 0

        self._counts["groups"] += len(batch)
        self._counts["invalid"] += int((~valid).sum())
        self._counts["undefined"] += int((valid & ~defined).sum())
        self._counts["never fired"] += int((~fired).sum())
        self._counts["changed"] += int((np.abs(effects) > 0).sum())

        self._average.add(effects)
        self._where_fired.add(effects[fired])
        if not self._quantiles and defined.any():
            self._quantiles = tuple(np.quantile(effects[defined], QUANTILES).tolist())
        for slots, mean in self._alternatives.items():
            chosen = (labels.interventions.start[:, slots] >= 0).any(axis=1)
            mean.add(effects[chosen])
        if self._measure.is_binary:
            self._add_probabilities_of_causation(batch, labels)
        if self._compares_repeats:
            self._add_repeats(batch, fired)

    def result(self) -> Effect:
        arm = self._experiment.arms[self._arm]
        average = self._average
        groups = self._counts["groups"]
        spread = None
        if average.count:
            changed = self._counts["changed"] / average.count
            spread = Spread(average.std, average.lowest, average.highest, self._quantiles, changed)
        alternatives = {}
        for slots, mean in self._alternatives.items():
            text = "; ".join(arm.interventions[slot].text for slot in slots)
            alternatives[text] = mean.estimate()
        return Effect(
            arm=arm.text,
            outcome=self._measure.name,
            average=average.estimate(),
            spread=spread,
            p_value=average.p_value() if average.count else None,
            invalid=self._counts["invalid"] / groups,
            undefined=self._counts["undefined"] / groups,
            never_fired=self._counts["never fired"] / groups,
            fired=self._where_fired.estimate(),
            alternatives=alternatives,
            necessity=self._necessity.estimate(),
            sufficiency=self._sufficiency.estimate(),
            control=self._control_text(),
            repeats=self._repeats_effect.estimate(),
            spontaneous=math.sqrt(self._control_variance.value) if self._control_variance.count else None,
        )

    def _control_text(self) -> str | None:
        if not self._compares_repeats:
            return None
        return OWN_CONTROL if self._control_arm is None else self._experiment.arms[self._control_arm].text

    def _add_probabilities_of_causation(self, batch: PotentialOutcomes, labels: ArmLabels) -> None:
        """Pearl's PN = P(Y(arm) = 0 | Y = 1) and PS = P(Y(arm) = 1 | Y = 0), where the arm changed its target."""
        treated = self._changed_target(batch.groups, labels)
        counterfactual = batch.counterfactual[:, self._arm]
        self._necessity.add(1 - counterfactual[treated & (batch.factual == 1)])
        self._sufficiency.add(counterfactual[treated & (batch.factual == 0)])

    def _changed_target(self, groups: StoredGroups, labels: ArmLabels) -> Flags:
        """[G]: whether the arm set something, other than a variable to the value that it had anyway."""
        changed = np.zeros(len(groups), bool)
        for slot, intervention in enumerate(self._experiment.arms[self._arm].interventions):
            target = intervention.target
            if not (target and intervention.value):
                continue
            acts = labels.interventions.start[:, slot] >= 0
            if self._replaces_one_value(intervention, target.name):
                natural = groups.observational.at_start(target.name, as_vector=True)
                if target.component is not None:
                    natural = natural[:, [target.component]]
                width = max(intervention.value[-1].width, 1)
                acts &= (labels.interventions.value[:, slot, :width] != natural).any(axis=1)
            changed |= acts
        return changed

    def _replaces_one_value(self, intervention: Intervention, name: str) -> bool:
        """Whether it sets a per-episode variable to a single value, so that the two can be compared."""
        per_episode = self._experiment.scene.rates.get(name) == Rate.EPISODE
        steady = not intervention.chance and self._experiment.follows(intervention) == Rate.EPISODE
        return intervention.hard and per_episode and steady

    def _add_repeats(self, batch: PotentialOutcomes, fired: Flags) -> None:
        """Pair each repeat with a control that has its noise, and pool the controls' variance within groups."""
        if self._control_arm is None:
            controls = batch.control
            has_fresh_noise = np.ones_like(fired)
        else:
            # An arm that never fires gets no fresh noise, so its control is the observational rollout.
            controls = np.where(fired[:, None], batch.interventional[:, self._control_arm], batch.factual[:, None])
            has_fresh_noise = fired
        self._repeats_effect.add(_row_means(batch.difference(self._arm, batch.interventional[:, self._arm], controls)))

        # The observational rollout is one more draw of what could have happened, unless it was selected.
        draws = controls if self._selected else np.column_stack([batch.factual, controls])
        draws = draws[has_fresh_noise]
        squared_deviations = (draws - _row_means(draws)[:, None]) ** 2
        self._control_variance.add(_row_means(squared_deviations, ddof=1))


def _alternatives(arm: Arm) -> list[tuple[int, ...]]:
    """For each alternative of each `one_of` in an arm, the places of its interventions."""
    slots = defaultdict(list)
    for slot, intervention in enumerate(arm.interventions):
        if intervention.choice.options > 1:
            slots[intervention.choice].append(slot)
    return [tuple(each) for each in slots.values()]


def _row_means(values: Floats, ddof: int = 0) -> Floats:
    """Each row's sum over its number of values less `ddof`, leaving out NaN. It is NaN where too few are left."""
    count = (~np.isnan(values)).sum(axis=1) - ddof
    return np.where(count > 0, np.nansum(values, axis=1) / np.maximum(count, 1), np.nan)
