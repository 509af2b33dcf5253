"""Says which frames of which scattered rollouts a batch reads."""

from dataclasses import dataclass

from butfor.arrays import Indices
from butfor.model.experiment import KINDS


@dataclass(frozen=True)
class RolloutIndex:
    """N rollouts of one kind.

    Attributes:
        leading: Their indices [N] along each leading axis of that kind: the group, the arm and the repeat.
        frames: [N, L], evenly spaced, or None for all.
    """

    leading: tuple[Indices, ...]
    frames: Indices | None = None

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def kind(self) -> str:
        return KINDS[len(self.leading) - 1]

    @property
    def groups(self) -> Indices:
        return self.leading[0]

    @property
    def arms(self) -> Indices:
        return self.leading[1]
