"""`report`: gathers what the page shows, and fills in `page.html`, which escapes all of it."""

import base64
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from butfor.arrays import Flags
from butfor.datasets.pixels.video import mp4_bytes, write_bytes
from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.summary import summarise
from butfor.datasets.view import StoredGroups, group_batches
from butfor.errors import InputError, import_extra
from butfor.evaluation.effects.estimation import effects
from butfor.evaluation.effects.results import Curve
from butfor.evaluation.measures import Measure, measures_of
from butfor.evaluation.selection import GroupSelection
from butfor.model.graph.causal_graph import Graph
from butfor.visualization.file_names import default_path
from butfor.visualization.report import charts
from butfor.visualization.report.diagram import diagram
from butfor.visualization.report.divergence import divergences
from butfor.visualization.twins import Twins

SAMPLE_GROUPS = 10_000
"""The most groups behind the distributions and effects. Groups are independent, so the first are a fair sample."""

MOST_ARMS = len(charts.ARM_COLORS)
MOST_CHARTS = 16
MOST_ROWS = 200

PANEL_SIZE = (256, 192)
VIDEO_QUALITY = 22


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    svg: bytes


@dataclass(frozen=True)
class ArmExample:
    """An MP4 of one arm in one group, and the arm's divergence. A dataset without arms has one, with neither."""

    arm: int | None
    group: int
    video: bytes
    chart: Chart | None


def report(dataset: DatasetSource, output: str | os.PathLike[str] | None = None) -> Path:
    """Write one self-contained HTML page about a dataset, finished or not.

    Args:
        dataset: A dataset, or its folder.
        output: A file whose name ends in .html. The default is SCENE.html.

    Returns:
        The page's path.
    """
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, so end its name in .html, unlike {output}")
    jinja = import_extra("jinja2", "report")
    dataset = opened(dataset, partial=True)
    if not len(dataset):
        raise InputError(f"{dataset.folder} has no finished shard yet; run the command that generates it")

    environment = jinja.Environment(autoescape=True, undefined=jinja.StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    page = template.render(_contents(dataset))
    path = Path(output).expanduser() if output else default_path(dataset.scene, ".html")
    write_bytes(path, page.encode(errors="replace"))
    return path


def _contents(dataset: Dataset) -> dict[str, object]:
    """The values of the template's names."""
    scene = dataset.scene
    graph = dataset.graph
    sample = StoredGroups.of_dataset(dataset, stop=SAMPLE_GROUPS)
    arms = min(len(dataset.manifest.arms), MOST_ARMS)
    outcomes = measures_of(dataset.layout, dataset.manifest.outcomes)[:MOST_CHARTS]
    estimates = None
    if outcomes and arms:
        estimates = effects(dataset, outcomes=[measure.variable for measure in outcomes], groups=slice(len(sample)))
    return {
        "scene": scene,
        "manifest": dataset.manifest,
        "selection": GroupSelection.of(dataset.manifest),
        "summary": summarise(dataset.folder, dataset.manifest, dataset.shards),
        "most": {"arms": MOST_ARMS, "charts": MOST_CHARTS, "rows": MOST_ROWS},
        "colors": charts.ARM_COLORS,
        "sample": len(sample),
        "diagram": diagram(graph, {scene.node(target.name) for target in dataset.experiment.targets}),
        "equations": [node for node in graph.nodes if node.equation and not node.constant],
        "twins": _arm_examples(dataset, sample, arms),
        "outcomes": [_distribution_chart(sample, measure, arms) for measure in outcomes],
        "variables": list(itertools.islice(_variable_charts(graph, sample), MOST_CHARTS)),
        "effects": estimates,
        "curves": _curve_charts(estimates.curves) if estimates else [],
    }


def _arm_examples(dataset: Dataset, sample: StoredGroups, arms: int) -> list[ArmExample]:
    """Each arm in the first valid group in which it moves something, or else in the first valid group."""
    if not arms:
        return [ArmExample(arm=None, group=0, video=_video(dataset, group=0, arm=None), chart=None)]
    valid = sample.observational.valid[:, None] & sample.counterfactual.valid
    moves_something = valid & _moves_something(dataset, len(sample))
    examples = []
    for arm, divergence in enumerate(divergences(dataset, arms)):
        suitable = moves_something[:, arm] if moves_something[:, arm].any() else valid[:, arm]
        group = int(suitable.argmax())
        svg = charts.divergence_chart(divergence, dataset.scene.fps, charts.ARM_COLORS[arm])
        chart = Chart("divergence", f"{len(divergence.counterfactual):,} groups", svg)
        examples.append(ArmExample(arm, group, _video(dataset, group, arm), chart))
    return examples


def _moves_something(dataset: Dataset, groups: int) -> Flags:
    """[groups, K]. It goes in batches, since a dataset that does not store `moved_from` has all its state read."""
    experiment = dataset.experiment
    batches = group_batches(dataset, bytes_per_group=experiment.rollouts * experiment.rollout_bytes, stop=groups)
    return np.concatenate([(batch.moved_from >= 0).any(axis=-1) for batch in batches])


def _video(dataset: Dataset, group: int, arm: int | None) -> bytes:
    frames, fps = Twins(StoredGroups.of_dataset(dataset, group, group + 1)).video(arm, PANEL_SIZE)
    return mp4_bytes(frames, fps, quality=VIDEO_QUALITY)


def _distribution_chart(sample: StoredGroups, measure: Measure, arms: int, *, hidden: bool = False) -> Chart:
    """A measure as observed, and in the counterfactuals of the first `arms` arms."""
    values = [measure.read_valid(sample.observational)]
    values += [measure.read_valid(sample.counterfactual[:, arm]) for arm in range(arms)]
    missing = float(np.isnan(values).mean())
    notes = ["hidden"] if hidden else []
    if missing:
        notes.append(f"{missing:.1%} invalid or undefined")
    svg = b""
    if missing < 1:
        observed, *under_arms = (each[~np.isnan(each)] for each in values)
        plot = charts.proportions_chart if measure.is_binary else charts.histogram
        svg = plot(observed, under_arms)
    return Chart(measure.name, ", ".join(notes), svg)


def _variable_charts(graph: Graph, sample: StoredGroups) -> Iterator[Chart]:
    """A chart of each variable that differs between groups: the scene's own, and then the properties."""
    nodes = {node.name: node for node in graph.nodes if not node.constant and node.kind != "outcome"}
    names = [name for name in sample.layout.variables if name in nodes]
    own = [name for name in names if "." not in name]
    properties = [name for name in names if "." in name]
    for measure in measures_of(sample.layout, own + properties):
        values = measure.read_valid(sample.observational)
        if len(np.unique(values[~np.isnan(values)])) > 1:
            yield _distribution_chart(sample, measure, arms=0, hidden=nodes[measure.variable].hidden)


def _curve_charts(curves: tuple[Curve, ...]) -> list[Chart]:
    """Charts of the curves that set seeing beside doing, and then of the others that have more than one point."""
    compared = [curve for curve in curves if curve.seen]
    done_only = [curve for curve in curves if not curve.seen and len(curve.done) > 1]
    return [
        Chart(f"{curve.outcome} against {curve.dose}", curve.arm, charts.curve_chart(curve))
        for curve in (compared + done_only)[:MOST_CHARTS]
    ]
