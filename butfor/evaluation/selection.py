"""How a dataset's groups were selected, on which everything that is measured on them is conditional."""

from dataclasses import dataclass
from typing import Self

from butfor.datasets.storage.manifest import Manifest


@dataclass(frozen=True)
class GroupSelection:
    """What stands between a scene's episodes and a dataset's groups.

    Attributes:
        where: The filter that each group's observational rollout passed, if there is one.
        chosen: Whether the groups were picked from another dataset, by a rule that is not recorded.
    """

    where: str | None
    chosen: bool

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(manifest.recipe.where, chosen=manifest.selection is not None and manifest.selection.chosen)

    @property
    def is_fair_sample(self) -> bool:
        """Whether the groups are the scene's episodes as they come."""
        return not (self.where or self.chosen)

    @property
    def condition(self) -> str:
        """The words that follow "conditional on". They are empty for a fair sample."""
        parts = []
        if self.where:
            parts.append(f"the observational rollout satisfying {self.where}")
        if self.chosen:
            parts.append("the selection of these groups from another dataset, which may have been by outcome")
        return ", and on ".join(parts)
