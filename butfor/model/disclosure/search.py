"""Chooses the variables to leave out, so that no hidden value follows from the rest of a rollout."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from butfor.model.arms.interventions import Intervention
from butfor.model.disclosure.knowledge import Knowledge
from butfor.model.disclosure.operations import Operations
from butfor.model.disclosure.ranges import telling_by_range
from butfor.model.disclosure.start import initial_variables
from butfor.model.disclosure.terms import Gradient, Unknown
from butfor.model.disclosure.unrolling import Unrolled, shows_before_and_after
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Program, Rate, constant_value
from butfor.model.graph.causal_graph import reach
from butfor.model.scene import Scene, Variable

_TRIALS = 4
"""In how many ways the branches of equations are taken."""

_SPARE_FRAMES = 3
"""Beyond one frame for each number that a series could be solved for, these serve frame 0, `previous` and outcomes."""

_FEW_FRAMES = _SPARE_FRAMES + 2

_SHOWN_BY_STATE = ("body.present", "joint.attached")
"""Leaving these out would keep nothing back, since state is NaN exactly where they are off."""


def revealing_names(experiment: Experiment, *, observed: Collection[str], left_out: Collection[str]) -> set[str]:
    """Return the variables that must be left out too.

    Variables are admitted in the scene's order, so causes come before effects. One is refused if, with those before it,
    it gives a hidden value back in the observational rollout or under any arm.

    Args:
        experiment: The scene and its arms.
        observed: The variables to admit first, with their causes, whatever they give back.
        left_out: The variables that a learner is not given in any case.
    """
    scene = experiment.scene
    parents = _parents(experiment)
    first = reach(observed, parents)
    targeted = {target.name for target in experiment.targets}
    revealing = set()
    for names in _linked_to_hidden(scene, parents):
        variables = [each for each in (*scene.equations, *experiment.readings.values()) if each.name in names]
        candidates = [
            variable.name
            for variable in variables
            if variable.name in scene.variables and variable.name not in left_out
            if variable.kind not in _SHOWN_BY_STATE
            if variable.name in targeted or constant_value(variable.equation) is None
        ]
        for telling in telling_by_range(scene, variables):
            if telling.isdisjoint(observed):
                revealing |= telling.intersection(candidates)
        candidates = [name for name in candidates if name not in revealing]
        if not candidates:
            continue
        rollouts = _long_enough_rollouts(experiment, variables, candidates, parents)
        known = [_at_first(rollout, variables) for rollout in rollouts]
        for name in sorted(candidates, key=lambda name: name not in first):
            with_it = [
                knowledge.after_seeing(term.gradient for value in rollout.values(name) for term in value.flat)
                for knowledge, rollout in zip(known, rollouts, strict=True)
            ]
            if name in observed or _secret_count(with_it) == _secret_count(known):
                known = with_it
            else:
                revealing.add(name)
    return revealing


def _secret_count(known: Iterable[Knowledge]) -> int:
    return sum(len(knowledge.secrets) for knowledge in known)


def _parents(experiment: Experiment) -> dict[str, list[str]]:
    """Return the variables and readings that each one reads, in its equation or in what an arm sets it to.

    To read state is to read what it starts from.
    """
    variables = experiment.scene.variables | experiment.readings

    def read_by(program: Program) -> list[str]:
        names = [node.name for node in program if node.reads_value or node.is_factual]
        initial = [source for name in names for source in initial_variables(experiment.scene, name)]
        return [name for name in names + initial if name in variables]

    parents = {name: read_by(variable.equation) for name, variable in variables.items()}
    for intervention in experiment.interventions:
        if intervention.target and intervention.target.name in parents:
            parents[intervention.target.name] += read_by(intervention.value or ())
    return parents


def _linked_to_hidden(scene: Scene, parents: dict[str, list[str]]) -> Iterator[set[str]]:
    """Yield each connected set of equations that has a hidden variable."""
    neighbours = defaultdict(list)
    for name, own_parents in parents.items():
        for parent in own_parents:
            neighbours[name].append(parent)
            neighbours[parent].append(name)
    done: set[str] = set()
    for variable in scene.equations:
        if variable.hidden and variable.name not in done:
            linked = reach([variable.name], neighbours)
            done |= linked
            yield linked


def _long_enough_rollouts(
    experiment: Experiment, variables: Sequence[Variable], candidates: Sequence[str], parents: dict[str, list[str]]
) -> list[Unrolled]:
    """Return rollouts with enough frames to solve any candidate for the unknowns that recur in it."""
    most = _most_frames_needed(experiment.scene, variables)
    rollouts = list(_rollouts(experiment, variables, parents, min(most, _FEW_FRAMES)))
    recurring = max(_recurring_unknowns(rollout, name) for rollout in rollouts for name in candidates)
    frames = min(most, recurring + _SPARE_FRAMES)
    return rollouts if frames <= _FEW_FRAMES else list(_rollouts(experiment, variables, parents, frames))


def _recurring_unknowns(rollout: Unrolled, name: str) -> int:
    """Return how many unknowns a variable depends on in more than one frame."""
    frames_with: Counter[Unknown] = Counter()
    for value in rollout.history(name):
        frames_with.update({unknown for term in value.flat for unknown in term.gradient})
    return sum(count > 1 for count in frames_with.values())


def _rollouts(
    experiment: Experiment, variables: Sequence[Variable], parents: dict[str, list[str]], frames: int
) -> Iterator[Unrolled]:
    """Yield these variables' rollouts: as written and under each arm, and with their branches taken in several ways."""
    scene = experiment.scene
    arms = _interventions_together(experiment, {variable.name for variable in variables})
    if any(shows_before_and_after(intervention, scene) for arm in arms for intervention in arm):
        frames *= 2
    children = defaultdict(list)
    for variable in variables:
        for parent in parents[variable.name]:
            children[parent].append(variable.name)
    for discrete in (False, True):
        for trial in range(_TRIALS):
            operations = Operations(discrete, trial)
            factual = Unrolled(scene, variables, frames, operations)
            yield factual
            for arm in arms:
                changed = reach((each.target.name for each in arm if each.target), children)
                yield Unrolled(scene, variables, frames, operations, arm, factual, changed)
            if not operations.branched:
                break


