"""What makes a scene safe to interpret. Every scene passes these checks, whether it is new or stored.

Compiled code trusts them. Since they apply to reading, they must accept all that any release has stored: a stricter
rule about what may run belongs in `rules`.
"""

import keyword
import math
import unicodedata

import numpy as np

from butfor.errors import InputError, suggest
from butfor.model.defaults import owned_properties
from butfor.model.expressions.operators import OPERATORS, shape_words
from butfor.model.expressions.programs import Node, Program, Rate
from butfor.model.expressions.traits import TRAITS
from butfor.model.limits import FORMAT_LIMITS, Limits, require_within
from butfor.model.properties import Role
from butfor.model.scene import Scene, Variable
from butfor.model.world import NO_PARENT, SIZE_WIDTHS, Part, Solid, Triangles

_ROUNDING = 1e-6
"""How far a number of frames may be from a whole number, and a quaternion's length from 1."""


def check_scene(scene: Scene) -> None:
    check_sizes(scene, FORMAT_LIMITS)
    _check_names(scene)
    _check_joints(scene)
    _check_bodies(scene)
    _check_properties(scene)
    _check_equations(scene)
    for variable in scene.equations:
        _check_history(variable, scene)


def check_sizes(scene: Scene, limits: Limits) -> None:
    check_timing(scene.duration, scene.fps, scene.substeps, limits)
    require_within(len(scene.bodies), limits.bodies, "bodies")
    require_within(len(scene.joints), limits.bodies, "joints")
    require_within(len(scene.cameras), limits.variables, "cameras")
    require_within(len(scene.stored_equations), limits.variables, "variables")
    for variable in scene.equations:
        require_within(len(variable.equation), limits.operations, "operations in one expression")


def check_timing(duration: float, fps: float, substeps: int, limits: Limits) -> None:
    if not (0 < duration < math.inf and 0 < fps < math.inf and isinstance(substeps, int) and substeps > 0):
        raise InputError(f"duration, fps and substeps must be above zero, not {duration}, {fps} and {substeps}")
    frames = duration * fps
    require_within(frames, limits.frames, "frames")
    require_within(substeps, limits.substeps, "substeps")
    if abs(frames - round(frames)) > _ROUNDING or round(frames) == 0:
        raise InputError(f"{duration} s is not a whole number of frames at {fps:g} frames a second")


def check_name(name: str) -> None:
    # Python's parser normalises names, so an arm could never spell one that is not normalised.
    spellable = isinstance(name, str) and unicodedata.is_normalized("NFKC", name)
    if not spellable or not all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split(".")):
        raise InputError(f"{name!r} cannot be a name; use letters, digits and underscores, as in Python")


def _check_names(scene: Scene) -> None:
    names = [variable.name for variable in scene.equations]
    names += [body.name for body in scene.bodies]
    names += [joint.name for joint in scene.joints]
    for name in (*names, *scene.cameras):
        check_name(name)
    names += scene.state
    if len(set(names)) < len(names):
        raise InputError("the scene gives one name to two things")


def _check_joints(scene: Scene) -> None:
    parent_of = {joint.child: joint.parent for joint in scene.joints}
    has_one_joint_each = len(parent_of) == len(scene.joints)
    for joint in scene.joints:
        if not all(0 <= end < len(scene.bodies) for end in joint.ends):
            raise InputError(f"joint {joint.name} joins bodies that the scene does not have")
        # Only a loop can keep a climb of as many steps as there are joints from reaching the world.
        ancestor = joint.parent
        for _ in scene.joints:
            ancestor = parent_of.get(ancestor, NO_PARENT)
        if scene.bodies[joint.child].fixed or ancestor != NO_PARENT or not has_one_joint_each:
            raise InputError(f"at joint {joint.name}: joints must form trees of movable bodies, without loops")


def _check_bodies(scene: Scene) -> None:
    for body in scene.bodies:
        size = scene.variables.get(f"{body.name}.size")
        if size and size.equation and size.width != SIZE_WIDTHS.get(body.kind):
            raise InputError(f"{size.name} does not suit a {body.kind}")
        if not _is_sound_body(body):
            raise InputError(f"body {body.name} is malformed")


def _is_sound_body(body: Solid) -> bool:
    if body.kind == "plane" and not body.fixed:
        return False
    if body.kind != "compound":
        return not body.parts
    if not body.parts or len(body.inertia) != 3 or not np.isfinite(body.inertia).all():
        return False
    least_moment = np.linalg.eigvalsh(body.inertia)[0]
    return bool(least_moment > 0) and all(map(_is_sound_part, body.parts))


def _is_sound_part(part: Part) -> bool:
    is_unit_quaternion = abs(math.hypot(*part.orientation) - 1) < _ROUNDING
    if not is_unit_quaternion or not np.isfinite([*part.size, *part.position]).all():
        return False
    if part.kind != "mesh":
        lengths = part.size[: max(SIZE_WIDTHS[part.kind], 1)]
        return part.mesh is None and not part.pieces and min(lengths) > 0
    return part.mesh is not None and all(map(_is_sound_surface, (part.mesh, *part.pieces)))


