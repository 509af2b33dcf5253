"""Spreads the drawing of groups over the workers, in tasks whose size does not depend on the shard's."""

from collections.abc import Callable, Iterator

from butfor.datasets.pixels.encoder import DRAWN_BYTES, Clips, Film
from butfor.datasets.pixels.renderer_inputs import Arrays, Looks
from butfor.datasets.storage.writer import Batch
from butfor.jobs.building.workers import Workers
from butfor.model.experiment import KINDS, Experiment
from butfor.sim.simulator import Simulator


def drawn_from(experiment: Experiment) -> set[str]:
    """The paths of the arrays that pixels depend on."""
    names = {name for camera in experiment.scene.cameras for name in Looks(experiment, camera).names}
    return {f"{kind}/{name}" for kind in KINDS for name in names}


def pixel_batches(
    film: Film, arrays: Arrays, first: int, workers: Workers, progress: Callable[[int], object]
) -> Iterator[Batch]:
    """The pixels of a shard's groups from `first` on, whose `arrays` are those of `drawn_from`."""
    for batches, finished in workers.map(_draw, _tasks(film, workers.experiment, arrays, first)):
        yield from batches
        progress(finished)


def _tasks(film: Film, experiment: Experiment, arrays: Arrays, first: int) -> Iterator[tuple[Film, list[Clips], int]]:
    """Each has about `DRAWN_BYTES` of pixels, and comes with the number of groups that it finishes."""
    views = [Looks(experiment, camera) for camera in experiment.scene.cameras]
    room = DRAWN_BYTES // film.clip_bytes(experiment.scene.frames)
    task: list[Clips] = []
    held = finished = 0
    for index in range(len(arrays["observational/position"])):
        group = {path: array[index] for path, array in arrays.items()}
        for clips in (clips for looks in views for clips in film.cut(looks, group, first + index)):
            count = sum(map(len, clips.places))
            if task and held + count > room:
                yield film, task, finished
                task, held, finished = [], 0, 0
            task.append(clips)
            held += count
        finished += 1
    yield film, task, finished


def _draw(simulator: Simulator, film: Film, task: list[Clips], finished: int) -> tuple[list[Batch], int]:
    batches = []
    for clips in task:
        simulator.tick()
        batches.append(Batch(film.draw(simulator.experiment, clips), {}))
    return batches, finished
