"""The audit's Python side: it owns the worlds' accounts, and follows each call to the engine."""

from collections.abc import Callable

import numpy as np

from butfor.arrays import Floats, Indices
from butfor.model.failures import NO_CULPRIT, Failure
from butfor.model.scene import Scene
from butfor.model.world import STATE
from butfor.sim.audit import passes
from butfor.sim.audit.blame import culprits
from butfor.sim.audit.description import SceneFacts, describe_compounds, primitive_shapes
from butfor.sim.audit.tables import BodyAccount, Feedback, JointAccount, Ledger, System, SystemFrame
from butfor.sim.engines.protocol import Engine, Parameters
from butfor.sim.engines.records import table_of

_POSE = slice(STATE["position"].start, STATE["orientation"].stop)


class AuditedEngine:
    """An engine whose worlds are audited. It has the calls of `Engine` that change a world, and keeps their promises.

    The engine must report contacts, and they must be cleared before each frame. Every call of `advance` names all the
    running worlds, and takes a single step if any has a torque on a body.
    """

    def __init__(self, engine: Engine, scene: Scene) -> None:
        self.engine = engine
        self._scene = scene
        count, body_count, _ = engine.state.shape
        facts = self._facts = SceneFacts(scene)
        self._blank = table_of(BodyAccount, body_count)
        """The accounts with which a world starts."""
        self._blank["system"] = np.arange(body_count)
        describe_compounds(self._blank, scene.bodies)

        self._bodies = table_of(BodyAccount, count, body_count)
        self._joints = table_of(JointAccount, count, len(scene.joints))
        self._failure = np.zeros(count, np.uint8)
        self._failed_body = np.zeros(count, np.int32)
        own_arrays = {
            "all_bodies": self._bodies,
            "all_joints": self._joints,
            "all_systems": table_of(System, count, body_count),
            "all_separations": np.zeros((count, len(facts.springs), 3)),
            "all_feedback": table_of(Feedback, count, facts.feedback_count),
            "failure": self._failure,
            "failed_body": self._failed_body,
        }
        # NumPy copies records field by field, which is many times slower than copying their bytes.
        self._world_bytes = {
            name: array.reshape(count, -1).view(np.uint8) for name, array in own_arrays.items() if array.size
        }

        self._ledger = table_of(Ledger, 1)
        self._address: int = self._ledger.ctypes.data
        self._kept: dict[str, np.ndarray] = {}
        self._substep = 0
        self._ledger["step"] = scene.world.step
        self._ledger["substeps"] = scene.substeps
        self._ledger["body_count"] = body_count
        self._ledger["joint_count"] = len(scene.joints)
        self._ledger["spring_count"] = len(facts.springs)
        self._ledger["feedback_count"] = facts.feedback_count
        self._point_to(
            body_facts=facts.bodies,
            joint_facts=facts.joints,
            spring_facts=facts.springs,
            sums=table_of(SystemFrame, body_count + 1),
            all_state=engine.state,
            all_joint_state=engine.joint_state,
            all_touched=engine.touched,
            all_impulse=engine.impulse,
            all_overlap=engine.overlap,
            all_motor_work=engine.motor_work,
            **own_arrays,
        )

    @property
    def failure(self) -> np.ndarray:
        """[N]: each world's first `Failure`, whether the engine or the audit has found it."""
        return np.where(self.engine.failure != 0, self.engine.failure, self._failure)

    def failed_bodies(self, worlds: Indices) -> np.ndarray:
        """Return the body [n] that each of these failed worlds' failure is laid to, or `NO_CULPRIT`."""
        by_engine = self.engine.failure[worlds] != Failure.NONE
        bodies = np.where(by_engine, NO_CULPRIT, self._failed_body[worlds])
        if by_engine.any() and self._scene.bodies:
            failed = worlds[by_engine]
            bodies[by_engine] = culprits(
                self.engine, failed, self._bodies[failed], self._facts.bodies, self._scene.world
            )
        return bodies

    def watch_springs(self, settings: Floats) -> None:
        """Read the springs' `settings`, which are indexed by world and updated in place, from now on."""
        self._point_to(all_spring_settings=settings)

    def start(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        self.engine.start(worlds, parameters, state, joint_state)
        self._substep = 0
        for name, rows in self._world_bytes.items():
            rows[worlds] = self._blank.view(np.uint8) if name == "all_bodies" else 0
        self._take_parameters(worlds, parameters)
        self._run(passes.after_edit, worlds)

    def fork(self, sources: Indices, worlds: Indices) -> None:
        self.engine.fork(sources, worlds)
        for rows in self._world_bytes.values():
            rows[worlds] = rows[sources]

    def change(self, worlds: Indices, parameters: Parameters, state: Floats, joint_state: Floats) -> None:
        if self._substep:
            self._run(passes.after_steps, worlds)
        bodies = self._bodies
        poses = self.engine.state[worlds, :, _POSE]
        reach = bodies["reach"][worlds]
        present = bodies["present"][worlds]

        self.engine.change(worlds, parameters, state, joint_state)
        self._take_parameters(worlds, parameters)
        edited = (poses != self.engine.state[worlds, :, _POSE]).any(axis=2)
        bodies["edited"][worlds] |= edited | (reach != bodies["reach"][worlds]) | (present != bodies["present"][worlds])
        self._run(passes.after_edit, worlds)

    def advance(self, worlds: Indices, steps: int, loads: Floats, joint_loads: Floats) -> None:
        self._point_to(all_loads=loads, all_joint_loads=joint_loads)
        self._run(passes.before_steps, worlds)
        self.engine.advance(worlds, steps, loads, joint_loads)
        self._substep = (self._substep + steps) % self._scene.substeps
        if not self._substep:
            self._run(passes.after_steps, worlds)

    def _take_parameters(self, worlds: Indices, parameters: Parameters) -> None:
        for name, values in parameters.items():
            if name == "gravity":
                self._bodies[name][worlds] = values[:, np.newaxis]
            elif name == "size":
                for bodies, fields in primitive_shapes(self._scene.bodies, values):
                    for field, field_values in fields.items():
                        self._bodies[field][worlds[:, np.newaxis], bodies] = field_values
            elif name in BodyAccount.__annotations__:
                self._bodies[name][worlds] = values
            elif name in JointAccount.__annotations__:
                self._joints[name][worlds] = values

    def _point_to(self, **arrays: np.ndarray) -> None:
        """Put arrays' addresses in the ledger's fields of these names, and keep the arrays alive."""
        for name, array in arrays.items():
            if self._kept.get(name) is not array:
                assert array.flags.c_contiguous
                self._kept[name] = array
                self._ledger[name] = array.ctypes.data

    def _run(self, audit_pass: Callable[[int], None], worlds: Indices) -> None:
        self._point_to(call_worlds=worlds)
        self._ledger["call_count"] = len(worlds)
        self._ledger["substep"] = self._substep
        audit_pass(self._address)
