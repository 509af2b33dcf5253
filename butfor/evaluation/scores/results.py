"""What scoring returns."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from butfor.errors import suggest

MODEL = "model"
ALL_ARMS = "all"


@dataclass(frozen=True)
class Score:
    """One figure with its 95% interval, NaN where there is none. `by` is the model or a baseline.

    `count` is the number of cases behind it: bodies, pairs of arms, edges or clips.
    """

    metric: str
    value: float
    count: int
    low: float = math.nan
    high: float = math.nan
    by: str = MODEL
    arm: str = ALL_ARMS

    def __str__(self) -> str:
        return f"{self.value:.4g}" if math.isnan(self.low) else f"{self.value:.4g} [{self.low:.4g}, {self.high:.4g}]"


@dataclass(frozen=True)
class Scores:
    """`settings` are the choices that the figures depend on. `notes` say what was not scored, and why."""

    task: str
    settings: dict[str, Any]
    scores: tuple[Score, ...]
    notes: tuple[str, ...] = ()

    def get(self, metric: str, by: str = MODEL, arm: str = ALL_ARMS) -> Score:
        found = self.scores
        for field, wanted in (("metric", metric), ("by", by), ("arm", arm)):
            known = dict.fromkeys(getattr(each, field) for each in found)
            if wanted not in known:
                raise KeyError(f"no score with {field} {wanted!r}; {suggest(wanted, known)}")
            found = tuple(each for each in found if getattr(each, field) == wanted)
        return found[0]

    def __getitem__(self, metric: str) -> float:
        """The model's figure over all arms."""
        return self.get(metric).value

    def as_json(self) -> dict[str, Any]:
        rows = [{key: None if value != value else value for key, value in asdict(each).items()} for each in self.scores]
        return {"task": self.task, "settings": self.settings, "scores": rows, "notes": list(self.notes)}

    def __str__(self) -> str:
        """The figures over all arms. Those of each arm are in `scores`."""
        shown = [each for each in self.scores if each.arm == ALL_ARMS]
        cells = {(each.metric, each.by): each for each in shown}
        baselines = dict.fromkeys(each.by for each in shown if each.by != MODEL)
        table = [["metric", "cases", "model [95% interval]", *baselines]]
        for each in (each for each in shown if each.by == MODEL):
            others = (cells.get((each.metric, by)) for by in baselines)
            table.append([each.metric, f"{each.count:,}", str(each), *(f"{o.value:.4g}" if o else "" for o in others)])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        settings = "; ".join(
            f"{name} {', '.join(value) if isinstance(value, list) else value}" for name, value in self.settings.items()
        )
        return "\n".join([f"{self.task}: {settings}", *lines, *(f"note: {note}" for note in self.notes)])
