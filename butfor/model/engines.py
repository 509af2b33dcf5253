"""The one registry of physics engines, and what each can do. It imports none, so that reading a dataset need not."""

from collections.abc import Collection
from dataclasses import dataclass

from butfor.errors import InputError, suggest
from butfor.model.properties import ENGINE_ROLES
from butfor.model.scene import Scene


@dataclass(frozen=True, kw_only=True)
class EngineSpec:
    """What is known of an engine without importing it.

    Attributes:
        name: What recipes, `--engine` and manifests call it. It is stored, so it never changes.
        module: The module that holds its class.
        class_name: That class, which follows `butfor.sim.engines.protocol.Engine`.
        extra: The extra that installs its library, or None if butfor always has that.
        second_opinion: The name of the engine against which `butfor trust` checks its results.
        shapes: The kinds of body, and of a compound's parts, that it collides.
        joints: The kinds of joint that it has.
        properties: The keys of `PROPERTIES` that it honours. Any other that an engine reads must keep its default.
        has_locks: Whether it takes the protocol's `locked_axes` and `locked`, with which held state carries any load.
    """

    name: str
    module: str
    class_name: str
    extra: str | None
    second_opinion: str
    shapes: frozenset[str]
    joints: frozenset[str]
    properties: frozenset[str]
    has_locks: bool = False


_RIGID_SHAPES = frozenset({"sphere", "box", "cylinder", "capsule", "plane", "compound", "mesh"})
_TREE_JOINTS = frozenset({"hinge", "slider", "fixed"})

# Listed and not derived, so that no engine claims a new row of the table before it uses it.
_RIGID_PROPERTIES = frozenset({
    "world.gravity",
    "body.present", "body.size", "body.mass", "body.friction", "body.restitution", "body.force", "body.torque",
    "body.initial_position", "body.initial_orientation", "body.initial_velocity", "body.initial_angular_velocity",
    "joint.attached", "joint.anchor", "joint.axis", "joint.initial_angle", "joint.initial_velocity", "joint.torque",
    "joint.lower", "joint.upper", "joint.target", "joint.stiffness", "joint.speed", "joint.damping", "joint.strength",
})  # fmt: skip

_SPECS = (
    EngineSpec(
        name="mujoco",
        module="butfor.sim.engines.mujoco.engine",
        class_name="MujocoEngine",
        extra=None,
        second_opinion="pybullet",
        has_locks=True,
        shapes=_RIGID_SHAPES,
        joints=_TREE_JOINTS,
        properties=_RIGID_PROPERTIES,
    ),
    EngineSpec(
        name="pybullet",
        module="butfor.sim.engines.pybullet.engine",
        class_name="PybulletEngine",
        extra="pybullet",
        second_opinion="mujoco",
        shapes=_RIGID_SHAPES,
        joints=_TREE_JOINTS,
        properties=_RIGID_PROPERTIES,
    ),
)

ENGINES = {spec.name: spec for spec in _SPECS}
DEFAULT_ENGINE = "mujoco"


def engine_spec(name: str) -> EngineSpec:
    """Return the engine of this name. A dataset of a later release can name one that is refused here."""
    if name not in ENGINES:
        raise InputError(f"this release of butfor has no engine {name!r}; {suggest(name, ENGINES)}")
    return ENGINES[name]


def require_capable(engine: str, scene: Scene, targets: Collection[str] = ()) -> None:
    """Refuse a scene that needs what an engine cannot do. `targets` names the variables that arms set."""
    lacking = _first_lacking(engine_spec(engine), scene, targets)
    if lacking is None:
        return
    capable = [name for name, spec in ENGINES.items() if _first_lacking(spec, scene, targets) is None]
    advice = f"use --engine {' or '.join(capable)}" if capable else "no engine can run this scene as it is"
    raise InputError(f"the {engine} engine cannot simulate {lacking}; {advice}")


def _first_lacking(spec: EngineSpec, scene: Scene, targets: Collection[str]) -> str | None:
    """Describe the first thing in a scene that an engine cannot do, if there is one."""
    for body in scene.bodies:
        for shape in (body.kind, *(part.kind for part in body.parts if part.collides)):
            if shape not in spec.shapes:
                return f"a {shape} shape, which body {body.name} has"
    for joint in scene.joints:
        if joint.kind not in spec.joints:
            return f"a {joint.kind} joint, which {joint.name} is"
    for variable in scene.equations:
        ignored = variable.role in ENGINE_ROLES and variable.kind not in spec.properties
        if ignored and (variable.name in targets or not variable.is_default):
            return f"{variable.name} at any value but its default"
    return None
