"""The Gymnasium interface to an episode: spaces, resets, rewards and endings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle
from numpy.typing import ArrayLike, NDArray

from butfor.arrays import Arrays, Floats
from butfor.errors import InputError, listed, require_whole
from butfor.jobs.environment.actions import Actions, Bounds, agents_arm, one_arm
from butfor.jobs.environment.episode import Episode
from butfor.jobs.environment.observations import EpisodeCamera, Observations, default_names
from butfor.jobs.planning.request import SceneSource, make_request
from butfor.model.arms.resolving import Arm, read_expression
from butfor.model.experiment import Experiment
from butfor.model.limits import LIMITS, require_within
from butfor.model.recipe import DEFAULT_RESOLUTION, read_resolution
from butfor.model.scene import Scene
from butfor.model.visibility import shown_arm_text, withheld
from butfor.sim.simulator import Simulator

_REWARD = "reward()"
"""The equation that the reward adds to the scene. No variable can have this name."""

Info = dict[str, Any]


class Environment(gymnasium.Env[Arrays, Any], EzPickle):
    """A scene in which an agent observes, intervenes, and rewinds. A step is a frame, and an episode is a group.

    Args:
        scene: A built-in scene's name, `file.py:function`, or a scene itself, as for `generate`.
        actions: Each target that an action sets, with its lowest and highest value, as in `{"hand.x": (-15, 15)}`.
        observe: The names in an observation: variables, pieces of state, `time` and `rgb`. By default the time, the
            state, and the visible variables that are not constant.
        reward: An expression in the scene's language. An outcome is paid at the last step. By default 0.
        do: An arm that acts in every episode.
        hidden: Whether the agent may see and read hidden variables.
        set: The scene's options, and `duration`, `fps` and `substeps`.
        engine: The physics engine, as for `generate`.
        render_mode: "rgb_array", to let `render` draw.
        resolution: The size of pictures: one side of a square, "WIDTHxHEIGHT", or the two numbers.
        camera: The camera that takes them. By default the scene's first.

    Raises:
        InputError: If a setting does not suit the scene or the engine.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        scene: SceneSource,
        *,
        actions: Mapping[str, Bounds] | None = None,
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
        # A pickled environment is made again from its arguments.
        arguments = {name: value for name, value in locals().items() if name != "self"}
        EzPickle.__init__(self, **arguments)
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"no render_mode {render_mode!r}; use 'rgb_array', or leave it out")
        experiment = make_request(scene, {"set": set, "engine": engine, "do": (), "contacts": True}).experiment
        self.scene = experiment.scene
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": self.scene.fps}
        self._hidden = hidden
        self._experiment = replace(experiment, scene=_with_reward(self.scene, "0" if reward is None else reward))
        self._standing_arm = None if do is None else one_arm(do, self.scene)

        self._actions = Actions(self.scene, actions or {})
        self.action_space = self._actions.space
        self._secrets = self._secrets_under([self._standing_arm] if self._standing_arm else [])

        self._camera = EpisodeCamera(experiment, camera, read_resolution(resolution))
        if observe is None:
            set_whole = [target.name for target in self._actions.targets if target.component is None]
            observe = default_names(self.scene, set_by_actions=set_whole, secrets=self._secrets)
        self._observations = Observations(self.scene, listed(observe), self._camera, secrets=self._secrets)
        self.observation_space = self._observations.space

        # With the arms, so that a target which the engine cannot honour is refused now.
        arms = tuple(arm for arm in (self._actions.arm, self._standing_arm) if arm)
        self._simulator = Simulator(replace(self._experiment, arms=arms))
        self._episode: Episode | None = None
        self._reported_failure = False

    @property
    def episode(self) -> Episode:
        """The running episode, with its `seed`, `group` and `frame`."""
        if self._episode is None:
            raise InputError("no episode is running; call reset() first")
        return self._episode

    @property
    def arms(self) -> list[str]:
        """The arms that stand in this episode, with their times written out, and no hidden value that `do` sets."""
        arms = (given.arm for given in self.episode.given)
        return [shown_arm_text(arm, self._secrets) if arm is self._standing_arm else arm.text for arm in arms]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Arrays, Info]:
        """Begin an episode.

        Args:
            seed: Begin group 0 of this seed. Without one, begin the next group, of a random seed if none was given yet.
            options: `{"group": i}` begins group i instead.

        Returns:
            The observation of frame 0, and its info.
        """
        super().reset(seed=seed)
        group = 0
        if seed is None and self._episode:
            seed = self._episode.seed
            group = self._episode.group + 1
        elif seed is None:
            seed = int(self.np_random.integers(2**63))
        group = _chosen_group(options or {}, default=group)
        experiment = replace(self._experiment, seed=seed)
        self._episode = Episode(self._simulator, experiment, group, self._actions.arm, self._standing_arm)
        self._reported_failure = False
        return self._observe()

    def step(self, action: ArrayLike | None = None) -> tuple[Arrays, float, bool, bool, Info]:
        """Go to the next frame.

        Args:
            action: The values of the actions' targets for this one frame. None leaves them alone.

        Returns:
            The observation, the reward, whether the last frame is reached (terminated), whether the rollout has become
            invalid (truncated), and the info.
        """
        episode = self.episode
        values = self._actions.values(action)
        # A training loop learns only from a step that its episode was invalid from the start.
        has_failure_to_report = episode.failure and not self._reported_failure
        if not has_failure_to_report:
            self._require_running()
            episode.advance(values)
        truncated = bool(episode.failure)
        terminated = episode.over and not truncated
        self._reported_failure = truncated
        observation, info = self._observe()
        return observation, self._reward(terminated=terminated), terminated, truncated, info

    def intervene(self, arm: str) -> tuple[Arrays, Info]:
        """Apply an arm, and stay at the present frame.

        Args:
            arm: Written as for `--do`. What has no time starts now.

        Returns:
            The observation of this frame as it then stands, and its info.
        """
        self._require_running()
        episode = self.episode
        new = agents_arm(str(arm), self.scene, frame=episode.frame, secrets=self._secrets)
        secrets = self._secrets_under([*(given.arm for given in episode.given), new])
        for name in (*self._observations.names, *self.scene.outcomes):
            if name in secrets and name not in self._secrets:
                raise InputError(
                    f"under {new.text}, {name} would give a hidden value back; "
                    "mark it observed(...) in the scene, or make the environment with hidden=True"
                )
        episode.intervene(new)
        return self._observe()

    def rewind(self, frame: int = 0) -> tuple[Arrays, Info]:
        """Go back to a frame under the same noise.

        Args:
            frame: The present frame or an earlier one. The actions and arms given there and later are dropped.

        Returns:
            The observation of that frame, and its info.
        """
        require_whole(0, frame=frame)
        if frame > self.episode.frame:
            raise InputError(f"frame {frame} lies ahead, since the episode is at frame {self.episode.frame}")
        self.episode.rewind(int(frame))
        self._reported_failure = False
        return self._observe()

    def render(self) -> NDArray[np.uint8] | None:
        """Return the present frame as [height, width, 3], or None without a `render_mode`."""
        return self._camera.draw(self.episode) if self.render_mode else None

    def close(self) -> None:
        """End the episode, and free the engine."""
        self._simulator.close()
        self._episode = None

    def _secrets_under(self, arms: Sequence[Arm]) -> tuple[str, ...]:
        """Return what the agent may not see if these arms stand together, whatever its actions."""
        if self._hidden:
            return ()
        interventions = tuple(intervention for arm in arms for intervention in arm.interventions)
        readings = tuple(reading for arm in arms for reading in arm.readings)
        together = Arm("", "", (*interventions, *self._actions.examples), readings)
        return withheld(Experiment(self.scene, (together,)))

    def _require_running(self) -> None:
        if self.episode.over:
            why = f"invalid ({self.episode.failure.name.lower()})" if self.episode.failure else "over"
            raise InputError(f"the episode is {why}; call reset() or rewind()")

    def _reward(self, *, terminated: bool) -> float:
        if _REWARD in self.episode.scene.outcomes and not terminated:
            return 0.0
        reward = self.episode.read(_REWARD).item()
        return 0.0 if np.isnan(reward) else reward

    def _observe(self) -> tuple[Arrays, Info]:
        episode = self.episode
        info: Info = {"group": episode.group, "frame": episode.frame}
        if episode.failure:
            info["failure"] = episode.failure.name.lower()
        elif episode.over:
            info["outcomes"] = self._outcomes()
        return self._observations.read(episode), info

    def _outcomes(self) -> dict[str, Floats | float]:
        outcomes: dict[str, Floats | float] = {}
        for name in self.scene.outcomes:
            variable = self.scene.variables[name]
            if name not in self._secrets:
                value = self.episode.read(name)
                outcomes[name] = value if variable.width else value.item()
        return outcomes


def _chosen_group(options: Mapping[str, Any], *, default: int) -> int:
    for key in options:
        if key != "group":
            raise InputError(f"reset has no option {key!r}; its one option is 'group'")
    group = options.get("group", default)
    require_whole(0, group=group)
    require_within(group, LIMITS.groups, "groups before this one")
    return int(group)


def _with_reward(scene: Scene, text: str) -> Scene:
    """Return a scene with the reward as its last equation."""
    try:
        reward = replace(read_expression(str(text), scene), name=_REWARD)
        if reward.width:
            raise InputError("it is a vector; take a component, or np.linalg.norm")
        scene = replace(scene, equations=(*scene.equations, reward))
        # Working out the rates refuses a reward that mixes an outcome with what moves.
        _ = scene.rates
    except InputError as error:
        raise InputError(f"reward {text!r}: {error}") from None
    return scene
