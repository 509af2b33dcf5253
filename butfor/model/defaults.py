"""How the property table grows without changing any dataset.

A stored scene may lack a property, which is then *implied*: the scene gets it, at its default, as a variable that
engines, the renderer and arms see like any other. An implied variable is left out of the stored scene, and so out of
the fingerprint, and no array holds it unless an arm uses it.

A new scene implies every unused default too, except those in `ALWAYS_STORED`. So a new row of the table changes nothing
that a command writes until a scene uses it, and the command still resumes the dataset that it began before.
"""

from dataclasses import replace

from butfor.model.properties import PROPERTIES, body_properties, joint_properties, properties_of
from butfor.model.scene import Scene, Variable

ALWAYS_STORED = frozenset({
    "world.gravity",
    "body.present", "body.mass", "body.friction", "body.restitution", "body.color", "body.force", "body.torque",
    "body.initial_position", "body.initial_orientation", "body.initial_velocity", "body.initial_angular_velocity",
    "joint.attached", "joint.initial_angle", "joint.initial_velocity", "joint.torque",
    "joint.lower", "joint.upper", "joint.target", "joint.stiffness", "joint.speed", "joint.damping", "joint.strength",
    "camera.position", "camera.look_at", "camera.field_of_view",
    "light.direction", "light.color", "light.ambient",
})  # fmt: skip
"""The properties that format 1 stores even at their defaults. A new property never joins them."""


def owned_properties(scene: Scene) -> dict[str, str]:
    """Return the name and the kind of every property of a scene's world, bodies, joints, cameras and light."""
    kinds = {name: f"world.{name}" for name in properties_of("world") if not _is_authors_name(name, scene)}
    for body in scene.bodies:
        kinds |= {f"{body.name}.{name}": f"body.{name}" for name in body_properties(body)}
    for joint in scene.joints:
        kinds |= {f"{joint.name}.{name}": f"joint.{name}" for name in joint_properties(joint)}
    for camera in scene.cameras:
        kinds |= {f"{camera}.{name}": f"camera.{name}" for name in properties_of("camera")}
    kinds |= {f"light.{name}": f"light.{name}" for name in properties_of("light")}
    return kinds


def with_implied_properties(scene: Scene) -> Scene:
    """Return the scene with each property that it lacks, and that has a default, as an implied variable."""
    implied = []
    for name, kind in owned_properties(scene).items():
        if name not in scene.variables:
            equation = PROPERTIES[kind].default_equation
            if equation is not None:
                implied.append(Variable(name, equation, kind, implied=True))
    return replace(scene, equations=(*implied, *scene.equations)) if implied else scene


def with_unused_defaults_implied(scene: Scene) -> Scene:
    """Return a new scene as it will be read back, with the defaults that need not be stored as implied variables."""
    unused = {
        variable.name
        for variable in scene.equations
        if variable.kind not in ALWAYS_STORED and variable.is_default and not (variable.hidden or variable.observed)
    }
    if unused:
        unused &= owned_properties(scene).keys()
        unused -= {node.name for variable in scene.equations for node in variable.equation if node.reads_variable}
        unused -= {load.variable for load in scene.loads}
    if not unused:
        return scene
    stored = tuple(variable for variable in scene.equations if variable.name not in unused)
    return with_implied_properties(replace(scene, equations=stored))


def _is_authors_name(name: str, scene: Scene) -> bool:
    """Return whether a scene that is older than a property of the world gave that name to something of its own."""
    kind = f"world.{name}"
    if kind in ALWAYS_STORED:
        return False
    if name in scene.variables:
        return scene.variables[name].kind != kind
    return name in scene.body_index or any(joint.name == name for joint in scene.joints)
