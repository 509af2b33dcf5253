"""Interventions on state: setting it once, and holding it through a window."""

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.model.expressions.operators import cross, join, norm
from butfor.model.scene import StateField
from butfor.sim.equations.evaluation import Equations
from butfor.sim.interventions.schedule import Assignment

_VELOCITY_OF_POSE = {"position": "velocity", "orientation": "angular_velocity", "angle": "velocity"}
_POSE_OF_BODY_VELOCITY = {"velocity": "position", "angular_velocity": "orientation"}


def edit_state(
    assignments: list[Assignment], equations: Equations, observational_rows: Indices, *, after_step: bool
) -> Flags:
    """Make the worlds' edited state from the engine's state and the assignments.

    Args:
        assignments: What sets state now.
        equations: The rollouts' equations, with their worlds.
        observational_rows: [G], the row of each group's observational rollout.
        after_step: Whether a physics step has just been taken under these assignments.

    Returns:
        The rollouts [N] in which an assignment cannot be honoured, because its value is not finite.
    """
    editor = _StateEditor(equations, observational_rows, after_step=after_step)
    equations.worlds.edited = editor.state

    def sets_velocity(assignment: Assignment) -> bool:
        return not _is_pose(equations.scene.state[assignment.scheduled.target.name])

    # Poses go first, so that a velocity which is set beside a held pose keeps its value and leaves that pose alone.
    for assignment in sorted(assignments, key=sets_velocity):
        editor.apply(assignment)
    return editor.bad


def moved_children(equations: Equations) -> Flags:
    """Return the rollouts [N] in which the edited state moves a body that a joint still holds."""
    scene = equations.scene
    worlds = equations.worlds
    assert worlds.edited
    bad = np.zeros(worlds.count, bool)
    for joint in scene.joints:
        before = worlds.engine.state[worlds.world_of, joint.child]
        moved = (worlds.edited.bodies[:, joint.child] != before).any(axis=1)
        moved &= equations.values[f"{joint.name}.attached"] != 0
        for body in joint.ends:
            moved &= equations.values[f"{scene.bodies[body].name}.present"] != 0
        bad |= moved
    return bad


class _StateEditor:
    """Applies assignments, one after another, to a copy of each rollout's state."""

    def __init__(self, equations: Equations, observational_rows: Indices, *, after_step: bool) -> None:
        self.state = equations.worlds.snapshot()
        self.bad = np.zeros(equations.worlds.count, bool)
        self._equations = equations
        self._scene = equations.scene
        self._observational_rows = observational_rows
        self._after_step = after_step
        self._held_axes: dict[StateField, Flags] = {}
        """For each pose that is held, along or about which axes [axes, N]."""

    def apply(self, assignment: Assignment) -> None:
        scheduled = assignment.scheduled
        field = self._scene.state[scheduled.target.name]
        component = scheduled.target.component
        components = slice(None) if component is None else slice(component, component + 1)
        rows = assignment.rows

        values = self.state.view(field)
        old = values[:, rows]
        new = old.copy()
        new[components] = assignment.result(old[components])
        if field.field == "orientation":
            # Normalising would change the last bits of an orientation that was set to itself.
            new = np.where((new != old).any(axis=0), new / norm(new), old)

        finite = np.isfinite(new).all(axis=0)
        self._fail(scheduled.target.name, rows[~finite])
        rows = rows[finite]
        old = old[:, finite]
        new = new[:, finite]
        # An equal value keeps its old bits, so that 0.0 in the place of -0.0 is no edit.
        values[:, rows] = np.where(new == old, old, new)

        if not scheduled.intervention.windowed:
            return
        if _is_pose(field):
            groups = scheduled.groups[assignment.places][finite]
            self._hold_pose(field, components, rows, self._observational_rows[groups], scheduled.on_own_path)
        elif self._after_step:
            self._correct_pose(field, rows, velocity_change=new - old)

    def _fail(self, name: str, rows: Indices) -> None:
        """Mark rollouts as bad, except those in which the target does not exist."""
        off = self._equations.off(name)
        if off is not None:
            rows = rows[~off[rows]]
        self.bad[rows] = True

    def _hold_pose(self, pose: StateField, axes: slice, rows: Indices, twins: Indices, on_own_path: Flags) -> None:
        """Give a held pose its velocity: the observational twin's where it follows that twin's path, and else zero."""
        follows_twin = on_own_path[:, None]
        if pose.field == "orientation":
            # A quaternion's component belongs to no one axis.
            axes = slice(None)
            follows_twin = np.full(1, on_own_path.all())
        velocity = self.state.view(self._sibling(pose, _VELOCITY_OF_POSE[pose.field]))
        velocity[axes, rows] = np.where(follows_twin, velocity[axes, twins], 0.0)
        held = self._held_axes.setdefault(pose, np.zeros(velocity.shape, bool))
        held[axes, rows] = True

    def _correct_pose(self, velocity: StateField, rows: Indices, velocity_change: Floats) -> None:
        """Move a pose to where the held velocity, not the one that the step produced, would have taken it."""
        pose = self._sibling(velocity, "angle" if velocity.of_joint else _POSE_OF_BODY_VELOCITY[velocity.field])
        shift = velocity_change * self._scene.world.step
        if pose in self._held_axes:
            shift[self._held_axes[pose][:, rows]] = 0.0
        values = self.state.view(pose)
        old = values[:, rows]
        if pose.field == "orientation":
            values[:, rows] = np.where(shift.any(axis=0), _turned(old, shift), old)
        else:
            values[:, rows] = np.where(shift == 0, old, old + shift)

    def _sibling(self, field: StateField, name: str) -> StateField:
        """Return another piece of the same body's or joint's state."""
        return self._scene.state[f"{field.owner}.{name}"]


def _is_pose(field: StateField) -> bool:
    return field.field in _VELOCITY_OF_POSE


def _turned(orientation: Floats, turn: Floats) -> Floats:
    """Return quaternions [4, n] turned by small rotation vectors [3, n] in the world frame, to first order."""
    real = orientation[0]
    imaginary = orientation[1:]
    along = turn[0] * imaginary[0] + turn[1] * imaginary[1] + turn[2] * imaginary[2]
    turned = orientation + join(-along, real * turn + cross(turn, imaginary)) / 2
    return turned / norm(turned)
