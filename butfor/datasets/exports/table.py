"""A tidy table with a row for each rollout, as Parquet or CSV, and its graph."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from butfor.datasets.exports.graphs import write_gml, write_graph
from butfor.datasets.exports.source import Block, Source
from butfor.errors import import_extra
from butfor.model.experiment import KINDS
from butfor.model.expressions.tree import component_names
from butfor.model.failures import Failure
from butfor.model.graph.causal_graph import graph_of
from butfor.model.projection import Projection, project
from butfor.model.visibility import tells_value

ROW_GROUP_CELLS = 2**21
OPERATIONS = {"=": "set", "*=": "multiply", "/=": "divide", "+=": "add", "-=": "subtract"}
"""Words, since a spreadsheet would take the signs for the start of a formula."""

LABELS = ("group_id", "kind", "arm", "repeat", "valid", "failure", "file_name")


def write_table(name: str, source: Source, folder: Path, variables: Sequence[str] = ()) -> None:
    rows = Rows(source, variables)
    write_rows(folder / name, map(rows.of, source.blocks(invalid=True, rows=rows.in_a_block)))
    graph = _graph(source, list(rows.columns))
    write_graph(folder, graph, rows.columns)
    write_gml(folder / "graph.gml", graph, rows.columns)


def write_rows(path: Path, tables: Iterable[Any]) -> None:
    """Arrow tables as one file. A CSV has every text in quotes, and each begins with a name or a word."""
    module = import_extra(f"pyarrow{path.suffix}", "table")
    with ExitStack() as stack:
        writer = None
        for table in tables:
            kind = module.CSVWriter if path.suffix == ".csv" else module.ParquetWriter
            writer = writer or stack.enter_context(kind(str(path), table.schema))
            writer.write_table(table)


class Rows:
    """Makes a block's rows. `columns` has each variable's."""

    def __init__(self, source: Source, variables: Sequence[str]) -> None:
        self._source, self._arrow = source, import_extra("pyarrow", "table")
        stored, experiment = source.experiment.variables, source.experiment
        names = source.choose(variables, stored, "a variable with one value for a rollout")
        names = names or [name for name in source.variables if name in stored]
        taken = {*LABELS, "do"}
        self.columns = {
            name: [f"variables.{each}" if name.partition(".")[0] in taken else each for each in source.columns(name)]
            for name in names
        }
        slots = max((len(arm.interventions) for arm in experiment.arms), default=0)
        # The added row and column are what an observational rollout, and a target that is not set, find.
        self._operation = np.full((len(experiment.arms) + 1, slots + 1), -1)
        self._told = np.zeros(self._operation.shape, bool)
        shown = source.scene.variables if source.hidden else ()
        for k, arm in enumerate(experiment.arms):
            for slot, each in enumerate(arm.interventions):
                if each.target:
                    self._operation[k, slot] = list(OPERATIONS).index(each.operator)
                    self._told[k, slot] = tells_value(each, experiment, shown)
        width = len(LABELS) + sum(map(len, self.columns.values())) + 8 * len(experiment.targets) + 4 * slots
        self.in_a_block = max(ROW_GROUP_CELLS // width, 1)

    def of(self, block: Block) -> Any:
        array, source = self._arrow.array, self._source
        columns = {
            "group_id": array(block.group_id),
            "kind": self._words(KINDS, block.kind),
            "arm": self._words([arm.text for arm in source.experiment.arms], block.arm),
            "repeat": array(block.repeat, mask=block.repeat < 0),
            "valid": array(block.read("valid")),
            "failure": self._words([each.name.lower() for each in Failure][1:], block.read("failure").astype(int) - 1),
        }
        for name, own in self.columns.items():
            values = block.read(f"variables/{name}").reshape(len(block), -1)
            columns |= {column: array(each, from_pandas=True) for column, each in zip(own, values.T, strict=True)}
        return self._arrow.table(columns | self._interventions(block))

    def _interventions(self, block: Block) -> dict[str, Any]:
        """For each target: whether it was set, and the first intervention that set it."""
        array, rows, scene = self._arrow.array, np.arange(len(block)), self._source.scene
        target, start, stop = (block.label(f"interventions/{name}", -1) for name in ("target", "start", "stop"))
        values, columns = block.label("interventions/value", np.nan), {}
        for place, each in enumerate(self._source.experiment.targets):
            name, unset = f"do.{each.text}", (target != place).all(axis=1)
            slot = np.where(unset, -1, np.where(target == place, start, np.inf).argmin(axis=1))
            columns[name] = array(~unset)
            columns[f"{name}.how"] = self._words(list(OPERATIONS.values()), self._operation[block.arm, slot])
            value = np.where(self._told[block.arm, slot, None], values[rows, slot], np.nan)
            # One number stands for all components, where it scales a vector or is zero.
            value = np.where(np.isnan(value[:, 1:]).all(axis=1, keepdims=True), value[:, :1], value)
            for component, column in enumerate(component_names(f"{name}.value", each.width)):
                columns[column] = array(value[:, min(component, value.shape[1] - 1)], from_pandas=True)
            for end, frames in (("start", start), ("stop", stop)):
                columns[f"{name}.{end}"] = array(
                    frames[rows, slot] / scene.fps, mask=unset | (frames[rows, slot] == scene.frames)
                )
        return columns

    def _words(self, words: Sequence[str], numbers: Any) -> Any:
        return self._arrow.array(words, self._arrow.string()).take(self._arrow.array(numbers, mask=numbers < 0))


def _graph(source: Source, names: list[str]) -> Projection:
    """A row has no time: only an outcome can depend on what happens after frame 0."""
    graph = project(graph_of(source.scene), names, max_lag=0)
    edges = (replace(edge, lag=0) for edge in graph.edges if not edge.lag or edge.target in source.scene.outcomes)
    return replace(graph, edges=tuple(edges))
