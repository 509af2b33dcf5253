"""The report's charts, each as an SVG. Names and legends are left to the page."""

import io
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np

from butfor.arrays import Floats
from butfor.errors import import_extra
from butfor.evaluation.effects.results import Curve, Point
from butfor.visualization.report.divergence import Divergence

Arguments = ParamSpec("Arguments")

SEEN, DONE = "#8a919e", "#e2007a"
ARM_COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#8e5ac8", "#56b4e9", "#cc79a7", "#6b4b2a")
BINS = 30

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
    "axes.edgecolor": SEEN,
}


def _chart(plot: Callable[Concatenate[Any, Arguments], None]) -> Callable[Arguments, bytes]:
    """Gives `plot` its axes, and returns the picture."""

    @wraps(plot)
    def draw(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> bytes:
        buffer = io.BytesIO()
        with import_extra("matplotlib.style", "report").context(["default", _STYLE]):
            figure = import_extra("matplotlib.figure", "report").Figure((3.3, 2.1))
            axes = figure.add_axes((0.2, 0.19, 0.77, 0.73))
            axes.locator_params(nbins=5)
            plot(axes, *arguments, **keywords)
            figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
        return buffer.getvalue()

    return draw


@_chart
def divergence_chart(axes: Any, divergence: Divergence, fps: float, color: str) -> None:
    times = np.arange(divergence.counterfactual.shape[1]) / fps
    if len(divergence.counterfactual):
        axes.fill_between(
            times, *np.quantile(divergence.counterfactual, (0.1, 0.9), axis=0), color=color, alpha=0.2, lw=0
        )
        axes.plot(times, divergence.counterfactual.mean(axis=0), color=color, clip_on=False, zorder=3)
    if len(divergence.interventional):
        axes.plot(times, divergence.interventional.mean(axis=0), "k--", lw=0.9, zorder=4)
    axes.set(xlabel="time (s)", ylabel="distance (m)", xmargin=0)
    axes.set_ylim(bottom=0)


@_chart
def histogram(axes: Any, samples: Sequence[Floats]) -> None:
    """The observational sample, and then each arm's. They have no NaN, and each is shown as shares of itself."""
    pooled = np.concatenate(samples)
    low, high = pooled.min(), pooled.max()
    edges = np.linspace(low, high, BINS + 1)
    if (pooled == pooled.round()).all() and high - low < BINS:
        edges = np.arange(low - 0.5, high + 1)
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    elif np.isclose(low, high, rtol=1e-9):
        edges = low + max(abs(low), 1) * np.array([-0.15, -0.05, 0.05, 0.15])
    for place, sample in enumerate(samples):
        shares = np.histogram(sample, edges)[0] / max(len(sample), 1)
        style = {"color": ARM_COLORS[place - 1], "lw": 1.2} if place else {"color": SEEN, "alpha": 0.5, "fill": True}
        axes.stairs(shares, edges, **style)
    axes.set_ylabel("share of groups")


@_chart
def shares_chart(axes: Any, samples: Sequence[Floats]) -> None:
    """For a yes-or-no value, with samples as for `histogram`."""
    shares = [sample.mean() if len(sample) else np.nan for sample in samples]
    axes.bar(range(len(samples)), shares, color=[SEEN, *ARM_COLORS])
    axes.set_xticks(range(len(samples)), ["observed", *map(str, range(len(samples) - 1))])
    axes.set(xlabel="arm" * (len(samples) > 1), ylabel="share of yes", ylim=(0, 1))


@_chart
def curve_chart(axes: Any, curve: Curve) -> None:
    """Doses that are not single numbers stand in their order."""
    numeric = all(point.dose is not None for point in curve.done)
    for points, color in ((curve.seen, SEEN), (curve.done, DONE)):
        placed: list[tuple[Any, Point]] = [(each.dose if numeric else i, each) for i, each in enumerate(points)]
        rows = sorted((dose, each.outcome.value, each.outcome.low, each.outcome.high) for dose, each in placed)
        dose, value, low, high = np.array(rows).reshape(-1, 4).T
        axes.plot(dose, value, "o-", color=color, ms=3)
        bounded = np.isfinite(low) & np.isfinite(high)
        axes.vlines(dose[bounded], low[bounded], high[bounded], color=color, lw=1)
    if not numeric:
        axes.set_xticks(range(len(curve.done)), [point.label[:14] for point in curve.done])
