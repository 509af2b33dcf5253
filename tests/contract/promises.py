"""The guarantees as exact checks on stored arrays. They know the graph and the format, and nothing of the scheduler."""

import networkx as nx
import numpy as np
from numpy.testing import assert_array_equal

from butfor.model.expressions.programs import constant_value
from butfor.model.graph.causal_graph import graph_of

STATE = ("position", "orientation", "velocity", "angular_velocity")


def names(groups):
    return [path.removeprefix("observational/") for path in groups if path.startswith("observational/")]


def timed(groups):
    return [name for name in names(groups) if name in STATE or name.startswith(("series/", "joint_"))]


def twins(groups):
    return np.ndindex(groups["arms/start"].shape)


def differs(first, second):
    return (first != second) & ~(np.isnan(first) & np.isnan(second))


def shared_past(groups):
    frames = groups.experiment.scene.frames
    for g, k in twins(groups):
        start = groups["arms/start"][g, k]
        past = slice(frames if start < 0 else start)
        for name in timed(groups):
            factual = groups[f"observational/{name}"][g, past]
            assert_array_equal(groups[f"counterfactual/{name}"][g, k, past], factual, name)
            for repeat in groups[f"interventional/{name}"][g, k]:
                assert_array_equal(repeat[past], factual, name)


def nothing_changed(groups):
    for name in set(names(groups)) - {"active_edges"}:
        for k, arm in enumerate(groups.experiment.arms):
            assert_array_equal(
                groups[f"counterfactual/{name}"][:, k], groups[f"observational/{name}"], f"{arm.text}: {name}"
            )
    assert (groups["counterfactual/affected_from"] == -1).all()


def reached(groups, g, k):
    """The earliest frame at which a chain of equations, joints and contacts links each node to a target."""
    experiment = groups.experiment
    scene, earliest = experiment.scene, {}
    for target, start in zip(*(groups[f"arms/interventions/{key}"][g, k] for key in ("target", "start")), strict=True):
        if target >= 0:
            name = experiment.targets[target].name
            name = scene.state[name].owner if name in scene.state else name
            earliest[name] = min(start, earliest.get(name, np.inf))
    links = [(edge.source, edge.target, np.inf, 0) for edge in graph_of(scene).edges if edge.kind != "contact"]
    first_event = groups["contacts/count"][:g].sum()
    for event in range(first_event, first_event + groups["contacts/count"][g]):
        if groups["contacts/rollout"][event] in (0, 1 + k):
            a, b = (scene.bodies[index] for index in groups["contacts/bodies"][event])
            span = groups["contacts/last"][event], groups["contacts/first"][event]
            links += [(source.name, target.name, *span) for source, target in ((a, b), (b, a)) if not target.fixed]
    settled = False
    while not settled:
        settled = True
        for source, target, last, first in links:
            if source in earliest and earliest[source] <= last:
                arrival = max(earliest[source], first)
                if arrival < earliest.get(target, np.inf):
                    earliest[target], settled = arrival, False
    return earliest


def locality(groups):
    scene = groups.experiment.scene
    for g, k in twins(groups):
        if not (groups["observational/valid"][g] and groups["counterfactual/valid"][g, k]):
            continue
        earliest, arm = reached(groups, g, k), groups.experiment.arms[k].text
        changed = {
            name: differs(groups[f"observational/{name}"][g], groups[f"counterfactual/{name}"][g, k])
            for name in names(groups)
            if name != "active_edges"
        }
        moved = np.any([changed[name].any(axis=-1) for name in STATE], axis=0)
        for index, body in enumerate(scene.bodies):
            first = moved[:, index].argmax() if moved[:, index].any() else -1
            assert groups["counterfactual/affected_from"][g, k, index] == first
            assert first < 0 or first >= earliest.get(body.name, np.inf), f"{arm} moved {body.name} at frame {first}"
        for name, change in changed.items():
            kind, _, variable = name.partition("/")
            if variable and change.any():
                # A force at frame t is a mean over the steps up to t + 1.
                first = np.argwhere(change)[0, 0] + 1 if kind == "series" else scene.frames
                assert first >= earliest.get(variable, np.inf), f"{arm} changed {name}"


