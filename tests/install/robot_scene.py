"""A scene that needs MuJoCo before anything is simulated, to read its robot's file."""

from butfor import Robot, scene


@scene(duration=0.1)
def lever(s):
    s.arm = Robot("../fixtures/lever.urdf")
