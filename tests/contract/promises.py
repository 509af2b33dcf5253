"""The guarantees as exact checks on stored arrays. They know the graph and the format, and nothing of the scheduler.

Throughout, `g` indexes a group and `k` an arm.
"""

import itertools
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.testing import assert_array_equal

from butfor.model.expressions.programs import constant_value
from butfor.model.graph.causal_graph import graph_of

STATE = ("position", "orientation", "velocity", "angular_velocity")


def every_promise(groups):
    for check in (shared_past, locality, surgery, no_silent_failure):
        check(groups)


def same_group(first, g, second, h):
    """Group g of one run is group h of another, in every array that both hold for each group."""
    for path in first.keys() & second.keys():
        if not path.startswith("contacts/"):
            assert_array_equal(first[path][g], second[path][h], path)


def nothing_changed(groups):
    """Every counterfactual equals its observational rollout."""
    for name in _rollout_arrays(groups):
        for k, arm in enumerate(groups.experiment.arms):
            twin = groups[f"counterfactual/{name}"][:, k]
            assert_array_equal(twin, groups[f"observational/{name}"], f"{arm.text}: {name}")
    assert (groups["counterfactual/affected_from"] == -1).all()


def shared_past(groups):
    """Before an arm starts, its rollouts equal the unintervened rollout of the same episode."""
    repeats_share_the_episode = groups.experiment.resample == "future"
    for g, k in _twins(groups):
        past = _before(groups["arms/start"][g, k])
        for name in _timed_arrays(groups):
            factual = groups[f"observational/{name}"][g, past]
            assert_array_equal(groups[f"counterfactual/{name}"][g, k, past], factual, name)
            if repeats_share_the_episode:
                for repeat in groups[f"interventional/{name}"][g, k]:
                    assert_array_equal(repeat[past], factual, name)
    if "interventional/arms/start" in groups:
        _redrawn_repeats_share_their_past(groups)


def _redrawn_repeats_share_their_past(groups):
    """Under `resample all`, repeat r of any two arms is one episode, until either arm starts."""
    starts = groups["interventional/arms/start"]
    count, arms, repeats = starts.shape
    for g, r in np.ndindex(count, repeats):
        for first, second in itertools.combinations(range(arms), 2):
            past = _before(starts[g, first, r], starts[g, second, r])
            for name in _timed_arrays(groups):
                by_arm = groups[f"interventional/{name}"][g, :, r]
                assert_array_equal(by_arm[first, past], by_arm[second, past], name)


def locality(groups):
    """Nothing differs between twins before a chain of equations, joints and contacts reaches it from a target."""
    scene = groups.experiment.scene
    for g, k in _twins(groups):
        if not (groups["observational/valid"][g] and groups["counterfactual/valid"][g, k]):
            continue
        arm = groups.experiment.arms[k].text
        reached = _earliest_reach(groups, g, k)
        changed = {
            name: _differs(groups[f"observational/{name}"][g], groups[f"counterfactual/{name}"][g, k])
            for name in _rollout_arrays(groups)
        }
        moved = np.any([changed[name].any(axis=-1) for name in STATE], axis=0)
        for index, body in enumerate(scene.bodies):
            first = moved[:, index].argmax() if moved[:, index].any() else -1
            assert groups["counterfactual/affected_from"][g, k, index] == first
            assert first < 0 or first >= reached.get(body.name, np.inf), f"{arm} moved {body.name} at frame {first}"
        for name, change in changed.items():
            kind, _, variable = name.partition("/")
            if variable and change.any():
                # A force at frame t is a mean over the steps up to t + 1.
                first = np.argwhere(change)[0, 0] + 1 if kind == "series" else scene.frames
                assert first >= reached.get(variable, np.inf), f"{arm} changed {name}"


class _Passage(NamedTuple):
    """A change can pass from one node of the graph to another, from the `first` frame to the `last`."""

    source: str
    target: str
    first: int = 0
    last: float = np.inf


def _earliest_reach(groups, g, k):
    """Return the earliest frame at which a chain of passages links each node to one of the arm's targets."""
    experiment = groups.experiment
    earliest = {}
    targets = groups["arms/interventions/target"][g, k]
    starts = groups["arms/interventions/start"][g, k]
    for target, start in zip(targets, starts, strict=True):
        if target >= 0:
            node = _node_of(experiment.scene, experiment.targets[target].name)
            earliest[node] = min(start, earliest.get(node, np.inf))

    passages = list(_passages(groups, g, k))
    settled = False
    while not settled:
        settled = True
        for passage in passages:
            if passage.source in earliest and earliest[passage.source] <= passage.last:
                arrival = max(earliest[passage.source], passage.first)
                if arrival < earliest.get(passage.target, np.inf):
                    earliest[passage.target] = arrival
                    settled = False
    return earliest


