"""A tidy table with a row for each rollout, as Parquet or CSV, and its graph."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats
from butfor.datasets.exports.batch import RolloutBatch
from butfor.datasets.exports.graphs import write_gml, write_graph
from butfor.datasets.exports.source import Source
from butfor.datasets.fields import INTERVENTION_OPERATORS, intervention_table
from butfor.datasets.view import Storage
from butfor.errors import import_extra
from butfor.model.experiment import KINDS
from butfor.model.expressions.tree import component_names
from butfor.model.failures import Failure
from butfor.model.graph.causal_graph import GraphNode
from butfor.model.projection import Projection, project

# PyArrow is optional, and is imported only when a table is written.
ArrowTable: TypeAlias = Any
ArrowArray: TypeAlias = Any

ROW_GROUP_CELLS = 2**21
CELLS_FOR_A_TARGET = 8
CELLS_FOR_AN_INTERVENTION = 4
"""About how many cells of a row go to each target's columns, and to the labels that they are made from."""

OPERATOR_WORDS = {"=": "set", "*=": "multiply", "/=": "divide", "+=": "add", "-=": "subtract"}
"""Words, since a spreadsheet would take the signs for the start of a formula."""

LABELS = ("group_id", "kind", "arm", "repeat", "valid", "failure", "file_name")
RESERVED_NAMES = (*LABELS, "do")


def write_table(file_name: str, source: Source, folder: Path, variables: Sequence[str] = ()) -> None:
    """Write the table, in the format that its name's suffix says, with `graph.json` and `graph.gml`."""
    builder = TableBuilder(source, variables)
    batches = source.batches(keep_invalid=True, rollouts=builder.rows_in_a_batch)
    write_tables(folder / file_name, map(builder.table, batches))
    graph = _graph_without_time(source, list(builder.columns))
    write_graph(folder, graph, builder.columns)
    write_gml(folder / "graph.gml", graph, builder.columns)


def write_tables(path: Path, tables: Iterable[ArrowTable]) -> None:
    """Write Arrow tables, one below the other, as a `.csv` or a `.parquet` file."""
    if path.suffix == ".csv":
        open_writer = import_extra("pyarrow.csv", "table").CSVWriter
    else:
        open_writer = import_extra("pyarrow.parquet", "table").ParquetWriter
    with ExitStack() as stack:
        writer = None
        for table in tables:
            if writer is None:
                writer = stack.enter_context(open_writer(str(path), table.schema))
            writer.write_table(table)


