"""A small scene in which every input of the renderer varies, for the tests of stored pixels and of videos."""

import numpy as np

import butfor as bf

ARMS = (
    "ball.color=(0,0,1)@0.4",
    "ball.size=0.15@0.2",
    "box.present=False@0.3",
    "light.ambient=0.9;front.field_of_view=30@0.1",
    "ball.force=(0,20,0)@0.2:0.3",
)


@bf.scene(duration=0.6, fps=30, arms=ARMS)
def studio(s, speed: float = 1.0):
    s.gravity = (0, 0, 0)
    s.red = bf.Uniform(0.5, 1)
    s.floor = bf.Body(bf.Plane())
    s.ball = bf.Body(
        bf.Sphere(bf.Uniform(0.2, 0.25)), position=(-0.5, 0, 0.5), velocity=(speed, 0, 0), color=(s.red, 0.1, 0.1)
    )
    s.box = bf.Body(bf.Box(0.4, 0.3, 0.2), position=(0.7, 0, 0.15))
    s.jitter = bf.Force(s.ball, (0, 0, bf.each_frame(bf.Normal(0, 1))))
    s.front = bf.Camera(position=(0, -2.5, bf.Uniform(0.8, 1)), look_at=(0, 0, 0.4))
    s.chase = bf.Camera(position=s.ball.position + np.array([0, -1, 1]), look_at=s.ball.position)
    s.reach = bf.final(s.ball.position.y)


def generate(folder, scene=studio, **settings):
    bf.generate(scene, folder, **{"groups": 3, "workers": 1, "progress": False, **settings})
    return bf.load(folder)


def contents(dataset):
    return {path: (array.shape, array.tobytes()) for path in dataset.paths for array in [dataset[path]]}