def _interventions_together(experiment: Experiment, names: Collection[str]) -> list[tuple[Intervention, ...]]:
    """Return the interventions on these names that may act at once: an arm's all, and if they vary, some of them."""
    found: list[tuple[Intervention, ...]] = []
    for arm in experiment.arms:
        own = tuple(each for each in arm.interventions if each.target and each.target.name in names)
        if all(not each.timed and each.choice.options == 1 for each in own):
            found.append(own)
            continue
        for place, intervention in enumerate(own):
            found += [(intervention,), own[:place] + own[place + 1 :], own]
    return list(dict.fromkeys(filter(None, found)))


def _most_frames_needed(scene: Scene, variables: Sequence[Variable]) -> int:
    """Return enough frames for any series to be solved for all the lasting numbers that it depends on."""
    moving = {each.name: each for each in variables if scene.rate_of(each.equation) != Rate.EPISODE}
    if not moving:
        return 1
    lasting: dict[str, dict[str, int]] = defaultdict(dict)
    moving_parents = defaultdict(list)
    for name, variable in moving.items():
        for node in variable.equation:
            if node.reads_variable and node.name in moving:
                moving_parents[name].append(node.name)
            elif node.draws_once or (node.reads_variable and node.name in scene.variables):
                lasting[name][f"{node.op} {node.name}"] = node.width or 1

    def count(name: str) -> int:
        widths = {source: width for each in reach([name], moving_parents) for source, width in lasting[each].items()}
        return sum(widths.values())

    return min(max(map(count, moving)) + _SPARE_FRAMES, scene.frames)


def _at_first(rollout: Unrolled, variables: Sequence[Variable]) -> Knowledge:
    """Return the knowledge of a learner who has seen nothing. An arm can copy the factual values, so they count too."""
    hidden = [variable.name for variable in variables if variable.hidden]
    secrets = _secrets(rollout, hidden)
    if rollout.factual:
        secrets += _secrets(rollout.factual, hidden)
    return Knowledge(secrets, list(rollout.operations.steps.values()))


def _secrets(rollout: Unrolled, hidden: Sequence[str]) -> list[Gradient]:
    """Return the gradients of the hidden numbers.

    A vector is hidden as a whole for the sake of the components that have hidden noise, so only those count if it has
    any. Where discrete values are taken as known, a number without such noise is no secret, and the other way of
    computing judges it.
    """
    owners = set(hidden)
    secrets = []
    for name in hidden:
        for value in rollout.values(name):
            varying = [term.gradient for term in value.flat if term.gradient]
            own = [gradient for gradient in varying if any(unknown.owner in owners for unknown in gradient)]
            secrets += own or (varying if rollout.operations.discrete else [])
    return secrets
