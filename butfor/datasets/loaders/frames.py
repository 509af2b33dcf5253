"""Loaders of a few frames from one rollout."""

from collections.abc import Iterable
from typing import Unpack

import numpy as np

from butfor.arrays import Indices
from butfor.datasets.fields import choose_fields, state_names, variable_names
from butfor.datasets.loaders.rollouts import Rollouts, Tree
from butfor.datasets.loaders.samples import Options, Samples, map_tree
from butfor.datasets.reader import DatasetSource
from butfor.errors import InputError, listed, require_whole
from butfor.model.experiment import KINDS, require_kind


class Clips(Samples):
    """`length` frames that lie `stride` apart. A clip begins every `step` frames, in the rollouts of `kind`.

    Unasked, it gives stored RGB or else state, and the scene's own variables: no property, force or outcome.
    Without a `kind` the rollouts are observational and have no labels, each of which a worker would have to send.
    """

    def __init__(
        self,
        dataset: DatasetSource,
        fields: str | Iterable[str] | None = None,
        *,
        length: int = 16,
        stride: int = 1,
        step: int = 1,
        kind: str | Iterable[str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(dataset, **options)
        require_whole(1, length=length, stride=stride, step=step)
        frames, span = self.dataset.manifest.frames, (length - 1) * stride + 1
        if span > frames:
            raise InputError(f"{length} frames at a stride of {stride} span {span}, but a rollout has only {frames}")
        self._offsets, self._step = np.arange(length) * stride, step
        self._labelled, kind = kind is not None, KINDS[0] if kind is None else kind
        kinds = self._kinds(listed(kind))
        names = self._default_fields() if fields is None else listed(fields)
        for each in kinds:
            self._chosen = choose_fields(self.dataset, names, [each])
        units = np.concatenate([self._numbers(each) for each in kinds])[:, None]
        self._prepare(self._chosen, kinds, units, (frames - span) // step + 1)

    def _kinds(self, kinds: list[str]) -> list[str]:
        for kind in kinds or [""]:
            require_kind(kind)
            if not len(self._numbers(kind)):
                raise InputError(f"{self.dataset.folder} has no {kind} rollouts; generate it with arms and repeats")
        if set(kinds) == {"observational"} and self._options.get("arms") is not None:
            raise InputError("observational rollouts have no arm; add kind='counterfactual' or 'interventional'")
        return [kind for kind in KINDS if kind in kinds]

    def _default_fields(self) -> list[str]:
        video = "rgb" in self.dataset.manifest.recipe.render or self._options.get("resolution") is not None
        own = variable_names(self.dataset, self.hidden, physics=False, outcomes=False)
        return [*(["rgb"] if video else state_names(self.dataset.scene)), *own]

    def _read(self, groups: Indices, units: Indices, within: Indices) -> Tree:
        arms, repeats = len(self.dataset.manifest.arms), max(self.dataset.manifest.recipe.repeats, 1)
        numbers, frames = self._units[units, 0], within[:, None] * self._step + self._offsets
        if not self._labelled:
            return {"frames": frames, **self._arrange(Rollouts((groups,), frames), numbers)}
        kind = (numbers > 0).astype(np.int64) + (numbers > arms)
        arm, repeat = np.where(kind == 2, np.divmod(numbers - 1 - arms, repeats), [numbers - 1, np.full_like(kind, -1)])
        parts = []
        for each in np.unique(kind):
            chosen = kind == each
            rollouts = Rollouts(tuple(index[chosen] for index in (groups, arm, repeat)[: each + 1]), frames[chosen])
            labels = self._labels[rollouts.kind].read(rollouts)
            parts.append({**self._arrange(rollouts, numbers[chosen]), "intervention": labels})
        if len(parts) > 1:
            back = np.argsort(np.argsort(kind, kind="stable"))
            parts = [map_tree(lambda *arrays: np.concatenate(arrays)[back], *parts)]
        return {"kind": kind, "arm": arm, "repeat": repeat, "frames": frames, **parts[0]}

    def _arrange(self, rollouts: Rollouts, numbers: Indices) -> Tree:
        """What the samples of these rollouts hold besides their labels."""
        return self._readers[rollouts.kind].read(rollouts)


class Transitions(Clips):
    """Two frames, `current` and `next`, that lie `stride` apart. Unasked, it gives state and all that is no outcome."""

    def __init__(
        self,
        dataset: DatasetSource,
        fields: str | Iterable[str] | None = None,
        *,
        stride: int = 1,
        step: int = 1,
        kind: str | Iterable[str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(dataset, fields, length=2, stride=stride, step=step, kind=kind, **options)

    def _default_fields(self) -> list[str]:
        return [*state_names(self.dataset.scene), *variable_names(self.dataset, self.hidden, outcomes=False)]

    def _arrange(self, rollouts: Rollouts, numbers: Indices) -> Tree:
        found = super()._arrange(rollouts, numbers)
        return {"current": self._at(found, 0), "next": self._at(found, 1)}

    def _at(self, found: Tree, frame: int) -> Tree:
        """One frame of the timed fields and their masks. What has no time stands in both."""
        return {
            name: self._at(each, frame)
            if isinstance(each, dict)
            else each[:, frame]
            if name not in self._chosen or self._chosen[name].timed
            else each
            for name, each in found.items()
        }
