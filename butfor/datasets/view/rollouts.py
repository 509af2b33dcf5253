"""Some rollouts of some groups: their values by name, their validity and their labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Floats
from butfor.datasets.view.layout import LEADING_AXES, REPEAT_VALUES, Location, Storage, StorageLayout

Array = NDArray[Any]
"""A stored array, of whichever type the format gives it."""

Read = Callable[[str], Array]
"""Returns the array at a path."""

Holds = Callable[[str], bool]
"""Returns whether there is an array at a path."""

Int32s = NDArray[np.int32]
Index = int | np.integer[Any] | slice | Sequence[int] | Array

_NO_LABEL = {"active": False}
"""What a rollout without an arm has for a label, where that is not -1."""


class StoredRollouts:
    """Rollouts that are laid out along the axes `shape`. Every array that it returns begins with those axes.

    Indexing picks among the rollouts as NumPy would along those axes.
    """

    def __init__(self, layout: StorageLayout, shape: tuple[int, ...], read_array: Read, read_label: Read) -> None:
        self.layout = layout
        self.shape = shape
        self._read_array = read_array
        self._read_label = read_label
        self._arrays: dict[str, Array] = {}

    def __getitem__(self, index: Index | tuple[Index, ...]) -> "StoredRollouts":
        shape = np.broadcast_to(False, self.shape)[index].shape
        return StoredRollouts(
            self.layout,
            shape,
            lambda path: self._read_array(path)[index],
            lambda name: self._read_label(name)[index],
        )

    def array(self, path: str) -> Array:
        """Return the array at a path below a kind of rollout, such as `position` or `variables/effort`."""
        if path not in self._arrays:
            self._arrays[path] = np.asarray(self._read_array(path))
        return self._arrays[path]

    @property
    def valid(self) -> Flags:
        return self.array("valid")

    @property
    def failure(self) -> NDArray[np.uint8]:
        """0, or the `Failure` that makes the rollout invalid."""
        return self.array("failure")

    @property
    def failed_from(self) -> Int32s:
        """The frame from which state and series are NaN, or -1."""
        return self.array("failed_from")

    @property
    def labels(self) -> "ArmLabels":
        return ArmLabels(self._read_label)

    def at_start(self, name: str, *, as_vector: bool = False) -> Array:
        """Return a quantity at frame 0, or an outcome's one value, as [...] or [..., width].

        Args:
            name: A variable, a piece of state, or a component of either.
            as_vector: Give a single number a last axis of length 1.
        """
        return self._at_frame(self.layout.locate_start(name), 0, as_vector)

    def at_end(self, name: str, *, as_vector: bool = False) -> Array:
        """Return a quantity at the last frame, or an outcome's one value. See `at_start`."""
        return self._at_frame(self.layout.locate(name), -1, as_vector)

    def at_each_frame(self, name: str, *, as_vector: bool = False) -> Array:
        """Return a quantity as [..., T] or [..., T, width]. See `at_start`.

        What has one value is repeated, also past a failure, where state and series are NaN.
        """
        location = self.layout.locate(name)
        values = self._stored(location, as_vector)
        if location.timed:
            return values
        components = values.shape[len(self.shape) :]
        one_frame = values.reshape(*self.shape, 1, *components)
        return np.broadcast_to(one_frame, (*self.shape, self.layout.scene.frames, *components))

    def _at_frame(self, location: Location, frame: int, as_vector: bool) -> Array:
        values = self._stored(location, as_vector)
        if location.timed:
            return np.asarray(values.take(frame, axis=len(self.shape)))
        return values

    def _stored(self, location: Location, as_vector: bool) -> Array:
        """Return a quantity with an axis of frames if it is stored with one."""
        if location.storage is Storage.CONSTANT:
            width = self.layout.scene.variables[location.name].width
            components = (width,) if width else ()
            constant = np.array(location.constant) if width else np.array(location.constant[0])
            stored = np.broadcast_to(constant, (*self.shape, *components))
        else:
            stored = self.array(location.path)
        values = location.pick(stored, len(self.shape))
        if as_vector and not location.width:
            return values[..., None]
        return values


@dataclass(frozen=True)
class ArmLabels:
    """What each rollout's arm did in it. A rollout without an arm reads as one whose arm never fires."""

    _read: Read

    @property
    def start(self) -> Int32s:
        """The first frame of the arm, or -1 if it never fires."""
        return self._read("start")

    @property
    def stop(self) -> Int32s:
        """The frame after its last, or -1."""
        return self._read("stop")

    @property
    def active(self) -> Flags:
        """[..., T, targets]: the frames in which each of the manifest's targets is set."""
        return self._read("active")

    @property
    def interventions(self) -> "InterventionLabels":
        return InterventionLabels(self._read)


