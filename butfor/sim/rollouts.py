"""The rollout loop: N rollouts in lockstep, a frame at a time.

One frame runs in this order.

`propose` works out what the frame's interventions ask for. After frame 0 it leaves the engine alone, so it can be done
again if the schedule changes.

1. The interventions that stop at this frame end.
2. Those that follow the observational rollout take its present value.
3. Those that start at this frame latch their values, all from the frame as it stands now, and then begin together.
4. At frame 0, the worlds are built from the equations' values.
5. Interventions on state edit a copy of the state.

`commit` makes that the frame.

6. The equations are evaluated on the edited state.
7. Rollouts with a bad value fail. The engine gets the others' new parameters and edited state.
8. The outcomes take in the frame. Everything now stands as a dataset stores it.

`advance` goes to the next frame. For each physics step:

9. The loads are summed, what is held is locked or given its hold force, and the engine steps. After a frame's last
   step, the audit judges it.
10. Interventions that follow the observational rollout take its new value.
11. Held state is put back, and the locks or the hold forces learn from the correction.
12. The equations that loads depend on are evaluated for the next step.

If no load changes within the frame, no body has a torque and nothing is held, the engine takes the frame in one call.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.model.engines import engine_spec
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Node, Rate
from butfor.model.scene import Variable
from butfor.sim.audit.springs import Springs
from butfor.sim.engines.protocol import Parameters
from butfor.sim.equations.engine_inputs import EngineInputs
from butfor.sim.equations.evaluation import Equations
from butfor.sim.equations.loads import Loads
from butfor.sim.interventions.hold_forces import HoldForces
from butfor.sim.interventions.hold_locks import HoldLocks
from butfor.sim.interventions.schedule import Assignment, Schedule, ScheduledIntervention
from butfor.sim.interventions.state_edits import edit_state, moved_children
from butfor.sim.joint_limits import JointLimits
from butfor.sim.noise import Noise
from butfor.sim.recording.contacts import clear_contacts
from butfor.sim.worlds import StateArrays, Worlds


class Rollouts:
    """N rollouts of G groups. For each frame, call `propose`, `commit` and `advance`; `settle` is the first two.

    Args:
        experiment: The scene and its arms.
        worlds: The rollouts' physics, not yet started.
        noise: The rollouts' draws.
        schedule: The interventions, and the rollouts in which they act.
        observational_rows: [G], the row of each group's observational rollout.
        known_readings: The readings that were taken beforehand, from whole observational rollouts, with G last.
        expressions: What to evaluate besides the scene's equations, such as the other readings.
        complaints: Receives a sentence for each variable that leaves its range.
    """

    def __init__(
        self,
        experiment: Experiment,
        worlds: Worlds,
        noise: Noise,
        schedule: Schedule,
        *,
        observational_rows: Indices,
        known_readings: Mapping[str, Floats],
        expressions: Iterable[Variable],
        complaints: set[str],
    ) -> None:
        self.experiment = experiment
        self.scene = experiment.scene
        self.worlds = worlds
        self.schedule = schedule
        self.observational_rows = observational_rows
        self.equations = Equations(experiment, expressions, noise, schedule, worlds)
        self.inputs = EngineInputs(self.scene, worlds.count, complaints, engine_spec(experiment.engine).properties)
        self.mean_loads: dict[str, Floats] = {}
        """For each load that changes from step to step, its mean over the latest `advance`."""
        self._known_readings = known_readings
        self._loads = Loads(experiment, len(worlds.engine.state), worlds.count)
        self._springs = Springs(self.scene, worlds.count)
        self._joint_limits = JointLimits(self.inputs, self.equations)
        support = HoldLocks if engine_spec(experiment.engine).has_locks else HoldForces
        self._hold_support = support(self.scene, worlds)
        self._bad_edits = np.zeros(worlds.count, bool)
        """The rollouts in which the proposed edits cannot be honoured."""

    def settle(self) -> None:
        """Propose this frame and commit it."""
        self.propose()
        self.commit()

    def propose(self) -> None:
        """Let this frame's interventions end and begin, and edit the state. A second call replaces the first."""
        self.worlds.edited = None
        self.schedule.end_interventions(self.equations.frame)
        self._begin_interventions()
        if self.equations.frame == 0:
            self._start_worlds()
        self._set_state()

    def commit(self) -> None:
        """Give the engine the proposed frame, and let the outcomes take it in."""
        self._apply_frame()
        if self.scene.joints and self.schedule.state_assignments():
            # Only now has the engine moved the bodies that hang from what was set, and equations may read them.
            self._apply_frame()
        self.worlds.collect_failures()
        self.equations.update_outcomes()

    def advance(self) -> None:
        """Step to the next frame."""
        remembered = self.equations.remembered()
        clear_contacts(self.worlds.engine.touched, self.worlds.engine.impulse)
        self.mean_loads = self._step_through_frame()
        # `previous` of a load is its mean over the frame, which is also what a dataset stores.
        previous = {name: self.mean_loads.get(name, value) for name, value in remembered.items()}
        self.equations.next_frame(previous)

    # The phases of `propose`

    def _begin_interventions(self) -> None:
        frame = self.equations.frame
        starting = self.schedule.starting()
        following = self.schedule.following_each_frame()
        if following or any(scheduled.reads_rollout for scheduled in starting):
            # They read the frame as it stands before any new intervention has acted.
            if frame == 0:
                self._start_worlds()
            self.equations.evaluate_frame()
        if following:
            self.schedule.refresh(following, self._factual_value)
            self.equations.evaluate_frame()
        for scheduled in starting:
            scheduled.latch(frame, self._own_value, self._factual_value)
        if starting:
            self.schedule.begin_interventions()

    def _start_worlds(self) -> None:
        bad = self._evaluate_initial_values()
        self.worlds.start(self.inputs.parameters, self.inputs.initial_state, bad)

    def _evaluate_initial_values(self) -> Flags:
        """Evaluate every equation as before any world exists. Returns the rollouts [N] with a value out of range."""
        self.worlds.started = False
        self.equations.evaluate_all()
        change = self.inputs.update(self.equations.values, self.scene.variables)
        # The engine starts with every parameter, so only the loads are left to take in.
        self.equations.changed = set(self.experiment.acting)
        return change.bad

    def _set_state(self) -> None:
        assignments = self.schedule.state_assignments()
        if not assignments:
            self._bad_edits = np.zeros(self.worlds.count, bool)
            return
        # An edit must know which bodies are present from this frame on.
        self.equations.evaluate_frame()
        self._bad_edits = edit_state(assignments, self.equations, self.observational_rows, after_step=False)
        if self.schedule.holds():
            self._hold_support.note_edits()
        if self.equations.frame == 0:
            self._restart_worlds_as_edited()

    def _restart_worlds_as_edited(self) -> None:
        """Build the worlds again, so that bodies without joints begin where frame 0's edits have put them.

        A body that is moved at time zero thus never overlaps or touches what was at its old place. Joints are anchored
        in their bodies' initial poses, so the edits of those bodies are left for `commit`.
        """
        edited = self.worlds.edited
        assert edited
        moved = edited.bodies != self.worlds.snapshot().bodies
        for joint in self.scene.joints:
            moved[:, list(joint.ends)] = False

        bad = self._evaluate_initial_values()
        initial = self.inputs.initial_state
        bodies = np.where(moved, edited.bodies, initial.bodies)
        self.worlds.start(self.inputs.parameters, StateArrays(bodies, initial.joints), bad)

        # The engine may round what it was given, and that must not count as another edit.
        bodies = np.where(moved, self.worlds.snapshot().bodies, edited.bodies)
        self.worlds.edited = StateArrays(bodies, edited.joints)

    def _own_value(self, node: Node) -> Floats:
        """Return a name's value in each rollout, as a batch. What moves is NaN in a rollout that has failed."""
        value = self.equations.function(node)()
        if self.scene.rates.get(node.name) == Rate.EPISODE:
            return value
        return np.where(self.worlds.valid, value, np.nan)

    def _factual_value(self, name: str) -> Floats:
        """Return a reading in each group's observational rollout, with G last. What moves is NaN after a failure."""
        equation = self.equations.compiled.get(name)
        if equation is None:
            return self._known_readings[name]
        # Clipping serves a value that all rollouts share, which has one column.
        value = self.equations.values[name].take(self.observational_rows, axis=-1, mode="clip")
        if equation.rate == Rate.EPISODE:
            return value
        return np.where(self.worlds.valid[self.observational_rows], value, np.nan)

    # The phases of `commit`

    def _apply_frame(self) -> None:
        """Evaluate the equations, and give the engine and the loads what has changed."""
        equations = self.equations
        equations.evaluate_frame()
        change = self.inputs.update(equations.values, equations.changed)
        self._loads.sum_steady(equations)
        if self._springs.update(equations.values, equations.changed if equations.frame else None):
            self.worlds.set_springs(self._springs.settings)
        equations.changed.clear()
        self._change_worlds(change.parameters, change.rollouts, bad=self._bad_edits | change.bad)

    def _change_worlds(self, parameters: Parameters, changed: Flags, *, bad: Flags) -> None:
        """Fail the rollouts that are `bad` or that defy a joint. Give the engine the others' parameters and edits."""
        if self.scene.joints:
            bad = bad | self._joint_limits.violated(parameters)
        if self.worlds.edited:
            bad = bad | moved_children(self.equations)
        self.worlds.fail(bad)
        self.worlds.change(parameters, changed)

    # The phases of `advance`

    def _step_through_frame(self) -> dict[str, Floats]:
        """Take the frame's physics steps. Returns the mean of each load that changes from step to step."""
        equations = self.equations
        substeps = self.scene.substeps
        holds = self.schedule.holds()
        following = self.schedule.following_each_step()
        self._hold_support.begin_frame(holds)

        stride = 1 if self._loads.need_single_steps or holds else substeps
        totals: dict[str, Floats] = {}
        for substep in range(stride, substeps + 1, stride):
            for name in self._loads.stepping_variables:
                value = equations.values[name]
                totals[name] = totals[name] + value if name in totals else value
            self._step(stride)
            equations.substep = substep
            if following or holds or substep == substeps:
                self.worlds.collect_failures()
            if following:
                self._follow_observational_rollout(following)
            if holds:
                self._restore_held_state(holds)
            if substep < substeps:
                equations.evaluate_step()
        return {name: total / substeps for name, total in totals.items()}

    def _step(self, steps: int) -> None:
        not_finite = self._loads.sum_varying(self.equations)
        self.worlds.fail(not_finite)
        self.worlds.advance(steps, self._hold_support.before_step(self._loads.bodies), self._loads.joints)

    def _follow_observational_rollout(self, following: list[ScheduledIntervention]) -> None:
        self.equations.evaluate_step()
        self.schedule.refresh(following, self._factual_value)

    def _restore_held_state(self, holds: list[Assignment]) -> None:
        bad = edit_state(holds, self.equations, self.observational_rows, after_step=True)
        self._hold_support.update(self.inputs.parameters)
        self._change_worlds(parameters={}, changed=np.zeros_like(bad), bad=bad)
