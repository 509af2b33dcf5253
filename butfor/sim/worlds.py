"""Maps N rollouts onto an engine's worlds. A rollout shares its leader's world until their inputs differ by a bit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.compiled.kernels import kernel
from butfor.model.failures import NO_CULPRIT, Failure
from butfor.model.scene import StateField
from butfor.sim.audit.auditor import AuditedEngine
from butfor.sim.engines.protocol import Parameters


class StateArrays(NamedTuple):
    """The state of the `bodies` [N, B, 13] and of the `joints` [N, J, 2], for N rollouts or N worlds."""

    bodies: Floats
    joints: Floats

    def flat(self, *, of_joint: bool) -> Floats:
        """Return a view of one of the two arrays as [N, columns], in which `StateField.column` counts."""
        array = self.joints if of_joint else self.bodies
        return array.reshape(len(array), -1)

    def view(self, field: StateField) -> Floats:
        """Return a writable view [components, N] of one piece of state."""
        columns = columns_of(field)
        return self.flat(of_joint=field.of_joint)[:, columns.start : columns.stop].T


def columns_of(field: StateField) -> range:
    """Return the columns that a piece of state takes in `StateArrays.flat`."""
    return range(field.column, field.column + (field.width or 1))


class Worlds:
    """The physics of N rollouts.

    `leader` [N] names for each rollout the earlier one whose world it may share, or the rollout itself. World i is
    reserved for rollout i, which moves into it, as a copy of the shared world, when its inputs first differ.
    """

    def __init__(self, audited: AuditedEngine, leader: Indices) -> None:
        self.engine = audited.engine
        """To read from. Whatever changes a world goes through the audit."""
        self._audited = audited
        self.count = len(leader)
        self.world_of = np.arange(self.count)
        """[N]: the world that each rollout is in."""
        self.failure = np.zeros(self.count, np.uint8)
        """[N]: each rollout's first `Failure`."""
        self.failed_body = np.full(self.count, NO_CULPRIT, np.int32)
        """[N]: the body that each rollout's failure is laid to."""
        self.started = False
        self.edited: StateArrays | None = None
        """Each rollout's state, while it holds edits that the engine has not seen."""
        self._engine_state = StateArrays(self.engine.state, self.engine.joint_state)
        """The engine's own arrays, which are indexed by world and updated in place."""
        self._leader = leader
        self._rows = np.arange(self.count)
        self._sharing = np.zeros(self.count, bool)
        self._running = self._rows
        """The worlds to step: those of the valid rollouts that share no leader's."""

    @property
    def valid(self) -> Flags:
        """[N]: the rollouts that have not failed."""
        valid: Flags = self.failure == 0
        return valid

    def start(self, parameters: Parameters, state: StateArrays, bad: Flags) -> None:
        """Begin afresh from each rollout's parameters and state. The `bad` rollouts [N] fail at once."""
        self._sharing = (self._leader != self._rows) & (bad == bad[self._leader])
        for array in (*parameters.values(), *state):
            self._sharing &= ~self._differs_from_leader(array)
        self.failure = np.where(bad, Failure.BAD_VALUE, Failure.NONE).astype(np.uint8)
        self.failed_body[:] = NO_CULPRIT
        self._assign_worlds()
        worlds = self._running
        self._audited.start(worlds, _select(parameters, worlds), state.bodies[worlds], state.joints[worlds])
        self.started = True
        self.edited = None

    def read(self, field: StateField) -> Floats:
        """Return a piece of state, edits included, as a batch: [N] for a number and [width, N] for a vector."""
        value = self.read_columns(np.array(columns_of(field)), of_joint=field.of_joint)
        return value if field.width else value.reshape(-1)

    def read_columns(self, columns: Indices, *, of_joint: bool) -> Floats:
        """Return some columns of all bodies' state or of all joints', edits included, as [columns, N]."""
        if self.edited:
            return _gather(self.edited.flat(of_joint=of_joint), self._rows, columns)
        return _gather(self._engine_state.flat(of_joint=of_joint), self.world_of, columns)

    def touching(self, pair: int) -> Floats:
        """Return, as a batch of truth values, whether a pair of bodies has touched during the latest frame."""
        if not self.started:
            return np.zeros(1)
        touched: Flags = self.engine.touched[self.world_of, pair]
        return touched.astype(float)

    def snapshot(self) -> StateArrays:
        """Return a copy of each rollout's state as the engine has it, so without edits."""
        return StateArrays(self.engine.state[self.world_of], self.engine.joint_state[self.world_of])

    def change(self, parameters: Parameters, changed: Flags) -> None:
        """Give the engine `parameters`, which are new in the `changed` rollouts [N], and any edited state."""
        if self.edited:
            for edited, current in zip(self.edited, self._engine_state, strict=True):
                changed = changed | _rows_differ(_bits(edited), _bits(current), self.world_of, self.valid)
        if changed.any():
            self._fork_where_different(parameters.values())
            if self.edited:
                self._fork_where_different(self.edited)
            worlds = self._running[changed[self._running]]
            state = self.edited or self._engine_state
            self._audited.change(worlds, _select(parameters, worlds), state.bodies[worlds], state.joints[worlds])
        self.edited = None

    def set_springs(self, settings: Floats) -> None:
        """Give the audit each rollout's `settings` of the springs, which have just changed in place."""
        self._fork_where_different([settings])
        self._audited.watch_springs(settings)

    def advance(self, steps: int, loads: Floats, joint_loads: Floats) -> None:
        """Take physics steps under each rollout's `loads` [N, B, 6] and `joint_loads` [N, J]."""
        self._fork_where_different((loads, joint_loads))
        self._audited.advance(self._running, steps, loads, joint_loads)

    def fail(self, bad: Flags) -> None:
        """End the rollouts whose inputs are out of range, unless the engine has ended them already."""
        if bad.any():
            self.collect_failures()
            self._fork(self._sharing & (bad != bad[self._leader]))
            self.failure[bad & self.valid] = Failure.BAD_VALUE
            self._assign_worlds()

    def collect_failures(self) -> None:
        """End the rollouts whose worlds the engine or the audit has found to be invalid."""
        reported = self._audited.failure[self.world_of]
        newly_failed = (reported != 0) & self.valid
        if newly_failed.any():
            self.failure[newly_failed] = reported[newly_failed]
            self.failed_body[newly_failed] = self._audited.failed_bodies(self.world_of[newly_failed])
            self._assign_worlds()

    def _differs_from_leader(self, array: Floats) -> Flags:
        bits = _bits(array)
        return _rows_differ(bits, bits, self._leader, self._sharing)

    def _fork_where_different(self, inputs: Iterable[Floats]) -> None:
        for array in inputs:
            if array.size:
                self._fork(self._differs_from_leader(array))

    def _fork(self, leaving: Flags) -> None:
        """Move the `leaving` rollouts [N] into worlds of their own."""
        if not leaving.any():
            return
        # A failed rollout stays with its leader, which has failed too. Its own world holds an earlier batch.
        rows = np.flatnonzero(leaving & self.valid)
        if len(rows):
            self._sharing[rows] = False
            self._audited.fork(self.world_of[rows], rows)
            self._assign_worlds()

    def _assign_worlds(self) -> None:
        # Leaders are two deep at most: a repeat follows its counterfactual, which follows the observational rollout.
        nearest = np.where(self._sharing, self._leader, self._rows)
        self.world_of = nearest[nearest]
        self._running = np.flatnonzero(~self._sharing & self.valid)


def _select(parameters: Parameters, rows: Indices) -> Parameters:
    return {name: array[rows] for name, array in parameters.items()}


def _bits(array: Floats) -> Indices:
    """View each row as integers, so that a comparison tells -0.0 from 0.0 and finds a NaN equal to itself."""
    return array.reshape(len(array), -1).view(np.int64)


@kernel
def _rows_differ(first: Indices, second: Indices, partner: Indices, asked: Flags) -> Flags:
    """Return, for each row i that is `asked` about, whether `first[i]` differs from `second[partner[i]]`."""
    differs = np.zeros(len(partner), np.bool_)
    for row in range(len(partner)):
        if asked[row]:
            other = partner[row]
            differing_bits = 0
            for column in range(first.shape[1]):
                differing_bits |= first[row, column] ^ second[other, column]
            differs[row] = differing_bits != 0
    return differs


@kernel
def _gather(source: Floats, rows: Indices, columns: Indices) -> Floats:
    """Return `source[rows][:, columns].T`, in one pass and laid out contiguously."""
    gathered = np.empty((len(columns), len(rows)))
    for row in range(len(rows)):
        source_row = source[rows[row]]
        for place in range(len(columns)):
            gathered[place, row] = source_row[columns[place]]
    return gathered
