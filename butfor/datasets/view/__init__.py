"""The one view of stored rollouts: what the arrays of the format mean.

Ask for a quantity by its name, and the view finds it, whether it is state, a series, a variable, or a constant that
the dataset does not store. What is stored is taken from the manifest, so a dataset may be older than the code.

    for groups in group_batches(dataset):                 # or StoredGroups.of_dataset, of_shard, of_arrays, of_group
        groups.observational.at_each_frame("crate.position.x")    # [G, T]
        groups.counterfactual.at_start("crate.mass")              # [G, K]
        groups.interventional.at_end("crate.velocity")            # [G, K, R, 3]
        groups.all_rollouts.valid                                 # [G, 1 + K + K R]

Index rollouts as you would their leading axes. The labels follow, so a repeat has the right ones under either way of
resampling:

    repeat = groups.interventional[:, arm, 0]                     # [G]
    repeat.labels.start                                           # [G]
    repeat.labels.interventions.value                             # [G, I, width]
    groups.counterfactual[3, arm].array("position")               # [T, B, 3]
    groups.select(groups.observational.valid).contacts(rollout=0)

Code that reads in a way of its own, as the loaders do, asks the `StorageLayout` where things are:

    dataset.layout.locate("crate.mass").path                      # "variables/crate.mass"
    dataset.layout.labels_folder("interventional")                # "arms" or "interventional/arms"

Arrays are read when first asked for, and then shared. Copy one before writing to it.
"""

from butfor.datasets.view.groups import ContactEvents, StoredGroups, group_batches
from butfor.datasets.view.layout import LEADING_AXES, MOVED_FROM, REPEAT_VALUES, Location, Storage, StorageLayout
from butfor.datasets.view.rollouts import ArmLabels, Array, InterventionLabels, StoredRollouts

__all__ = [
    "LEADING_AXES",
    "MOVED_FROM",
    "REPEAT_VALUES",
    "ArmLabels",
    "Array",
    "ContactEvents",
    "InterventionLabels",
    "Location",
    "Storage",
    "StorageLayout",
    "StoredGroups",
    "StoredRollouts",
    "group_batches",
]
