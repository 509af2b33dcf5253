"""Find bodies that passed through each other within a step, by looking at poses between its two ends."""

from butfor.compiled.kernels import routine
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, Vector, add_scaled, dot, length, scale, subtract, turned
from butfor.sim.engines.pybullet.gaps import Pose, gap, may_collide

MOST_SAMPLES = 4096


@routine
def motion(work: Record, index: int) -> tuple[Vector, float]:
    """How far a body has moved in this step, and the most that turning has moved its surface."""
    body, state = work.bodies[index], work.state[index]
    if body.fixed:
        return ZERO, 0.0
    return scale(state.velocity, work.step), 0.0 if body.sphere else length(state.spin) * body.reach * work.step


@routine
def pose_before(work: Record, index: int, time: float) -> Pose:
    state, back = work.state[index], 0.0 if work.bodies[index].fixed else -time
    return add_scaled(state.position, state.velocity, back), turned(state.orientation, scale(state.spin, back))


@routine
def passed_through(work: Record, first: int, second: int) -> bool:
    """Whether two bodies went deep into each other, and no contact now pushes them back the way that they came."""
    a, b = work.bodies[first], work.bodies[second]
    (shift, swing), (other_shift, other_swing) = motion(work, first), motion(work, second)
    travel, thickness = length(subtract(shift, other_shift)) + swing + other_swing, a.core + b.core
    apart = length(subtract(work.state[first].position, work.state[second].position))
    if travel <= thickness or apart > a.reach + b.reach + travel:
        return False
    samples = int(min(4 * travel / thickness, MOST_SAMPLES)) + 1
    entry, initial, deepest, depth = ZERO, 0.0, 0.0, 0.0
    for sample in range(samples + 1):
        time = work.step * (samples - sample) / samples
        depth = max(-gap(work, a, pose_before(work, first, time), b, pose_before(work, second, time)), 0.0)
        initial = depth if sample == 0 else initial
        entry = work.normal if deepest == 0 else entry
        deepest = max(deepest, depth)
    # Half-way through, the contact could push either way.
    held = 0 < depth < 0.99 * thickness and dot(entry, work.normal) > 0
    return deepest - initial > thickness / 2 and not held


@routine
def tunnelled(work: Record, index: int) -> bool:
    """Whether a body has just passed through another. Nothing passes a plane, which is solid below."""
    shift, swing = motion(work, index)
    if length(shift) + swing > work.bodies[index].core:
        for other in range(work.body_count):
            if may_collide(work, index, other) and not work.bodies[other].plane and passed_through(work, index, other):
                return True
    return False
