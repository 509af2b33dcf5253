"""What must hold of a whole scene, whether an author has just written it or a dataset stored it."""

import keyword
import math
import unicodedata

import numpy as np

from butfor.errors import InputError, suggest
from butfor.model.expressions.operators import OPERATORS, shape_words
from butfor.model.expressions.programs import REDUCTIONS, Node, Program, Rate
from butfor.model.limits import LIMITS, require_within
from butfor.model.properties import PROPERTIES, Role, body_properties, joint_properties
from butfor.model.scene import Scene, Variable
from butfor.model.world import SIZE_WIDTHS, Part, Solid


def check_name(name: str) -> None:
    # Python's parser normalises names, so an arm could never spell one that is not normalised.
    spellable = isinstance(name, str) and unicodedata.is_normalized("NFKC", name)
    if not spellable or not all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split(".")):
        raise InputError(f"{name!r} cannot be a name; use letters, digits and underscores, as in Python")


def check_timing(duration: float, fps: float, substeps: int) -> None:
    if not (0 < duration < math.inf and 0 < fps < math.inf and isinstance(substeps, int) and substeps > 0):
        raise InputError(f"duration, fps and substeps must be above zero, not {duration}, {fps} and {substeps}")
    require_within(duration * fps, LIMITS.frames, "frames")
    require_within(substeps, LIMITS.substeps, "substeps")
    if abs(duration * fps - round(duration * fps)) > 1e-6 or duration * fps < 0.5:
        raise InputError(f"{duration} s is not a whole number of frames at {fps:g} frames a second")


def check_scene(scene: Scene) -> None:
    check_timing(scene.duration, scene.fps, scene.substeps)
    require_within(len(scene.bodies), LIMITS.bodies, "bodies")
    require_within(len(scene.joints), LIMITS.bodies, "joints")
    require_within(len(scene.equations), LIMITS.variables, "variables")
    names = [thing.name for things in (scene.equations, scene.bodies, scene.joints) for thing in things]
    for name in (*names, *scene.cameras):
        check_name(name)
    if len({*names, *scene.state}) < len(names) + len(scene.state):
        raise InputError("the scene gives one name to two things")
    _check_joints(scene)
    _check_properties(scene)
    known: dict[str, int] = {}
    for variable in scene.equations:
        if not variable.equation:
            raise InputError(f"the equation of {variable.name} is empty")
        require_within(len(variable.equation), LIMITS.operations, "operations in one expression")
        for index, node in enumerate(variable.equation):
            if not all(0 <= argument < index for argument in node.args) or not _fits(
                node, variable.equation, scene, known
            ):
                raise InputError(f"the equation of {variable.name} has a malformed operation {node.op!r}")
        known[variable.name] = variable.width
        if variable.spec:
            variable.spec.require_all(variable.name, variable.equation)
    for variable in scene.equations:
        _check_history(variable, scene)


def _properties_of(owner: str) -> list[str]:
    return [kind.partition(".")[2] for kind in PROPERTIES if kind.startswith(f"{owner}.")]


def _check_joints(scene: Scene) -> None:
    parents = {joint.child: joint.parent for joint in scene.joints}
    for joint in scene.joints:
        if not (0 <= joint.child < len(scene.bodies) and -1 <= joint.parent < len(scene.bodies)):
            raise InputError(f"joint {joint.name} joins bodies that the scene does not have")
        ancestor = joint.parent
        for _ in scene.joints:
            ancestor = parents.get(ancestor, -1)
        if scene.bodies[joint.child].fixed or ancestor != -1 or len(parents) < len(scene.joints):
            raise InputError(f"at joint {joint.name}: joints must form trees of movable bodies, without loops")


