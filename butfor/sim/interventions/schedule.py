"""The do-operator: which equations are replaced, in which rollouts, and by what."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from butfor.arrays import Floats, Indices
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Node, Rate
from butfor.sim.interventions.factual_paths import on_own_path
from butfor.sim.interventions.timing import Timing, evaluate

OPERATIONS = {"*=": np.multiply, "/=": np.divide, "+=": np.add, "-=": np.subtract}
NAMES = ("variable", "state", "time", "touching")


class Setting:
    """One intervention in the n rollouts of its arm, which are `rows` of the batch and belong to `groups`."""

    def __init__(self, experiment: Experiment, timing: Timing, rows: Indices, groups: Indices) -> None:
        assert timing.intervention.target
        assert timing.intervention.value
        self.intervention, self.target = timing.intervention, timing.intervention.target
        self.program = timing.intervention.value
        self.timing, self.rows, self.groups = timing, rows, groups
        self.begins, self.active = timing.begins[:, groups], timing.active[:, groups]
        self.begin_frames = np.asarray(self.begins.any(axis=1))
        self.event_frames = self.begin_frames | np.diff(self.active, axis=0, prepend=False).any(axis=1)
        self.follows = experiment.follows(self.intervention)
        self.on_own_path = np.array(on_own_path(experiment, self.intervention))
        self.looks = any(node.op in (*NAMES, "factual") for node in self.program)
        self.since = np.full(len(rows), -1)
        self.value = self._blank(self.program[-1])
        self.first_value = self.value.copy()
        self._seen = {node: self._blank(node) for node in self.program if node.op in (*NAMES, "noise")}

    def fire(self, frame: int) -> None:
        """Act for this one frame too, in all the rollouts."""
        self.begins[frame] = self.active[frame] = self.begin_frames[frame] = True
        self.event_frames[frame : frame + 2] = True

    def latch(self, frame: int, own: Callable[[Node], Floats], factual: Callable[[str], Floats]) -> None:
        """Fix the draws and the names in the value, for the rollouts in which the intervention begins now."""
        fresh = np.flatnonzero(self.begins[frame])
        for node, seen in self._seen.items():
            if node.op == "noise":
                draws = self.timing.draws[node.name]
                seen[..., fresh] = draws[min(frame, len(draws) - 1)][..., self.groups[fresh]]
            else:
                seen[..., fresh] = own(node).take(self.rows[fresh], axis=-1, mode="clip")
        self.refresh(factual)
        first = fresh[self.since[fresh] < 0]
        self.first_value[..., first] = self.value[..., first]
        self.since[fresh] = frame

    def refresh(self, factual: Callable[[str], Floats]) -> None:
        self.value[...] = evaluate(
            self.program,
            lambda node: factual(node.name)[..., self.groups] if node.op == "factual" else self._seen[node],
        )

    def result(self, old: Floats, local: Indices) -> Floats:
        """What the target becomes in some of the arm's rollouts, given what it would have been."""
        value = self.value[..., local]
        return value if self.intervention.hard else OPERATIONS[self.intervention.operator](old, value)

    def _blank(self, node: Node) -> Floats:
        return np.full((node.width, len(self.rows)) if node.width else len(self.rows), np.nan)


Order = tuple[Setting, Indices]
"""A setting, and the places among its rollouts in which it acts."""


class Schedule:
    """The settings of a batch of `rows` rollouts. `settings` has one list for each arm."""

    def __init__(self, experiment: Experiment, settings: Mapping[int, list[Setting]], rows: int) -> None:
        self.rows, self.frame = rows, 0
        self._rates, self._state = experiment.scene.rates, experiment.scene.state
        self._orders: dict[str, list[Order]] = {}
        self._stale: set[str] = set()
        self.arrange(settings)

    def arrange(self, settings: Mapping[int, list[Setting]]) -> None:
        """In a running batch, settings may join that have not begun, and leave once they have no more effect."""
        self.settings = [setting for arm in settings.values() for setting in arm]
        self.followed = {
            node.name for each in self.settings if each.follows for node in each.program if node.op == "factual"
        }
        self._rivals: dict[str, dict[int, list[Setting]]] = defaultdict(lambda: defaultdict(list))
        for arm, members in settings.items():
            for each in sorted(members, key=lambda s: (not s.intervention.hard, s.target.component is not None)):
                self._rivals[each.target.name][arm].append(each)

    def beginning(self, frame: int) -> list[Setting]:
        return [setting for setting in self.settings if setting.begin_frames[frame]]

    def enter(self, frame: int, begun: bool) -> None:
        """Move to a frame: to just before its new interventions take effect, or with them `begun`."""
        self.frame = frame
        for name in {setting.target.name for setting in self.settings if setting.event_frames[frame]}:
            self._orders[name] = [order for arm in self._rivals[name].values() for order in self._sort(arm, begun)]
            self._stale.add(name)

    def following(self, rate: Rate) -> list[Setting]:
        """The active settings whose values follow the observational rollout at least this often."""
        return [
            setting
            for setting in self.settings
            if setting.follows >= rate
            and self._rates.get(setting.target.name, Rate.STEP) >= (rate if rate == Rate.STEP else Rate.EPISODE)
            and setting.active[self.frame].any()
        ]

    def refresh(self, settings: list[Setting], factual: Callable[[str], Floats]) -> None:
        for setting in settings:
            setting.refresh(factual)
            self._stale.add(setting.target.name)

    def take_stale(self) -> set[str]:
        stale, self._stale = self._stale, set()
        return stale

    def apply(self, name: str, value: Floats) -> Floats:
        """A variable's value, given its equation's."""
        if not (orders := self._orders.get(name)):
            return value
        result = np.empty((*value.shape[:-1], self.rows))
        result[...] = value
        for setting, local in orders:
            part = result if setting.target.component is None else result[setting.target.component]
            rows = setting.rows[local]
            part[..., rows] = setting.result(part[..., rows], local)
        return result

    def state_orders(self, held: bool) -> list[Order]:
        """What to do to state at the start of this frame, or, if `held`, after each of its steps."""
        orders = [order for name, orders in self._orders.items() if name in self._state for order in orders]
        return [order for order in orders if order[0].intervention.windowed or not held]

    def _sort(self, rivals: list[Setting], begun: bool) -> Iterator[Order]:
        """One arm's settings of one target act in the order in which they began, so a later `=` has the last word."""
        turns = np.argsort([setting.since for setting in rivals], axis=0, kind="stable")
        for turn in turns:
            for place, setting in enumerate(rivals):
                acts = setting.active[self.frame] & (turn == place) & (begun | ~setting.begins[self.frame])
                if acts.any():
                    yield setting, np.flatnonzero(acts)