def _is_sound_surface(surface: Triangles) -> bool:
    vertices = surface.vertices
    faces = surface.faces
    if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or len(faces) == 0:
        return False
    return bool(np.isfinite(vertices).all() and faces.min() >= 0 and faces.max() < len(vertices))


def _check_properties(scene: Scene) -> None:
    """Check that everything has its properties, and that no other variable claims to be one."""
    expected = owned_properties(scene)
    for load in scene.loads:
        expected[load.variable] = "joint.torque" if load.kind == "joint" else f"body.{load.kind}"
        if load.point:
            expected[load.point] = "force.point"
        owners = scene.joints if load.kind == "joint" else scene.bodies
        if abs(load.sign) != 1 or not 0 <= load.index < len(owners):
            raise InputError(f"{load.variable} acts on something that the scene does not have")
    for name, kind in expected.items():
        if name not in scene.variables or scene.variables[name].kind != kind:
            raise InputError(f"the scene lacks the property {name}")
    for variable in scene.equations:
        if variable.kind and variable.spec is None:
            raise InputError(
                f"{variable.name} is a {variable.kind!r}, which this release does not know; upgrade butfor"
            )
        if variable.spec:
            has_owner = variable.name in expected or variable.role == Role.TERM
            has_its_width = not variable.equation or variable.spec.width in (None, variable.width)
            if not has_owner or not has_its_width:
                raise InputError(f"{variable.name} cannot be a {variable.kind!r}")


def _check_equations(scene: Scene) -> None:
    # Finding the scene's draws asks about every operation, so all must be known first.
    for variable in scene.equations:
        for node in variable.equation:
            if node.op not in TRAITS:
                raise _malformed(variable, node)

    earlier_widths: dict[str, int] = {}
    for variable in scene.equations:
        if not variable.equation:
            raise InputError(f"the equation of {variable.name} is empty")
        for index, node in enumerate(variable.equation):
            follows_arguments = all(0 <= argument < index for argument in node.args)
            if not follows_arguments or not _is_well_formed(node, variable.equation, scene, earlier_widths):
                raise _malformed(variable, node)
        earlier_widths[variable.name] = variable.width


def _malformed(variable: Variable, node: Node) -> InputError:
    return InputError(f"the equation of {variable.name} has a malformed operation {node.op!r}")


def _is_well_formed(node: Node, program: Program, scene: Scene, earlier_widths: dict[str, int]) -> bool:
    """Return whether a node has the arguments and the width that its operation calls for."""
    if not 0 <= node.width <= FORMAT_LIMITS.vector:
        return False
    if node.is_leaf:
        return not node.args and _is_well_formed_leaf(node, scene, earlier_widths)
    argument_widths = [program[index].width for index in node.args]
    if node.is_pure:
        return OPERATORS[node.op].width(argument_widths) == node.width
    match node.op:
        case "item":
            takes_one = len(argument_widths) == 1 and len(node.value) == 1
            return takes_one and node.width == 0 and node.value[0] in range(argument_widths[0])
        case "window":
            return argument_widths == [0, 0] and node.width == 0
        case "call":
            return bool(argument_widths)
        case _:  # The reductions, `each_frame` and `previous`.
            return argument_widths == [node.width]


def _is_well_formed_leaf(node: Node, scene: Scene, earlier_widths: dict[str, int]) -> bool:
    if node.draws:
        owner, _, _ = node.name.partition("#")
        check_name(owner)
        # A draw's name is the name of a stored array.
        return "/" not in node.name and scene.noise[node.name] == node
    match node.op:
        case "constant":
            return len(node.value) == max(node.width, 1)
        case "time":
            return node.width == 0
        case "variable":
            return earlier_widths.get(node.name) == node.width
        case "state":
            field = scene.state.get(node.name)
            if field is None or field.width != node.width:
                return False
            initial = f"{field.owner}.initial_{field.field}"
            if initial not in scene.variables:
                # A fixed body has no initial velocities, and its velocities read as zero.
                initial = f"{field.owner}.initial_orientation"
            return initial in earlier_widths
        case "touching":
            names = node.touching_bodies
            return node.width == 0 and len(names) == 2 and len(scene.body_index.keys() & names) == 2
        case _:
            return False


def _check_history(variable: Variable, scene: Scene) -> None:
    """Check what a variable reads of the past, which may be written after it, and that no property reads the future."""
    for node in variable.equation:
        if node.op == "previous":
            problem = _problem_with_previous(node, scene)
            if problem:
                raise InputError(f"{variable.name} reads previous({node.name!r}), but {problem}")
    if scene.rates[variable.name] == Rate.OUTCOME and variable.spec:
        raise InputError(f"{variable.name} cannot depend on an outcome")


def _problem_with_previous(node: Node, scene: Scene) -> str | None:
    source = scene.variables.get(node.name) or scene.state.get(node.name)
    if source is None:
        return f"there is no such variable; {suggest(node.name, [*scene.variables, *scene.state])}"
    if source.width != node.width:
        return f"it is {shape_words(source.width)}, so initial= must be that too"
    if scene.rates.get(node.name) == Rate.OUTCOME:
        return "it is an outcome, which is known only when the rollout ends"
    return None
