"""Effects, for people to read."""

from collections.abc import Iterator

from butfor.evaluation.effects.results import Curve, Effect, Effects, Estimate, Seen, Spread

SMALLEST_P = 1e-12
"""A smaller p-value is shown as this bound."""


def effects_text(result: Effects) -> str:
    tests = _counted(sum(effect.p_value is not None for effect in result.effects), "test")
    lines = [f"{result.scene}: {result.groups:,} groups; 95% intervals; p corrected for {tests}"]
    lines += [f"note: {note}" for note in result.notes]
    condition = f", given {result.where}" if result.where else ""
    if result.chosen:
        condition += ", in the chosen groups"
    for effect in result.effects:
        lines += ["", f"{effect.arm} -> {effect.outcome}{condition}"]
        lines += [f"  {label:<12} {text}" for label, text in _effect_rows(effect)]
    for curve in result.curves:
        if len(curve.done) > 1:
            lines += ["", *_curve_lines(curve)]
    return "\n".join(lines)


def _effect_rows(effect: Effect) -> Iterator[tuple[str, str]]:
    """The label and the text of each line about one effect."""
    if effect.spread and effect.p_corrected is not None:
        verdict = "significant" if effect.significant else "not significant"
        p_value = f"p < {SMALLEST_P}" if effect.p_corrected < SMALLEST_P else f"p = {effect.p_corrected:.2g}"
        yield "effect", f"{_interval(effect.average)}, {verdict} ({p_value})"
        yield "individual", _spread_text(effect.spread)
    shares = {"invalid": effect.invalid, "undefined": effect.undefined, "never fired": effect.never_fired}
    yield "groups", ", ".join(f"{100 * share:.3g}% {name}" for name, share in shares.items())
    if effect.never_fired:
        yield "where fired", _interval_and_groups(effect.fired)
    for text, estimate in effect.alternatives.items():
        yield "alternative", f"{text}: {_interval_and_groups(estimate)}"
    if effect.necessity:
        yield "necessity", _interval_and_groups(effect.necessity, signed=False)
    if effect.sufficiency:
        yield "sufficiency", _interval_and_groups(effect.sufficiency, signed=False)
    if effect.control:
        spontaneous = "" if effect.spontaneous is None else f"; spontaneous SD {effect.spontaneous:.3g}"
        yield "repeats", f"{_interval(effect.repeats)} against {effect.control}{spontaneous}"
    if effect.seen:
        yield from _observational_rows(effect.seen)
    for note in effect.notes:
        yield "note", note


def _spread_text(spread: Spread) -> str:
    text = f"{100 * spread.changed:.3g}% changed"
    if spread.changed:
        low, _, median, _, high = spread.quantiles
        text += f"; SD {spread.std:.3g}, median {median:.3g}, 90% from {low:.3g} to {high:.3g}"
    return text


def _observational_rows(seen: Seen) -> Iterator[tuple[str, str]]:
    yield "naive", f"{_interval(seen.naive)}, bias {_interval(seen.bias)}"
    if seen.adjusted:
        adjustment = f"for {', '.join(seen.backdoor)}" if seen.backdoor else "(no back-door path is open)"
        yield "adjusted", f"{_interval(seen.adjusted)} {adjustment}"


def _curve_lines(curve: Curve) -> Iterator[str]:
    yield f"{curve.outcome} against {curve.dose}, for {curve.arm}"
    for kind, points in (("done", curve.done), ("seen", curve.seen)):
        for point in points:
            outcome = _interval(point.outcome, signed=False)
            effect = f"effect {_interval(point.effect)}" if point.effect else ""
            yield f"  {kind} {point.label:>10}  {outcome:<32} {effect}".rstrip()


def _interval(estimate: Estimate | None, *, signed: bool = True) -> str:
    if not estimate:
        return "no groups"
    style = "+.4g" if signed else ".4g"
    value, low, high = (format(each, style) if each else "0" for each in (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}]"


def _interval_and_groups(estimate: Estimate | None, *, signed: bool = True) -> str:
    text = _interval(estimate, signed=signed)
    return f"{text} in {_counted(estimate.groups, 'group')}" if estimate else text


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
