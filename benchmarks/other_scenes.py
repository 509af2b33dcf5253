"""Scenes outside the library, to show how speed carries over to what users write."""

import numpy as np

from butfor import (
    Body,
    Box,
    Capsule,
    Cylinder,
    Force,
    Hinge,
    Normal,
    Plane,
    Sphere,
    Uniform,
    each_frame,
    final,
    rotation,
    scene,
)


@scene(arms=[f"ball{i}.velocity+=(0.1,0,0)@Uniform(0.6,1.8)" for i in range(4)])
def scattered(s, bodies=10):
    """Balls roll a metre apart, each under a noisy drag."""
    s.floor, s.gust = Body(Plane()), each_frame(Normal(0, 0.1))
    for i in range(bodies):
        s[f"ball{i}"] = Body(Sphere(0.05), position=(i // 10, i % 10, 0.05), velocity=(Uniform(0.1, 0.2), 0, 0))
        s[f"drag{i}"] = Force(s[f"ball{i}"], -(0.2 + s.gust) * s[f"ball{i}"].velocity)


@scene(arms=["gravity=(0,0,-3)@Uniform(0.6,1.8)", "slope+=0.1", "can0.present=False", "can3.mass=5@1"])
def ramp(s):
    """Cans roll down a ramp into a wall."""
    s.slope = Uniform(0.1, 0.3)
    s.floor = Body(Plane(), orientation=rotation((0, 1, 0), s.slope))
    s.wall = Body(Box(0.1, 2, 2), position=(1.5, 0, 0), fixed=True, restitution=0.5)
    for i in range(5):
        lying = rotation((1, 0, 0), np.pi / 2)
        s[f"can{i}"] = Body(
            Cylinder(0.05, 0.15), position=(-0.3 * i, Normal(0, 0.03), 0.1 + 0.14 * i), orientation=lying
        )
    s.end = final(s.can0.position.x)


@scene(arms=["joint3.attached=False@Uniform(0.6,1.8)", "link7.force=(3,0,0)@1:1.2", "link7.mass=2", "wind=0@1"])
def chain(s):
    """Eight links hang in a gusty wind."""
    s.wind, s.floor = each_frame(Normal(0.5, 0.5)), Body(Plane())
    for i in range(8):
        s[f"link{i}"] = Body(Capsule(0.02, 0.1), mass=0.2, position=(0, 0, 1.4 - 0.15 * i))
        above = s[f"link{i - 1}"] if i else None
        s[f"joint{i}"] = Hinge(s[f"link{i}"], above, axis=(0, 1, 0), anchor=(0, 0, 1.475 - 0.15 * i), damping=0.01)
    s.blow = Force(s.link7, (s.wind, 0, 0))


@scene(arms=["moon0.mass=50@Uniform(0.6,1.8)", "moon1.present=False@1", "moon2.velocity*=1.2@1", "pull=2"])
def orbits(s):
    """Five bodies attract each other, so that equations and not contacts are the work."""
    s.gravity, s.pull = (0, 0, 0), Uniform(0.5, 1)
    for i in range(5):
        x, y = np.cos(1.26 * i), np.sin(1.26 * i)
        s[f"moon{i}"] = Body(Sphere(0.1), position=(x, y, Normal(0, 0.1)), velocity=(-y, x, 0))
    for i in range(5):
        gaps = [(s[f"moon{j}"], s[f"moon{j}"].position - s[f"moon{i}"].position) for j in range(5) if j != i]
        s[f"pull{i}"] = Force(s[f"moon{i}"], s.pull * sum(b.mass * gap / (gap @ gap + 0.1) for b, gap in gaps))
