"""What a scene's equations say of its state at frame 0."""

from collections.abc import Mapping

from butfor.model.disclosure.operations import Terms
from butfor.model.disclosure.terms import Term, constant
from butfor.model.graph.causal_graph import reach
from butfor.model.scene import Scene


def initial_variables(scene: Scene, name: str) -> list[str]:
    """Return the variables that a piece of state starts from: its own, then those of the joints that can move it.

    There are none for any other name, nor for the velocity of a fixed body.
    """
    state = scene.state.get(name)
    if state is None or f"{state.owner}.initial_{state.field}" not in scene.variables:
        return []
    names = [f"{state.owner}.initial_{state.field}"]
    if not state.of_joint:
        field = "velocity" if state.field.endswith("velocity") else "angle"
        names += [f"{joint}.initial_{field}" for joint in _joints_that_move(scene, state.owner)]
    return [each for each in names if each in scene.variables]


def starting_state(scene: Scene, name: str, arbitrary: list[Term], initial: Mapping[str, Terms]) -> list[Term]:
    """Return a piece of state at frame 0.

    Args:
        scene: The scene.
        name: The piece of state.
        arbitrary: The terms for the components that do not start at a constant.
        initial: The values of its `initial_variables`.
    """
    if not initial:
        return [constant(0)] * len(arbitrary)
    own, *of_joints = initial.values()
    if any(value.item().constant != 0 for value in of_joints):
        return arbitrary
    # An orientation is scaled to length 1, which keeps only its zeros.
    is_scaled = scene.state[name].field == "orientation"
    return [
        start if start.constant == 0 or (start.constant is not None and not is_scaled) else other
        for start, other in zip(own.flat, arbitrary, strict=True)
    ]


def _joints_that_move(scene: Scene, body: str) -> list[str]:
    """Return the joints between a body and the root of its tree."""
    parents = {scene.bodies[joint.child].name: [scene.bodies[end].name for end in joint.ends] for joint in scene.joints}
    carriers = reach([body], parents)
    return [joint.name for joint in scene.joints if scene.bodies[joint.child].name in carriers]