def surgery(groups):
    experiment, scene = groups.experiment, groups.experiment.scene
    graph = nx.DiGraph((edge.source, edge.target) for edge in graph_of(scene).edges)
    for k, arm in enumerate(experiment.arms):
        targets = [each.target.name for each in arm.interventions if each.target]
        roots = {scene.state[name].owner if name in scene.state else name for name in targets}
        downstream = roots.union(*(nx.descendants(graph, root) for root in roots if root in graph))
        for name in set(experiment.variables) - downstream - set(scene.outcomes):
            assert_array_equal(
                groups[f"counterfactual/variables/{name}"][:, k], groups[f"observational/variables/{name}"]
            )
        for place, each in enumerate(arm.interventions):
            alone = each.target and targets.count(each.target.name) == 1
            if alone and each.hard and not each.chance and not experiment.follows(each):
                _holds_its_value(groups, k, place, each)


def _holds_its_value(groups, k, place, intervention):
    scene, target = groups.experiment.scene, intervention.target
    field = scene.state.get(target.name)
    for g in np.flatnonzero(
        groups["counterfactual/valid"][:, k] & (groups["arms/interventions/start"][:, k, place] >= 0)
    ):
        value = groups["arms/interventions/value"][g, k, place, : intervention.value[-1].width or 1]
        assert_array_equal(value, constant_value(intervention.value) or value)
        window = slice(*(groups[f"arms/interventions/{end}"][g, k, place] for end in ("start", "stop")))
        if field:
            stored = groups[f"counterfactual/{'joint_' * field.of_joint}{field.field}"][g, k, window, field.index]
        else:
            stored = _course(groups, g, k, target.name)[window]
        stored = stored if target.component is None else stored[..., target.component]
        # What belongs to an absent body or a detached joint has no value to hold.
        switches = [_course(groups, g, k, name)[window] != 0 for name in scene.switches.get(target.name, ())]
        stored = stored[np.all(switches, axis=0)] if switches else stored
        if not (field and field.field == "orientation"):
            assert_array_equal(stored, np.broadcast_to(value.squeeze().astype(stored.dtype), stored.shape), target.text)


def _course(groups, g, k, name):
    """A counterfactual's variable at every frame."""
    if f"counterfactual/series/{name}" in groups:
        return groups[f"counterfactual/series/{name}"][g, k]
    return groups[f"counterfactual/variables/{name}"][g, k][None].repeat(groups.experiment.scene.frames, axis=0)


def no_silent_failure(groups):
    """A valid rollout is finite wherever its bodies are present; an invalid one has a reason, and NaN from then on."""
    experiment = groups.experiment
    for kind in ("observational", "counterfactual", "interventional"):
        valid, failed_from = groups[f"{kind}/valid"], groups[f"{kind}/failed_from"]
        assert_array_equal(valid, groups[f"{kind}/failure"] == 0)
        assert_array_equal(valid, failed_from < 0)
        sound = valid[..., None] | (np.arange(experiment.scene.frames) < failed_from[..., None])
        for index, body in enumerate(experiment.scene.bodies):
            present = groups.get(f"{kind}/series/{body.name}.present")
            present = groups[f"{kind}/variables/{body.name}.present"][..., None] if present is None else present
            for name in STATE:
                assert_array_equal(
                    np.isfinite(groups[f"{kind}/{name}"][..., index, :]).all(axis=-1), sound & (present == 1)
                )
        for name in experiment.scene.outcomes:
            assert np.isnan(groups[f"{kind}/variables/{name}"][~valid]).all()


def every_promise(groups):
    for check in (shared_past, locality, surgery, no_silent_failure):
        check(groups)


def same_group(first, g, second, h):
    """Group g of one run is group h of another, in every array that both hold for each group."""
    for path in first.keys() & second.keys():
        if not path.startswith("contacts/"):
            assert_array_equal(first[path][g], second[path][h], path)
