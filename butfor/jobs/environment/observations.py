"""What an agent sees of an episode."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from butfor.arrays import Arrays
from butfor.datasets.pixels.on_demand import renderer_for
from butfor.datasets.pixels.renderer_inputs import RendererInputs, draw_rows
from butfor.errors import InputError, suggest
from butfor.jobs.environment.episode import Episode
from butfor.model.experiment import Experiment
from butfor.model.graph.causal_graph import graph_of
from butfor.model.properties import Role
from butfor.model.scene import Scene
from butfor.sim.recording.recorder import NEVER

_LARGEST = np.finfo(np.float32).max


class EpisodeCamera:
    """Draws an episode's present frame as a dataset would store it. A camera that the scene lacks is refused."""

    def __init__(self, experiment: Experiment, name: str | None, resolution: tuple[int, int]) -> None:
        self.width, self.height = resolution
        # What must be read for a picture depends on the arms' targets, so it changes with the experiment.
        self._inputs_of = lru_cache(maxsize=1)(lambda experiment: RendererInputs(experiment, name))
        self._inputs_of(experiment)

    def draw(self, episode: Episode) -> NDArray[np.uint8]:
        """Return the picture [height, width, 3]."""

        def stored(path: str) -> NDArray[Any]:
            """Return an array of a rollout that has only this frame."""
            if path == "failed_from":
                return np.array(0 if episode.failure else NEVER)
            if path.startswith(("series/", "variables/")):
                _, _, name = path.partition("/")
                return episode.read(name)
            bodies = [episode.read(f"{body.name}.{path}") for body in episode.scene.bodies]
            return np.array([bodies])

        frame = self._inputs_of(episode.experiment).rows(stored)[:1]
        renderer = renderer_for(episode.scene.world, self.width, self.height)
        return draw_rows(renderer, frame, frame, ["rgb"])["rgb"].squeeze(0)


class Observations:
    """An observation space. Each of its `names` is a variable, a piece of state, `time` or `rgb`."""

    def __init__(self, scene: Scene, names: Sequence[str], camera: EpisodeCamera, *, secrets: Collection[str]) -> None:
        self._camera = camera
        self._widths = _observable_widths(scene, secrets)
        boxes = {name: self._box(scene, name) for name in names}
        if not boxes:
            raise InputError("there is nothing to observe; name something, or leave observe out")
        self.names = list(boxes)
        # Given a dictionary, Gymnasium would sort the names.
        self.space: spaces.Space[Any] = spaces.Dict(list(boxes.items()))

    def read(self, episode: Episode) -> Arrays:
        """Return the present observation. What is undefined is zero, and what is infinite is the largest float32."""
        observation: Arrays = {}
        for name in self.names:
            if name not in self._widths:
                observation[name] = self._camera.draw(episode)
                continue
            value = np.array([episode.rollouts.equations.time]) if name == "time" else episode.read(name)
            observation[name] = np.where(np.isnan(value), 0, value.clip(-_LARGEST, _LARGEST)).astype(np.float32)
        return observation

    def _box(self, scene: Scene, name: str) -> spaces.Space[Any]:
        if name in self._widths:
            return spaces.Box(-_LARGEST, _LARGEST, (self._widths[name] or 1,), np.float32)
        if name in scene.outcomes:
            raise InputError(f"{name} is an outcome, known only at the end; the last step's info has it")
        if name in scene.variables:
            raise InputError(
                f"{name} is hidden, or gives away what is; to observe it, make the environment with hidden=True"
            )
        if name == "rgb":
            return spaces.Box(0, 255, (self._camera.height, self._camera.width, 3), np.uint8)
        raise InputError(f"no {name!r} to observe in scene {scene.name!r}; {suggest(name, [*self._widths, 'rgb'])}")


def _observable_widths(scene: Scene, secrets: Collection[str]) -> dict[str, int]:
    """Return the width of each number or vector that an agent may ask to see."""
    widths = {"time": 0}
    for variable in scene.equations:
        if variable.name not in scene.outcomes and variable.name not in secrets:
            widths[variable.name] = variable.width
    return widths | {name: field.width for name, field in scene.state.items()}


def default_names(scene: Scene, *, set_by_actions: Collection[str], secrets: Collection[str]) -> list[str]:
    """Return the time, the state, and the variables that are not constant, but no forces and no initial state."""
    names = ["time"]
    for name, field in scene.state.items():
        always_zero = not field.of_joint and scene.bodies[field.index].fixed and field.field.endswith("velocity")
        if not always_zero:
            names.append(name)

    constants = {node.name for node in graph_of(scene).nodes if node.constant}
    left_out = {*scene.outcomes, *set_by_actions, *secrets}
    for variable in scene.equations:
        if variable.role in (Role.LOAD, Role.INITIAL) or variable.name in left_out:
            continue
        # An absent body's state reads as zero, so an agent always needs to know which are present.
        if variable.name not in constants or variable.kind == "body.present":
            names.append(variable.name)
    return names
