"""Maps N rollouts onto an engine's worlds. A rollout shares its leader's world until their inputs differ by a bit."""

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.compiled.kernels import kernel
from butfor.model.failures import Failure
from butfor.model.scene import StateField
from butfor.sim.engines.protocol import Engine, Parameters


class Worlds:
    """`leader` [N] names an earlier rollout for each, or the rollout itself. World i is reserved for rollout i."""

    def __init__(self, engine: Engine, leader: Indices) -> None:
        self.engine, self.leader = engine, leader
        self.rows = np.arange(len(leader))
        self.owner = self.rows.copy()
        """The world that each rollout is in."""
        self.failure = np.zeros(len(leader), np.uint8)
        self.started = False
        self.edited: tuple[Floats, Floats] | None = None
        """Each rollout's state and joint state, while they hold changes that the engine has not seen."""
        self._following = np.zeros(len(leader), bool)
        self._running = self.rows

    def start(self, parameters: Parameters, state: Floats, joint_state: Floats, bad: Flags) -> None:
        self._following = (self.leader != self.rows) & (bad == bad[self.leader])
        for array in (*parameters.values(), state, joint_state):
            self._following &= ~self._differing(array)
        self.failure = np.where(bad, Failure.BAD_VALUE, 0).astype(np.uint8)
        self._assign()
        own = self._running
        self.engine.start(own, {key: array[own] for key, array in parameters.items()}, state[own], joint_state[own])
        self.started, self.edited = True, None

    def read(self, field: StateField) -> Floats:
        value = self.read_columns(np.arange(field.column, field.column + (field.width or 1)), field.of_joint)
        return value if field.width else value.reshape(-1)

    def read_columns(self, columns: Indices, of_joint: bool) -> Floats:
        """[columns, N] of all bodies' state, or of all joints'."""
        arrays, index = (self.edited, self.rows) if self.edited else (self._arrays, self.owner)
        source = arrays[of_joint]
        return _gather(source.reshape(len(source), -1), index, columns)

    def touching(self, pair: int) -> Floats:
        return self.engine.touched[self.owner, pair].astype(float) if self.started else np.zeros(1)

    def snapshot(self) -> tuple[Floats, Floats]:
        return self.engine.state[self.owner], self.engine.joint_state[self.owner]

    def change(self, parameters: Parameters, changed: Flags) -> None:
        """Hand over `parameters`, which are new in the `changed` rollouts, and any edited state."""
        if self.edited:
            for new, old in zip(self.edited, self._arrays, strict=True):
                changed = changed | _differs(_bits(new), _bits(old), self.owner, self.failure == 0)
        if changed.any():
            self._separate_by(*parameters.values(), *(self.edited or ()))
            own = self._running[changed[self._running]]
            state, joint_state = self.edited or self._arrays
            given = {key: array[own] for key, array in parameters.items()}
            self.engine.change(own, given, state[own], joint_state[own])
        self.edited = None

    def advance(self, steps: int, loads: Floats, joint_loads: Floats) -> None:
        self._separate_by(loads, joint_loads)
        self.engine.advance(self._running, steps, loads, joint_loads)

    def fail(self, bad: Flags) -> None:
        """End the rollouts whose inputs are out of range, unless the engine has ended them already."""
        if bad.any():
            self.collect_failures()
            self._separate(self._following & (bad != bad[self.leader]))
            self.failure[bad & (self.failure == 0)] = Failure.BAD_VALUE
            self._assign()

    def collect_failures(self) -> None:
        found = self.engine.failure[self.owner]
        if (new := (found != 0) & (self.failure == 0)).any():
            self.failure[new] = found[new]
            self._assign()

    @property
    def _arrays(self) -> tuple[Floats, Floats]:
        return self.engine.state, self.engine.joint_state

    def _differing(self, array: Floats) -> Flags:
        return _differs(_bits(array), _bits(array), self.leader, self._following)

    def _separate_by(self, *arrays: Floats) -> None:
        for array in arrays:
            if array.size:
                self._separate(self._differing(array))

    def _separate(self, leaving: Flags) -> None:
        # A failed rollout stays with its leader, which has failed too. Its own world holds an earlier batch.
        if len(rows := np.flatnonzero(leaving)) and len(rows := rows[self.failure[rows] == 0]):
            self._following[rows] = False
            self.engine.fork(self.owner[rows], rows)
            self._assign()

    def _assign(self) -> None:
        # Leaders are two deep at most: a repeat follows its counterfactual, which follows the observational rollout.
        nearest = np.where(self._following, self.leader, self.rows)
        self.owner = nearest[nearest]
        self._running = np.flatnonzero(~self._following & (self.failure == 0))


def _bits(array: Floats) -> Indices:
    return array.reshape(len(array), -1).view(np.int64)


@kernel
def _differs(first: Indices, second: Indices, partner: Indices, asked: Flags) -> Flags:
    """For each row that is asked about, whether its row of `first` is not its partner's row of `second`."""
    found = np.zeros(len(partner), np.bool_)
    for row in range(len(partner)):
        if asked[row]:
            bits, other = 0, partner[row]
            for column in range(first.shape[1]):
                bits |= first[row, column] ^ second[other, column]
            found[row] = bits != 0
    return found


@kernel
def _gather(source: Floats, index: Indices, columns: Indices) -> Floats:
    value = np.empty((len(columns), len(index)))
    for row in range(len(index)):
        own = source[index[row]]
        for place in range(len(columns)):
            value[place, row] = own[columns[place]]
    return value
