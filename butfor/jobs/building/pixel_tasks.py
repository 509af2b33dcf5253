"""Spreads the drawing of groups over the workers, in tasks whose size does not depend on the shard's."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from butfor.arrays import Arrays
from butfor.datasets.pixels.encoder import DRAWN_BYTES, ClipBatch, PixelEncoder
from butfor.datasets.pixels.renderer_inputs import RendererInputs
from butfor.datasets.storage.writer import PackedArrays
from butfor.jobs.building.progress import Advance
from butfor.jobs.building.workers import Workers
from butfor.model.experiment import KINDS, Experiment
from butfor.sim.simulator import Simulator


@dataclass
class _PixelTask:
    """What one worker draws in one call.

    Attributes:
        clip_batches: The clips to draw.
        stored_clips: How many clips of the shard these fill. Twins share clips, so fewer are drawn.
        finished_groups: How many groups have all their pixels once this task and those before it are done.
    """

    clip_batches: list[ClipBatch] = field(default_factory=list)
    stored_clips: int = 0
    finished_groups: int = 0


def renderer_input_paths(experiment: Experiment) -> set[str]:
    """The paths of the arrays that pixels are drawn from."""
    names: set[str] = set()
    for camera in experiment.scene.cameras:
        names.update(RendererInputs(experiment, camera).names)
    return {f"{kind}/{name}" for kind in KINDS for name in names}


def pixel_batches(
    encoder: PixelEncoder, inputs: Arrays, first: int, workers: Workers, advance: Advance
) -> Iterator[PackedArrays]:
    """The compressed pixels of a shard's groups from row `first` on, given their arrays at `renderer_input_paths`."""
    calls = ((encoder, task) for task in _tasks(encoder, workers.experiment, inputs, first))
    for batches, finished_groups in workers.map(_draw, calls):
        yield from batches
        advance(finished_groups)


def _tasks(encoder: PixelEncoder, experiment: Experiment, inputs: Arrays, first: int) -> Iterator[_PixelTask]:
    """The groups' clips, in tasks of about `DRAWN_BYTES` of pixels."""
    cameras = [RendererInputs(experiment, camera) for camera in experiment.scene.cameras]
    most_clips = DRAWN_BYTES // encoder.clip_bytes(experiment.scene.frames)
    task = _PixelTask()
    for row in range(len(inputs["observational/position"])):
        group = {path: array[row] for path, array in inputs.items()}
        for camera in cameras:
            for clips in encoder.cut(camera, group, first + row):
                stored_clips = sum(len(places) for places in clips.places)
                if task.clip_batches and task.stored_clips + stored_clips > most_clips:
                    yield task
                    task = _PixelTask()
                task.clip_batches.append(clips)
                task.stored_clips += stored_clips
        task.finished_groups += 1
    yield task


def _draw(simulator: Simulator, encoder: PixelEncoder, task: _PixelTask) -> tuple[list[PackedArrays], int]:
    """A task's compressed pixels, and the number of groups that it finishes."""
    batches = []
    for clips in task.clip_batches:
        simulator.tick()
        batches.append(PackedArrays(compressed=encoder.draw(simulator.experiment, clips)))
    return batches, task.finished_groups
