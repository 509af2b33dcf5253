"""What `effects` returns. Every interval is a 95% one, and `None` stands for what cannot be given."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from butfor.errors import InputError, suggest


@dataclass(frozen=True)
class Estimate:
    """A mean over `groups`. The interval of a single group is infinite."""

    value: float
    low: float
    high: float
    groups: int


@dataclass(frozen=True)
class Spread:
    """Of the individual effects. `quantiles` are at 5, 25, 50, 75 and 95%; `changed` is the share that are not zero."""

    std: float
    lowest: float
    highest: float
    quantiles: tuple[float, ...]
    changed: float


@dataclass(frozen=True)
class Seen:
    """An arm's average effect as estimated from the observational rollouts alone.

    `bias` is `naive` less the true effect. `backdoor` is None if no observed set will do. `outside` is the share of
    doses beyond the observed range, and `unmatched` the share beyond what was observed at like values of `backdoor`.
    """

    naive: Estimate
    bias: Estimate | None
    backdoor: tuple[str, ...] | None
    adjusted: Estimate | None
    outside: float
    unmatched: float | None


@dataclass(frozen=True)
class Effect:
    """One arm on one outcome.

    `average` is counterfactual minus observational, over the groups in which both are valid and defined; `fired` is the
    same where the arm fired, and `alternatives` where each alternative of a `one_of` did. `repeats` is the arm's
    repeats minus those of `control`, and `spontaneous` the standard deviation of the latter within a group.
    `invalid`, `undefined` and `never_fired` are shares of all groups. `p_corrected` is Holm's, over the whole result.
    """

    arm: str
    outcome: str
    average: Estimate | None
    spread: Spread | None
    p_value: float | None
    invalid: float
    undefined: float
    never_fired: float
    fired: Estimate | None
    alternatives: dict[str, Estimate | None]
    necessity: Estimate | None
    sufficiency: Estimate | None
    control: str | None
    repeats: Estimate | None
    spontaneous: float | None
    p_corrected: float | None = None
    significant: bool = False
    seen: Seen | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Point:
    """The mean `outcome` at a dose, or in a bin with this mean dose. `dose` is None if `label` is not one number."""

    dose: float | None
    label: str
    outcome: Estimate
    effect: Estimate | None = None


@dataclass(frozen=True)
class Curve:
    """An outcome against `dose`, which names the horizontal axis, for one arm or one sweep.

    `done` is the outcome when the dose is set. `seen` is the outcome when it merely happens to have that value, and is
    empty if the observational rollouts have no such value.
    """

    arm: str
    outcome: str
    dose: str
    done: tuple[Point, ...]
    seen: tuple[Point, ...]


@dataclass(frozen=True)
class Effects:
    """`effects[arm, outcome]` is one `Effect`; an arm is its text or its index. With `where`, all are conditional."""

    scene: str
    groups: int
    where: str | None
    resample: str
    arms: tuple[str, ...]
    outcomes: tuple[str, ...]
    effects: tuple[Effect, ...]
    curves: tuple[Curve, ...]
    notes: tuple[str, ...]

    def __getitem__(self, key: tuple[int | str, str]) -> Effect:
        arm, outcome = self.arms[key[0]] if isinstance(key[0], int) else key[0], key[1]
        for kind, name, known in (("arm", arm, self.arms), ("outcome", outcome, self.outcomes)):
            if name not in known:
                raise InputError(f"no {kind} {name!r} among these effects; {suggest(name, known)}")
        return self.effects[self.arms.index(arm) * len(self.outcomes) + self.outcomes.index(outcome)]

    def __str__(self) -> str:
        from butfor.evaluation.effects.text import effects_text

        return effects_text(self)

    def as_json(self) -> dict[str, Any]:
        """Plain data, in which an infinite bound is None."""
        data: dict[str, Any] = json.loads(TypeAdapter(Effects).dump_json(self))
        return data
