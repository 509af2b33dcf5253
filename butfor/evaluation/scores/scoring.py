"""`score`: finds out which task some predictions are for, and scores them."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from numpy.typing import ArrayLike

from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.splits import Split
from butfor.errors import InputError, listed, suggest
from butfor.evaluation.arrow_of_time.scoring import has_reversals, score_losses
from butfor.evaluation.discovery.scoring import score_graph
from butfor.evaluation.scores.counterfactual import score_counterfactuals
from butfor.evaluation.scores.groups import ScoredGroups
from butfor.evaluation.scores.interventional import score_interventions
from butfor.evaluation.scores.latents import score_latents
from butfor.evaluation.scores.predictions import Predictions, open_arrays
from butfor.evaluation.scores.results import Scores
from butfor.evaluation.scores.table_arrays import latent_arrays, outcome_arrays
from butfor.evaluation.scores.tables import CsvTable

TASKS = ("counterfactual", "interventional", "discovery", "latents", "arrow-of-time")
ARRAY_FILES = (".h5", ".hdf5", ".npz")
TABLE_FILES = (".csv", ".tsv", ".txt")

_TASKS_BY_COLUMN = {
    "source": ["discovery"],
    "clip": ["arrow-of-time"],
    "sample": ["interventional"],
    "arm": ["counterfactual", "interventional"],
}
"""The tasks that a table can be for. The first of these columns that it has decides."""

Submitted = CsvTable | Mapping[str, ArrayLike]


def score(
    dataset: DatasetSource,
    predictions: str | os.PathLike[str] | Mapping[str, ArrayLike],
    *,
    task: str | None = None,
    groups: Iterable[int] | Split | None = None,
    variables: Sequence[str] | None = None,
    threshold: float = 0.01,
    min_pixels: int = 0,
    min_effect: float = 0.001,
    saw_hidden: bool = False,
    max_lag: int = 1,
    contacts: bool = True,
    decimal_comma: bool = False,
) -> Scores:
    """Score a model's predictions against a dataset. The manual's page on scores gives the formats and the metrics.

    Args:
        dataset: A dataset or its folder. For the arrow of time, it is the folder that `export_reversals` wrote.
        predictions: An HDF5, npz or CSV file, or a mapping: of arrays by path, or of losses by clip.
        task: "counterfactual", "interventional", "discovery", "latents" or "arrow-of-time". It is needed only where the
            names in the predictions leave it open.
        groups: The ids of the groups to score, or a side of a split. The default is all.
        variables: The variables of a predicted graph, or the true factors for latents.
        threshold: The distance in metres between its twins beyond which a body is affected.
        min_pixels: An affected body must also differ in this many pixels of some frame.
        min_effect: Two arms whose outcomes differ by this or less have no true order.
        saw_hidden: Whether the model was given the hidden variables, so that it can be compared with the repeats.
        max_lag: The longest lag, in frames, of a graph with lags.
        contacts: Whether a contact is an edge of the true graph.
        decimal_comma: Whether a table writes a half as 0,5.

    Returns:
        The figures of the model and of the baselines, with 95% bootstrap intervals.
    """
    if task is not None and task not in TASKS:
        raise InputError(f"no task {task!r}; {suggest(task, TASKS)}")
    _require_not_negative(threshold=threshold, min_pixels=min_pixels, min_effect=min_effect, max_lag=max_lag)
    variables = None if variables is None else listed(variables)
    folder = dataset.folder if isinstance(dataset, Dataset) else Path(dataset).expanduser()
    with _open_predictions(predictions, decimal_comma=decimal_comma) as given:
        if task is None:
            task = "arrow-of-time" if has_reversals(folder) else _infer_task(given)
        if task == "arrow-of-time":
            if groups is not None:
                raise InputError("every exported clip is scored; leave out the choice of groups")
            return score_losses(folder, given)

        scored = ScoredGroups(opened(dataset), groups)
        if task == "discovery":
            return score_graph(scored, given, variables, max_lag=max_lag, contacts=contacts)
        if task == "latents":
            return score_latents(scored, _as_arrays(given, scored, task), variables)
        if not scored.dataset.manifest.arms:
            raise InputError(f"{folder} has no arms, so there is no {task} rollout to predict; generate it with --do")
        arrays = _as_arrays(given, scored, task)
        if task == "counterfactual":
            return score_counterfactuals(
                scored, arrays, threshold=threshold, min_pixels=min_pixels, saw_hidden=saw_hidden
            )
        return score_interventions(scored, arrays, min_effect=min_effect, saw_hidden=saw_hidden)


def _require_not_negative(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value < math.inf:
            raise InputError(f"{name} must be 0 or more, not {value}")


@contextmanager
def _open_predictions(
    predictions: str | os.PathLike[str] | Mapping[str, ArrayLike], *, decimal_comma: bool
) -> Iterator[Submitted]:
    if isinstance(predictions, Mapping):
        yield predictions
        return
    path = Path(predictions)
    if path.suffix.lower() in ARRAY_FILES:
        with open_arrays(path.expanduser()) as arrays:
            yield arrays
    elif path.suffix.lower() in TABLE_FILES:
        yield CsvTable(path.expanduser(), decimal_comma=decimal_comma)
    else:
        suffixes = ", ".join(ARRAY_FILES + TABLE_FILES)
        raise InputError(f"cannot tell what {path} holds; save the predictions as {suffixes}")


def _infer_task(given: Submitted) -> str:
    """The one task that a table's columns, or the first parts of the arrays' paths, point to."""
    if isinstance(given, CsvTable):
        possible = next((tasks for column, tasks in _TASKS_BY_COLUMN.items() if column in given.columns), [])
    else:
        folders = {path.partition("/")[0] for path in given}
        possible = [task for task in TASKS if task in folders]
    if len(possible) != 1:
        choices = ", ".join(possible or TASKS)
        raise InputError(f"cannot tell what the predictions are for; add --task with one of {choices}")
    return possible[0]


def _as_arrays(given: Submitted, groups: ScoredGroups, task: str) -> Predictions:
    if not isinstance(given, CsvTable):
        return Predictions(given, groups)
    given.require_columns(task, "group_id")
    if task == "latents":
        return Predictions(latent_arrays(given, groups.dataset), groups)
    return Predictions(outcome_arrays(given, groups.dataset, task), groups)
