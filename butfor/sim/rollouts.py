"""The rollout loop: N rollouts in lockstep, a frame at a time."""

from collections.abc import Iterable, Mapping

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Node, Rate
from butfor.model.scene import Variable
from butfor.sim.equations.engine_inputs import Inputs
from butfor.sim.equations.evaluation import Equations
from butfor.sim.equations.loads import Loads
from butfor.sim.interventions.hold_forces import Grips
from butfor.sim.interventions.schedule import Order, Schedule
from butfor.sim.interventions.state_edits import edit_state, moved_children
from butfor.sim.joint_limits import JointLimits
from butfor.sim.noise import Noise
from butfor.sim.recording.contacts import clear_contacts
from butfor.sim.worlds import Worlds


class Rollouts:
    """Call `settle` and then `advance` for each frame. Between the two, everything stands as at that frame.

    `observed` [G] names each group's observational rollout. A reading is taken from `extra`, or else from `known`.
    """

    def __init__(
        self,
        experiment: Experiment,
        worlds: Worlds,
        noise: Noise,
        schedule: Schedule,
        observed: Indices,
        known: Mapping[str, Floats],
        extra: Iterable[Variable],
        watches_contacts: bool,
    ) -> None:
        self.scene, self.worlds, self.schedule = experiment.scene, worlds, schedule
        self.observed, self.known = observed, known
        self.equations = Equations(experiment, extra, noise, schedule, worlds)
        self.inputs = Inputs(self.scene, len(worlds.rows))
        self.loads = Loads(experiment, len(worlds.engine.state), len(worlds.rows))
        self.watches_contacts = watches_contacts
        self._limits, self._grips = JointLimits(self.inputs), Grips(self.scene, len(worlds.rows))
        self.means: dict[str, Floats] = {}
        """For each force that changes from step to step, its mean over the latest `advance`."""
        self._averaged = {load.variable for load in self.loads.stepping if self.scene.rates[load.variable] == Rate.STEP}

    def settle(self) -> None:
        """Evaluate this frame's equations, let its interventions begin and end, and tell the engine."""
        self.commit(self.propose())

    def propose(self) -> Flags:
        """The half of `settle` that can be done again after the schedule changes. Returns where an edit is bad."""
        equations, schedule, frame = self.equations, self.schedule, self.equations.frame
        self.worlds.edited = None
        beginning = schedule.beginning(frame)
        schedule.enter(frame, begun=False)
        following = schedule.following(Rate.FRAME)
        if following or any(setting.looks for setting in beginning):
            if frame == 0:
                self._start()
            equations.evaluate_frame()
            if following:
                schedule.refresh(following, self._factual)
                equations.evaluate_frame()
        for setting in beginning:
            setting.latch(frame, self._own, self._factual)
        if beginning:
            schedule.enter(frame, begun=True)
        if frame == 0:
            self._start()
        orders = schedule.state_orders(held=False)
        if orders:
            # An edit must know which bodies are present from this frame on.
            equations.evaluate_frame()
        bad = self._edit(orders, stepped=False)
        if orders and frame == 0:
            self._start(edited=True)
        return bad

    def commit(self, bad: Flags) -> None:
        self._hand_over(bad)
        if self.scene.joints and self.schedule.state_orders(held=False):
            # Only now has the engine moved the bodies that hang from what was set.
            self._hand_over(bad)
        self.worlds.collect_failures()
        self.equations.reduce()

    def advance(self) -> None:
        """Step to the next frame."""
        equations, loads, substeps = self.equations, self.loads, self.scene.substeps
        previous = equations.remembered()
        if self.watches_contacts:
            clear_contacts(self.worlds.engine.touched, self.worlds.engine.impulse)
        held, following = self.schedule.state_orders(held=True), self.schedule.following(Rate.STEP)
        self._grips.begin_frame(held)
        stride = 1 if loads.stepping or held else substeps
        totals: dict[str, Floats] = {}
        for substep in range(stride, substeps + 1, stride):
            for name in self._averaged:
                totals[name] = totals[name] + equations.values[name] if substep > 1 else equations.values[name]
            self.worlds.fail(loads.sum(equations))
            self.worlds.advance(stride, self._grips.added_to(loads.bodies), loads.joints)
            equations.substep = substep
            if following or held or substep == substeps:
                self.worlds.collect_failures()
            if following:
                equations.evaluate_step()
                self.schedule.refresh(following, self._factual)
            if held:
                bad = self._edit(held, stepped=True)
                self._grips.tighten(self.worlds, self.inputs.parameters)
                self._commit({}, np.zeros_like(bad), bad)
            if substep < substeps:
                equations.evaluate_step()
        self.means = {name: total / substeps for name, total in totals.items()}
        equations.next_frame({name: self.means.get(name, value) for name, value in previous.items()})

    def _start(self, edited: bool = False) -> None:
        """Build the worlds. With `edited`, bodies without joints begin where the edits have put them."""
        worlds, inputs, edits = self.worlds, self.inputs, self.worlds.edited
        before = worlds.snapshot()[0] if edited else inputs.state
        worlds.started = False
        self.equations.evaluate_all()
        _, _, bad = inputs.update(self.equations.values, self.scene.variables)
        self.equations.changed = set(self.equations.experiment.acting)
        state = inputs.state
        if edited and edits:
            moved = edits[0] != before
            jointed = [body for joint in self.scene.joints for body in (joint.parent, joint.child) if body >= 0]
            moved[:, jointed] = False
            state = np.where(moved, edits[0], state)
        worlds.start(inputs.parameters, state, inputs.joint_state, bad)
        if edited and edits:
            worlds.edited = np.where(moved, worlds.snapshot()[0], edits[0]), edits[1]

    def _hand_over(self, bad: Flags) -> None:
        equations = self.equations
        equations.evaluate_frame()
        parameters, changed, out_of_range = self.inputs.update(equations.values, equations.changed)
        self.loads.begin_frame(equations)
        equations.changed.clear()
        self._commit(parameters, changed, bad | out_of_range)

    def _edit(self, orders: list[Order], stepped: bool) -> Flags:
        if not orders:
            return np.zeros(len(self.worlds.rows), bool)
        return edit_state(orders, self.equations, self.observed, stepped)

    def _commit(self, parameters: Mapping[str, Floats], changed: Flags, bad: Flags) -> None:
        if self.scene.joints:
            bad = bad | self._limits.broken(self.equations, parameters)
        self.worlds.fail(bad | moved_children(self.scene, self.equations) if self.worlds.edited else bad)
        self.worlds.change(parameters, changed)

    def _own(self, node: Node) -> Floats:
        value = self.equations.function(node)()
        if self.scene.rates.get(node.name) == Rate.EPISODE:
            return value
        return np.where(self.worlds.failure == 0, value, np.nan)

    def _factual(self, name: str) -> Floats:
        if name not in self.equations.equations:
            return self.known[name]
        value = self.equations.values[name].take(self.observed, axis=-1, mode="clip")
        if self.equations.equations[name].rates[-1] == Rate.EPISODE:
            return value
        return np.where(self.worlds.failure[self.observed] == 0, value, np.nan)