@dataclass(frozen=True)
class InterventionLabels:
    """The labels of each of an arm's interventions, [..., I]."""

    _read: Read

    @property
    def target(self) -> Int32s:
        """The index in the manifest's targets, or -1 for a control and for what never fires."""
        return self._read("interventions/target")

    @property
    def start(self) -> Int32s:
        """The first frame, or -1 if it never fires."""
        return self._read("interventions/start")

    @property
    def stop(self) -> Int32s:
        """The frame after the last, or -1."""
        return self._read("interventions/stop")

    @property
    def value(self) -> Floats:
        """[..., I, width]: the right-hand side when it first fires, padded with NaN, and NaN where `value_is_lost`."""
        return self._read("interventions/value")

    @property
    def value_is_lost(self) -> Flags:
        """True where a repeat may have set another value than its counterfactual, and the dataset lacks its own."""
        return self._read("interventions/value_is_lost")


def rollouts_of_kind(layout: StorageLayout, groups: int, read: Read, holds: Holds, kind: str) -> StoredRollouts:
    """Return one kind of rollout of so many groups, whose arrays `read` returns by their whole paths."""
    source = _KindSource(layout, (groups, *layout.shape(kind)), read, holds, kind)
    return StoredRollouts(layout, source.shape, source.array, source.label)


def rollouts_of_kinds(
    layout: StorageLayout, groups: int, read: Read, holds: Holds, kinds: Sequence[str]
) -> StoredRollouts:
    """Return several kinds side by side, as [groups, rollouts]."""
    sources = [_KindSource(layout, (groups, *layout.shape(kind)), read, holds, kind) for kind in kinds]
    counts = [math.prod(layout.shape(kind)) for kind in kinds]

    def join(read_one: Callable[[_KindSource], Array]) -> Array:
        parts = []
        for source, count in zip(sources, counts, strict=True):
            array = read_one(source)
            parts.append(array.reshape(groups, count, *array.shape[LEADING_AXES[source.kind] :]))
        return np.concatenate(parts, axis=1)

    return StoredRollouts(
        layout,
        (groups, sum(counts)),
        lambda path: join(lambda source: source.array(path)),
        lambda name: join(lambda source: source.label(name)),
    )


@dataclass(frozen=True)
class _KindSource:
    """Reads the arrays and labels of one kind of rollout, with the leading axes `shape`."""

    layout: StorageLayout
    shape: tuple[int, ...]
    read: Read
    holds: Holds
    kind: str

    def array(self, path: str) -> Array:
        return self.read(f"{self.kind}/{path}")

    def label(self, name: str) -> Array:
        if name == "interventions/value_is_lost":
            return self._value_is_lost
        if name == "interventions/value":
            return self._values
        if self.kind in ("observational", "control"):
            stored = self.read(f"arms/{name}")
            blank = np.array(_NO_LABEL.get(name, -1), stored.dtype)
            return np.broadcast_to(blank, (*self.shape, *stored.shape[2:]))
        stored = self.read(f"{self.layout.labels_folder(self.kind)}/{name}")
        return self._for_each_repeat(stored) if self.layout.borrows_labels(self.kind) else stored

    @cached_property
    def _values(self) -> Floats:
        of_counterfactuals = self.read("arms/interventions/value")
        _, arm_count, slots, _ = of_counterfactuals.shape
        arms = np.arange(arm_count)
        if self.kind in ("observational", "control"):
            return np.broadcast_to(np.nan, (*self.shape, slots, self.layout.experiment.value_width))
        if self.kind == "counterfactual":
            return self.layout.whole_values(arms, of_counterfactuals)
        stored = self.read(REPEAT_VALUES) if self.holds(REPEAT_VALUES) else self._for_each_repeat(of_counterfactuals)
        return np.where(self._value_is_lost[..., None], np.nan, self.layout.whole_values(arms[:, None], stored))

    @cached_property
    def _value_is_lost(self) -> Flags:
        start = self.read("arms/interventions/start")
        if not self.layout.may_lose_values(self.kind) or self.holds(REPEAT_VALUES):
            return np.broadcast_to(False, (*self.shape, start.shape[-1]))
        arms = np.arange(start.shape[1])
        return self._for_each_repeat(self.layout.lost_values(arms, start))

    def _for_each_repeat(self, by_arm: Array) -> Array:
        return np.broadcast_to(by_arm[:, :, None], (*self.shape, *by_arm.shape[2:]))
