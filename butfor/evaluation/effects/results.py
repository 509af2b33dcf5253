"""What `effects` returns. Every interval is a 95% one, and `None` stands for what cannot be given."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from butfor.errors import InputError, suggest

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Estimate:
    """A mean over `groups` groups, with its confidence interval. The interval of a single group is infinite."""

    value: float
    low: float
    high: float
    groups: int


@dataclass(frozen=True)
class Spread:
    """The distribution of the individual effects.

    Attributes:
        std: Their standard deviation.
        lowest: The lowest of them.
        highest: The highest of them.
        quantiles: At 5, 25, 50, 75 and 95%.
        changed: The share of them that are not zero.
    """

    std: float
    lowest: float
    highest: float
    quantiles: tuple[float, ...]
    changed: float


@dataclass(frozen=True)
class Seen:
    """An arm's average effect as estimated from the observational rollouts alone.

    Attributes:
        naive: The estimate from a regression of the outcome on the target alone.
        bias: `naive` minus the true effect.
        backdoor: A minimal set of observed variables that meets the back-door criterion, or None if there is none.
        adjusted: The estimate with `backdoor` in the regression.
        outside: The share of doses beyond the target's observed range.
        unmatched: The share of doses beyond what was observed at like values of `backdoor`, where positivity fails.
    """

    naive: Estimate
    bias: Estimate | None
    backdoor: tuple[str, ...] | None
    adjusted: Estimate | None
    outside: float
    unmatched: float | None


@dataclass(frozen=True)
class Effect:
    """The effect of one arm on one outcome.

    Attributes:
        arm: The arm's text.
        outcome: The outcome's name.
        average: Counterfactual minus observational, over the groups in which both are valid and defined.
        spread: The distribution of those individual effects.
        p_value: Of the paired test that the average is zero.
        invalid: The share of all groups in which a twin is invalid.
        undefined: The share in which both twins are valid, but the outcome is undefined in one.
        never_fired: The share in which the arm never fired.
        fired: The average effect where the arm fired.
        alternatives: The average effect where each alternative of a `one_of` fired.
        necessity: Where a yes-or-no outcome happened, the share in which it would not have under the arm.
        sufficiency: Where it did not happen, the share in which it would have.
        control: What the arm's repeats are compared with.
        repeats: The arm's repeats minus the control's.
        spontaneous: The standard deviation of the control's outcome within a group.
        p_corrected: `p_value` after Holm's correction over every arm and outcome of the result.
        significant: Whether `p_corrected` is at most 5%.
        seen: What the observational rollouts alone would suggest.
        notes: Caveats, and the reasons for what is missing.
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
    """The mean outcome at one dose, or in one bin of doses.

    Attributes:
        dose: The dose, or the bin's mean dose. It is None if `label` is not one number.
        label: The dose as text.
        outcome: The mean outcome.
        effect: The average effect, where the dose was set by an arm.
    """

    dose: float | None
    label: str
    outcome: Estimate
    effect: Estimate | None = None


@dataclass(frozen=True)
class Curve:
    """The dose-response curve of one outcome, for one arm or one sweep.

    Attributes:
        arm: The text of the arm or the sweep.
        outcome: The outcome's name.
        dose: The name of the horizontal axis.
        done: E[outcome | do(dose)].
        seen: E[outcome | dose] in the observational rollouts. It is empty if they have no such value.
    """

    arm: str
    outcome: str
    dose: str
    done: tuple[Point, ...]
    seen: tuple[Point, ...]


@dataclass(frozen=True)
class Effects:
    """The effect of each arm on each outcome. `effects[arm, outcome]` is one `Effect`; an arm is its text or index.

    Attributes:
        scene: The scene's name.
        groups: How many groups were used.
        where: The dataset's filter, on which every effect is conditional.
        chosen: Whether the groups were picked from another dataset, on which every effect is conditional too.
        resample: What the dataset's repeats draw again.
        arms: The arms' texts.
        outcomes: The outcomes' names.
        effects: One for each arm and outcome, arm by arm.
        curves: The dose-response curves.
        notes: Caveats that hold for all the effects.
    """

    scene: str
    groups: int
    where: str | None
    chosen: bool
    resample: str
    arms: tuple[str, ...]
    outcomes: tuple[str, ...]
    effects: tuple[Effect, ...]
    curves: tuple[Curve, ...]
    notes: tuple[str, ...]

    def __getitem__(self, key: tuple[int | str, str]) -> Effect:
        arm, outcome = key
        if isinstance(arm, int):
            arm = self.arms[arm]
        for kind, name, known in (("arm", arm, self.arms), ("outcome", outcome, self.outcomes)):
            if name not in known:
                raise InputError(f"no {kind} {name!r} among these effects; {suggest(name, known)}")
        return self.effects[self.arms.index(arm) * len(self.outcomes) + self.outcomes.index(outcome)]

    def __str__(self) -> str:
        from butfor.evaluation.effects.text import effects_text

        return effects_text(self)

    def as_json(self) -> dict[str, Any]:
        """The result as plain data.

        Returns:
            The attributes as dictionaries, lists, numbers and text. An infinite bound is None.
        """
        data: dict[str, Any] = json.loads(TypeAdapter(Effects).dump_json(self))
        return data
