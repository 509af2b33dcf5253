"""Correct the bounces of multibodies, one step late.

For a multibody, Bullet reflects a speed that already includes this step's gravity and loads, and then adds the speed
that undoes the overlap. On a lively floor that keeps it hopping for ever. Bullet's remedy works only for rigid bodies:
https://github.com/bulletphysics/bullet3/issues/3094

The excess is taken back as a load on the next step.
"""

from butfor.compiled.kernels import routine
from butfor.compiled.vectors import dot, scale
from butfor.sim.engines.pybullet.contacts import bodies_of, normal_impulse, quantised, restitution_at
from butfor.sim.engines.pybullet.corrections import correct_force, relative_velocity
from butfor.sim.engines.pybullet.settings import CONTACT_ERP
from butfor.sim.engines.pybullet.world_records import BulletContactPoint, BulletWorldRecord
from butfor.sim.engines.reporting import record

RESTITUTION_THRESHOLD_STEPS = 3.0
"""In a world with multibodies, an impact bounces only above the speed that gravity adds in this many steps."""


@routine
def correct_bounce(world: BulletWorldRecord, point: BulletContactPoint) -> None:
    """Add to the correction loads of a contact's bodies, of which one is a multibody, if they bounced too fast."""
    first, second = bodies_of(world, point)
    # The speeds at which the two points separate.
    before = dot(relative_velocity(world, point, world.previous_state), point.normal)
    after = dot(relative_velocity(world, point, world.state), point.normal)

    restitution = restitution_at(world, point)
    # Without the speed that undoes the overlap, what is left is what Bullet reflected.
    reflected = after + CONTACT_ERP * min(point.distance, 0.0) / world.step
    excess = after + restitution * min(before, 0.0)
    bounced = restitution > 0 and reflected > restitution * world.restitution_threshold / 2
    if not (bounced and excess > 0):
        return

    # Bullet's impulse stopped the approach and then gave the speed `after`. The excess has its share of that.
    approach = reflected / restitution
    excess_impulse = normal_impulse(world, point) * excess / (after + approach)
    correct_force(world, point, scale(point.normal, -excess_impulse / world.step))
    record(world, first, second, -quantised(excess_impulse))
