"""Gathers what the report shows, and fills in `page.html`, which escapes all of it."""

import base64
import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from butfor.datasets.pixels.video import mp4_bytes, write_bytes
from butfor.datasets.reader import Dataset, DatasetSource, opened
from butfor.datasets.summary import summarise
from butfor.errors import InputError, import_extra
from butfor.evaluation.effects.estimation import effects
from butfor.evaluation.effects.measures import Batch, Measure, measures_of
from butfor.evaluation.effects.results import Curve
from butfor.model.graph.causal_graph import Graph, graph_of
from butfor.visualization.report import charts
from butfor.visualization.report.diagram import diagram
from butfor.visualization.report.divergence import divergences
from butfor.visualization.twins import Twins, file_name

SAMPLE = 10_000
"""The most groups behind the distributions and effects. Groups are independent, so the first are a fair sample."""

MOST = {"arms": len(charts.ARM_COLORS), "charts": 16, "rows": 200}
PANEL = (256, 192)


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    svg: bytes


def report(dataset: DatasetSource, output: str | os.PathLike[str] | None = None) -> Path:
    """Write one self-contained page about a dataset, finished or not; by default SCENE.html. Returns its path."""
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, so end its name in .html, unlike {output}")
    jinja = import_extra("jinja2", "report")
    dataset = opened(dataset, partial=True)
    if not len(dataset):
        raise InputError(f"{dataset.folder} has no finished shard yet; run the command that generates it")
    experiment, scene = dataset.experiment, dataset.scene
    graph, sample = graph_of(scene), Batch(dataset, range(min(len(dataset), SAMPLE)))
    targets = {scene.node(each.name) for each in experiment.targets}
    arms = min(len(experiment.arms), MOST["arms"])
    outcomes = measures_of(experiment, scene.outcomes) if scene.outcomes else []
    studied = list(dict.fromkeys(measure.variable for measure in outcomes[: MOST["charts"]]))
    found = effects(dataset, outcomes=studied, groups=slice(len(sample))) if studied and arms else None
    environment = jinja.Environment(autoescape=True, undefined=jinja.StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.from_string((files(__package__) / "page.html").read_text("utf-8")).render(
        scene=scene,
        manifest=dataset.manifest,
        summary=summarise(dataset.folder, dataset.manifest, dataset.shards),
        most=MOST,
        colors=charts.ARM_COLORS,
        sample=len(sample),
        diagram=diagram(graph, targets),
        equations=[node for node in graph.nodes if node.equation and not node.constant],
        twins=list(_twins(dataset, sample, arms)),
        outcomes=[_distribution(sample, measure, arms) for measure in outcomes[: MOST["charts"]]],
        variables=list(_variables(dataset, graph, sample)),
        effects=found,
        curves=list(_curves(found.curves)) if found else [],
    )
    path = Path(output).expanduser() if output else file_name(scene, ".html")
    write_bytes(path, page.encode(errors="replace"))
    return path


def _twins(dataset: Dataset, sample: Batch, arms: int) -> Iterator[dict[str, Any]]:
    """Each arm is shown in the first valid group in which it moves something, if there is one."""
    fps = dataset.scene.fps
    valid = sample["observational/valid"][:, None] & sample["counterfactual/valid"]
    telling = valid.astype(int) + (valid & (sample["counterfactual/affected_from"] >= 0).any(axis=-1))
    gaps = divergences(dataset, arms)
    for arm in range(arms) or [None]:
        group = 0 if arm is None else int(telling[:, arm].argmax())
        video = Twins(dataset.experiment, dataset[group].__getitem__).video(arm, PANEL)
        chart = None
        if arm is not None:
            svg = charts.divergence_chart(gaps[arm], fps, charts.ARM_COLORS[arm])
            chart = Chart("divergence", f"{len(gaps[arm].counterfactual):,} groups", svg)
        yield {"arm": arm, "group": group, "video": mp4_bytes(*video, quality=22), "chart": chart}


def _distribution(sample: Batch, measure: Measure, arms: int, note: str = "") -> Chart:
    samples = [sample.values(measure, "observational")]
    samples += [sample.values(measure, "counterfactual")[:, arm] for arm in range(arms)]
    missing = float(np.isnan(samples).mean())
    notes = [note] * bool(note) + [f"{missing:.1%} invalid or undefined"] * bool(missing)
    plot = charts.shares_chart if measure.logical else charts.histogram
    svg = plot([each[~np.isnan(each)] for each in samples]) if missing < 1 else b""
    return Chart(measure.name, ", ".join(notes), svg)


def _variables(dataset: Dataset, graph: Graph, sample: Batch) -> Iterator[Chart]:
    """Those that differ between groups, the scene's own first."""
    nodes = {node.name: node for node in graph.nodes if not node.constant and node.kind != "outcome"}
    names = sorted(filter(nodes.__contains__, dataset.experiment.variables), key=lambda name: "." in name)
    count = 0
    for measure in measures_of(dataset.experiment, names) if names else ():
        values = sample.values(measure, "observational")
        if len(np.unique(values[~np.isnan(values)])) > 1:
            yield _distribution(sample, measure, 0, "hidden" * nodes[measure.variable].hidden)
            if (count := count + 1) == MOST["charts"]:
                return


def _curves(curves: tuple[Curve, ...]) -> Iterator[Chart]:
    """Those with something to compare or to follow, and first those that set seeing beside doing."""
    drawn = sorted((each for each in curves if each.seen or len(each.done) > 1), key=lambda each: not each.seen)
    for curve in drawn[: MOST["charts"]]:
        yield Chart(f"{curve.outcome} against {curve.dose}", curve.arm, charts.curve_chart(curve))
