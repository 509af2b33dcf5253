"""Whole groups, as the arrays that a shard stores."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from butfor.arrays import Arrays, Floats, Indices, slices
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate
from butfor.model.numbering import NOT_APPLICABLE, RolloutNumbering
from butfor.model.scene import Variable
from butfor.sim.interventions.timing import Timing, time_arm
from butfor.sim.noise import Draws, scene_noise, select_groups
from butfor.sim.recording.active_edges import active_edges
from butfor.sim.recording.contacts import ContactRecords, contact_arrays, renumbered
from butfor.sim.recording.labels import arm_labels, intervention_values, twin_labels
from butfor.sim.recording.recorder import Recording, play
from butfor.sim.rollouts import Rollouts
from butfor.sim.simulator import OBSERVATIONAL, Episodes, RolloutKey, Simulator


@dataclass(frozen=True)
class _TwinRun:
    """The rollouts of G groups that share one draw of each group's per-episode noise.

    Attributes:
        numbering: Its own rollouts. Under `--resample all` it has no repeats, since each is a run of its own.
        rollouts: Their arrays by name, each [G, numbering.count, ...].
        labels: The arrays that describe its arms and its active edges, by path.
        events: Its contact events, whose rows count through the first two axes of `rollouts`.
    """

    numbering: RolloutNumbering
    rollouts: Arrays
    labels: Arrays
    events: ContactRecords


@np.errstate(all="ignore")
def simulate_groups(simulator: Simulator, groups: Indices, draws: Draws | None = None) -> Arrays:
    """Simulate every rollout of some groups.

    Args:
        simulator: Has the experiment and the engine.
        groups: [G], the groups' indices.
        draws: Stand in for the groups' own draws of the same names. They are shaped as by `scene_noise`.

    Returns:
        The arrays by their paths in a shard. The first axis is the group, except in the table of contact events.
    """
    experiment = simulator.experiment
    repeats_beside_twins = experiment.repeats if experiment.resample == "future" else 0
    worlds_per_group = RolloutNumbering(len(experiment.arms), repeats_beside_twins).count
    batch_size = max(1, simulator.engine_type.capacity // worlds_per_group)
    batches = [
        _simulate_batch(simulator, groups[part], select_groups(draws or {}, part))
        for part in slices(len(groups), batch_size)
    ]
    return _concatenate(batches, axis=0)


def needed_beforehand(experiment: Experiment) -> list[Variable]:
    """Return the readings that take an observational rollout of their own: outcomes, and those that times mention."""
    in_times: set[str] = set()
    for intervention in experiment.interventions:
        for time in (intervention.start, intervention.stop, intervention.chance):
            in_times.update(node.name for node in time or () if node.is_factual)
    return [
        reading
        for reading in experiment.readings.values()
        if reading.name in in_times or experiment.rate(reading) == Rate.OUTCOME
    ]


def _simulate_batch(simulator: Simulator, groups: Indices, given_draws: Draws) -> Arrays:
    experiment = simulator.experiment
    scene = experiment.scene
    repeats = experiment.repeats if experiment.arms else 0
    noise = scene_noise(scene, experiment.seed, groups) | given_draws
    fresh_noise = [scene_noise(scene, experiment.seed, groups, repeat) for repeat in range(repeats)]

    if experiment.resample == "future":
        run = _run_twins(simulator, groups, noise, fresh_noise)
        redrawn = []
    else:
        run = _run_twins(simulator, groups, noise, fresh_noise=[])
        redrawn = [_run_twins(simulator, groups, draws, fresh_noise=[]) for draws in fresh_noise]

    arrays: Arrays = {"group_id": groups, **run.labels, **_arrays_by_kind(run)}
    arrays |= twin_labels(run.rollouts, len(experiment.arms))
    if redrawn:
        arrays |= _redrawn_arrays(redrawn)
    arrays |= _noise_arrays(experiment, noise, fresh_noise)
    if experiment.contacts:
        events = _all_events(experiment.numbering, run, redrawn)
        arrays |= contact_arrays(events, groups=len(groups), rollouts=experiment.rollouts, bodies=len(scene.bodies))
    return arrays


def _run_twins(simulator: Simulator, groups: Indices, noise: Draws, fresh_noise: list[Draws]) -> _TwinRun:
    """Run the observational rollout and the counterfactuals under `noise`, and a repeat for each `fresh_noise`."""
    experiment = simulator.experiment
    known_readings = simulator.observe(noise, len(groups), needed_beforehand(experiment))
    live_readings = [reading for reading in experiment.readings.values() if experiment.rate(reading) != Rate.OUTCOME]
    timings = [time_arm(experiment, arm, groups, known_readings) for arm in experiment.arms]
    episodes = Episodes(len(groups), noise, fresh_noise, timings, known_readings)
    numbering = RolloutNumbering(len(experiment.arms), len(fresh_noise))

    passes: list[Arrays] = []
    events: list[ContactRecords] = []
    labels: Arrays = {}
    first_values: dict[int, dict[Timing, Floats]] = defaultdict(dict)
    for numbers in _passes(numbering, simulator.engine_type.capacity):
        keys = [OBSERVATIONAL, *_keys_of(numbering, numbers)]
        rollouts = simulator.begin(episodes, keys, live_readings)
        recording = Recording(rollouts)
        play(rollouts, simulator.tick, recording.take)

        recorded = _by_group(recording.arrays(), len(groups), len(keys))
        is_first_pass = not passes
        if is_first_pass:
            edges = active_edges(rollouts.equations, experiment.edges, rollouts.observational_rows)
            labels["observational/active_edges"] = edges
            observational_number = numbering.number()
        else:
            # The observational rollout has run again only so that the arms could read it.
            recorded = {name: array[:, 1:] for name, array in recorded.items()}
            observational_number = NOT_APPLICABLE
        passes.append(recorded)
        events.append(renumbered(recording.contact_events(), np.append(observational_number, numbers), numbering.count))
        for repeat, values in _first_values(rollouts, keys).items():
            first_values[repeat] |= values

    labels |= arm_labels(experiment, len(groups), timings, first_values[NOT_APPLICABLE])
    if fresh_noise and _values_read_own_rollout(experiment):
        of_repeats = [
            intervention_values(experiment, len(groups), timings, first_values[repeat])
            for repeat in range(len(fresh_noise))
        ]
        labels["interventional/arms/interventions/value"] = np.stack(of_repeats, axis=2)
    return _TwinRun(numbering, _concatenate(passes, axis=1), labels, np.concatenate(events))


def _passes(numbering: RolloutNumbering, capacity: int) -> list[Indices]:
    """Split a group's intervened rollouts, by number, into passes that fit an engine beside the observational one."""
    intervened = np.arange(1, numbering.count)
    if not len(intervened):
        return [intervened]
    return [intervened[part] for part in slices(len(intervened), capacity - 1)]


