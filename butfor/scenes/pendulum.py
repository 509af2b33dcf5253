from typing import Any

import numpy as np

import butfor as bf

PIVOT = (0, 0, 1.2)
ARMS = ("damping=0.5", "gravity*=1.5@1", "bob.force=(2,0,0)@1:1.3")


@bf.scene(duration=3.0, fps=30, substeps=8, arms=ARMS)
def pendulum(s: Any, damping: float = 0.0) -> None:
    """A lossless pendulum whose episodes are as likely backwards as forwards: a control for the arrow of time.

    It swings in any direction. It starts anywhere that its energy allows, and not at rest, which would mark the start.
    Its noise only turns it sideways, and so does no work. Any `damping` gives time a direction.
    """
    if not 0 <= damping <= 10:
        raise bf.InputError(f"damping must be from 0 to 10 a second, not {damping}")
    s.damping = damping
    s.length = bf.Uniform(0.6, 1.0)
    s.peak = bf.Uniform(0.05, 0.2)

    # At one energy, the steady distribution on a sphere is uniform in height, in bearing and in heading.
    s.rise = bf.Uniform(0, s.peak)
    s.bearing = bf.Uniform(-np.pi, np.pi)
    s.heading = bf.Uniform(-np.pi, np.pi)
    tilt = np.arccos(1 - s.rise / s.length)
    rate = np.sqrt(-2 * s.gravity.z * (s.peak - s.rise)) / s.length
    # Two hinges at right angles make the universal joint, and these are their angles.
    roll = np.arctan(np.tan(tilt) * np.sin(s.bearing))
    pitch = np.arcsin(np.sin(tilt) * np.cos(s.bearing))

    s.floor = bf.Body(bf.Plane())
    s.hub = bf.Body(bf.Sphere(0.03), mass=0.01, position=PIVOT, assembly="pendulum")
    s.rod = bf.Body(bf.Capsule(0.012, s.length), mass=0.001, position=(0, 0, 1.2 - s.length / 2), assembly="pendulum")
    s.bob = bf.Body(bf.Sphere(0.07), position=(0, 0, 1.2 - s.length), assembly="pendulum")
    s.roll = bf.Hinge(s.hub, axis=(1, 0, 0), angle=roll, velocity=rate * np.sin(s.heading) / np.cos(pitch))
    s.pitch = bf.Hinge(s.bob, s.hub, axis=(0, 1, 0), anchor=PIVOT, angle=pitch, velocity=rate * np.cos(s.heading))
    s.glue = bf.Weld(s.rod, s.bob)

    s.swirl = bf.each_frame(bf.Normal(0, 0.3))
    s.air = bf.Force(s.bob, np.cross((0, 0, s.swirl), s.bob.velocity) - s.damping * s.bob.velocity)

    # Energy is given as the height that it could lift the bob to, like `peak`.
    s.energy = s.bob.position.z - (1.2 - s.length) - s.bob.velocity @ s.bob.velocity / (2 * s.gravity.z)
    s.energy_kept = bf.final(s.energy) / s.peak
    s.side = bf.final(s.bob.position.x)
    s.camera = bf.Camera(position=(0.5, -2.2, 1.3), look_at=(0, 0, 0.6))
