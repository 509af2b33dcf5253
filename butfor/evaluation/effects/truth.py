"""The true effect of one arm on one measure, from the twins."""

import math
from collections import defaultdict

import numpy as np

from butfor.arrays import Flags, Floats
from butfor.evaluation.effects.means import Flips, Mean, Share
from butfor.evaluation.effects.measures import Batch, Batches, Measure, difference
from butfor.evaluation.effects.results import Effect, Spread
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
OWN_CONTROL = "the same draw without the arm"


def repeats_vary(experiment: Experiment) -> bool:
    """Whether the repeats hold anything that the counterfactuals do not."""
    noisy = any(node.op == "frame_noise" for node in experiment.scene.noise.values())
    return experiment.repeats > 0 and (noisy or experiment.resample == "all")


def find_controls(experiment: Experiment, batches: Batches) -> list[int | None]:
    """For each arm, a control arm that starts with it wherever it fires, and so has the same fresh noise."""
    controls = [k for k, arm in enumerate(experiment.arms) if not any(each.target for each in arm.interventions)]
    if not (controls and repeats_vary(experiment) and experiment.resample == "future"):
        return [None] * len(experiment.arms)
    matches = np.ones((len(controls), len(experiment.arms)), bool)
    for batch in batches:
        start = batch["arms/start"]
        matches &= [((start == start[:, [control]]) | (start < 0)).all(axis=0) for control in controls]
    return [controls[column.argmax()] if column.any() else None for column in matches.T]


class Truth:
    """`add` each batch, then take the `result`. The quantiles are those of the first batch."""

    def __init__(self, experiment: Experiment, arm: int, measure: Measure, control: int | None, where: bool) -> None:
        self._experiment, self._arm, self._measure, self._control, self._where = (
            experiment,
            arm,
            measure,
            control,
            where,
        )
        self._has_control = repeats_vary(experiment) and (control is not None or experiment.resample == "all")
        paired = Flips if measure.logical else Mean
        self._all, self._fired, self._repeats, self._variance = paired(), paired(), Mean(), Mean()
        self._necessity, self._sufficiency = Share(), Share()
        self._counts = np.zeros(5, int)
        self._quantiles: tuple[float, ...] = ()
        places = defaultdict(list)
        for place, each in enumerate(experiment.arms[arm].interventions):
            if each.choice[2] > 1:
                places[each.choice].append(place)
        self._alternatives = [(members, paired()) for members in places.values()]

    def add(self, batch: Batch) -> None:
        before, after = batch.twins(self._measure, self._arm)
        change = difference(after, before)
        valid = batch["observational/valid"] & batch["counterfactual/valid"][:, self._arm]
        fired, defined = batch["arms/start"][:, self._arm] >= 0, ~np.isnan(change)
        self._counts += len(batch), (~valid).sum(), (valid & ~defined).sum(), (~fired).sum(), (abs(change) > 0).sum()
        self._all.add(change)
        self._fired.add(change[fired])
        if not self._quantiles and defined.any():
            self._quantiles = tuple(np.quantile(change[defined], QUANTILES).tolist())
        for places, mean in self._alternatives:
            mean.add(change[(batch["arms/interventions/start"][:, self._arm, places] >= 0).any(axis=1)])
        if self._measure.logical:
            acted = self._acted(batch)
            self._necessity.add(1 - after[acted & (before == 1)])
            self._sufficiency.add(after[acted & (before == 0)])
        if self._has_control:
            self._add_repeats(batch, before, fired)

    def result(self) -> Effect:
        arms, every = self._experiment.arms, self._all
        groups, invalid, undefined, idle, changed = self._counts.tolist()
        interventions = arms[self._arm].interventions
        control = OWN_CONTROL if self._control is None else arms[self._control].text
        spread = Spread(every.std, every.lowest, every.highest, self._quantiles, changed / max(every.count, 1))
        return Effect(
            arm=arms[self._arm].text,
            outcome=self._measure.name,
            average=every.estimate(),
            spread=spread if every.count else None,
            p_value=every.p_value() if every.count else None,
            invalid=invalid / groups,
            undefined=undefined / groups,
            never_fired=idle / groups,
            fired=self._fired.estimate(),
            alternatives={
                "; ".join(interventions[place].text for place in places): mean.estimate()
                for places, mean in self._alternatives
            },
            necessity=self._necessity.estimate(),
            sufficiency=self._sufficiency.estimate(),
            control=control if self._has_control else None,
            repeats=self._repeats.estimate(),
            spontaneous=math.sqrt(self._variance.value) if self._variance.count else None,
        )

    def _acted(self, batch: Batch) -> Flags:
        """The groups in which the arm set something, other than a variable to the value that it had anyway."""
        experiment, acted = self._experiment, np.zeros(len(batch), bool)
        for place, each in enumerate(experiment.arms[self._arm].interventions):
            if not ((target := each.target) and each.value):
                continue
            acts = batch["arms/interventions/start"][:, self._arm, place] >= 0
            steady = experiment.scene.rates.get(target.name) == Rate.EPISODE
            if each.hard and steady and not each.chance and not experiment.follows(each):
                had = batch[f"observational/variables/{target.name}"].reshape(len(batch), -1)
                had = had if target.component is None else had[:, [target.component]]
                given = batch["arms/interventions/value"][:, self._arm, place, : each.value[-1].width or 1]
                acts &= (given != had).any(axis=1)
            acted |= acts
        return acted

    def _add_repeats(self, batch: Batch, before: Floats, fired: Flags) -> None:
        repeats = batch.values(self._measure, "interventional")
        if self._control is None:
            controls, fired = batch.values(self._measure, "control"), np.ones_like(fired)
        else:
            # An arm that never fires gets no fresh noise, so its control is the observational rollout.
            controls = np.where(fired[:, None], repeats[:, self._control], before[:, None])
        self._repeats.add(_row_means(difference(repeats[:, self._arm], controls)))
        # A filter chose the observational rollout, which is then no fair draw of what could have happened.
        futures = (controls if self._where else np.column_stack([before, controls]))[fired]
        squares = (futures - _row_means(futures)[:, None]) ** 2
        self._variance.add(_row_means(squares, lost=1))


def _row_means(values: Floats, lost: int = 0) -> Floats:
    """Each row's sum over its number of values less `lost`, NaN aside."""
    count = (~np.isnan(values)).sum(axis=1) - lost
    return np.where(count > 0, np.nansum(values, axis=1) / np.maximum(count, 1), np.nan)
