"""A finished scene: equations, bodies and joints as plain data."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from butfor.model.expressions.programs import Node, Program, Rate, rates
from butfor.model.properties import PROPERTIES, TRUTH, Property, Role
from butfor.model.world import JOINT_STATE, STATE, STATE_WIDTH, Joint, Part, Solid, Triangles, World

_DIGEST_LENGTH = 32


@dataclass(frozen=True)
class Variable:
    """One structural equation.

    Attributes:
        kind: A key of `PROPERTIES`, or empty for the author's own variables.
        hidden: Whether it is marked so, or follows from such variables alone; see `visibility.withheld`.
        implied: Whether it is a property at its default that the stored scene leaves out; see `defaults`.
        observed: Whether it is marked as visible, whatever it gives away.
    """

    name: str
    equation: Program
    kind: str = ""
    hidden: bool = False
    implied: bool = False
    observed: bool = False

    @property
    def width(self) -> int:
        """0 for a number, and n for a vector of n."""
        return self.equation[-1].width

    @property
    def spec(self) -> Property | None:
        """Its row of the property table, if it is a property."""
        return PROPERTIES.get(self.kind)

    @property
    def role(self) -> Role | None:
        return self.spec.role if self.spec else None

    @property
    def is_default(self) -> bool:
        """Whether it is a property whose equation is the table's default."""
        return self.spec is not None and self.equation == self.spec.default_equation

    @property
    def is_declared_load(self) -> bool:
        """Whether it is a `Force`, `Torque` or `Spring`, and not the load that every body and joint has."""
        return self.role == Role.LOAD and "." not in self.name


@dataclass(frozen=True)
class Load:
    """Where a force or torque variable acts. A spring is two loads of opposite `sign`.

    Attributes:
        index: That of a body, or for the kind "joint" that of a joint.
        point: The variable that gives a force's point of action, or empty for the centre of mass.
    """

    variable: str
    kind: Literal["force", "torque", "joint"]
    index: int
    sign: int = 1
    point: str = ""


@dataclass(frozen=True)
class StateField:
    """A named piece of moving state, such as the `field` "position" of the body `owner`, which has this `index`."""

    owner: str
    field: str
    index: int
    of_joint: bool = False

    @property
    def width(self) -> int:
        """0 for a number, and n for a vector of n."""
        if self.of_joint:
            return 0
        columns = STATE[self.field]
        return int(columns.stop - columns.start)

    @property
    def array(self) -> str:
        """The name of the rollout's array that stores it."""
        return f"joint_{self.field}" if self.of_joint else self.field

    @property
    def column(self) -> int:
        """Its first column in a flat row of all the bodies' state, or of all the joints'."""
        if self.of_joint:
            return self.index * len(JOINT_STATE) + JOINT_STATE[self.field]
        return int(self.index * STATE_WIDTH + STATE[self.field].start)


def body_fields(body: Solid, index: int) -> dict[str, StateField]:
    return {f"{body.name}.{name}": StateField(body.name, name, index) for name in STATE}


def joint_fields(joint: Joint, index: int) -> dict[str, StateField]:
    if joint.kind == "fixed":
        return {}
    return {f"{joint.name}.{name}": StateField(joint.name, name, index, of_joint=True) for name in JOINT_STATE}


