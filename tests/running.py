"""Simulates groups: in memory, for tests that need no files, or into a folder."""

from contextlib import closing

import numpy as np

from butfor import generate, load
from butfor.model import engines
from butfor.model.arms.resolving import read_arms
from butfor.model.experiment import Experiment
from butfor.model.scene import Scene
from butfor.sim.groups import simulate_groups
from butfor.sim.simulator import Simulator

ENGINES = tuple(engines.ENGINES)


class Groups(dict):
    """Arrays by path, with the experiment that made them."""

    experiment: Experiment

    def body(self, path, name):
        """Return one body's part of an array of state."""
        return self[path][..., self.experiment.scene.body_index[name], :]


def run(scene, *arms, groups=2, share=True, repeats=0, **settings):
    """Simulate a scene, or a scene function, under some arms. `groups` is a count, or the groups' indices."""
    scene = scene if isinstance(scene, Scene) else scene()
    indices = np.arange(groups) if isinstance(groups, int) else np.array(groups)
    experiment = Experiment(scene, read_arms(arms, scene), repeats=repeats, **settings)
    with closing(Simulator(experiment, share=share)) as simulator:
        found = Groups(simulate_groups(simulator, indices))
    found.experiment = experiment
    return found


def made(scene, folder, **settings):
    """Return a dataset on disk, written quietly by this process."""
    generate(scene, folder, workers=1, progress=False, **settings)
    return load(folder)
