"""Scores a model's losses on forward and reversed clips."""

import math
from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath

import numpy as np

from butfor.errors import InputError
from butfor.evaluation.arrow_of_time.reversals import Clip, ClipKey
from butfor.evaluation.scores.bootstrap import Bootstrap, estimate, mean_terms, unscored
from butfor.evaluation.scores.predictions import BATCH_GROUPS, some
from butfor.evaluation.scores.results import MODEL, Scores
from butfor.evaluation.scores.tables import Table, plain

TASK = "arrow-of-time"


def score_losses(key: ClipKey, given: Table | Mapping[str, float]) -> Scores:
    """RSI is the share of clips whose reversal has the higher loss, and CCI is that of causal less non-causal clips."""
    losses = _by_name(_read(given) if isinstance(given, Table) else given.items())
    names = {name for clip in key.clips for name in (clip.forward, clip.reversed)}
    for problem, wrong in (
        ("have the extra clip", losses.keys() - names),
        ("lack the clip", names - losses.keys()),
        ("are empty, NaN or infinite for", {name for name, loss in losses.items() if not math.isfinite(loss)}),
    ):
        if wrong:
            named = some(sorted(map(repr, wrong)))
            raise InputError(f"the losses {problem} {named}; give one number for each exported clip")
    # A matched pair is resampled as one.
    units: dict[int | str, list[Clip]] = {}
    for clip in key.clips:
        units.setdefault(clip.forward if clip.pair is None else clip.pair, []).append(clip)
    rows, bootstrap = [(each[0], each[-1]) for each in units.values()], Bootstrap()
    for start in range(0, len(rows), BATCH_GROUPS):
        part = rows[start : start + BATCH_GROUPS]
        gaps = np.array([[losses[clip.reversed] - losses[clip.forward] for clip in row] for row in part])
        labels = np.array([[clip.label for clip in row] for row in part])
        subsets = {"rsi": labels != "symmetric", "rsi_causal": labels == "causal"}
        subsets |= {"rsi_non_causal": labels == "non-causal", "rsi_symmetric": (labels == "symmetric") & [True, False]}
        surprised = 0.5 + 0.5 * np.sign(gaps)
        bootstrap.add({(name, MODEL): mean_terms(surprised, chosen, by_arm=False) for name, chosen in subsets.items()})
    scores = bootstrap.means()
    causal, other = (bootstrap.sums[name, MODEL][:, :, 0] for name in ("rsi_causal", "rsi_non_causal"))
    if pairs := causal[0, 1]:
        scores.insert(3, estimate("cci", (causal[:, 0] - other[:, 0]) / causal[:, 1], pairs, pairs))
    notes = unscored(("rsi", "cci", "rsi_symmetric"), scores)
    return Scores(TASK, {"clips": len(key.clips), "frames": key.frames}, tuple(scores), tuple(notes))


def _read(table: Table) -> Iterable[tuple[str, float]]:
    for row in table:
        if not row.cells["clip"]:
            raise row.problem("the clip has no name; add it, or delete the row")
        yield row.cells["clip"], row.number("loss")


def _by_name(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """A clip may be given by its file's name or path."""
    losses: dict[str, float] = {}
    for text, loss in pairs:
        if (name := PureWindowsPath(plain(str(text))).name.removesuffix(".mp4")) in losses:
            raise InputError(f"the losses have {name} twice; give one number for each clip, such as its mean")
        losses[name] = float(loss)
    return losses
