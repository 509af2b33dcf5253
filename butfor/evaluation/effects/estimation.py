"""Goes through a dataset, a measure at a time, and gathers every effect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from butfor.datasets.reader import DatasetSource, opened
from butfor.errors import InputError, listed, suggest
from butfor.evaluation.effects.backdoor import NoAnalogue, Observer
from butfor.evaluation.effects.curves import Response, families
from butfor.evaluation.effects.means import ALPHA, holm
from butfor.evaluation.effects.measures import Batches, Measure, measures_of
from butfor.evaluation.effects.results import Curve, Effect, Effects
from butfor.evaluation.effects.seen import Observation
from butfor.evaluation.effects.truth import Truth, find_controls, repeats_vary


def effects(
    dataset: DatasetSource,
    *,
    outcomes: str | Sequence[str] = (),
    reveal: str | Sequence[str] = (),
    groups: slice = slice(None),
) -> Effects:
    """The true effect of each arm on each outcome, and what the observational rollouts alone would suggest.

    `outcomes` may name any variable that has one value for a rollout. The hidden variables in `reveal` count as
    observed. `groups` takes a run of the dataset's groups. Memory does not grow with their number.
    """
    dataset = opened(dataset)
    experiment, manifest, chosen = dataset.experiment, dataset.manifest, range(len(dataset))[groups]
    outcomes, reveal = listed(outcomes), listed(reveal)
    if not experiment.arms:
        raise InputError(f"{dataset.folder} has no arms, so it has no effects; generate it with --do ARM")
    if not chosen or chosen.step != 1:
        raise InputError(f"groups must be an unbroken run of at least one of the {len(dataset):,}, not {groups}")
    for name in reveal:
        if name not in manifest.hidden:
            raise InputError(f"no hidden variable {name!r} to reveal; {suggest(name, manifest.hidden)}")
    measures, observer = measures_of(experiment, outcomes), Observer(experiment, manifest.recipe.where, reveal)
    controls = find_controls(experiment, Batches(dataset, chosen))
    found = [_study(observer, measure, controls, Batches(dataset, chosen)) for measure in measures]
    return Effects(
        scene=experiment.scene.name,
        groups=len(chosen),
        where=observer.where,
        resample=experiment.resample,
        arms=manifest.arms,
        outcomes=tuple(measure.name for measure in measures),
        effects=_corrected([by_arm[arm] for arm in range(len(controls)) for by_arm, _ in found]),
        curves=tuple(curve for _, curves in found for curve in curves),
        notes=tuple(_notes(observer, measures, controls)),
    )


def _study(
    observer: Observer, measure: Measure, controls: list[int | None], batches: Batches
) -> tuple[list[Effect], list[Curve]]:
    experiment = observer.experiment
    truths = [Truth(experiment, arm, measure, control, bool(observer.where)) for arm, control in enumerate(controls)]
    responses = [Response(observer, arms, measure, batches.first) for arms in families(experiment)]
    observations, notes = {}, {}
    for arm in range(len(truths)):
        try:
            observations[arm] = Observation(observer, arm, measure, batches.first)
        except NoAnalogue as reason:
            notes[arm] = [f"no observational estimate: {reason}"]
    for batch in batches:
        for truth in truths:
            truth.add(batch)
        for response in responses:
            response.add(batch)
        for observation in observations.values():
            observation.fit(batch)
    for observation in observations.values():
        observation.solve()
    for batch in batches:
        for observation in observations.values():
            observation.add(batch)
    results = []
    for arm, truth in enumerate(truths):
        effect, seen = truth.result(), None
        if arm in observations:
            seen, notes[arm] = observations[arm].result(effect.average)
        results.append(replace(effect, seen=seen, notes=(*_left_out(effect), *notes[arm])))
    return results, [curve for response in responses if (curve := response.result())]


def _left_out(effect: Effect) -> Iterator[str]:
    if not effect.average:
        yield "no group has the outcome valid and defined in both twins"
    elif share := effect.invalid + effect.undefined:
        yield (
            f"the effect leaves out the {100 * share:.3g}% of groups in which a twin is invalid or the outcome is "
            "undefined; the arm can cause either, so the rest may not be typical"
        )


def _corrected(found: list[Effect]) -> tuple[Effect, ...]:
    tested = [place for place, effect in enumerate(found) if effect.p_value is not None]
    for place, p in zip(tested, holm(np.array([found[place].p_value for place in tested])).tolist(), strict=True):
        found[place] = replace(found[place], p_corrected=p, significant=p <= ALPHA)
    return tuple(found)


def _notes(observer: Observer, measures: list[Measure], controls: list[int | None]) -> Iterator[str]:
    experiment = observer.experiment
    if observer.where:
        yield f"every effect is conditional on the observational rollout satisfying {observer.where}"
        if experiment.resample == "all" and experiment.repeats:
            yield "the repeats are new episodes that no filter chose, so their effects alone are unconditional"
    if observer.revealed:
        yield f"treated as observed: {', '.join(observer.revealed)}"
    if any(measure.cap for measure in measures):
        yield f"a capped time counts an event that never happens as {experiment.scene.duration:g} s"
    if experiment.resample == "future" and repeats_vary(experiment) and None in controls:
        yield "repeats are used only for arms that have a control with the same start, such as none@1 for an arm at 1 s"
