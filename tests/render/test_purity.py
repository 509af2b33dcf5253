"""A frame's bytes depend on that frame's inputs and on nothing else."""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor.model.world import World
from butfor.render import CHANNELS, Frames, Renderer
from tests.render import stages

STILL = CHANNELS[:-1]
WORLD, MOVING = stages.carousel([*stages.every_shape(), *stages.primitives(*["sphere", "box"] * 6)], 12)
RENDERER = Renderer(WORLD, 70, 45)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.lists(st.sampled_from([field.name for field in fields(Frames)]), max_size=10))
def test_a_frame_is_the_same_alone_as_after_any_other(seed, changes):
    random = np.random.default_rng(seed)
    frames = MOVING[[seed % len(MOVING)] * (len(changes) + 2)]
    for index, name in enumerate(changes, 1):
        values = getattr(frames, name)
        changed = values[index:, random.integers(len(WORLD.bodies))] if values.ndim == 3 else values[index:]
        if random.random() < 0.2:
            changed[:1] = np.nan
        else:
            changed += random.uniform(0, 10.0 ** random.integers(-6, 1), changed.shape[1:])
    together = RENDERER.draw(frames, STILL)
    for index in range(len(frames)):
        for name, alone in RENDERER.draw(frames[[index]], STILL).items():
            assert alone[0].tobytes() == together[name][index].tobytes(), (name, index)


def test_a_channel_is_the_same_whatever_else_is_asked_for():
    now, following = MOVING[:-1], MOVING[1:]
    together = RENDERER.draw(now, CHANNELS, following)
    for name in CHANNELS:
        assert RENDERER.draw(now, [name], following)[name].tobytes() == together[name].tobytes()


def test_threads_can_share_a_renderer():
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(lambda start: RENDERER.draw(MOVING[start : start + 3])["rgb"], range(0, 12, 3)))
    np.testing.assert_array_equal(np.concatenate(pieces), RENDERER.draw(MOVING)["rgb"])


def digest():
    # Rounding removes the last bits, in which the trigonometry that sets up the scene differs between CPUs.
    frames = Frames(*(np.round(getattr(MOVING, field.name), 3) + 0.0 for field in fields(Frames)))
    images = RENDERER.draw(frames[:-1], CHANNELS, frames[1:])
    return hashlib.sha256(b"".join(image.tobytes() for image in images.values())).hexdigest()[:16]


def test_every_machine_draws_the_same_bytes():
    """The digest pins the pixels, so it changes with the look."""
    assert digest() == "5b33ebbef5b66b3b"


def test_a_cpu_without_wide_vectors_draws_the_same_bytes():
    extensions = " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", []))
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NPY_DISABLE_CPU_FEATURES": extensions}
    command = [sys.executable, "-c", "from tests.render.test_purity import digest; print(digest())"]
    assert subprocess.check_output(command, env=plain, cwd=Path(__file__).parents[2], text=True).strip() == digest()


def test_an_absent_body_leaves_no_trace():
    position = MOVING.position.copy()
    position[:, -1] = np.nan
    fewer = replace(
        MOVING, **{name: getattr(MOVING, name)[:, :-1] for name in ("position", "orientation", "size", "color")}
    )
    expected = Renderer(World(WORLD.bodies[:-1]), 70, 45).draw(fewer)
    for name, image in RENDERER.draw(replace(MOVING, position=position)).items():
        np.testing.assert_array_equal(image, expected[name])
