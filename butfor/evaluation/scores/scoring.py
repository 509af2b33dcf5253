"""`score`: finds out which task some predictions are for, and scores them."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.splits import Split
from butfor.errors import InputError, listed, suggest
from butfor.evaluation.arrow_of_time.reversals import KEY, read_key
from butfor.evaluation.arrow_of_time.scoring import score_losses
from butfor.evaluation.discovery.scoring import score_graph
from butfor.evaluation.scores.counterfactual import score_counterfactuals
from butfor.evaluation.scores.interventional import score_interventions
from butfor.evaluation.scores.latents import score_latents
from butfor.evaluation.scores.predictions import Predictions, ScoredGroups, open_arrays
from butfor.evaluation.scores.results import Scores
from butfor.evaluation.scores.table_arrays import latent_arrays, outcome_arrays
from butfor.evaluation.scores.tables import Table

TASKS = ("counterfactual", "interventional", "discovery", "latents", "arrow-of-time")
ARRAY_FILES, TABLE_FILES = (".h5", ".hdf5", ".npz"), (".csv", ".tsv", ".txt")


def score(
    dataset: DatasetSource,
    predictions: str | os.PathLike[str] | Mapping[str, Any],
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
    """Score predictions against a dataset, or losses against the folder that `export_reversals` wrote.

    `predictions` is an HDF5, npz or CSV file, or a mapping: of arrays by path, or of losses by clip. `task` is needed
    only where their names leave it open. `groups` are the ids to score, or a side of a split. The manual's page on
    scores gives the formats, the metrics and the other settings.
    """
    if task is not None and task not in TASKS:
        raise InputError(f"no task {task!r}; {suggest(task, TASKS)}")
    limits = {"threshold": threshold, "min_pixels": min_pixels, "min_effect": min_effect, "max_lag": max_lag}
    if wrong := [name for name, value in limits.items() if not 0 <= value < math.inf]:
        raise InputError(f"{wrong[0]} must be 0 or more, not {limits[wrong[0]]}")
    variables = None if variables is None else listed(variables)
    folder = dataset.folder if isinstance(dataset, Dataset) else Path(dataset).expanduser()
    with ExitStack() as stack:
        given = predictions if isinstance(predictions, Mapping) else _open(Path(predictions), decimal_comma, stack)
        task = task or ("arrow-of-time" if (folder / KEY).exists() else _task_of(given))
        if task == "arrow-of-time":
            _require_columns(given, task, "clip", "loss")
            if groups is not None:
                raise InputError("every exported clip is scored; leave out the choice of groups")
            return score_losses(read_key(folder), given)
        data = opened(dataset)
        chosen = ScoredGroups(data, groups)
        if task == "discovery":
            if not isinstance(given, Table):
                raise InputError("a graph is predicted as a CSV file with the columns 'source' and 'target'")
            _require_columns(given, task, "source", "target")
            return score_graph(chosen, given, variables, max_lag, contacts)
        if task != "latents" and not data.manifest.arms:
            raise InputError(f"{folder} has no arms, so there is no {task} rollout to predict; generate it with --do")
        _require_columns(given, task, "group_id")
        if isinstance(given, Table):
            given = latent_arrays(given, data) if task == "latents" else outcome_arrays(given, data, task)
        arrays = Predictions(given, chosen)
        if task == "latents":
            return score_latents(chosen, arrays, variables)
        if task == "counterfactual":
            return score_counterfactuals(chosen, arrays, threshold, min_pixels)
        return score_interventions(chosen, arrays, min_effect, saw_hidden)


def _open(path: Path, decimal_comma: bool, stack: ExitStack) -> Table | Mapping[str, Any]:
    if path.suffix.lower() in ARRAY_FILES:
        return stack.enter_context(open_arrays(path.expanduser()))
    if path.suffix.lower() in TABLE_FILES:
        return Table(path.expanduser(), decimal_comma)
    raise InputError(f"cannot tell what {path} holds; save the predictions as {', '.join(ARRAY_FILES + TABLE_FILES)}")


def _task_of(given: Table | Mapping[str, Any]) -> str:
    if isinstance(given, Table):
        marks = {"source": ["discovery"], "clip": ["arrow-of-time"], "sample": ["interventional"], "arm": [*TASKS[:2]]}
        found = next((tasks for column, tasks in marks.items() if column in given.columns), [])
    else:
        found = [task for task in TASKS if any(path.partition("/")[0] == task for path in given)]
    if len(found) != 1:
        raise InputError(
            f"cannot tell what the predictions are for; add --task with one of {', '.join(found or TASKS)}"
        )
    return found[0]


def _require_columns(given: Table | Mapping[str, Any], task: str, *columns: str) -> None:
    if isinstance(given, Table) and (missing := [name for name in columns if name not in given.columns]):
        raise InputError(f"{given.path} has no column {missing[0]!r}, which the task {task} needs")
