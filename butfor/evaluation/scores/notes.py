"""The wording that the tasks share in their notes and messages."""

from collections import Counter
from collections.abc import Iterable

from butfor.evaluation.scores.results import Score

MOST_NAMED = 5


def first_few(items: Iterable[object]) -> str:
    """The first items joined by commas, and how many more there are."""
    everything = list(items)
    text = ", ".join(map(str, everything[:MOST_NAMED]))
    if len(everything) > MOST_NAMED:
        text += f" and {len(everything) - MOST_NAMED:,} more"
    return text


def count_notes(counts: Counter[str]) -> list[str]:
    """A note for each kind of case that occurred. The keys continue a sentence that begins with the count."""
    return [f"{count:,} {what}" for what, count in counts.items() if count]


def unscored_notes(metrics: Iterable[str], scores: Iterable[Score]) -> list[str]:
    """A note that names the metrics which had no case, if there are any."""
    scored = {each.metric for each in scores}
    empty = [metric for metric in dict.fromkeys(metrics) if metric not in scored]
    return [f"no case to score for {', '.join(empty)}"] if empty else []
