"""A finished scene: equations, bodies and joints as plain data."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from butfor.model.expressions.operators import OPERATORS
from butfor.model.expressions.programs import REDUCTIONS, Node, Program, Rate, rates
from butfor.model.properties import PROPERTIES, TRUTH, Property, Role
from butfor.model.world import JOINT_STATE, STATE, STATE_WIDTH, Joint, Solid, Triangles, World


@dataclass(frozen=True)
class Variable:
    """One structural equation. `kind` is a key of `PROPERTIES`, or empty for the author's own variables."""

    name: str
    equation: Program
    kind: str = ""
    hidden: bool = False

    @property
    def width(self) -> int:
        return self.equation[-1].width

    @property
    def spec(self) -> Property | None:
        return PROPERTIES.get(self.kind)

    @property
    def role(self) -> Role | None:
        return self.spec.role if self.spec else None

    @property
    def is_default(self) -> bool:
        """Whether it is a property whose equation is the table's default."""
        return self.spec is not None and self.equation == self.spec.default_equation


@dataclass(frozen=True)
class Load:
    """Where a force or torque variable acts. `index` is a body's, or a joint's for kind "joint".

    `point` names the variable that gives a force's point of action. A spring is two loads of opposite `sign`.
    """

    variable: str
    kind: Literal["force", "torque", "joint"]
    index: int
    sign: int = 1
    point: str = ""


@dataclass(frozen=True)
class StateField:
    """A named piece of moving state: `width` columns from `column` on, in a row of all bodies' or all joints' state."""

    owner: str
    field: str
    index: int
    of_joint: bool = False

    @property
    def width(self) -> int:
        return 0 if self.of_joint else STATE[self.field].stop - STATE[self.field].start

    @property
    def array(self) -> str:
        """The name of the rollout's array that stores it."""
        return f"joint_{self.field}" if self.of_joint else self.field

    @property
    def column(self) -> int:
        if self.of_joint:
            return self.index * len(JOINT_STATE) + JOINT_STATE[self.field]
        return self.index * STATE_WIDTH + STATE[self.field].start


def body_fields(body: Solid, index: int) -> dict[str, StateField]:
    return {f"{body.name}.{name}": StateField(body.name, name, index) for name in STATE}


def joint_fields(joint: Joint, index: int) -> dict[str, StateField]:
    names = () if joint.kind == "fixed" else JOINT_STATE
    return {f"{joint.name}.{name}": StateField(joint.name, name, index, of_joint=True) for name in names}


@dataclass(frozen=True)
class Scene:
    """A structural causal model over rigid bodies. `equations` are in an order in which they can be evaluated.

    `functions` holds what `call` nodes name. It is never stored, so it is empty in a scene read from a dataset.
    """

    name: str
    duration: float
    fps: float
    substeps: int
    equations: tuple[Variable, ...]
    bodies: tuple[Solid, ...] = ()
    joints: tuple[Joint, ...] = ()
    loads: tuple[Load, ...] = ()
    cameras: tuple[str, ...] = ()
    default_arms: tuple[str, ...] = ()
    description: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict, compare=False, repr=False)

    @property
    def frames(self) -> int:
        """T, the number of stored frames, frame 0 included."""
        return round(self.duration * self.fps) + 1

    @cached_property
    def world(self) -> World:
        return World(self.bodies, self.joints, 1 / (self.fps * self.substeps), self.substeps)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.equations}

    @cached_property
    def state(self) -> dict[str, StateField]:
        fields: dict[str, StateField] = {}
        for index, body in enumerate(self.bodies):
            fields |= body_fields(body, index)
        for index, joint in enumerate(self.joints):
            fields |= joint_fields(joint, index)
        return fields

    @cached_property
    def body_index(self) -> dict[str, int]:
        return {body.name: index for index, body in enumerate(self.bodies)}

    def node(self, name: str) -> str:
        """Where a name stands in the graph: a piece of state belongs to its body or joint."""
        return self.state[name].owner if name in self.state else name

    @cached_property
    def switches(self) -> dict[str, tuple[str, ...]]:
        """For each piece of state and each load, the yes-or-no variables that must all be yes for it to exist."""
        of_bodies = [(f"{body.name}.present",) for body in self.bodies]
        of_joints = [
            (f"{joint.name}.attached", *of_bodies[joint.child], *(of_bodies[joint.parent] if joint.parent >= 0 else ()))
            for joint in self.joints
        ]
        found = {name: (of_joints if field.of_joint else of_bodies)[field.index] for name, field in self.state.items()}
        for load in self.loads:
            own = (of_joints if load.kind == "joint" else of_bodies)[load.index]
            found[load.variable] = found.get(load.variable, ()) + own
        return found

    @cached_property
    def rates(self) -> dict[str, Rate]:
        found: dict[str, Rate] = {}
        for variable in self.equations:
            found[variable.name] = rates(variable.equation, found.__getitem__)[-1]
            # A load goes on and off with what it acts on, even if its own equation is constant.
            if any(found.get(switch) for switch in self.switches.get(variable.name, ())):
                found[variable.name] = max(found[variable.name], Rate.FRAME)
        return found

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        return tuple(name for name, rate in self.rates.items() if rate == Rate.OUTCOME)

    @cached_property
    def noise(self) -> dict[str, Node]:
        """Every draw, by name."""
        nodes = (node for variable in self.equations for node in variable.equation)
        return {node.name: node for node in nodes if node.op in ("noise", "frame_noise")}

    @cached_property
    def logical(self) -> frozenset[str]:
        """The variables that are yes or no."""
        names: set[str] = set()
        for variable in self.equations:
            node = variable.equation[-1]
            while node.op in ("each_frame", "item", *REDUCTIONS) and node.op not in ("ever", "first_time"):
                node = variable.equation[node.args[0]]
            if (
                node.op in ("ever", "touching")
                or (node.op in OPERATORS and OPERATORS[node.op].logical)
                or (node.op in ("variable", "previous") and node.name in names)
                or (variable.spec and variable.spec.range is TRUTH)
            ):
                names.add(variable.name)
        return frozenset(names)

    @cached_property
    def meshes(self) -> dict[str, Triangles]:
        """The surfaces that bodies use, by digest."""
        return {mesh_digest(part.mesh): part.mesh for body in self.bodies for part in body.parts if part.mesh}


def mesh_digest(mesh: Triangles) -> str:
    """A name that depends on a surface's numbers alone."""
    return hashlib.sha256(mesh.vertices.astype("<f8").tobytes() + mesh.faces.astype("<i8").tobytes()).hexdigest()[:32]
