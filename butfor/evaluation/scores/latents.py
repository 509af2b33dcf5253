"""Scores learned latents by the mean correlation coefficient (MCC): how well each matches one true factor."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from butfor.arrays import Flags, Floats
from butfor.datasets.reader import Dataset
from butfor.datasets.view import StoredRollouts
from butfor.errors import InputError, suggest
from butfor.evaluation.scores.bootstrap import UNWEIGHTED, Bootstrap, percentile_score
from butfor.evaluation.scores.groups import ScoredBatch, ScoredGroups
from butfor.evaluation.scores.means import mean_of_defined
from butfor.evaluation.scores.notes import first_few
from butfor.evaluation.scores.predictions import NOT_FINITE, Predictions
from butfor.evaluation.scores.results import MODEL, Scores
from butfor.model.expressions.tree import component_names

LATENTS = "latents"

_NEGLIGIBLE = 1e-12
"""A variance below this share of the mean square is rounding error."""

_WORKING_COPIES = 4
"""About how many arrays of the size of the latents are held at once."""


class _Correlations:
    """Pearson's correlation of F factors with D latents, under each bootstrap weighting, from the sums of `_moments`.

    Attributes:
        absolute: [weightings, F, D], and 0 where either does not vary.
        factor_varies: [F]
        cases: [F], the number of frames in which each factor is defined.
    """

    def __init__(self, sums: Floats) -> None:
        count, sum_x, sum_xx, sum_y, sum_yy, sum_xy = np.moveaxis(sums, 1, 0)
        # Each of these is count² times the statistic that it is named for.
        variance_x = count * sum_xx - sum_x * sum_x
        variance_y = count * sum_yy - sum_y * sum_y
        covariance = count * sum_xy - sum_x * sum_y
        x_varies = variance_x > _NEGLIGIBLE * count * sum_xx
        both_vary = x_varies & (variance_y > _NEGLIGIBLE * count * sum_yy)
        scale = np.sqrt(np.where(both_vary, variance_x * variance_y, 1))
        self.absolute: Floats = np.minimum(np.where(both_vary, np.abs(covariance) / scale, 0), 1)
        self.factor_varies: Flags = x_varies[UNWEIGHTED, :, 0]
        self.cases: Floats = count[UNWEIGHTED, :, 0]


def score_latents(groups: ScoredGroups, predictions: Predictions, variables: Sequence[str] | None) -> Scores:
    """Match latents to the true factors by the Hungarian algorithm, and score their absolute correlations."""
    is_given = predictions.offers(LATENTS, (None,), (groups.dataset.manifest.frames, None))
    notes = groups.notes + predictions.unused_notes()
    if not is_given:
        raise InputError(f"the predictions have no array {LATENTS!r}; give one of shape [G, D] or [G, T, D]")
    per_frame = len(predictions.row_shape(LATENTS)) == 2
    all_factors = np.array(_factor_names(groups.dataset, variables, per_frame=per_frame))
    correlations = _correlate(groups, predictions, all_factors.tolist(), per_frame=per_frame)

    varies = correlations.factor_varies
    if not varies.any():
        raise InputError(f"none of {first_few(all_factors)} varies; name the true factors with --variables")
    if not varies.all():
        notes.append(f"constant, and not scored: {first_few(all_factors[~varies])}")
    factors = all_factors[varies]
    absolute = correlations.absolute[:, varies]

    matched_factors, matched_latents = linear_sum_assignment(absolute[UNWEIGHTED], maximize=True)
    matched = np.zeros((len(absolute), len(factors)))
    matched[:, matched_factors] = absolute[:, matched_factors, matched_latents]
    if len(matched_factors) < len(factors):
        notes.append(f"no latent is left for {first_few(np.delete(factors, matched_factors))}, so each counts as 0")

    scores = [percentile_score("mcc", matched.mean(axis=1), cases=len(factors), groups=len(groups.ids))]
    for name, statistic, cases in zip(factors, matched.T, correlations.cases[varies], strict=True):
        scores.append(percentile_score(f"correlation({name})", statistic, cases=cases, groups=len(groups.ids)))
    matching = [f"{name}={latent}" for name, latent in zip(factors[matched_factors], matched_latents, strict=True)]
    return Scores(LATENTS, {"groups": len(groups.ids), "matching": matching}, tuple(scores), tuple(notes))


def _factor_names(dataset: Dataset, variables: Sequence[str] | None, *, per_frame: bool) -> list[str]:
    """The single numbers that these names stand for. The default is the scene's own variables, hidden or not."""
    layout = dataset.layout
    scene = dataset.scene
    if variables is None:
        stored = layout.series if per_frame else layout.variables
        variables = [name for name in stored if not scene.variables[name].kind and name not in scene.outcomes]
    if not variables:
        raise InputError("the scene has no variables of its own; name the true factors with --variables")

    available = (*layout.variables, *layout.series, *scene.state) if per_frame else layout.variables
    components: dict[str, list[str]] = {}
    for name in available:
        labels = component_names(name, layout.locate(name).width)
        components[name] = labels
        components |= {label: [label] for label in labels}
    for name in variables:
        if name not in components:
            each = "frame" if per_frame else "episode"
            raise InputError(f"no {name!r} is stored for each {each}; {suggest(name, components)}")
    return list(dict.fromkeys(label for name in variables for label in components[name]))


