"""The numbering of a group's rollouts.

With K arms and R repeats, number 0 is the observational rollout, 1 + k is the counterfactual of arm k, and
1 + K + k R + r is its repeat r.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from butfor.arrays import Indices

NOT_APPLICABLE = -1
"""The arm of an observational rollout, and the repeat of any rollout that is not interventional."""


class RolloutKind(IntEnum):
    """The kinds of rollout. A kind's value is also the number of axes that follow the group's in its arrays."""

    OBSERVATIONAL = 0
    COUNTERFACTUAL = 1
    INTERVENTIONAL = 2


class RolloutCoordinates(NamedTuple):
    """The `RolloutKind`, arm and repeat of some rollouts, as arrays of one shape."""

    kind: Indices
    arm: Indices
    repeat: Indices


@dataclass(frozen=True)
class RolloutNumbering:
    """Converts between a rollout's number in its group and its kind, arm and repeat."""

    arms: int
    repeats: int

    @property
    def count(self) -> int:
        """The number of rollouts in a group."""
        return 1 + self.arms * (1 + self.repeats)

    def number(self, arm: int = NOT_APPLICABLE, repeat: int = NOT_APPLICABLE) -> int:
        """Return one rollout's number: observational without an arm, and counterfactual without a repeat."""
        if repeat == NOT_APPLICABLE:
            return 1 + arm
        return 1 + self.arms + arm * self.repeats + repeat

    def numbers(self, kind: str, arms: Sequence[int] | Indices | None = None) -> Indices:
        """Return the numbers of the rollouts of the kind with this name, for the given arms or for all.

        The shape is that of the kind's axes after the group's: [], [arms] or [arms, repeats].
        """
        chosen = np.arange(self.arms) if arms is None else np.asarray(arms, np.int64)
        match RolloutKind[kind.upper()]:
            case RolloutKind.OBSERVATIONAL:
                return np.zeros((), np.int64)
            case RolloutKind.COUNTERFACTUAL:
                return 1 + chosen
            case RolloutKind.INTERVENTIONAL:
                return 1 + self.arms + chosen[:, None] * self.repeats + np.arange(self.repeats)

    def coordinates(self, numbers: int | Sequence[int] | Indices) -> RolloutCoordinates:
        """Return the kind, arm and repeat of each number, in the shape of `numbers`."""
        given = np.asarray(numbers, np.int64)
        is_repeat = given > self.arms
        repeated_arm, repeat = np.divmod(given - 1 - self.arms, max(self.repeats, 1))
        kind_of_others = np.where(given == 0, RolloutKind.OBSERVATIONAL.value, RolloutKind.COUNTERFACTUAL.value)
        return RolloutCoordinates(
            kind=np.where(is_repeat, RolloutKind.INTERVENTIONAL.value, kind_of_others),
            arm=np.where(is_repeat, repeated_arm, given - 1),
            repeat=np.where(is_repeat, repeat, NOT_APPLICABLE),
        )
