"""What a scene, and a world's parameters, put in the audit's records."""

import math
from collections.abc import Iterable

import numpy as np

from butfor.arrays import Floats
from butfor.compiled.vectors import IDENTITY
from butfor.model.expressions.programs import Rate, needed, rates
from butfor.model.geometry import part_half_size, part_reach, primitive_half_size, primitive_moments
from butfor.model.scene import Load, Scene
from butfor.model.world import SIZE_WIDTHS, Solid
from butfor.sim.audit.tables import BodyFacts, JointFacts, SpringFacts
from butfor.sim.engines.inertia import principal_axes
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.records import Table, table_of

_CLOCKS = {"time", "window"}

_INNER_BOX = {
    "box": (1.0, 1.0, 1.0),
    "sphere": (1 / math.sqrt(3),) * 3,
    "cylinder": (1 / math.sqrt(2), 1 / math.sqrt(2), 1.0),
    "capsule": (1 / math.sqrt(3),) * 3,
}
"""The lengths of a box inside each primitive, as shares of those of the box around it."""


class SceneFacts:
    """The `bodies`, `joints` and `springs` tables of a scene, and how many `Feedback` records each world needs."""

    def __init__(self, scene: Scene) -> None:
        self.feedback_count = 0
        self._scene = scene
        self._operations = _step_operations(scene)
        self.bodies = self._describe_bodies()
        self.joints = self._describe_joints()
        ends = spring_ends(scene).values()
        self.springs = table_of(SpringFacts, len(ends))
        self.springs["first"] = [first for first, _ in ends]
        self.springs["second"] = [second for _, second in ends]

    def _describe_bodies(self) -> Table:
        table = table_of(BodyFacts, len(self._scene.bodies))
        table["principal_axes"] = IDENTITY
        for index, (facts, solid) in enumerate(zip(table, self._scene.bodies, strict=True)):
            facts["fixed"] = solid.fixed
            facts["is_round"] = solid.kind == "sphere"
            facts["is_convex"] = solid.kind != "compound" or _is_one_hull(solid)
            if solid.kind == "compound" and not solid.fixed:
                _, facts["principal_axes"] = principal_axes(solid.inertia)
            operations = self._read_by(
                load for load in self._scene.loads if load.kind != "joint" and load.index == index
            )
            facts["follows_clock"] = bool(operations & _CLOCKS)
            if "state" in operations and not solid.fixed:
                facts["follows_state"] = True
                facts["first_feedback"] = self.feedback_count
                self.feedback_count += 2
        return table

    def _describe_joints(self) -> Table:
        table = table_of(JointFacts, len(self._scene.joints))
        for index, (facts, joint) in enumerate(zip(table, self._scene.joints, strict=True)):
            facts["parent"] = joint.parent
            facts["child"] = joint.child
            facts["is_hinge"] = joint.kind == "hinge"
            loads = (load for load in self._scene.loads if load.kind == "joint" and load.index == index)
            if "state" in self._read_by(loads):
                facts["follows_state"] = True
                facts["feedback"] = self.feedback_count
                self.feedback_count += 1
        return table

    def _read_by(self, loads: Iterable[Load]) -> set[str]:
        """Return the operations on which some loads depend from step to step."""
        operations: set[str] = set()
        for load in loads:
            operations |= self._operations[load.variable]
            if load.point:
                # Its torque follows the body's orientation.
                operations |= {"state", *self._operations[load.point]}
        return operations


def spring_ends(scene: Scene) -> dict[str, tuple[int, int]]:
    """Return, by each spring's name, a movable body at one end, and the body at the other or `NO_BODY`."""
    bodies: dict[str, list[int]] = {}
    for load in scene.loads:
        stiffness = scene.variables.get(f"{load.variable}.stiffness")
        if stiffness and stiffness.kind == "spring.stiffness":
            bodies.setdefault(load.variable, []).append(load.index)
    ends = {}
    for name, indices in bodies.items():
        first, *others = sorted(indices, key=lambda index: scene.bodies[index].fixed)
        ends[name] = (first, others[0] if others else NO_BODY)
    return ends


def describe_compounds(accounts: Table, solids: Iterable[Solid]) -> None:
    """Write the shapes of the movable compounds into one world's `BodyAccount` records [B]."""
    for account, solid in zip(accounts, solids, strict=True):
        if solid.kind != "compound" or solid.fixed:
            continue
        account["unit_moments"], _ = principal_axes(solid.inertia)
        parts = [part for part in solid.parts if part.collides]
        # The least radius of gyration stands in for the extent of a body of many thin parts.
        gyration = math.sqrt(max(account["unit_moments"].min(), 0))
        account["thickness"] = 2 * max([gyration, *(min(part_half_size(part)) for part in parts)])
        account["reach"] = max(map(part_reach, parts), default=0.0)


def primitive_shapes(solids: Iterable[Solid], size: Floats) -> Iterable[tuple[list[int], dict[str, Floats]]]:
    """Yield the b bodies of each kind of primitive, with the fields [n, b, ...] that follow from `size` [n, B, 3]."""
    by_kind: dict[str, list[int]] = {}
    for index, solid in enumerate(solids):
        if solid.kind in SIZE_WIDTHS:
            by_kind.setdefault(solid.kind, []).append(index)
    for kind, bodies in by_kind.items():
        lengths = list(np.moveaxis(size[:, bodies], -1, 0))
        x, y, z = primitive_half_size(kind, lengths)
        fields = {
            "unit_moments": np.stack(primitive_moments(kind, lengths), axis=-1),
            "thickness": 2 * np.minimum(np.minimum(x, y), z),
            "reach": np.sqrt(x * x + y * y + z * z),
            "inner_box": np.stack([x, y, z], axis=-1) * _INNER_BOX[kind],
        }
        yield bodies, fields


def _is_one_hull(solid: Solid) -> bool:
    """Return whether a compound is one convex part that lies about its centre of mass, as a robot's link may not."""
    parts = solid.collision_parts
    if len(parts) != 1:
        return False
    (part,) = parts
    centre = np.zeros(3) if part.mesh is None else part.mesh.vertices.mean(axis=0)
    return math.hypot(*part.position) + math.hypot(*centre) < min(part_half_size(part)) / 2


def _step_operations(scene: Scene) -> dict[str, set[str]]:
    """Return, for each variable, the operations that are done again at each step to evaluate it and its parents."""
    found: dict[str, set[str]] = {}
    for variable in scene.equations:
        operations = found[variable.name] = set()
        if scene.rates[variable.name] != Rate.STEP:
            continue
        is_stepping = [rate == Rate.STEP for rate in rates(variable.equation, scene.rates.__getitem__)]
        for slot in needed(variable.equation, is_stepping.__getitem__):
            node = variable.equation[slot]
            operations |= found[node.name] if node.op == "variable" else {node.op}
    return found