def _passages(groups, g, k):
    """Yield the graph's equations and joints, and the contacts that happened in either twin."""
    scene = groups.experiment.scene
    for edge in graph_of(scene).edges:
        if edge.kind != "contact":
            yield _Passage(edge.source, edge.target)
    first_event = groups["contacts/count"][:g].sum()
    for event in range(first_event, first_event + groups["contacts/count"][g]):
        if groups["contacts/rollout"][event] not in (0, 1 + k):
            continue
        bodies = [scene.bodies[index] for index in groups["contacts/bodies"][event]]
        for source, target in itertools.permutations(bodies):
            if not target.fixed:
                yield _Passage(
                    source.name, target.name, groups["contacts/first"][event], groups["contacts/last"][event]
                )


def surgery(groups):
    """A target takes its set value, and no variable changes that does not descend from one."""
    experiment = groups.experiment
    scene = experiment.scene
    graph = nx.DiGraph((edge.source, edge.target) for edge in graph_of(scene).edges)
    for k, arm in enumerate(experiment.arms):
        targets = [each.target.name for each in arm.interventions if each.target]
        roots = {_node_of(scene, name) for name in targets}
        downstream = roots.union(*(nx.descendants(graph, root) for root in roots if root in graph))
        for name in set(experiment.variables) - downstream - set(scene.outcomes):
            path = f"variables/{name}"
            assert_array_equal(groups[f"counterfactual/{path}"][:, k], groups[f"observational/{path}"], name)
            if f"control/{path}" in groups:
                assert_array_equal(groups[f"interventional/{path}"][:, k], groups[f"control/{path}"], name)
        for place, each in enumerate(arm.interventions):
            alone = each.target and targets.count(each.target.name) == 1
            if alone and each.hard and not each.chance and not experiment.follows(each):
                _holds_its_value(groups, k, place, each)


def _holds_its_value(groups, k, place, intervention):
    scene = groups.experiment.scene
    target = intervention.target
    field = scene.state.get(target.name)
    starts = groups["arms/interventions/start"][:, k, place]
    stops = groups["arms/interventions/stop"][:, k, place]
    for g in np.flatnonzero(groups["counterfactual/valid"][:, k] & (starts >= 0)):
        value = groups["arms/interventions/value"][g, k, place, : intervention.value[-1].width or 1]
        assert_array_equal(value, constant_value(intervention.value) or value)
        # An orientation is stored normalised.
        if field and field.field == "orientation":
            continue
        window = slice(starts[g], stops[g])
        if field:
            array = f"joint_{field.field}" if field.of_joint else field.field
            stored = groups[f"counterfactual/{array}"][g, k, window, field.index]
        else:
            stored = _at_every_frame(groups, g, k, target.name)[window]
        if target.component is not None:
            stored = stored[..., target.component]
        # What belongs to an absent body or a detached joint has no value to hold.
        switches = [_at_every_frame(groups, g, k, name)[window] != 0 for name in scene.switches.get(target.name, ())]
        if switches:
            stored = stored[np.all(switches, axis=0)]
        assert_array_equal(stored, np.broadcast_to(value.squeeze().astype(stored.dtype), stored.shape), target.text)


def _at_every_frame(groups, g, k, name):
    """Return a counterfactual's variable as [T, ...], however it is stored."""
    if f"counterfactual/series/{name}" in groups:
        return groups[f"counterfactual/series/{name}"][g, k]
    return groups[f"counterfactual/variables/{name}"][g, k][None].repeat(groups.experiment.scene.frames, axis=0)


def no_silent_failure(groups):
    """A valid rollout is finite wherever its bodies are present; an invalid one has a reason, and NaN from then on."""
    scene = groups.experiment.scene
    for kind in ("observational", "counterfactual", "interventional"):
        valid = groups[f"{kind}/valid"]
        failed_from = groups[f"{kind}/failed_from"]
        assert_array_equal(valid, groups[f"{kind}/failure"] == 0)
        assert_array_equal(valid, failed_from < 0)
        sound = valid[..., None] | (np.arange(scene.frames) < failed_from[..., None])
        for index, body in enumerate(scene.bodies):
            present = groups.get(f"{kind}/series/{body.name}.present")
            if present is None:
                present = groups[f"{kind}/variables/{body.name}.present"][..., None]
            for name in STATE:
                finite = np.isfinite(groups[f"{kind}/{name}"][..., index, :]).all(axis=-1)
                assert_array_equal(finite, sound & (present == 1))
        for name in scene.outcomes:
            assert np.isnan(groups[f"{kind}/variables/{name}"][~valid]).all()


def _rollout_arrays(groups):
    """Return the names of the arrays that every kind of rollout has."""
    return [
        path.removeprefix("observational/")
        for path in groups
        if path.startswith("observational/") and path != "observational/active_edges"
    ]


def _timed_arrays(groups):
    return [name for name in _rollout_arrays(groups) if name in STATE or name.startswith(("series/", "joint_"))]


def _twins(groups):
    return np.ndindex(groups["arms/start"].shape)


def _before(*starts):
    """Return the frames before the earliest of some starts, of which -1 is never."""
    return slice(min((start for start in starts if start >= 0), default=None))


def _node_of(scene, name):
    return scene.state[name].owner if name in scene.state else name


def _differs(first, second):
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
