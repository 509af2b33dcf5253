"""The environment itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from butfor.datasets.pixels.renderer_inputs import Arrays
from butfor.errors import InputError, listed, require_whole
from butfor.jobs.environment.actions import Actions, arm_from, one_arm
from butfor.jobs.environment.episode import Episode
from butfor.jobs.environment.observations import Observations, View, default_names
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.model.arms.resolving import read_expression
from butfor.model.limits import LIMITS, require_within
from butfor.model.recipe import DEFAULT_RESOLUTION, read_resolution
from butfor.model.scene import Scene
from butfor.sim.simulator import Simulator

REWARD = "reward()"
"""The equation that the reward adds to the scene. No variable can have this name."""

Info = dict[str, Any]


class Environment(gymnasium.Env[Arrays, Any], EzPickle):
    """A scene in which an agent observes, intervenes, and rewinds. A step is a frame, and an episode is a group.

    `scene`, `set` and `engine` are as for `generate`. `actions` maps targets to their (low, high), `observe` lists the
    names to see, and `reward` is an expression in the scene's language. The arm `do` acts in every episode. `hidden`
    lets the agent see and read hidden variables.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        scene: SceneSource,
        *,
        actions: Mapping[str, tuple[Any, Any]] | None = None,
        observe: str | Sequence[str] | None = None,
        reward: str | None = None,
        do: str | None = None,
        hidden: bool = False,
        set: Mapping[str, Any] | None = None,
        engine: str | None = None,
        render_mode: str | None = None,
        resolution: int | str | Sequence[int] = DEFAULT_RESOLUTION,
        camera: str | None = None,
    ) -> None:
        EzPickle.__init__(self, **{name: value for name, value in locals().items() if name != "self"})
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"no render_mode {render_mode!r}; use 'rgb_array', or leave it out")
        experiment = make_request(scene, {"set": set, "engine": engine, "do": (), "contacts": True}).experiment
        self.scene, self.render_mode, self._hidden = experiment.scene, render_mode, hidden
        self.metadata = {**self.metadata, "render_fps": self.scene.fps}
        self._blank = replace(experiment, scene=_with_reward(self.scene, "0" if reward is None else reward))
        self._always = None if do is None else one_arm(do, self.scene)
        self._actions = Actions(self.scene, actions or {})
        self._view = View(camera, read_resolution(resolution))
        self._view.looks(experiment)
        if observe is None:
            whole = [target.name for target in self._actions.targets if target.component is None]
            observe = default_names(self.scene, hidden, whole)
        self._observations = Observations(self.scene, listed(observe), hidden, self._view)
        self.action_space = self._actions.space
        self.observation_space = self._observations.space
        self._simulator = Simulator(self._blank)
        self._episode: Episode | None = None
        self._truncated = False

    @property
    def episode(self) -> Episode:
        if self._episode is None:
            raise InputError("no episode is running; call reset() first")
        return self._episode

    @property
    def arms(self) -> list[str]:
        """The arms that stand in this episode, with their times written out."""
        return [each.arm.text for each in self.episode.given]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, Info]:
        """Begin group 0 of a seed, or without a seed the next group. `options={"group": i}` picks the group."""
        super().reset(seed=seed)
        if seed is not None:
            group = 0
        elif self._episode:
            seed, group = self._episode.seed, self._episode.group + 1
        else:
            seed, group = int(self.np_random.integers(2**63)), 0
        if unknown := [key for key in options or () if key != "group"]:
            raise InputError(f"reset has no option {unknown[0]!r}; its one option is 'group'")
        group = (options or {}).get("group", group)
        require_whole(0, group=group)
        require_within(group, LIMITS.groups, "groups before this one")
        blank = replace(self._blank, seed=seed)
        self._episode = Episode(self._simulator, blank, int(group), self._actions.arm, self._always)
        self._truncated = False
        return self._see()

    def step(self, action: Any = None) -> tuple[Arrays, float, bool, bool, Info]:
        """Set the actions' targets for one frame, or with None leave them alone. An invalid rollout is truncated."""
        episode, values = self.episode, self._actions.values(action)
        # A training loop learns only from a step that its episode was invalid from the start.
        if self._truncated or not episode.failure:
            self._require_running()
            episode.advance(values)
        failed = self._truncated = bool(episode.failure)
        finished = episode.over and not failed
        reward = float(episode.read(REWARD)[0]) if finished or REWARD not in episode.scene.outcomes else 0.0
        observation, info = self._see()
        return observation, 0.0 if np.isnan(reward) else reward, finished, failed, info

    def intervene(self, arm: str) -> tuple[Arrays, Info]:
        """Apply an arm, written as for `--do`. What has no time starts now. Returns this frame as it then stands."""
        self._require_running()
        self.episode.intervene(arm_from(self.episode.frame, str(arm), self.scene, self._hidden))
        return self._see()

    def rewind(self, frame: int = 0) -> tuple[Arrays, Info]:
        """Go back to a frame under the same noise. The actions and arms given there and later are dropped."""
        require_whole(0, frame=frame)
        if frame > self.episode.frame:
            raise InputError(f"frame {frame} lies ahead, since the episode is at frame {self.episode.frame}")
        self.episode.rewind(int(frame))
        self._truncated = False
        return self._see()

    def render(self) -> Any:
        """The present frame, as [height, width, 3] uint8."""
        return self._view.draw(self.episode) if self.render_mode else None

    def close(self) -> None:
        self._simulator.close()
        self._episode = None

    def _require_running(self) -> None:
        if self.episode.over:
            why = f"invalid ({self.episode.failure.name.lower()})" if self.episode.failure else "over"
            raise InputError(f"the episode is {why}; call reset() or rewind()")

    def _see(self) -> tuple[Arrays, Info]:
        episode = self.episode
        info: Info = {"group": episode.group, "frame": episode.frame}
        if episode.failure:
            info["failure"] = episode.failure.name.lower()
        elif episode.over:
            shown = [self.scene.variables[name] for name in self.scene.outcomes]
            values = {each: episode.read(each.name) for each in shown if self._hidden or not each.hidden}
            info["outcomes"] = {each.name: value if each.width else float(value[0]) for each, value in values.items()}
        return self._observations.read(episode), info


def _with_reward(scene: Scene, text: str) -> Scene:
    try:
        reward = replace(read_expression(str(text), scene), name=REWARD)
        if reward.width:
            raise InputError("it is a vector; take a component, or np.linalg.norm")
        scene = replace(scene, equations=(*scene.equations, reward))
        _ = scene.rates
    except InputError as error:
        raise InputError(f"reward {text!r}: {error}") from None
    return scene
