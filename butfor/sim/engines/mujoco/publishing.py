"""Show a world's state to the caller."""

from butfor.compiled.kernels import inlined, routine
from butfor.compiled.vectors import ZERO
from butfor.sim.engines.mujoco.rest import is_held
from butfor.sim.engines.mujoco.workspace import Workspace


@routine
def publish(work: Workspace) -> None:
    """Write the selected world into the engine's `state` and `joint_state`. What is held shows no velocity."""
    for index in range(work.body_count):
        body = work.bodies[index]
        shown = work.state[index]
        shown.position = body.position
        shown.orientation = body.orientation
        shown.velocity = ZERO if is_held(body) else body.velocity
        shown.angular_velocity = ZERO if is_held(body) else body.angular_velocity
    for index in range(work.joint_count):
        joint = work.joints[index]
        if joint.live:
            child = work.bodies[work.wiring[index].child]
            work.joint_state[index].angle = joint.angle
            work.joint_state[index].velocity = 0.0 if is_held(child) else joint.velocity


@inlined
def publish_overlap(work: Workspace, first: int, second: int, depth: float) -> None:
    """Report that two bodies are this far inside each other. A fixed body's entry stays zero: it is never stepped."""
    if depth > work.overlap[first] and not work.bodies[first].fixed:
        work.overlap[first] = depth
    if depth > work.overlap[second] and not work.bodies[second].fixed:
        work.overlap[second] = depth