def _keys_of(numbering: RolloutNumbering, numbers: Indices) -> list[RolloutKey]:
    coordinates = numbering.coordinates(numbers)
    return list(map(RolloutKey, coordinates.arm.tolist(), coordinates.repeat.tolist()))


def _by_group(arrays: Arrays, groups: int, rollouts: int) -> Arrays:
    return {name: array.reshape(groups, rollouts, *array.shape[1:]) for name, array in arrays.items()}


def _first_values(rollouts: Rollouts, keys: list[RolloutKey]) -> dict[int, dict[Timing, Floats]]:
    """Return the value that each intervention first took, with G last, by repeat. A counterfactual's is none."""
    repeat_of_key = np.array([key.repeat for key in keys])
    values: dict[int, dict[Timing, Floats]] = defaultdict(dict)
    for scheduled in rollouts.schedule.interventions:
        repeats = repeat_of_key[scheduled.rows % len(keys)]
        for repeat in np.unique(repeats).tolist():
            values[repeat][scheduled.timing] = scheduled.first_value[..., repeats == repeat]
    return values


def _values_read_own_rollout(experiment: Experiment) -> bool:
    """Return whether a repeat can set another value than its counterfactual, whose times and draws it shares."""
    return any(node.reads_scene for intervention in experiment.interventions for node in intervention.value or ())


def _arrays_by_kind(run: _TwinRun) -> Arrays:
    """Return views of a run's rollouts under the three kinds, which begin with the axes [G], [G, K] and [G, K, R]."""
    arms = run.numbering.arms
    arrays: Arrays = {}
    for name, array in run.rollouts.items():
        groups, _, *each_rollout = array.shape
        arrays[f"observational/{name}"] = array[:, 0]
        arrays[f"counterfactual/{name}"] = array[:, 1 : 1 + arms]
        repeats = array[:, 1 + arms :]
        arrays[f"interventional/{name}"] = repeats.reshape(groups, arms, run.numbering.repeats, *each_rollout)
    return arrays


def _redrawn_arrays(runs: list[_TwinRun]) -> Arrays:
    """Return the repeats under `--resample all`, where each is a run with its own times and its own control.

    A run's counterfactuals are the repeats, and its observational rollout is their control.
    """
    arrays: Arrays = {}
    for name in runs[0].rollouts:
        arrays[f"interventional/{name}"] = np.stack([run.rollouts[name][:, 1:] for run in runs], axis=2)
        if name == "valid" or name.startswith("variables/"):
            arrays[f"control/{name}"] = np.stack([run.rollouts[name][:, 0] for run in runs], axis=1)
    for path in runs[0].labels:
        if path.startswith("arms/"):
            arrays[f"interventional/{path}"] = np.stack([run.labels[path] for run in runs], axis=2)
    return arrays


def _noise_arrays(experiment: Experiment, noise: Draws, fresh_noise: list[Draws]) -> Arrays:
    """Return the groups' draws [G, ...], and the fresh ones [G, R, ...] that the repeats use."""

    def stored(draws: Draws, name: str) -> Floats:
        table = draws[name] if experiment.scene.noise[name].draws_each_frame else draws[name][0]
        return np.moveaxis(table, -1, 0)

    arrays: Arrays = {}
    for name, node in experiment.scene.noise.items():
        arrays[f"noise/{name}"] = stored(noise, name)
        if fresh_noise and (node.draws_each_frame or experiment.resample == "all"):
            arrays[f"fresh_noise/{name}"] = np.stack([stored(draws, name) for draws in fresh_noise], axis=1)
    return arrays


def _all_events(numbering: RolloutNumbering, run: _TwinRun, redrawn: list[_TwinRun]) -> ContactRecords:
    """Return the contact events of all runs, under the `numbering` of whole groups. A control's are not stored."""
    events = [renumbered(run.events, np.arange(run.numbering.count), numbering.count)]
    for repeat, each in enumerate(redrawn):
        repeats = numbering.numbers("interventional")[:, repeat]
        events.append(renumbered(each.events, np.append(NOT_APPLICABLE, repeats), numbering.count))
    return np.concatenate(events)


def _concatenate(parts: list[Arrays], *, axis: int) -> Arrays:
    if len(parts) == 1:
        return parts[0]
    return {path: np.concatenate([part[path] for part in parts], axis=axis) for path in parts[0]}
