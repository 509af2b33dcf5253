"""Effects, for people to read."""

from collections.abc import Iterator

from butfor.evaluation.effects.results import Curve, Effect, Effects, Estimate


def effects_text(result: Effects) -> str:
    tests = sum(effect.p_value is not None for effect in result.effects)
    lines = [
        f"{result.scene}: {result.groups:,} groups; 95% intervals; p corrected for {tests:,} test{'s' * (tests != 1)}",
        *(f"note: {note}" for note in result.notes),
    ]
    for effect in result.effects:
        lines += ["", f"{effect.arm} -> {effect.outcome}{f', given {result.where}' if result.where else ''}"]
        lines += [f"  {label:<12} {text}" for label, text in _rows(effect)]
    for curve in result.curves:
        if len(curve.done) > 1:
            lines += ["", *_curve_lines(curve)]
    return "\n".join(lines)


def _number(estimate: Estimate | None, sign: str = "+", count: bool = False) -> str:
    if not estimate:
        return "no groups"
    value, low, high = (f"{each:{sign}.4g}" if each else "0" for each in (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}]" + f" in {estimate.groups:,} group{'s' * (estimate.groups > 1)}" * count


def _rows(effect: Effect) -> Iterator[tuple[str, str]]:
    if (spread := effect.spread) and effect.p_corrected is not None:
        p = "p < 1e-12" if effect.p_corrected < 1e-12 else f"p = {effect.p_corrected:.2g}"
        yield "effect", f"{_number(effect.average)}, {'' if effect.significant else 'not '}significant ({p})"
        low, _, median, _, high = spread.quantiles
        details = f"; SD {spread.std:.3g}, median {median:.3g}, 90% from {low:.3g} to {high:.3g}"
        yield "individual", f"{100 * spread.changed:.3g}% changed" + details * bool(spread.changed)
    shares = {"invalid": effect.invalid, "undefined": effect.undefined, "never fired": effect.never_fired}
    yield "groups", ", ".join(f"{100 * share:.3g}% {name}" for name, share in shares.items())
    if effect.never_fired:
        yield "where fired", _number(effect.fired, count=True)
    for text, estimate in effect.alternatives.items():
        yield "alternative", f"{text}: {_number(estimate, count=True)}"
    for label, estimate in (("necessity", effect.necessity), ("sufficiency", effect.sufficiency)):
        if estimate:
            yield label, _number(estimate, sign="", count=True)
    if effect.control:
        spontaneous = "" if effect.spontaneous is None else f"; spontaneous SD {effect.spontaneous:.3g}"
        yield "repeats", f"{_number(effect.repeats)} against {effect.control}{spontaneous}"
    if seen := effect.seen:
        yield "naive", f"{_number(seen.naive)}, bias {_number(seen.bias)}"
        if seen.adjusted:
            names = f"for {', '.join(seen.backdoor)}" if seen.backdoor else "(no back-door path is open)"
            yield "adjusted", f"{_number(seen.adjusted)} {names}"
    yield from (("note", note) for note in effect.notes)


def _curve_lines(curve: Curve) -> Iterator[str]:
    yield f"{curve.outcome} against {curve.dose}, for {curve.arm}"
    for kind, points in (("done", curve.done), ("seen", curve.seen)):
        for point in points:
            effect = f"effect {_number(point.effect)}" if point.effect else ""
            yield f"  {kind} {point.label:>10}  {_number(point.outcome, sign=''):<32} {effect}".rstrip()
