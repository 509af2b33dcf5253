"""The report's charts, each as an SVG. Names and legends are left to the page."""

import io
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec

import numpy as np

from butfor.arrays import Floats
from butfor.errors import import_extra
from butfor.evaluation.effects.results import Curve, Point
from butfor.visualization.report.divergence import Divergence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Arguments = ParamSpec("Arguments")

SEEN_COLOR = "#8a919e"
DONE_COLOR = "#e2007a"
ARM_COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#8e5ac8", "#56b4e9", "#cc79a7", "#6b4b2a")
BINS = 30

_FIGURE_INCHES = (3.3, 2.1)
_AXES_BOX = (0.2, 0.19, 0.77, 0.73)
"""Left, bottom, width and height, as shares of the figure."""

_LONGEST_TICK_LABEL = 14
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "butfor",
    "font.size": 8.5,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.limits": (-4, 5),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": SEEN_COLOR,
}


def _as_svg(plot: Callable[Concatenate["Axes", Arguments], None]) -> Callable[Arguments, bytes]:
    """Turn a function that draws on axes into one that makes the axes itself and returns the picture."""

    @wraps(plot)
    def draw(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> bytes:
        buffer = io.BytesIO()
        with import_extra("matplotlib.style", "report").context(["default", _STYLE]):
            figure = import_extra("matplotlib.figure", "report").Figure(_FIGURE_INCHES)
            axes = figure.add_axes(_AXES_BOX)
            axes.locator_params(nbins=5)
            plot(axes, *arguments, **keywords)
            figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
        return buffer.getvalue()

    return draw


@_as_svg
def divergence_chart(axes: "Axes", divergence: Divergence, fps: float, color: str) -> None:
    """The counterfactuals' mean and 10th to 90th percentiles over time, and dashed, the first repeats' mean."""
    times = np.arange(divergence.counterfactual.shape[1]) / fps
    if len(divergence.counterfactual):
        low, high = np.quantile(divergence.counterfactual, (0.1, 0.9), axis=0)
        axes.fill_between(times, low, high, color=color, alpha=0.2, linewidth=0)
        axes.plot(times, divergence.counterfactual.mean(axis=0), color=color, clip_on=False, zorder=3)
    if len(divergence.interventional):
        axes.plot(times, divergence.interventional.mean(axis=0), "k--", linewidth=0.9, zorder=4)
    axes.set(xlabel="time (s)", ylabel="distance (m)", xmargin=0)
    axes.set_ylim(bottom=0)


@_as_svg
def histogram(axes: "Axes", observed: Floats, under_arms: Sequence[Floats]) -> None:
    """The distribution of a number as observed and under each arm. The samples have no NaN."""
    pooled = np.concatenate([observed, *under_arms])
    low = pooled.min()
    high = pooled.max()
    if (pooled == pooled.round()).all() and high - low < BINS:
        edges = np.arange(low - 0.5, high + 1)
        axes.locator_params("x", integer=True, min_n_ticks=1)
    elif np.isclose(low, high, rtol=1e-9):
        # A single value gets one bar, with an empty bin on each side.
        edges = low + max(abs(low), 1) * np.array([-0.15, -0.05, 0.05, 0.15])
    else:
        edges = np.linspace(low, high, BINS + 1)

    def shares(sample: Floats) -> Floats:
        counts, _ = np.histogram(sample, edges)
        return np.asarray(counts / max(len(sample), 1))

    axes.stairs(shares(observed), edges, color=SEEN_COLOR, alpha=0.5, fill=True)
    for sample, color in zip(under_arms, ARM_COLORS, strict=False):
        axes.stairs(shares(sample), edges, color=color, linewidth=1.2)
    axes.set_ylabel("share of groups")


@_as_svg
def proportions_chart(axes: "Axes", observed: Floats, under_arms: Sequence[Floats]) -> None:
    """How often a yes-or-no value is yes, as observed and under each arm. The samples have no NaN."""
    proportions = [sample.mean() if len(sample) else np.nan for sample in (observed, *under_arms)]
    places = range(len(proportions))
    axes.bar(places, proportions, color=[SEEN_COLOR, *ARM_COLORS])
    axes.set_xticks(places, ["observed", *map(str, range(len(under_arms)))])
    axes.set(xlabel="arm" if under_arms else "", ylabel="share of yes", ylim=(0, 1))


@_as_svg
def curve_chart(axes: "Axes", curve: Curve) -> None:
    """A dose-response curve as seen and as done. Doses that are not single numbers stand in their order."""
    numeric = all(point.dose is not None for point in curve.done)
    _plot_points(axes, curve.seen, SEEN_COLOR, numeric=numeric)
    _plot_points(axes, curve.done, DONE_COLOR, numeric=numeric)
    if not numeric:
        axes.set_xticks(range(len(curve.done)), [point.label[:_LONGEST_TICK_LABEL] for point in curve.done])


def _plot_points(axes: "Axes", points: Sequence[Point], color: str, *, numeric: bool) -> None:
    """A line through the mean outcomes, with a bar for each finite interval."""
    rows = []
    for place, point in enumerate(points):
        dose = point.dose if numeric else place
        rows.append((dose, point.outcome.value, point.outcome.low, point.outcome.high))
    doses, values, lows, highs = np.array(sorted(rows)).reshape(-1, 4).T
    axes.plot(doses, values, "o-", color=color, markersize=3)
    bounded = np.isfinite(lows) & np.isfinite(highs)
    axes.vlines(doses[bounded], lows[bounded], highs[bounded], color=color, linewidth=1)