class TableBuilder:
    """Turns batches of rollouts into Arrow tables.

    Attributes:
        columns: The names of each exported variable's columns.
        rows_in_a_batch: How many rows to make at once.
    """

    def __init__(self, source: Source, variables: Sequence[str]) -> None:
        self._source = source
        self._arrow = import_extra("pyarrow", "table")
        layout = source.layout
        known = [*layout.variables, *layout.names_kept_as(Storage.CONSTANT)]
        names = source.choose(variables, known, "a variable with one value for a rollout")
        if not names:
            names = [name for name in source.variables if name in layout.variables]
        self.columns = {name: self._column_names(name) for name in names}

        interventions = intervention_table(source.experiment, source.scene.variables if source.hidden else ())
        # The added row and column are what an index of -1 finds: no arm, or no intervention on a target.
        self._operator = np.pad(interventions.operator, (0, 1), constant_values=-1)
        self._value_shown = np.pad(interventions.value_shown, (0, 1))

        cells_in_a_row = (
            len(LABELS)
            + sum(len(columns) for columns in self.columns.values())
            + CELLS_FOR_A_TARGET * len(source.experiment.targets)
            + CELLS_FOR_AN_INTERVENTION * interventions.operator.shape[1]
        )
        self.rows_in_a_batch = max(ROW_GROUP_CELLS // cells_in_a_row, 1)

    def table(self, batch: RolloutBatch) -> ArrowTable:
        """Return the table with a row for each of a batch's rollouts."""
        columns = self._label_columns(batch)
        for name, column_names in self.columns.items():
            values = batch.rollouts.at_start(name, as_vector=True)
            for component, column in enumerate(column_names):
                columns[column] = self._numbers(values[:, component])
        return self._arrow.table(columns | self._intervention_columns(batch))

    def _column_names(self, variable: str) -> list[str]:
        columns = self._source.columns(variable)
        first_word, _, _ = variable.partition(".")
        if first_word in RESERVED_NAMES:
            return [f"variables.{column}" for column in columns]
        return columns

    def _label_columns(self, batch: RolloutBatch) -> dict[str, ArrowArray]:
        # Code 0 is no failure, and its cell is empty.
        reasons = [failure.name.lower() for failure in Failure if failure != 0]
        return {
            "group_id": self._arrow.array(batch.group_id),
            "kind": self._words(KINDS, batch.kind),
            "arm": self._words(self._source.arms, batch.arm),
            "repeat": self._arrow.array(batch.repeat, mask=batch.repeat < 0),
            "valid": self._arrow.array(batch.rollouts.valid),
            "failure": self._words(reasons, batch.rollouts.failure.astype(int) - 1),
        }

    def _intervention_columns(self, batch: RolloutBatch) -> dict[str, ArrowArray]:
        """Return the columns that say for each target whether it was set, and how it was set the first time."""
        scene = self._source.scene
        labels = batch.rollouts.labels.interventions
        targets = labels.target
        starts = labels.start
        stops = labels.stop
        values = labels.value
        rows = np.arange(len(batch))
        operator_words = [OPERATOR_WORDS[operator] for operator in INTERVENTION_OPERATORS]

        columns = {}
        for number, target in enumerate(self._source.experiment.targets):
            prefix = f"do.{target.text}"
            sets_it = targets == number
            is_set = sets_it.any(axis=1)
            earliest = np.where(sets_it, starts, np.inf).argmin(axis=1)
            slot = np.where(is_set, earliest, -1)
            columns[prefix] = self._arrow.array(is_set)
            columns[f"{prefix}.how"] = self._words(operator_words, self._operator[batch.arm, slot])

            value = np.where(self._value_shown[batch.arm, slot, None], values[rows, slot], np.nan)
            names = component_names(f"{prefix}.value", target.width)
            for component, name in enumerate(names):
                columns[name] = self._numbers(value[:, component])

            for end, frames in (("start", starts[rows, slot]), ("stop", stops[rows, slot])):
                empty = ~is_set | (frames == scene.frames)
                columns[f"{prefix}.{end}"] = self._arrow.array(frames / scene.fps, mask=empty)
        return columns

    def _numbers(self, values: Floats) -> ArrowArray:
        """Return a column whose cells are empty where the values are NaN."""
        return self._arrow.array(values, from_pandas=True)

    def _words(self, words: Sequence[str], indices: NDArray[np.signedinteger]) -> ArrowArray:
        """Return a column of the words at these indices, whose cells are empty where the index is negative."""
        return self._arrow.array(words, self._arrow.string()).take(self._arrow.array(indices, mask=indices < 0))


def _graph_without_time(source: Source, names: list[str]) -> Projection:
    """Return the graph among a row's variables. Those are as at frame 0, so only an outcome has lagged causes."""
    stored = source.dataset.graph
    # A property that is newer than the dataset is a constant, which acted on nothing.
    lacking = set(names) - {node.name for node in stored.nodes}
    nodes = (*stored.nodes, *(GraphNode(name, "property", constant=True) for name in sorted(lacking)))
    graph = project(replace(stored, nodes=nodes), names, max_lag=0)
    edges = [replace(edge, lag=0) for edge in graph.edges if not edge.lag or edge.target in source.scene.outcomes]
    return replace(graph, edges=tuple(edges))
