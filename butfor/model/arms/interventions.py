"""One intervention, with its names resolved against a scene."""

from dataclasses import dataclass
from typing import NamedTuple

from butfor.model.expressions.programs import Program, constant_value


@dataclass(frozen=True)
class Target:
    """What an intervention sets.

    Attributes:
        text: Its one spelling, such as "crate.velocity.x".
        name: The variable or piece of state.
        component: The one component that is set, or None for all.
        width: That of what is set: 0 for a number, and n for a vector of n.
    """

    text: str
    name: str
    component: int | None
    width: int

    def covers(self, other: "Target") -> bool:
        """Return whether setting this target sets all of the other."""
        return self.name == other.name and self.component in (None, other.component)


class Alternative(NamedTuple):
    """Places an intervention in its arm: in alternative number `option` of the `options` that its `term` has.

    A term is what stands between two semicolons. Only a `one_of` has more than one alternative.
    """

    term: int
    option: int
    options: int


@dataclass(frozen=True)
class Intervention:
    """`target operator value`, from `start` until `stop`. A control has no target and no value.

    Attributes:
        text: Its one spelling.
        operator: One of =, *=, /=, += and -=.
        start: Seconds.
        stop: Seconds, or None for the end of the rollout.
        windowed: Whether it was written with a colon. State is held during a window, and otherwise set once.
        chance: If given, it fires for one frame at a time, with this probability in each.
        choice: Which option of a `one_of` it belongs to.
    """

    text: str
    target: Target | None
    operator: str
    value: Program | None
    start: Program
    stop: Program | None
    windowed: bool
    chance: Program | None
    choice: Alternative

    @property
    def hard(self) -> bool:
        """Whether it replaces its target's value, and does not scale or shift it."""
        return self.operator == "="

    @property
    def timed(self) -> bool:
        """Whether it can begin or end during the rollout."""
        return constant_value(self.start) != (0.0,) or self.stop is not None or self.chance is not None
