"""What an agent can do: set chosen targets to numbers at each step, or give an arm as text."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.jobs.environment.episode import ACTION
from butfor.model.arms.grammar import arm_text, parse_arm
from butfor.model.arms.interventions import Intervention, Target
from butfor.model.arms.resolving import Arm, read_arms
from butfor.model.expressions.programs import Node
from butfor.model.scene import Scene
from butfor.model.visibility import secrets_read

Bounds = tuple[ArrayLike, ArrayLike]
"""A target's lowest and highest value, each a number or one for every component."""

_TIME_DECIMALS = 9
"""An arm's start is written with this many decimals, which is short to read and still names the frame."""


class _ActionTarget(NamedTuple):
    """One target of an action: the intervention that sets it, some with constant values, and its bounds."""

    target: Target
    intervention: Intervention
    examples: list[Intervention]
    low: Floats
    high: Floats


class Actions:
    """An action space. An action has all the components of the targets in `bounds`, in order."""

    def __init__(self, scene: Scene, bounds: Mapping[str, Bounds]) -> None:
        if not isinstance(bounds, Mapping):
            raise InputError("actions should give each target's bounds, as in {'crate.force.x': (-5, 5)}")
        parts = [_action_target(scene, text, ends) for text, ends in bounds.items()]
        self.targets = [part.target for part in parts]
        self.arm = Arm("", "", tuple(part.intervention for part in parts))
        self.examples = tuple(example for part in parts for example in part.examples)
        """Interventions that set each target to its bounds, and to the value nearest zero, which can remove noise."""
        self._low = np.array([number for part in parts for number in part.low])
        self._high = np.array([number for part in parts for number in part.high])
        widths = [len(part.low) for part in parts]
        self._boundaries = np.cumsum(widths[:-1], dtype=int)
        self._is_logical = np.repeat([target.name in scene.logical for target in self.targets], widths)
        self.space: spaces.Space[Any]
        if parts:
            self.space = spaces.Box(self._low.astype(np.float32), self._high.astype(np.float32))
        else:
            self.space = spaces.Discrete(1)

    def values(self, action: ArrayLike | None) -> list[Floats]:
        """Return each target's value: clipped to its bounds, and rounded if it is yes or no. None gives no values."""
        if action is None:
            return []
        if not self.targets:
            # Zero is the one member of `Discrete(1)`.
            if np.array_equal(action, 0):
                return []
            raise InputError(f"the environment has no actions, so {action!r} means nothing; text goes to intervene()")
        numbers = np.clip(self._numbers(action), self._low, self._high)
        numbers = np.where(self._is_logical, numbers >= 0.5, numbers)
        parts = np.split(numbers, self._boundaries)
        return [part if target.width else part[0] for part, target in zip(parts, self.targets, strict=True)]

    def _numbers(self, action: ArrayLike) -> Floats:
        try:
            numbers = np.asarray(action, float).reshape(self._low.shape)
            if not np.isnan(numbers).any():
                return numbers
        except (TypeError, ValueError):
            pass
        names = ", ".join(target.text for target in self.targets)
        raise InputError(
            f"an action is {len(self._low)} numbers, for {names}, or None, and not {action!r}; text goes to intervene()"
        )


def _action_target(scene: Scene, text: str, bounds: Bounds) -> _ActionTarget:
    """Read one target of an action. Each of its bounds must make an arm that can run."""
    low, high = _read_bounds(text, bounds)
    target = _one_intervention(f"{text}=factual({text})", scene).target
    assert target
    if len(low) == 1:
        low = low.repeat(target.width or 1)
        high = high.repeat(target.width or 1)

    def setting_to(bound: Floats) -> Intervention:
        is_vector = target.width or len(bound) > 1
        value = tuple(bound.tolist()) if is_vector else bound.item()
        return _one_intervention(f"{text}={value}@0:{1 / scene.fps}", scene)

    examples = [setting_to(low), setting_to(high)]
    for_one_frame = examples[0]
    nearest_zero = Node("constant", width=target.width, value=tuple(np.clip(0.0, low, high).tolist()))
    examples.append(replace(for_one_frame, value=(nearest_zero,)))
    action = Node("noise", width=target.width, name=ACTION)
    return _ActionTarget(target, replace(for_one_frame, value=(action,)), examples, low, high)


def _read_bounds(text: str, bounds: Bounds) -> tuple[Floats, Floats]:
    """Return the lower and the upper bounds as vectors of one length."""
    try:
        low, high = (np.array(end, float).ravel() for end in np.broadcast_arrays(*bounds))
        if np.isfinite(low).all() and np.isfinite(high).all() and (low <= high).all():
            return low, high
    except (TypeError, ValueError):
        pass
    raise InputError(f"the bounds of action {text!r} should be finite (low, high), not {bounds!r}")


def _one_intervention(text: str, scene: Scene) -> Intervention:
    return one_arm(text, scene).interventions[0]


def one_arm(text: str, scene: Scene) -> Arm:
    """Read an arm, and refuse a text that stands for several."""
    arms = read_arms([text], scene)
    if len(arms) > 1:
        raise InputError(f"{text} is {len(arms)} arms, and an episode takes one; rewind to try each value")
    return arms[0]


def agents_arm(text: str, scene: Scene, *, frame: int, secrets: Collection[str]) -> Arm:
    """Read an arm that an agent gives at a frame. What has no time in it starts there."""
    arm = one_arm(_starting_at(text, frame / scene.fps) if frame else text, scene)
    programs = [intervention.value or () for intervention in arm.interventions]
    programs += [reading.equation for reading in arm.readings]
    read = secrets_read(programs, secrets)
    if read:
        raise InputError(f"{arm.text} reads {read[0]}, which is hidden; make the environment with hidden=True")
    return arm


def _starting_at(text: str, seconds: float) -> str:
    """Return an arm's text with this start for each intervention that has none."""
    start = ast.Constant(round(seconds, _TIME_DECIMALS))
    terms = []
    for term in parse_arm(text):
        alternatives = []
        for clauses in term:
            alternatives.append(tuple(replace(clause, start=clause.start or start) for clause in clauses))
        terms.append(tuple(alternatives))
    return arm_text(terms)