def _correlate(groups: ScoredGroups, predictions: Predictions, names: list[str], *, per_frame: bool) -> _Correlations:
    bytes_per_group = _WORKING_COPIES * predictions.row_bytes(LATENTS)
    if per_frame:
        bytes_per_group += groups.dataset.experiment.rollout_bytes
    bootstrap = Bootstrap()
    centres = None
    for batch in groups.batches(bytes_per_group):
        factors = _read_factors(batch.groups.observational, names, per_frame=per_frame)
        all_defined = np.asarray(~np.isnan(factors).any(axis=-1))
        latents = _read_latents(predictions, batch, needed=all_defined, per_frame=per_frame)
        # Sums of squares about a typical value lose no digits to a large offset.
        if centres is None:
            centres = (_column_means(factors), _column_means(latents))
        factor_centre, latent_centre = centres
        # A latent that is not given stands at its centre, where it tells nothing of any factor.
        centred_latents = np.nan_to_num(latents - latent_centre)
        bootstrap.add({(LATENTS, MODEL): _moments(factors - factor_centre, centred_latents)})
    return _Correlations(bootstrap.sums[LATENTS, MODEL])


def _read_latents(predictions: Predictions, batch: ScoredBatch, *, needed: Flags, per_frame: bool) -> Floats:
    """[G, T, D], where T is 1 for the latents of an episode. They can be NaN only where they are not `needed`."""
    latents = predictions.read(LATENTS, batch).reshape(*needed.shape, -1)
    given = np.isfinite(latents)
    missing = needed & ~given.all(axis=-1)
    if per_frame:
        predictions.refuse_any(missing, LATENTS, batch, ["frame"], NOT_FINITE)
    else:
        predictions.refuse_any(missing[:, 0], LATENTS, batch, [], NOT_FINITE)
    return np.where(given, latents, np.nan)


def _read_factors(rollouts: StoredRollouts, names: list[str], *, per_frame: bool) -> Floats:
    """[G, T, F] as for the latents, with NaN where a factor is undefined."""
    columns = [rollouts.at_each_frame(name) if per_frame else rollouts.at_start(name)[:, None] for name in names]
    factors = np.ascontiguousarray(np.stack(columns, axis=-1), float)
    return np.where(np.isfinite(factors), factors, np.nan)


def _column_means(values: Floats) -> Floats:
    """The mean of each column of [G, T, columns], or 0 for one that is never defined."""
    return np.nan_to_num(mean_of_defined(values.reshape(-1, values.shape[-1]), axis=0))


def _moments(factors: Floats, latents: Floats) -> Floats:
    """[G, 6, F, D]: the sums of 1, x, x², y, y² and xy for factor x and latent y, over the frames that define x."""
    defined = np.isfinite(factors).astype(float)
    x = np.nan_to_num(factors)
    y = latents
    ones = np.ones_like(latents)
    products = ((defined, ones), (x, ones), (x * x, ones), (defined, y), (defined, y**2), (x, y))
    return np.stack([left.swapaxes(1, 2) @ right for left, right in products], axis=1)
