"""Scores a model's losses on forward and reversed clips. This is all that `score` knows of the benchmark."""

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import ArrayLike

from butfor.errors import InputError
from butfor.evaluation.arrow_of_time.answer_key import KEY_FILE, ClipKey, ExportedClip, read_key
from butfor.evaluation.scores.bootstrap import (
    BATCH_GROUPS,
    UNWEIGHTED,
    Bootstrap,
    Terms,
    mean_terms,
    percentile_score,
    sign_agreement,
)
from butfor.evaluation.scores.notes import first_few, unscored_notes
from butfor.evaluation.scores.results import MODEL, Score, Scores
from butfor.evaluation.scores.tables import CsvTable, normalised

TASK = "arrow-of-time"
METRICS = ("rsi", "rsi_causal", "rsi_non_causal", "cci", "rsi_symmetric")


def has_reversals(folder: Path) -> bool:
    """Whether `export_reversals` wrote this folder."""
    return (folder / KEY_FILE).exists()


def score_losses(folder: Path, given: CsvTable | Mapping[str, ArrayLike]) -> Scores:
    """Score a loss for each file that `export_reversals` wrote into a folder.

    RSI is the share of clips whose reversal has the higher loss, and CCI is the RSI of causal clips minus that of their
    non-causal matches.
    """
    if isinstance(given, CsvTable):
        given.require_columns(TASK, "clip", "loss")
    key = read_key(folder)
    losses = _by_clip_name(_table_losses(given) if isinstance(given, CsvTable) else given.items())
    _require_one_loss_each(losses, key)
    units = _resampling_units(key)
    bootstrap = Bootstrap()
    for start in range(0, len(units), BATCH_GROUPS):
        bootstrap.add(_rsi_terms(units[start : start + BATCH_GROUPS], losses))
    scores = sorted([*bootstrap.means(), *_cci(bootstrap)], key=lambda score: METRICS.index(score.metric))
    notes = unscored_notes(("rsi", "cci", "rsi_symmetric"), scores)
    return Scores(TASK, {"clips": len(key.clips), "frames": key.frames}, tuple(scores), tuple(notes))


def _table_losses(table: CsvTable) -> Iterator[tuple[str, float]]:
    for row in table:
        if not row.cells["clip"]:
            raise row.error("the clip has no name; add it, or delete the row")
        yield row.cells["clip"], row.number("loss")


def _by_clip_name(given: Iterable[tuple[str, ArrayLike]]) -> dict[str, float]:
    """The losses under the key's names. A clip may also be given by its file's name or path."""
    losses: dict[str, float] = {}
    for text, loss in given:
        # A Windows path takes either kind of slash.
        name = PureWindowsPath(normalised(str(text))).name.removesuffix(".mp4")
        if name in losses:
            raise InputError(f"the losses have {name} twice; give one number for each clip, such as its mean")
        losses[name] = float(loss)  # type: ignore[arg-type]
    return losses


def _require_one_loss_each(losses: dict[str, float], key: ClipKey) -> None:
    exported = {clip.forward for clip in key.clips} | {clip.reversed for clip in key.clips}
    problems = {
        "have the extra clip": losses.keys() - exported,
        "lack the clip": exported - losses.keys(),
        "are empty, NaN or infinite for": {name for name, loss in losses.items() if not math.isfinite(loss)},
    }
    for problem, names in problems.items():
        if names:
            named = first_few(sorted(map(repr, names)))
            raise InputError(f"the losses {problem} {named}; give one number for each exported clip")


def _resampling_units(key: ClipKey) -> list[list[ExportedClip]]:
    """What the bootstrap weights as one: a matched pair, or a symmetric clip by itself."""
    units: dict[int | str, list[ExportedClip]] = {}
    for clip in key.clips:
        units.setdefault(clip.forward if clip.pair is None else clip.pair, []).append(clip)
    return list(units.values())


def _rsi_terms(units: list[list[ExportedClip]], losses: dict[str, float]) -> Terms:
    """Each unit's part in the RSI of each label."""
    shape = (len(units), 2)
    extra_loss = np.zeros(shape)
    labels = np.full(shape, "", object)
    for row, clips in enumerate(units):
        for column, clip in enumerate(clips[:2]):
            extra_loss[row, column] = losses[clip.reversed] - losses[clip.forward]
            labels[row, column] = clip.label
    causal = labels == "causal"
    non_causal = labels == "non-causal"
    subsets = {
        "rsi": causal | non_causal,
        "rsi_causal": causal,
        "rsi_non_causal": non_causal,
        "rsi_symmetric": labels == "symmetric",
    }
    surprised = sign_agreement(extra_loss, true=1.0)
    return {(metric, MODEL): mean_terms(surprised, counted, by_arm=False) for metric, counted in subsets.items()}


def _cci(bootstrap: Bootstrap) -> list[Score]:
    """The CCI, if there is a matched pair."""
    causal, pairs, _ = bootstrap.sums["rsi_causal", MODEL].squeeze(axis=2).T
    non_causal, _, _ = bootstrap.sums["rsi_non_causal", MODEL].squeeze(axis=2).T
    count = pairs[UNWEIGHTED]
    return [percentile_score("cci", (causal - non_causal) / pairs, cases=count, groups=count)] if count else []
