"""What an agent can do: set chosen targets to numbers at each step, or give an arm as text."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from butfor.arrays import Floats
from butfor.errors import InputError
from butfor.jobs.environment.episode import ACTION
from butfor.model.arms.grammar import arm_text, parse_arm
from butfor.model.arms.interventions import Intervention
from butfor.model.arms.resolving import Arm, read_arms
from butfor.model.expressions.programs import Node
from butfor.model.scene import Scene
from butfor.model.visibility import secrets_read


class Actions:
    """`bounds` gives each target's lowest and highest value. An action has all their components, in order."""

    def __init__(self, scene: Scene, bounds: Mapping[str, tuple[Any, Any]]) -> None:
        if not isinstance(bounds, Mapping):
            raise InputError("actions should give each target's bounds, as in {'crate.force.x': (-5, 5)}")
        read = [_bounded(scene, target, ends) for target, ends in bounds.items()]
        self.arm = Arm("", "", tuple(intervention for intervention, _ in read))
        self.targets = [each.target for each in self.arm.interventions if each.target]
        self._low, self._high = np.hstack([np.zeros((2, 0)), *(ends for _, ends in read)])
        widths = [target.width or 1 for target in self.targets]
        self._cuts = np.cumsum(widths[:-1], dtype=int)
        self._logical = np.repeat([target.name in scene.logical for target in self.targets], widths)
        self.space: spaces.Space[Any] = (
            spaces.Box(self._low.astype(np.float32), self._high.astype(np.float32)) if read else spaces.Discrete(1)
        )

    def values(self, action: Any) -> list[Floats]:
        """Each target's value: clipped to its bounds, and rounded if it is yes or no. None gives no values."""
        if action is None or (not self.targets and np.array_equal(action, 0)):
            return []
        if not self.targets:
            raise InputError(f"the environment has no actions, so {action!r} means nothing; text goes to intervene()")
        try:
            numbers = np.asarray(action, float).reshape(self._low.shape)
        except (TypeError, ValueError):
            numbers = np.array([np.nan])
        if np.isnan(numbers).any():
            names = ", ".join(target.text for target in self.targets)
            raise InputError(
                f"an action is {len(self._low)} numbers, for {names}, or None, and not {action!r}; "
                "text goes to intervene()"
            )
        numbers = np.clip(numbers, self._low, self._high)
        parts = np.split(np.where(self._logical, numbers >= 0.5, numbers), self._cuts)
        return [part if target.width else part[0] for part, target in zip(parts, self.targets, strict=True)]


def _bounded(scene: Scene, target: str, bounds: Any) -> tuple[Intervention, Floats]:
    """The intervention that an action is, and its bounds [2, width]. Each bound must make an arm that can run."""
    try:
        ends = np.array(np.broadcast_arrays(*bounds), float).reshape(2, -1)
        usable = len(bounds) == 2 and np.isfinite(ends).all() and (ends[0] <= ends[1]).all()
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise InputError(f"the bounds of action {target!r} should be finite (low, high), not {bounds!r}")
    found = one_arm(f"{target}=factual({target})", scene).interventions[0].target
    assert found
    if ends.shape[1] == 1:
        ends = ends.repeat(found.width or 1, axis=1)
    for end in ends.tolist():
        value = tuple(end) if found.width or len(end) > 1 else end[0]
        intervention = one_arm(f"{target}={value}@0:{1 / scene.fps}", scene).interventions[0]
    return replace(intervention, value=(Node("noise", width=found.width, name=ACTION),)), ends


def one_arm(text: str, scene: Scene) -> Arm:
    arm, *others = read_arms([text], scene)
    if others:
        raise InputError(f"{text} is {1 + len(others)} arms, and an episode takes one; rewind to try each value")
    return arm


def arm_from(frame: int, text: str, scene: Scene, hidden: bool) -> Arm:
    """An agent's arm, in which what has no time starts at `frame`. Unless `hidden`, it may not read what is hidden."""
    now = ast.Constant(round(frame / scene.fps, 9))
    terms = [
        tuple(tuple(each if each.start else replace(each, start=now) for each in option) for option in term)
        for term in parse_arm(text)
    ]
    arm = one_arm(arm_text(terms) if frame else text, scene)
    programs = [*(each.value or () for each in arm.interventions), *(reading.equation for reading in arm.readings)]
    if not hidden and (secrets := secrets_read(programs, scene)):
        raise InputError(f"{arm.text} reads {secrets[0]}, which is hidden; make the environment with hidden=True")
    return arm
