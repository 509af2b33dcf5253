"""A batch of an export's rollouts, with their values, interventions and images frame by frame."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Flags, Indices, Singles
from butfor.datasets.reader import Dataset
from butfor.datasets.view import StoredRollouts
from butfor.model.arms.interventions import Target
from butfor.model.experiment import KINDS
from butfor.model.numbering import NOT_APPLICABLE

IMAGE_BYTES = 2**25
"""About how many bytes of images are drawn at once."""

RGB_CHANNELS = 3

Images = NDArray[np.uint8]


def components_of(target: Target) -> slice:
    """Return the components that a target sets, among those of its variable or piece of state."""
    if target.component is None:
        return slice(None)
    return slice(target.component, target.component + 1)


class RolloutBatch:
    """N rollouts in a row, of any kinds.

    Attributes:
        rollouts: Their stored values.
        group_id: [N]
        kind: [N], each a `RolloutKind`.
        arm: [N], or -1 for none.
        repeat: [N], or -1 for none.
    """

    def __init__(
        self, dataset: Dataset, rollouts: StoredRollouts, places: Indices, group_id: Indices, numbers: Indices
    ) -> None:
        """`places` are the indices of the rollouts' groups in the dataset, and `numbers` their own in those groups."""
        self._dataset = dataset
        self._places = places
        self.rollouts = rollouts
        self.group_id = group_id
        self.kind, self.arm, self.repeat = dataset.experiment.numbering.coordinates(numbers)

    def __len__(self) -> int:
        return len(self.group_id)

    def series(self, name: str) -> Singles:
        """Return a variable or a piece of state as [N, T, components]."""
        return self.rollouts.at_each_frame(name, as_vector=True).astype(np.float32, order="C")

    def set_frames(self) -> Flags:
        """Return [N, T, targets], true where the stored value is one that an intervention set."""
        scene = self._dataset.scene
        labels = self.rollouts.labels
        is_set = labels.active.copy()
        target = labels.interventions.target
        stop = labels.interventions.stop
        # State is held through the steps of its window's last frame, so it still has the set value at the next.
        for number, arm in enumerate(self._dataset.experiment.arms):
            for slot, intervention in enumerate(arm.interventions):
                if intervention.windowed and intervention.target and intervention.target.name in scene.state:
                    fired = (self.arm == number) & (target[:, slot] >= 0)
                    rows = np.flatnonzero(fired & (stop[:, slot] < scene.frames))
                    is_set[rows, stop[rows, slot], target[rows, slot]] = True
        return is_set

    def videos(self, resolution: tuple[int, int], camera: str | None) -> Iterator[Iterator[Images]]:
        """Yield each rollout's RGB frames, in pieces [frames, height, width, 3] that fit in memory."""
        for row in range(len(self)):
            yield self._video(row, resolution, camera)

    def _video(self, row: int, resolution: tuple[int, int], camera: str | None) -> Iterator[Images]:
        width, height = resolution
        length = max(IMAGE_BYTES // (RGB_CHANNELS * width * height), 1)
        for start in range(0, self._dataset.scene.frames, length):
            drawn = self._dataset.draw(
                int(self._places[row]),
                KINDS[self.kind[row]],
                arm=_if_applicable(self.arm[row]),
                repeat=_if_applicable(self.repeat[row]),
                frames=slice(start, start + length),
                channels="rgb",
                resolution=resolution,
                camera=camera,
            )
            yield drawn["rgb"]


def _if_applicable(index: np.int64) -> int | None:
    return None if index == NOT_APPLICABLE else int(index)
