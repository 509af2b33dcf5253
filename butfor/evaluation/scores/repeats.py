"""When a dataset's repeats are a fair standard for a model."""

import numpy as np

from butfor.arrays import Flags
from butfor.datasets.reader import Dataset
from butfor.evaluation.effects.true_effects import repeats_vary
from butfor.evaluation.scores.notes import first_few
from butfor.evaluation.selection import GroupSelection


def why_repeats_are_unfair(dataset: Dataset, *, saw_hidden: bool) -> str | None:
    """The reason that a model cannot be compared with the repeats, or None if it can."""
    if not dataset.experiment.repeats:
        return "the dataset has no repeats"
    shared = _hidden_in_common(dataset)
    if shared and not saw_hidden:
        return f"the repeats share the hidden {first_few(shared)}; add --saw-hidden if the model was given them"
    return None


def counterfactual_is_a_repeat(dataset: Dataset) -> Flags:
    """[K]: whether an arm's counterfactual is one more independent draw from the distribution of its repeats.

    It is not if its noise was selected, or has decided when the arm acts or what it sets in the repeats too.
    """
    experiment = dataset.experiment
    if not repeats_vary(experiment):
        return np.ones(len(experiment.arms), bool)
    is_fair_sample = GroupSelection.of(dataset.manifest).is_fair_sample
    own_readings = dataset.layout.repeats_are_episodes
    return np.array([is_fair_sample and (own_readings or not arm.readings) for arm in experiment.arms])


def _hidden_in_common(dataset: Dataset) -> list[str]:
    """The hidden variables that a group's repeats share. New episodes share only what an arm sets at random."""
    hidden = list(dataset.hidden)
    if not dataset.layout.repeats_are_episodes:
        return hidden
    set_at_random = {
        intervention.target.name
        for intervention in dataset.experiment.interventions
        if intervention.target and intervention.hard and any(node.draws for node in intervention.value or ())
    }
    return [name for name in hidden if name in set_at_random]
