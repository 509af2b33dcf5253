"""The accuracy table: every case, on every engine."""

from collections.abc import Sequence

from benchmarks.accuracy import conservation, friction, impacts, motion, seams, touching
from benchmarks.accuracy.rig import Reading

CASES = (
    motion.projectile,
    friction.slide,
    friction.incline,
    friction.slight_friction,
    seams.seams,
    seams.kerb,
    impacts.head_on,
    impacts.jointed_impact,
    impacts.drop,
    impacts.oblique,
    impacts.struck,
    touching.cradle,
    touching.hanging_cradle,
    touching.rack,
    impacts.heap_energy,
    friction.roll,
    motion.pendulum,
    motion.spring,
    conservation.turning_ball,
    conservation.torsion,
    conservation.minute_hand,
    conservation.vacuum,
    conservation.whipping_chain,
    friction.tower,
    friction.heavy_load,
    impacts.thin_wall,
    motion.changed_property,
)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _header(*titles: str) -> list[str]:
    return [_row(*titles), "|---" * len(titles) + "|"]


def _cell(reading: Reading) -> str:
    if reading.invalid == 1:
        return "invalid"
    notes = [f"{reading.error:.2g}"]
    if reading.error > reading.bound:
        notes.append("**not met**")
    if reading.invalid > 0:
        notes.append(f"{reading.invalid:.0%} invalid")
    return ", ".join(notes)


def _error_lines(engines: Sequence[str]) -> list[str]:
    lines = _header("case", "error in", "bound", *engines)
    for case in CASES:
        label = case.__doc__
        by_engine = [case(engine) for engine in engines]
        for readings in zip(*by_engine, strict=True):
            errors = [_cell(reading) for reading in readings]
            lines.append(_row(label, readings[0].quantity, f"{readings[0].bound:g}", *errors))
            label = ""
    return lines


def _tumbling_lines(engines: Sequence[str]) -> list[str]:
    lines = _header("spin, rad/s", *(f"energy lost on {engine}" for engine in engines))
    by_engine = [motion.tumbling_losses(engine) for engine in engines]
    for rate in by_engine[0]:
        lines.append(_row(str(rate), *(f"{losses[rate]:z.1%}" for losses in by_engine)))
    return lines


def markdown(engines: Sequence[str]) -> str:
    """Run every case, and return the two tables of docs/accuracy.md."""
    return "\n".join([*_error_lines(engines), "", *_tumbling_lines(engines)])
