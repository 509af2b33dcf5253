"""What an agent sees of an episode."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from butfor.datasets.pixels.on_demand import renderer_for
from butfor.datasets.pixels.renderer_inputs import Arrays, Looks, draw_rows
from butfor.errors import InputError, suggest
from butfor.jobs.environment.episode import Episode
from butfor.model.graph.causal_graph import graph_of
from butfor.model.properties import Role
from butfor.model.scene import Scene
from butfor.model.visibility import is_secret

LARGEST = np.finfo(np.float32).max


class View:
    """One camera's pictures, which are those that a dataset would store."""

    def __init__(self, camera: str | None, size: tuple[int, int]) -> None:
        self.size = size
        self.looks = lru_cache(maxsize=1)(lambda experiment: Looks(experiment, camera))

    def draw(self, episode: Episode) -> NDArray[np.uint8]:
        def stored(path: str) -> NDArray[Any]:
            if path == "failed_from":
                return np.array(0 if episode.failure else -1)
            if "/" in path:
                return episode.read(path.partition("/")[2])
            return np.array([[episode.read(f"{body}.{path}") for body in episode.scene.body_index]])

        row = self.looks(episode.experiment).rows(stored)[:1]
        return draw_rows(renderer_for(episode.scene.world, *self.size), row, row, ["rgb"])["rgb"].squeeze(0)


class Observations:
    """Each name is a variable, a piece of state, `time` or `rgb`."""

    def __init__(self, scene: Scene, names: Sequence[str], hidden: bool, view: View) -> None:
        self._view = view
        shown = (each for each in scene.equations if each.name not in scene.outcomes)
        widths = {"time": 0} | {each.name: each.width for each in shown if hidden or not is_secret(each, scene)}
        widths |= {name: field.width for name, field in scene.state.items()}
        self._numbers = widths.keys()
        boxes: dict[str, spaces.Space[Any]] = {}
        for name in names:
            if name in widths:
                boxes[name] = spaces.Box(-LARGEST, LARGEST, (widths[name] or 1,), np.float32)
            elif name in scene.outcomes:
                raise InputError(f"{name} is an outcome, known only at the end; the last step's info has it")
            elif name in scene.variables:
                raise InputError(f"{name} is hidden; to observe it, make the environment with hidden=True")
            elif name == "rgb":
                boxes[name] = spaces.Box(0, 255, (*view.size[::-1], 3), np.uint8)
            else:
                raise InputError(f"no {name!r} to observe in scene {scene.name!r}; {suggest(name, [*widths, 'rgb'])}")
        if not boxes:
            raise InputError("there is nothing to observe; name something, or leave observe out")
        self._names = list(boxes)
        self.space: spaces.Space[Any] = spaces.Dict(list(boxes.items()))

    def read(self, episode: Episode) -> Arrays:
        """What is undefined is zero, and what is infinite is the largest float32."""
        found: Arrays = {}
        for name in self._names:
            if name in self._numbers:
                value = np.array([episode.rollouts.equations.time]) if name == "time" else episode.read(name)
                found[name] = np.where(value == value, value.clip(-LARGEST, LARGEST), 0).astype(np.float32)
            else:
                found[name] = self._view.draw(episode)
        return found


def default_names(scene: Scene, hidden: bool, set_by_actions: Collection[str]) -> list[str]:
    """The time, the state, and the variables that are not constant, but no forces and no initial state."""
    names = ["time"]
    for name, field in scene.state.items():
        if field.of_joint or not (scene.bodies[field.index].fixed and field.field.endswith("velocity")):
            names.append(name)
    constant = {node.name for node in graph_of(scene).nodes if node.constant}
    for each in scene.equations:
        told = each.role not in (Role.LOAD, Role.INITIAL) and each.name not in (*scene.outcomes, *set_by_actions)
        if told and (each.kind == "body.present" or each.name not in constant) and (hidden or not each.hidden):
            names.append(each.name)
    return names
