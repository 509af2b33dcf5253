"""Scores learned latents by how well they match the true factors, one to one."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from butfor.arrays import Floats
from butfor.datasets.reader import Dataset
from butfor.errors import InputError, suggest
from butfor.evaluation.scores.bootstrap import Bootstrap, estimate
from butfor.evaluation.scores.outcomes import mean_of_defined
from butfor.evaluation.scores.predictions import NOT_FINITE, Batch, Predictions, ScoredGroups, some
from butfor.evaluation.scores.results import MODEL, Scores
from butfor.model.expressions.tree import component_names

LATENTS = "latents"
Column = tuple[str, tuple[int, ...]]
"""A stored array, and the place of one number in its last axes."""


def score_latents(groups: ScoredGroups, predictions: Predictions, variables: Sequence[str] | None) -> Scores:
    dataset = groups.dataset
    given = predictions.has(LATENTS, (None,), (dataset.manifest.frames, None))
    notes = groups.notes + predictions.unused()
    if not given:
        raise InputError(f"the predictions have no array {LATENTS!r}; give one of shape [G, D] or [G, T, D]")
    shape = predictions.arrays[LATENTS].shape
    timed = len(shape) == 3
    factors = _factors(dataset, variables, timed)
    bootstrap, origins = Bootstrap(), None
    for batch in groups.batches(predictions.row_bytes(LATENTS) * 4 + dataset.experiment.rollout_bytes * timed):
        latents = predictions.read(LATENTS, batch).reshape(len(batch.ids), -1, shape[-1])
        wrong = np.asarray(~np.isfinite(latents).all(axis=2))
        predictions.refuse(wrong if timed else wrong[:, 0], LATENTS, batch, ["frame"] * timed, NOT_FINITE)
        true = _read(batch, list(factors.values()), latents.shape[1])
        # Sums of squares about a typical value lose no digits to a large offset.
        origins = origins or [np.nan_to_num(mean_of_defined(np.vstack(list(each)), axis=0)) for each in (true, latents)]
        bootstrap.add({(LATENTS, MODEL): _moments(true - origins[0], latents - origins[1])})
    count, x, xx, y, yy, xy = np.moveaxis(bootstrap.sums[LATENTS, MODEL], 1, 0)
    spreads = count * xx - x * x, count * yy - y * y
    varying = [spread > 1e-12 * count * squares for spread, squares in zip(spreads, (xx, yy), strict=True)]
    both = varying[0] & varying[1]
    correlations = np.where(both, np.abs(count * xy - x * y) / np.sqrt(np.where(both, np.prod(spreads, axis=0), 1)), 0)
    used = varying[0][0, :, 0]
    if not used.any():
        raise InputError(f"none of {some(list(factors))} varies; name the true factors with --variables")
    if not used.all():
        notes.append(f"constant, and not scored: {some(np.array(list(factors))[~used])}")
    names, correlations = np.array(list(factors))[used].tolist(), np.minimum(correlations[:, used], 1)
    rows, columns = linear_sum_assignment(correlations[0], maximize=True)
    matched = np.zeros(correlations.shape[:2])
    matched[:, rows] = correlations[:, rows, columns]
    if len(rows) < len(names):
        notes.append(f"no latent is left for {some(np.delete(names, rows))}, so each counts as 0")
    scores = [estimate("mcc", matched.mean(axis=1), len(names), len(groups.ids))]
    for name, each, cases in zip(names, matched.T, count[0, used, 0], strict=True):
        scores.append(estimate(f"correlation({name})", each, cases, len(groups.ids)))
    matching = [f"{names[row]}={column}" for row, column in zip(rows, columns, strict=True)]
    return Scores(LATENTS, {"groups": len(groups.ids), "matching": matching}, tuple(scores), tuple(notes))


def _factors(dataset: Dataset, variables: Sequence[str] | None, timed: bool) -> dict[str, Column]:
    """The numbers that these names stand for, by label. The default is the scene's own variables, hidden or not."""
    scene, manifest = dataset.scene, dataset.manifest
    known: dict[str, dict[str, Column]] = {}

    def declare(name: str, width: int, path: str, *place: int) -> None:
        labels = component_names(name, width)
        columns = {label: (path, (*place, i) if width else place) for i, label in enumerate(labels)}
        known.update({name: columns} | {label: {label: column} for label, column in columns.items()})

    for folder, stored in (("variables", manifest.variables), ("series", manifest.series if timed else ())):
        for name in stored:
            declare(name, scene.variables[name].width, f"observational/{folder}/{name}")
    for name, field in scene.state.items() if timed else ():
        declare(name, field.width, f"observational/{field.array}", field.index)
    if variables is None:
        stored = manifest.series if timed else manifest.variables
        variables = [name for name in stored if not scene.variables[name].kind and name not in manifest.outcomes]
    if not variables:
        raise InputError("the scene has no variables of its own; name the true factors with --variables")
    if unknown := [name for name in variables if name not in known]:
        each = "frame" if timed else "episode"
        raise InputError(f"no {unknown[0]!r} is stored for each {each}; {suggest(unknown[0], known)}")
    return {label: column for name in variables for label, column in known[name].items()}


def _read(batch: Batch, columns: list[Column], frames: int) -> Floats:
    """[G, T, F], with NaN where a factor is undefined."""
    arrays = {path: batch.truth(path) for path in {path for path, _ in columns}}
    found = np.empty((len(batch.ids), frames, len(columns)))
    for index, (path, place) in enumerate(columns):
        found[..., index] = arrays[path].T[place[::-1]].T.reshape(len(found), -1)
    return np.where(np.isfinite(found), found, np.nan)


def _moments(factors: Floats, latents: Floats) -> Floats:
    """[G, 6, F, D]: the count, x, x², y, y² and xy, summed over the frames in which the factor x is defined."""
    defined, x, ones = np.isfinite(factors).astype(float), np.nan_to_num(factors), np.ones_like(latents)
    pairs = ((defined, ones), (x, ones), (x * x, ones), (defined, latents), (defined, latents**2), (x, latents))
    return np.stack([left.swapaxes(1, 2) @ right for left, right in pairs], axis=1)
