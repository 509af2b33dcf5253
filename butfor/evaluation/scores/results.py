"""What `score` returns."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from butfor.errors import suggest

MODEL = "model"
ALL_ARMS = "all"

Setting = bool | int | float | str | list[str]


@dataclass(frozen=True)
class Score:
    """One figure of the model or of a baseline.

    Attributes:
        metric: The figure's name.
        value: The figure.
        count: The number of cases behind it: bodies, pairs of arms, edges or clips.
        low: The lower end of its 95% interval, or NaN if it has none.
        high: The upper end.
        by: "model", or the name of a baseline.
        arm: An arm's text, or "all".
    """

    metric: str
    value: float
    count: int
    low: float = math.nan
    high: float = math.nan
    by: str = MODEL
    arm: str = ALL_ARMS

    def __str__(self) -> str:
        if math.isnan(self.low):
            return f"{self.value:.4g}"
        return f"{self.value:.4g} [{self.low:.4g}, {self.high:.4g}]"


@dataclass(frozen=True)
class Scores:
    """The figures of one task. `scores[metric]` is the model's value over all arms.

    Attributes:
        task: The task that was scored.
        settings: The choices that the figures depend on.
        scores: Every figure, of the model and of the baselines, over all arms and for each.
        notes: What was not scored, and why.
    """

    task: str
    settings: dict[str, Setting]
    scores: tuple[Score, ...]
    notes: tuple[str, ...] = ()

    def get(self, metric: str, by: str = MODEL, arm: str = ALL_ARMS) -> Score:
        """Look up one figure.

        Args:
            metric: Its name, such as "trajectory_error".
            by: "model", or the name of a baseline.
            arm: An arm's text, or "all".

        Returns:
            The figure, with its interval and its number of cases.

        Raises:
            KeyError: There is no such figure.
        """
        found = self.scores
        for field, wanted in (("metric", metric), ("by", by), ("arm", arm)):
            known = dict.fromkeys(getattr(each, field) for each in found)
            if wanted not in known:
                raise KeyError(f"no score with {field} {wanted!r}; {suggest(wanted, known)}")
            found = tuple(each for each in found if getattr(each, field) == wanted)
        return found[0]

    def __getitem__(self, metric: str) -> float:
        return self.get(metric).value

    def as_json(self) -> dict[str, Any]:
        """The scores as plain data.

        Returns:
            The attributes as dictionaries, lists, numbers and text. NaN is None.
        """
        rows = [_json_row(each) for each in self.scores]
        return {"task": self.task, "settings": self.settings, "scores": rows, "notes": list(self.notes)}

    def __str__(self) -> str:
        """A table of the figures over all arms. Those of each arm are in `scores`."""
        settings = "; ".join(f"{name} {_setting_text(value)}" for name, value in self.settings.items())
        table = _aligned(_table([each for each in self.scores if each.arm == ALL_ARMS]))
        notes = [f"note: {note}" for note in self.notes]
        return "\n".join([f"{self.task}: {settings}", *table, *notes])


def _json_row(score: Score) -> dict[str, str | float | None]:
    row = asdict(score)
    for key in ("value", "low", "high"):
        if math.isnan(row[key]):
            row[key] = None
    return row


def _setting_text(value: Setting) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)


def _table(scores: list[Score]) -> list[list[str]]:
    """A header, and a row for each of the model's metrics with a column for each baseline."""
    values = {(each.metric, each.by): f"{each.value:.4g}" for each in scores}
    baselines = dict.fromkeys(each.by for each in scores if each.by != MODEL)
    rows = [["metric", "cases", "model [95% interval]", *baselines]]
    for score in scores:
        if score.by == MODEL:
            others = [values.get((score.metric, baseline), "") for baseline in baselines]
            rows.append([score.metric, f"{score.count:,}", str(score), *others])
    return rows


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