@dataclass(frozen=True)
class Scene:
    """A structural causal model over rigid bodies.

    Attributes:
        duration: The seconds that a rollout lasts.
        fps: Stored frames a second.
        substeps: Physics steps a frame.
        equations: Every variable, in an order in which they can be evaluated.
        default_arms: The arms of a recipe that names none.
        options: The options with which the scene's function was called, as plain data.
        functions: What `call` nodes name. It is never stored, so it is empty in a scene read from a dataset.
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
        """What engines and the renderer know of the scene."""
        return World(self.bodies, self.joints, step=1 / (self.fps * self.substeps), substeps=self.substeps)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The equations by name."""
        return {variable.name: variable for variable in self.equations}

    @cached_property
    def stored_equations(self) -> tuple[Variable, ...]:
        """The equations that are not implied. Whatever identifies a dataset, such as its probe, rests on these."""
        return tuple(variable for variable in self.equations if not variable.implied)

    @cached_property
    def state(self) -> dict[str, StateField]:
        """The moving state of every body and joint, by names such as "crate.position"."""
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
        """Return the graph's node for a name: a variable is its own, and state belongs to its body or joint."""
        return self.state[name].owner if name in self.state else name

    @cached_property
    def switches(self) -> dict[str, tuple[str, ...]]:
        """For each piece of state and each load, the yes-or-no variables that must all be yes for it to exist."""
        of_bodies: list[tuple[str, ...]] = [(f"{body.name}.present",) for body in self.bodies]
        of_joints = []
        for joint in self.joints:
            presences = (f"{self.bodies[end].name}.present" for end in reversed(joint.ends))
            of_joints.append((f"{joint.name}.attached", *presences))

        switches = {}
        for name, state in self.state.items():
            owners = of_joints if state.of_joint else of_bodies
            switches[name] = owners[state.index]
        for load in self.loads:
            owners = of_joints if load.kind == "joint" else of_bodies
            switches[load.variable] = switches.get(load.variable, ()) + owners[load.index]
        return switches

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """How often each variable can change when nothing intervenes."""
        found: dict[str, Rate] = {}
        for variable in self.equations:
            rate = rates(variable.equation, found.__getitem__)[-1]
            # A load goes on and off with what it acts on, even if its own equation is constant.
            switches = self.switches.get(variable.name, ())
            if any(found.get(switch, Rate.EPISODE) != Rate.EPISODE for switch in switches):
                rate = max(rate, Rate.FRAME)
            found[variable.name] = rate
        return found

    def rate_of(self, program: Program) -> Rate:
        """Return how often an expression in the scene's names can change."""
        return rates(program, self.rates.__getitem__)[-1]

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        """The variables that are known only when a rollout ends."""
        return tuple(name for name, rate in self.rates.items() if rate == Rate.OUTCOME)

    @cached_property
    def noise(self) -> dict[str, Node]:
        """Every draw, by name."""
        return {node.name: node for variable in self.equations for node in variable.equation if node.draws}

    @cached_property
    def logical(self) -> frozenset[str]:
        """The variables that are yes or no."""
        names: set[str] = set()
        for variable in self.equations:
            node = variable.equation[-1]
            while node.traits.keeps_logical:
                node = variable.equation[node.args[0]]
            copies_logical = node.reads_variable and node.name in names
            is_switch = variable.spec is not None and variable.spec.range is TRUTH
            if node.traits.logical or copies_logical or is_switch:
                names.add(variable.name)
        return frozenset(names)

    @cached_property
    def meshes(self) -> dict[str, Triangles]:
        """The surfaces that bodies use, by digest."""
        parts = (part for body in self.bodies for part in body.parts)
        return {mesh_digest(mesh): mesh for part in parts if part.mesh for mesh in (part.mesh, *part.pieces)}

    def with_pieces_of(self, other: "Scene") -> "Scene":
        """Return this scene with the convex pieces that another has for the same meshes at the same tolerance."""

        def key(part: Part) -> tuple[str, float] | None:
            return (mesh_digest(part.mesh), part.tolerance) if part.mesh and part.pieces else None

        theirs = {key(part): part.pieces for body in other.bodies for part in body.parts}
        bodies = []
        for body in self.bodies:
            parts = tuple(replace(part, pieces=theirs.get(key(part), part.pieces)) for part in body.parts)
            bodies.append(replace(body, parts=parts))
        return replace(self, bodies=tuple(bodies))


def mesh_digest(mesh: Triangles) -> str:
    """Return a name that depends on a surface's numbers alone."""
    numbers = mesh.vertices.astype("<f8").tobytes() + mesh.faces.astype("<i8").tobytes()
    return hashlib.sha256(numbers).hexdigest()[:_DIGEST_LENGTH]
