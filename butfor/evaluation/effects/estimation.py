"""`effects`: goes through a dataset, a measure at a time, and gathers every estimate."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.view import StoredGroups, group_batches
from butfor.errors import InputError, listed, suggest
from butfor.evaluation.effects.backdoor import NotEstimable, Observer
from butfor.evaluation.effects.curves import DoseResponse, families
from butfor.evaluation.effects.means import ALPHA, holm
from butfor.evaluation.effects.observational import ObservationalEstimator
from butfor.evaluation.effects.potential_outcomes import PotentialOutcomes
from butfor.evaluation.effects.results import Curve, Effect, Effects
from butfor.evaluation.effects.true_effects import TrueEffect, find_control_arms, repeats_vary
from butfor.evaluation.measures import Measure, default_measures, measures_of
from butfor.evaluation.selection import GroupSelection

BATCH_ROLLOUTS = 2**22
BATCH_GROUPS = 10_000
FEWEST_BATCH_GROUPS = 256
"""The first batch serves as a sample for scales, bins and quantiles, so it must not be small."""


class _Study(NamedTuple):
    """What was found for one measure: an effect for each arm, and the curves."""

    effects: list[Effect]
    curves: list[Curve]


def effects(
    dataset: DatasetSource,
    *,
    outcomes: str | Sequence[str] = (),
    reveal: str | Sequence[str] = (),
    groups: slice = slice(None),
) -> Effects:
    """Estimate the true effect of each arm on each outcome, and what the observational rollouts alone would suggest.

    Memory does not grow with the number of groups.

    Args:
        dataset: A dataset, or its folder.
        outcomes: Any variables that have one value for a rollout. The default is the scene's outcomes or, if it has
            none, its own variables.
        reveal: Hidden variables to treat as observed.
        groups: The run of groups to use, by their places in the dataset.

    Returns:
        The effects, as `result[arm, outcome]`, and the dose-response curves.
    """
    dataset = opened(dataset)
    experiment = dataset.experiment
    manifest = dataset.manifest
    chosen = range(len(dataset))[groups]
    revealed = listed(reveal)
    if not experiment.arms:
        raise InputError(f"{dataset.folder} has no arms, so it has no effects; generate it with --do ARM")
    if not chosen or chosen.step != 1:
        raise InputError(f"groups must be an unbroken run of at least one of the {len(dataset):,}, not {groups}")
    for name in revealed:
        if name not in dataset.hidden:
            raise InputError(f"no hidden variable {name!r} to reveal; {suggest(name, dataset.hidden)}")
    names = listed(outcomes)
    measures = measures_of(dataset.layout, names) if names else default_measures(dataset.layout)

    selection = GroupSelection.of(manifest)
    observer = Observer(experiment, dataset.graph, selection, revealed)
    control_arms = find_control_arms(experiment, _batches(dataset, chosen))
    studies = [_study(dataset, chosen, measure, observer, control_arms) for measure in measures]
    arm_by_arm = [study.effects[arm] for arm in range(len(experiment.arms)) for study in studies]
    return Effects(
        scene=experiment.scene.name,
        groups=len(chosen),
        where=selection.where,
        chosen=selection.chosen,
        resample=experiment.resample,
        arms=manifest.arms,
        outcomes=tuple(measure.name for measure in measures),
        effects=_with_holm_correction(arm_by_arm),
        curves=tuple(curve for study in studies for curve in study.curves),
        notes=tuple(_general_notes(observer, measures, control_arms)),
    )


def _batches(dataset: Dataset, groups: range) -> Iterator[StoredGroups]:
    size = int(np.clip(BATCH_ROLLOUTS // dataset.experiment.rollouts, FEWEST_BATCH_GROUPS, BATCH_GROUPS))
    return group_batches(dataset, size=size, start=groups.start, stop=groups.stop)


def _study(
    dataset: Dataset, groups: range, measure: Measure, observer: Observer, control_arms: list[int | None]
) -> _Study:
    """Estimate everything about one measure, in two passes over the groups."""
    # Groups are independent, so the first batch is a fair sample. It alone stays in memory.
    first = PotentialOutcomes(next(_batches(dataset, groups)), measure)

    def one_pass() -> Iterator[PotentialOutcomes]:
        later = (PotentialOutcomes(each, measure) for each in _batches(dataset, groups[len(first) :]))
        return itertools.chain([first], later)

    experiment = observer.experiment
    true_effects = [
        TrueEffect(experiment, arm, measure, control_arm=control_arm, selected=not observer.selection.is_fair_sample)
        for arm, control_arm in enumerate(control_arms)
    ]
    responses = [DoseResponse(observer, family, first) for family in families(experiment)]
    estimators: dict[int, ObservationalEstimator] = {}
    refusals: dict[int, str] = {}
    for arm in range(len(experiment.arms)):
        try:
            estimators[arm] = ObservationalEstimator(observer, arm, first)
        except NotEstimable as reason:
            refusals[arm] = f"no observational estimate: {reason}"

    for batch in one_pass():
        for true_effect in true_effects:
            true_effect.add(batch)
        for response in responses:
            response.add(batch)
        for estimator in estimators.values():
            estimator.fit(batch)
    for estimator in estimators.values():
        estimator.solve()
    for batch in one_pass():
        for estimator in estimators.values():
            estimator.add(batch)

    found = []
    for arm, true_effect in enumerate(true_effects):
        effect = true_effect.result()
        notes = _missing_data_notes(effect)
        if arm in estimators:
            effect = replace(effect, seen=estimators[arm].result(effect.average))
            notes += estimators[arm].notes()
        else:
            notes.append(refusals[arm])
        found.append(replace(effect, notes=tuple(notes)))
    curves = (response.result() for response in responses)
    return _Study(found, [curve for curve in curves if curve])


def _missing_data_notes(effect: Effect) -> list[str]:
    if not effect.average:
        return ["no group has the outcome valid and defined in both twins"]
    missing = effect.invalid + effect.undefined
    if not missing:
        return []
    return [
        f"the effect leaves out the {100 * missing:.3g}% of groups in which a twin is invalid or the outcome is "
        "undefined; the arm can cause either, so the rest may not be typical"
    ]


def _with_holm_correction(uncorrected: list[Effect]) -> tuple[Effect, ...]:
    """The effects with `p_corrected` and `significant` filled in, for the family of all those that have a test."""
    tested = {place: effect.p_value for place, effect in enumerate(uncorrected) if effect.p_value is not None}
    p_values = holm(np.array(list(tested.values()))).tolist()
    corrected = list(uncorrected)
    for place, p_value in zip(tested, p_values, strict=True):
        corrected[place] = replace(corrected[place], p_corrected=p_value, significant=p_value <= ALPHA)
    return tuple(corrected)


def _general_notes(observer: Observer, measures: list[Measure], control_arms: list[int | None]) -> Iterator[str]:
    experiment = observer.experiment
    if not observer.selection.is_fair_sample:
        yield f"every effect is conditional on {observer.selection.condition}"
        if experiment.resample == "all" and experiment.repeats:
            yield "the repeats are new episodes that nothing selected, so their effects alone are unconditional"
    if observer.revealed:
        yield f"treated as observed: {', '.join(observer.revealed)}"
    if any(measure.cap for measure in measures):
        yield f"a capped time counts an event that never happens as {experiment.scene.duration:g} s"
    if experiment.resample == "future" and repeats_vary(experiment) and None in control_arms:
        yield "repeats are used only for arms that have a control with the same start, such as none@1 for an arm at 1 s"
