"""Loaders of a few frames from one rollout."""

import numpy as np

from butfor.arrays import Indices
from butfor.datasets.fields import choose_fields, default_variables, state_names, variable_field_names
from butfor.datasets.loaders.options import CACHE_BYTES, ChosenArms, LoaderOptions, Names, suggests_options
from butfor.datasets.loaders.rollout_index import RolloutIndex
from butfor.datasets.loaders.samples import Samples
from butfor.datasets.loaders.trees import Tree, map_tree
from butfor.datasets.reader import DatasetSource
from butfor.datasets.splits import Split
from butfor.datasets.view import LEADING_AXES
from butfor.errors import InputError, listed, require_whole
from butfor.model.experiment import KINDS, require_kind
from butfor.model.recipe import Resolution


class Clips(Samples):
    """A loader with one sample for each run of evenly spaced frames: the fields, and `frames`.

    Args:
        dataset: A dataset's folder, or what `butfor.load` returned.
        fields: What to read. By default it is stored RGB or else the state, and the scene's own variables: no property,
            force or outcome.
        length: The frames in a sample.
        stride: The distance between those frames.
        step: The frames between the starts of two samples of a rollout.
        kind: A kind of rollout, or several. Without one, the rollouts are observational and samples have no labels.
        split: One side of a split, or None for all groups.
        arms: The arms to read, by number or by text, or None for all.
        hidden: Also give what is hidden.
        window: How many groups a shuffle mixes at once. By default it suits the cache.
        cache: The bytes of decoded data to keep, in each process.
        resolution: For pixels, such as 64 or "256x192". By default it is the stored one, or 128.
        camera: For pixels. By default it is the scene's first.
    """

    @suggests_options
    def __init__(
        self,
        dataset: DatasetSource,
        fields: Names | None = None,
        *,
        length: int = 16,
        stride: int = 1,
        step: int = 1,
        kind: Names | None = None,
        split: Split | None = None,
        arms: ChosenArms | None = None,
        hidden: bool = False,
        window: int | None = None,
        cache: int = CACHE_BYTES,
        resolution: Resolution | None = None,
        camera: str | None = None,
    ) -> None:
        options = LoaderOptions(
            split=split, arms=arms, hidden=hidden, window=window, cache=cache, resolution=resolution, camera=camera
        )
        super().__init__(dataset, options)
        require_whole(1, length=length, stride=stride, step=step)
        frames = self.dataset.manifest.frames
        span = (length - 1) * stride + 1
        if span > frames:
            raise InputError(f"{length} frames at a stride of {stride} span {span}, but a rollout has only {frames}")
        self._frame_offsets = np.arange(length) * stride
        self._step = step

        # Labels come only when asked for, since a worker has to send each array on its own.
        self._labelled = kind is not None
        kinds = self._checked_kinds(["observational"] if kind is None else listed(kind))
        names = self._default_fields() if fields is None else listed(fields)
        # A batch can mix the kinds, so each must have every field.
        for each in kinds:
            self._fields = choose_fields(self.dataset, names, [each])
        units = self._rollout_numbers(kinds)[:, None]
        self._prepare(self._fields, kinds, units, samples_per_unit=(frames - span) // step + 1)

    def _checked_kinds(self, kinds: list[str]) -> list[str]:
        """Return these kinds in the order of their rollouts' numbers."""
        # An empty list is refused as an unknown kind is.
        for kind in kinds or [""]:
            require_kind(kind)
            if not len(self._rollout_numbers([kind])):
                raise InputError(f"{self.dataset.folder} has no {kind} rollouts; generate it with arms and repeats")
        if kinds == ["observational"] and self._options.arms is not None:
            raise InputError("observational rollouts have no arm; add kind='counterfactual' or 'interventional'")
        return [kind for kind in KINDS if kind in kinds]

    def _default_fields(self) -> list[str]:
        wants_video = "rgb" in self.dataset.manifest.recipe.render or self._options.resolution is not None
        observed = ["rgb"] if wants_video else state_names(self.dataset.scene)
        variables = default_variables(self.dataset, hidden=self.hidden, physics=False, outcomes=False)
        return [*observed, *variable_field_names(self.dataset, variables)]

    def _read(self, groups: Indices, units: Indices, within_unit: Indices) -> Tree:
        numbers = self._units[units, 0]
        frames = within_unit[:, None] * self._step + self._frame_offsets
        if not self._labelled:
            return {"frames": frames, **self._contents(RolloutIndex((groups,), frames), numbers)}

        kinds, arms, repeats = self.dataset.experiment.numbering.coordinates(numbers)
        parts = []
        for code in np.unique(kinds):
            kind = KINDS[code]
            chosen = kinds == code
            axes = (groups, arms, repeats)[: LEADING_AXES[kind]]
            rollouts = RolloutIndex(tuple(indices[chosen] for indices in axes), frames[chosen])
            labels = self._label_readers[kind].read(rollouts)
            parts.append({**self._contents(rollouts, numbers[chosen]), "intervention": labels})
        return {"kind": kinds, "arm": arms, "repeat": repeats, "frames": frames, **_interleave(parts, kinds)}

    def _contents(self, rollouts: RolloutIndex, numbers: Indices) -> Tree:
        """Return what the samples hold besides their labels. `numbers` are those of the rollouts in their groups."""
        return self._field_readers[rollouts.kind].read(rollouts)


def _interleave(parts: list[Tree], kinds: Indices) -> Tree:
    """Join one batch for each kind, in ascending order, into a batch whose samples have these kinds."""
    if len(parts) == 1:
        return parts[0]
    sorted_by_kind = np.argsort(kinds, kind="stable")
    original_order = np.argsort(sorted_by_kind)
    return map_tree(lambda *arrays: np.concatenate(arrays)[original_order], *parts)


class Transitions(Clips):
    """A loader with one sample for each two frames: `current`, `next` and `frames`.

    Args:
        dataset: A dataset's folder, or what `butfor.load` returned.
        fields: What to read. By default it is the state, and the variables that are not outcomes.
        stride: The distance between the two frames.
        step: The frames between the starts of two samples of a rollout.
        kind: A kind of rollout, or several. Without one, the rollouts are observational and samples have no labels.
        split: One side of a split, or None for all groups.
        arms: The arms to read, by number or by text, or None for all.
        hidden: Also give what is hidden.
        window: How many groups a shuffle mixes at once. By default it suits the cache.
        cache: The bytes of decoded data to keep, in each process.
        resolution: For pixels, such as 64 or "256x192". By default it is the stored one, or 128.
        camera: For pixels. By default it is the scene's first.
    """

    @suggests_options
    def __init__(
        self,
        dataset: DatasetSource,
        fields: Names | None = None,
        *,
        stride: int = 1,
        step: int = 1,
        kind: Names | None = None,
        split: Split | None = None,
        arms: ChosenArms | None = None,
        hidden: bool = False,
        window: int | None = None,
        cache: int = CACHE_BYTES,
        resolution: Resolution | None = None,
        camera: str | None = None,
    ) -> None:
        super().__init__(
            dataset,
            fields,
            length=2,
            stride=stride,
            step=step,
            kind=kind,
            split=split,
            arms=arms,
            hidden=hidden,
            window=window,
            cache=cache,
            resolution=resolution,
            camera=camera,
        )

    def _default_fields(self) -> list[str]:
        variables = default_variables(self.dataset, hidden=self.hidden, outcomes=False)
        return [*state_names(self.dataset.scene), *variable_field_names(self.dataset, variables)]

    def _contents(self, rollouts: RolloutIndex, numbers: Indices) -> Tree:
        clips = super()._contents(rollouts, numbers)
        return {"current": self._at_frame(clips, 0), "next": self._at_frame(clips, 1)}

    def _at_frame(self, clips: Tree, frame: int) -> Tree:
        """Return one frame of the timed fields and of their masks, and the other fields whole."""
        found: Tree = {}
        for name, branch in clips.items():
            if isinstance(branch, dict):
                found[name] = self._at_frame(branch, frame)
            elif name in self._fields and not self._fields[name].timed:
                found[name] = branch
            else:
                found[name] = branch[:, frame]
        return found
