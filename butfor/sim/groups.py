"""Whole groups, as the arrays that a shard stores."""

from dataclasses import dataclass

import numpy as np

from butfor.arrays import Floats, Indices
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate
from butfor.sim.interventions.timing import time_arm
from butfor.sim.noise import scene_noise
from butfor.sim.recording import contacts
from butfor.sim.recording.active_edges import active_edges
from butfor.sim.recording.labels import arm_labels, twin_labels
from butfor.sim.recording.recorder import Arrays, Recording, play
from butfor.sim.simulator import OBSERVATIONAL, Episodes, Simulator, Variant, slices


@dataclass
class _Run:
    """`rollouts` are [G, variants, ...]. The first column of `events` is group * variants + variant."""

    rollouts: Arrays
    labels: Arrays
    events: Floats


def simulate_groups(simulator: Simulator, groups: Indices, draws: dict[str, Floats] | None = None) -> Arrays:
    """These groups' arrays by path. The first axis is the group, except in the table of contact events.

    `draws`, shaped as by `scene_noise`, stand in for the groups' own draws of the same names.
    """
    experiment = simulator.experiment
    arms, repeats = len(experiment.arms), experiment.repeats
    variants = 1 + arms + arms * repeats * (experiment.resample == "future")
    with np.errstate(all="ignore"):
        parts = slices(len(groups), max(1, simulator.engine_type.capacity // variants))
        given = [{name: table[..., part] for name, table in (draws or {}).items()} for part in parts]
        return _join([_simulate(simulator, groups[part], own) for part, own in zip(parts, given, strict=True)], axis=0)


def _simulate(simulator: Simulator, groups: Indices, given: dict[str, Floats]) -> Arrays:
    experiment = simulator.experiment
    scene, arms, repeats = experiment.scene, len(experiment.arms), experiment.repeats * bool(experiment.arms)
    noise = scene_noise(scene, experiment.seed, groups) | given
    fresh = [scene_noise(scene, experiment.seed, groups, repeat) for repeat in range(repeats)]
    future = experiment.resample == "future"
    run = _run(simulator, groups, noise, fresh if future else [])
    arrays: Arrays = {"group_id": groups, **run.labels}
    for name, array in run.rollouts.items():
        arrays[f"observational/{name}"], arrays[f"counterfactual/{name}"] = array[:, 0], array[:, 1 : 1 + arms]
        arrays[f"interventional/{name}"] = array[:, 1 + arms :].reshape(
            len(groups), arms, repeats * future, *array.shape[2:]
        )
    arrays |= twin_labels(run.rollouts, arms)
    events = [_numbered(run, np.arange(experiment.rollouts))]
    if repeats and not future:
        redrawn = [_run(simulator, groups, draws, []) for draws in fresh]
        arrays |= _redrawn_arrays(redrawn)
        for repeat, each in enumerate(redrawn):
            events.append(_numbered(each, np.append(-1, 1 + arms + np.arange(arms) * repeats + repeat)))
    for name, node in scene.noise.items():
        per_frame = node.op == "frame_noise"
        stored = [np.moveaxis(draws[name] if per_frame else draws[name][0], -1, 0) for draws in (noise, *fresh)]
        arrays[f"noise/{name}"] = stored[0]
        if repeats and (per_frame or not future):
            arrays[f"fresh_noise/{name}"] = np.stack(stored[1:], axis=1)
    if experiment.contacts:
        arrays |= _contact_table(np.concatenate(events), len(groups), len(scene.bodies))
    return arrays


def _run(simulator: Simulator, groups: Indices, noise: dict[str, Floats], fresh: list[dict[str, Floats]]) -> _Run:
    experiment, count = simulator.experiment, len(groups)
    arms = range(len(experiment.arms))
    beforehand = needed_beforehand(experiment)
    known = simulator.observe(noise, count, [experiment.readings[name] for name in beforehand])
    live = [reading for reading in experiment.readings.values() if experiment.rate(reading) != Rate.OUTCOME]
    timings = [time_arm(experiment, arm, groups, known) for arm in experiment.arms]
    episodes = Episodes(count, noise, fresh, timings, known)
    others: list[Variant] = [(k, -1) for k in arms] + [(k, r) for k in arms for r in range(len(fresh))]
    passes, events, values, labels = [], [], {}, {}
    # A group that is larger than the engine runs in several passes, each with the observational rollout.
    for part in slices(len(others), simulator.engine_type.capacity - 1) or [slice(0, 0)]:
        variants = [OBSERVATIONAL, *others[part]]
        rollouts = simulator.begin(episodes, variants, live)
        recording = Recording(rollouts)
        play(rollouts, simulator.tick, recording.take)
        skip = int(part.start > 0)
        recorded = recording.arrays().items()
        passes.append({name: each.reshape(count, len(variants), *each.shape[1:])[:, skip:] for name, each in recorded})
        for setting in rollouts.schedule.settings:
            first = setting.rows[0] % len(variants)
            if variants[first][1] < 0:
                values[setting.timing] = setting.first_value[..., setting.rows % len(variants) == first]
        if not skip:
            labels["observational/active_edges"] = active_edges(rollouts.equations, experiment.edges, rollouts.observed)
        table = recording.contacts.events if recording.contacts else np.empty((0, 5))
        group, place = np.divmod(table[:, contacts.ROW], len(variants))
        table[:, contacts.ROW] = group * (1 + len(others)) + place + part.start
        events.append(table[place >= skip])
    labels |= arm_labels(experiment, count, [[(each, values.get(each)) for each in arm] for arm in timings])
    return _Run(_join(passes, axis=1), labels, np.concatenate(events))


def needed_beforehand(experiment: Experiment) -> list[str]:
    """The readings that times mention, and outcomes."""
    times = (time for each in experiment.interventions for time in (each.start, each.stop, each.chance))
    timing = {node.name for time in times for node in time or () if node.op == "factual"}
    return [
        name for name, each in experiment.readings.items() if name in timing or experiment.rate(each) == Rate.OUTCOME
    ]


def _redrawn_arrays(runs: list[_Run]) -> Arrays:
    """Under `--resample all` a repeat is an episode of its own, with its own times and its own unintervened control."""
    arrays: Arrays = {}
    for name in runs[0].rollouts:
        arrays[f"interventional/{name}"] = np.stack([run.rollouts[name][:, 1:] for run in runs], axis=2)
        if name == "valid" or name.startswith("variables/"):
            arrays[f"control/{name}"] = np.stack([run.rollouts[name][:, 0] for run in runs], axis=1)
    for path in runs[0].labels:
        if path.startswith("arms/"):
            arrays[f"interventional/{path}"] = np.stack([run.labels[path] for run in runs], axis=2)
    return arrays


def _numbered(run: _Run, numbers: Indices) -> Floats:
    """A run's events with two leading columns, the group and the rollout's number, less those numbered -1."""
    group, variant = np.divmod(run.events[:, contacts.ROW].astype(int), run.rollouts["valid"].shape[1])
    table: Floats = np.column_stack([group, numbers[variant], run.events[:, contacts.PAIR :]])
    return table[numbers[variant] >= 0]


def _contact_table(events: Floats, groups: int, bodies: int) -> Arrays:
    group, rollout, pair, first, last, impulse = events.T
    order = np.lexsort((pair, first, rollout, group))
    high, low = np.tril_indices(bodies, -1)
    whole = {"rollout": rollout, "bodies": np.column_stack([low, high])[pair.astype(int)], "first": first, "last": last}
    return {
        "contacts/count": np.bincount(group.astype(int), minlength=groups),
        **{f"contacts/{name}": column[order].astype(np.int32) for name, column in whole.items()},
        "contacts/impulse": impulse[order].astype(np.float32),
    }


def _join(parts: list[Arrays], axis: int) -> Arrays:
    if len(parts) == 1:
        return parts[0]
    return {path: np.concatenate([part[path] for part in parts], axis=axis) for path in parts[0]}
