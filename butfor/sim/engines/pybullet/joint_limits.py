"""Keep joints within their limits.

Bullet's limit constraint acts only once a joint is at or past the limit, so it overshoots by up to a step's travel.
"""

from butfor.compiled.kernels import routine
from butfor.sim.engines.motors import LIMIT_RECOVERY
from butfor.sim.engines.pairs import NO_BODY
from butfor.sim.engines.pybullet.world_records import NO_JOINT, NO_ROTOR, BulletWorldRecord


@routine
def enforce_limits(world: BulletWorldRecord, root: int) -> bool:
    """Move a multibody's joints back to limits that they have just passed, and return whether any was moved."""
    any_moved = False
    member = root
    while member != NO_BODY:
        joint = world.bodies[member].joint
        if joint != NO_JOINT and world.joints[joint].rotor != NO_ROTOR:
            any_moved |= _enforce_limit(world, joint)
        member = world.bodies[member].next_in_multibody
    return any_moved


@routine
def _enforce_limit(world: BulletWorldRecord, index: int) -> bool:
    joint = world.joints[index]
    state = world.joint_state[index]
    previous_angle = state.angle - state.velocity * world.step
    lowest = joint.lower - (1 - LIMIT_RECOVERY) * max(joint.lower - previous_angle, 0.0)
    highest = joint.upper + (1 - LIMIT_RECOVERY) * max(previous_angle - joint.upper, 0.0)
    beyond = state.angle < lowest or state.angle > highest
    if beyond:
        state.angle = min(max(state.angle, lowest), highest)
    return beyond