def _check_properties(scene: Scene) -> None:
    expected = {"gravity": "world.gravity"}
    for body in scene.bodies:
        expected |= {f"{body.name}.{name}": f"body.{name}" for name in body_properties(body)}
        size = scene.variables.get(f"{body.name}.size")
        if size and size.equation and size.width != SIZE_WIDTHS.get(body.kind):
            raise InputError(f"{size.name} does not suit a {body.kind}")
        if not _is_sound(body):
            raise InputError(f"body {body.name} is malformed")
    for joint in scene.joints:
        expected |= {f"{joint.name}.{name}": f"joint.{name}" for name in joint_properties(joint)}
    for camera in scene.cameras:
        expected |= {f"{camera}.{name}": f"camera.{name}" for name in _properties_of("camera")}
    expected |= {f"light.{name}": f"light.{name}" for name in _properties_of("light")}
    for load in scene.loads:
        expected[load.variable] = "joint.torque" if load.kind == "joint" else f"body.{load.kind}"
        if load.point:
            expected[load.point] = "force.point"
        if abs(load.sign) != 1 or not 0 <= load.index < len(scene.joints if load.kind == "joint" else scene.bodies):
            raise InputError(f"{load.variable} acts on something that the scene does not have")
    for name, kind in expected.items():
        if name not in scene.variables or scene.variables[name].kind != kind:
            raise InputError(f"the scene lacks the property {name}")
    for variable in scene.equations:
        unowned = variable.kind and variable.name not in expected and variable.role != Role.TERM
        misshapen = variable.spec and variable.equation and variable.spec.width not in (None, variable.width)
        if unowned or misshapen:
            raise InputError(f"{variable.name} cannot be a {variable.kind!r}")


def _is_sound(body: Solid) -> bool:
    """Engines and the renderer take these numbers into compiled code, which checks nothing."""
    if body.kind != "compound":
        return not body.parts and (body.fixed or body.kind != "plane")
    if not body.parts or len(body.inertia) != 3 or not np.isfinite(body.inertia).all():
        return False
    return bool(np.linalg.eigvalsh(body.inertia)[0] > 0) and all(map(_is_sound_part, body.parts))


def _is_sound_part(part: Part) -> bool:
    if not np.isfinite([*part.size, *part.position]).all() or not abs(math.hypot(*part.orientation) - 1) < 1e-6:
        return False
    if part.kind != "mesh":
        return part.mesh is None and min(part.size[: max(SIZE_WIDTHS[part.kind], 1)]) > 0
    if part.mesh is None:
        return False
    vertices, faces = part.mesh.vertices, part.mesh.faces
    shaped = vertices.shape[1:] == faces.shape[1:] == (3,) and len(faces) > 0
    return bool(shaped and np.isfinite(vertices).all() and 0 <= faces.min() <= faces.max() < len(vertices))


def _fits(node: Node, program: Program, scene: Scene, known: dict[str, int]) -> bool:
    """Whether a node has the arguments and the width that its operation calls for."""
    widths = [program[index].width for index in node.args]
    if not 0 <= node.width <= LIMITS.vector:
        return False
    if node.op in OPERATORS:
        return OPERATORS[node.op].width(widths) == node.width
    if node.op in ("each_frame", "previous", *REDUCTIONS):
        return widths == [node.width]
    match node.op, widths:
        case "constant", []:
            return len(node.value) == max(node.width, 1)
        case "noise" | "frame_noise", []:
            check_name(node.name.partition("#")[0])
            return "/" not in node.name and scene.noise[node.name] == node
        case "variable", []:
            return known.get(node.name) == node.width
        case "state", []:
            field = scene.state.get(node.name)
            if field is None or field.width != node.width:
                return False
            initial = f"{field.owner}.initial_{field.field}"
            # A fixed body has no initial velocities, and its velocities read as zero.
            return (initial if initial in scene.variables else f"{field.owner}.initial_orientation") in known
        case "touching", []:
            bodies = node.name.split(" ")
            return not node.width and len(bodies) == len(set(bodies) & set(scene.body_index)) == 2
        case "item", [width]:
            return not node.width and len(node.value) == 1 and node.value[0] in range(width)
        case ("time", []) | ("window", [0, 0]):
            return not node.width
    return node.op == "call" and bool(widths)


def _check_history(variable: Variable, scene: Scene) -> None:
    for node in variable.equation:
        if node.op != "previous":
            continue
        source = scene.variables.get(node.name) or scene.state.get(node.name)
        problem = ""
        if source is None:
            problem = f"there is no such variable; {suggest(node.name, [*scene.variables, *scene.state])}"
        elif source.width != node.width:
            problem = f"it is {shape_words(source.width)}, so initial= must be that too"
        elif scene.rates.get(node.name) == Rate.OUTCOME:
            problem = "it is an outcome, which is known only when the rollout ends"
        if problem:
            raise InputError(f"{variable.name} reads previous({node.name!r}), but {problem}")
    if scene.rates[variable.name] == Rate.OUTCOME and variable.spec:
        raise InputError(f"{variable.name} cannot depend on an outcome")
