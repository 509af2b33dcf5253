"""Interventions on state: setting it once, and holding it through a window."""

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.model.expressions.operators import cross, join, norm
from butfor.model.scene import Scene, StateField
from butfor.sim.equations.evaluation import Equations
from butfor.sim.interventions.schedule import Order

RATE_OF = {"position": "velocity", "orientation": "angular_velocity", "angle": "velocity"}


def edit_state(orders: list[Order], equations: Equations, observed: Indices, stepped: bool) -> Flags:
    """Put the orders' results into the worlds' edited state. Returns the rollouts in which one cannot be honoured.

    `observed` is each group's observational rollout. `stepped` says that a physics step has just been taken.
    """
    scene, worlds = equations.scene, equations.worlds
    arrays = worlds.edited = worlds.snapshot()
    bad = np.zeros(len(worlds.rows), bool)

    def view(owner: str, name: str) -> Floats:
        field = scene.state[f"{owner}.{name}"]
        flat = arrays[field.of_joint].reshape(len(bad), -1)
        return flat[:, field.column : field.column + (field.width or 1)].T

    # Poses go first, so that a velocity which is set beside a held pose keeps its value and leaves that pose alone.
    pinned: dict[tuple[str, str], Flags] = {}
    for setting, local in sorted(orders, key=lambda order: scene.state[order[0].target.name].field not in RATE_OF):
        field, rows = scene.state[setting.target.name], setting.rows[local]
        component = setting.target.component
        part = slice(None) if component is None else slice(component, component + 1)
        own = view(field.owner, field.field)
        old = own[:, rows]
        new = old.copy()
        new[part] = setting.result(old[part], local)
        if field.field == "orientation":
            new = np.where((new != old).any(axis=0), new / norm(new), old)
        usable = np.isfinite(new).all(axis=0)
        off = equations.off(setting.target.name)
        bad[rows] |= ~usable if off is None else ~usable & ~off[rows]
        rows, old, new, groups = rows[usable], old[:, usable], new[:, usable], setting.groups[local][usable]
        own[:, rows] = np.where(new == old, old, new)
        if not setting.intervention.windowed:
            continue
        if field.field in RATE_OF:
            rate = view(field.owner, RATE_OF[field.field])
            follows = setting.on_own_path[:, None]
            if field.field == "orientation":
                part, follows = slice(None), np.full(1, follows.all())
            rate[part, rows] = np.where(follows, rate[part, observed[groups]], 0.0)
            pinned.setdefault((field.owner, field.field), np.zeros(rate.shape, bool))[part, rows] = True
        elif stepped:
            pose, shift = _pose_of(field), (new - old) * scene.world.step
            if (field.owner, pose) in pinned:
                shift[pinned[field.owner, pose][:, rows]] = 0.0
            _correct(view(field.owner, pose), rows, shift, turn=pose == "orientation")
    return bad


def moved_children(scene: Scene, equations: Equations) -> Flags:
    """The rollouts in which the edited state moves a body that a joint still holds."""
    worlds = equations.worlds
    assert worlds.edited
    bad = np.zeros(len(worlds.rows), bool)
    for joint in scene.joints:
        moved = (worlds.edited[0][:, joint.child] != worlds.engine.state[worlds.owner, joint.child]).any(axis=1)
        for body in (joint.child, joint.parent) if joint.parent >= 0 else (joint.child,):
            moved &= equations.values[f"{scene.bodies[body].name}.present"] != 0
        bad |= moved & (equations.values[f"{joint.name}.attached"] != 0)
    return bad


def _pose_of(field: StateField) -> str:
    return "angle" if field.of_joint else "position" if field.field == "velocity" else "orientation"


def _correct(pose: Floats, rows: Indices, shift: Floats, turn: bool) -> None:
    """Move a pose to where the held velocity, not the one that the step produced, would have taken it."""
    old = pose[:, rows]
    if turn:
        w, axis = old[0], old[1:]
        along = shift[0] * axis[0] + shift[1] * axis[1] + shift[2] * axis[2]
        new = old + join(-along, w * shift + cross(shift, axis)) / 2
        pose[:, rows] = np.where(shift.any(axis=0), new / norm(new), old)
    else:
        pose[:, rows] = np.where(shift == 0, old, old + shift)
