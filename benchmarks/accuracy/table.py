"""The accuracy table: every case, on every engine."""

from collections.abc import Sequence

from benchmarks.accuracy import friction, impacts, motion

CASES = (
    motion.projectile,
    friction.slide,
    friction.incline,
    impacts.head_on,
    impacts.jointed_impact,
    impacts.drop,
    impacts.oblique,
    impacts.struck,
    impacts.heap_energy,
    friction.roll,
    motion.pendulum,
    motion.spring,
    friction.tower,
    impacts.thin_wall,
    motion.changed_property,
)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def markdown(engines: Sequence[str]) -> str:
    lines = [_row("case", "error in", "bound", *engines), "|---" * (3 + len(engines)) + "|"]
    for case in CASES:
        for index, readings in enumerate(zip(*(case(engine) for engine in engines), strict=True)):
            errors = (f"{reading.error:.2g}" for reading in readings)
            lines.append(_row("" if index else case.__doc__, readings[0].quantity, f"{readings[0].bound:g}", *errors))
    lines += [
        "",
        _row("spin, rad/s", *(f"energy lost on {engine}" for engine in engines)),
        "|---" * (1 + len(engines)) + "|",
    ]
    losses = [motion.tumbling_losses(engine) for engine in engines]
    lines += [_row(str(rate), *(f"{loss[rate]:z.1%}" for loss in losses)) for rate in losses[0]]
    return "\n".join(lines)
