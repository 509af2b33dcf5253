"""The rollouts that an export holds, read a few groups at a time. They come group by group, as a group numbers them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from butfor.arrays import Flags, Indices
from butfor.datasets.fields import known_fields, variable_names
from butfor.datasets.reader import Dataset
from butfor.datasets.splits import Split
from butfor.errors import InputError, suggest
from butfor.model.arms.interventions import Target
from butfor.model.experiment import KINDS, require_kind
from butfor.model.expressions.programs import Rate
from butfor.model.expressions.tree import component_names
from butfor.model.properties import Role
from butfor.model.visibility import is_secret

BLOCK_BYTES = 2**25
Array = NDArray[Any]


class Source:
    """`kind`, `arm` and `repeat` describe each of a group's chosen rollouts, with -1 for no arm or repeat."""

    def __init__(self, dataset: Dataset, kinds: Sequence[str], hidden: bool, progress: bool) -> None:
        self.dataset, self.hidden, self.progress = dataset, hidden, progress
        self.scene, self.experiment = dataset.scene, dataset.experiment
        for kind in kinds:
            require_kind(kind)
        arms, repeats = range(len(self.experiment.arms)), range(self.experiment.repeats)
        every = [(0, -1, -1), *((1, k, -1) for k in arms), *((2, k, r) for k in arms for r in repeats)]
        chosen = [each for each in every if KINDS[each[0]] in kinds]
        if not chosen or not len(dataset):
            raise InputError(f"{dataset.folder} has no {' or '.join(kinds)} rollouts; choose others with --kind")
        self.kind, self.arm, self.repeat = np.array(chosen).T
        self.kinds = [KINDS[kind] for kind in np.unique(self.kind)]

    def blocks(self, side: Split | None = None, *, invalid: bool = False, rows: int = 0) -> Iterator["Block"]:
        """The valid rollouts, or all, on one side of a split. A block has about `rows` of them, or fits in memory."""
        size = max((rows or BLOCK_BYTES // self.experiment.rollout_bytes) // len(self.kind), 1)
        with tqdm(total=len(self.dataset), unit=" groups", disable=not self.progress, leave=False, delay=1) as bar:
            for start in range(0, len(self.dataset), size):
                stop = min(start + size, len(self.dataset))
                kept = Block(self, start, np.ones((stop - start, len(self.kind)), bool)).read("valid") | invalid
                kept = kept.reshape(stop - start, -1) & (side.keeps(self.dataset, start, stop)[:, :1] if side else True)
                if kept.any():
                    yield Block(self, start, kept)
                bar.update(stop - start)

    def count(self, side: Split | None = None) -> int:
        """How many rollouts are valid."""
        return sum(map(len, self.blocks(side, rows=2**16)))

    def invalid(self) -> dict[str, int]:
        """How many rollouts are invalid, by arm."""
        found: Counter[int] = Counter()
        for block in self.blocks(invalid=True, rows=2**16):
            found.update(block.arm[~block.read("valid")].tolist())
        return {self.dataset.manifest.arms[arm] if arm >= 0 else KINDS[0]: found[arm] for arm in sorted(found)}

    @cached_property
    def variables(self) -> list[str]:
        """Those to give unasked: neither hidden nor a property that is the same everywhere."""
        known = known_fields(self.dataset)
        return [known[name].variable for name in variable_names(self.dataset, self.hidden)]

    @cached_property
    def series(self) -> list[str]:
        """Of those, the scene's own that have a value for each frame: no force, and no property."""
        own = (self.scene.variables[name] for name in self.variables if name in self.experiment.series)
        return [each.name for each in own if not each.kind and each.role != Role.LOAD]

    @cached_property
    def changing(self) -> list[str]:
        """The nodes of a time series: what changes by itself from frame to frame."""
        return [*(name for name in self.series if self.scene.rates[name] != Rate.EPISODE), *self.moving]

    def shows(self, name: str) -> bool:
        return self.hidden or name not in self.scene.variables or not is_secret(self.scene.variables[name], self.scene)

    def choose(self, names: Iterable[str], known: Sequence[str], what: str) -> list[str]:
        """These names, each once, if they are among `known`, which are described as `what`."""
        chosen = list(dict.fromkeys(names))
        for name in chosen:
            if not self.shows(name):
                raise InputError(f"{name} is hidden, or gives away what is; add --hidden to export it")
            if name not in known:
                raise InputError(f"{name!r} is not {what}; {suggest(name, filter(self.shows, known))}")
        return chosen

    def columns(self, name: str) -> list[str]:
        """The names of the components of a variable or a piece of state."""
        return component_names(name, (self.scene.state.get(name) or self.scene.variables[name]).width)

    def state_of(self, owner: str) -> list[str]:
        return [name for name, field in self.scene.state.items() if field.owner == owner]

    @cached_property
    def moving(self) -> list[str]:
        """The bodies and joints that move, or that an arm moves."""
        moved = {self.scene.node(each.name) for each in self.experiment.targets}
        still = {body.name for body in self.scene.bodies if body.fixed} - moved
        return list(dict.fromkeys(field.owner for field in self.scene.state.values() if field.owner not in still))


def part_of(target: Target) -> slice:
    """The components that it sets."""
    return slice(None) if target.component is None else slice(target.component, target.component + 1)


@dataclass(frozen=True, eq=False)
class Block:
    """N rollouts of the groups from `start` on: those that are `kept` [groups, chosen rollouts]."""

    source: Source
    start: int
    kept: Flags

    def __len__(self) -> int:
        return int(self.kept.sum())

    @cached_property
    def group(self) -> Indices:
        """Each rollout's group, by its place in the dataset."""
        return self.start + self.kept.nonzero()[0]

    @cached_property
    def group_id(self) -> Indices:
        return self._stored("group_id")[self.group - self.start]

    @cached_property
    def kind(self) -> Indices:
        return self._spread(self.source.kind)

    @cached_property
    def arm(self) -> Indices:
        return self._spread(self.source.arm)

    @cached_property
    def repeat(self) -> Indices:
        return self._spread(self.source.repeat)

    def read(self, name: str) -> Array:
        """[N, ...], for a path inside a kind of rollout."""
        return self._join({kind: self._stored(f"{kind}/{name}") for kind in self.source.kinds})

    def label(self, name: str, blank: float) -> Array:
        """[N, ...], for a path inside `arms`. An observational rollout has `blank`."""
        arms, experiment = self._stored(f"arms/{name}"), self.source.experiment
        found = {KINDS[0]: np.full((len(arms), *arms.shape[2:]), blank, arms.dtype), KINDS[1]: arms}
        if KINDS[2] in self.source.kinds:
            own = experiment.resample == "all" and experiment.rollouts > 1 + len(experiment.arms)
            shared = np.broadcast_to(arms[:, :, None], (*arms.shape[:2], experiment.repeats, *arms.shape[2:]))
            found[KINDS[2]] = self._stored(f"interventional/arms/{name}") if own else shared
        return self._join(found)

    def frames(self, name: str) -> Array:
        """A variable or a piece of state, as float32 [N, T, components]."""
        scene = self.source.scene
        if field := scene.state.get(name):
            values = self._state(field.array)[:, :, field.index]
        elif name in self.source.experiment.series:
            values = self.read(f"series/{name}")
        else:
            values = self.read(f"variables/{name}")[:, None].repeat(scene.frames, axis=1)
        return values.reshape(len(values), scene.frames, -1).astype(np.float32)

    def set_frames(self) -> Flags:
        """[N, T, targets]: where the stored value is one that was set. Held state is still so when its window ends."""
        found, scene = self.label("active", False), self.source.scene
        target, stop = self.label("interventions/target", -1), self.label("interventions/stop", -1)
        for k, arm in enumerate(self.source.experiment.arms):
            for slot, each in enumerate(arm.interventions):
                if each.windowed and each.target and each.target.name in scene.state:
                    rows = np.flatnonzero((self.arm == k) & (target[:, slot] >= 0) & (stop[:, slot] < scene.frames))
                    found[rows, stop[rows, slot], target[rows, slot]] = True
        return found

    def films(self, resolution: tuple[int, int], camera: str | None) -> Iterator[Iterator[Array]]:
        """Each rollout's RGB frames, in pieces that fit in memory."""
        length = max(BLOCK_BYTES // (3 * resolution[0] * resolution[1]), 1)

        def pieces(group: int, kind: int, arm: int, repeat: int) -> Iterator[Array]:
            rollout = (group, KINDS[kind], arm if arm >= 0 else None, repeat if repeat >= 0 else None)
            for start in range(0, self.source.scene.frames, length):
                yield self.source.dataset.draw(*rollout, slice(start, start + length), "rgb", resolution, camera)["rgb"]

        return map(pieces, self.group.tolist(), self.kind.tolist(), self.arm.tolist(), self.repeat.tolist())

    @cached_property
    def _states(self) -> dict[str, Array]:
        return {}

    def _state(self, name: str) -> Array:
        if name not in self._states:
            self._states[name] = self.read(name)
        return self._states[name]

    def _spread(self, of_chosen: Indices) -> Indices:
        return np.broadcast_to(of_chosen, self.kept.shape)[self.kept]

    def _stored(self, path: str) -> Array:
        return self.source.dataset.read(path, self.start, self.start + len(self.kept))

    def _join(self, by_kind: dict[str, Array]) -> Array:
        parts = []
        for kind in self.source.kinds:
            axes, count = 1 + KINDS.index(kind), (self.source.kind == KINDS.index(kind)).sum()
            parts.append(by_kind[kind].reshape(len(self.kept), count, *by_kind[kind].shape[axes:]))
        return np.concatenate(parts, axis=1)[self.kept]
