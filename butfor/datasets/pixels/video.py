"""Frames as an MP4 or a GIF. The libraries come with the `video` extra."""

import io
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from butfor.arrays import ceil_div
from butfor.datasets.storage.folder import replacing
from butfor.errors import InputError, RunError, import_extra

Video = NDArray[np.uint8]
"""RGB frames [T, H, W, 3]."""

FASTEST_GIF = 50
"""Frames a second. Browsers show a shorter frame for a tenth of a second."""

_BT709 = 1
"""FFmpeg's number for the colour space and the primaries of HD video."""

_LARGEST_RATE_DENOMINATOR = 1001

_PALETTE_COLORS = 255
_NOT_LOOKED_UP = 255
"""The one index that the palette leaves free."""
_EXACT_COLORS = 48
_PALETTE_FRAMES = 8
"""About how many frames the palette is chosen from."""


def mp4_bytes(frames: Video, fps: float, *, quality: int = 18, stills: bool = False, causal: bool = False) -> bytes:
    """Return frames as H.264, as every browser plays it, which is lossy. The same frames give the same bytes.

    Args:
        frames: The pictures. An odd width or height gains a copy of its last column or row.
        fps: Frames a second.
        quality: x264's rate factor: lower is better and larger.
        stills: Code each frame alone and alike, so that its pixels do not depend on the order of the frames.
        causal: Keep a frame's pixels from depending on later frames.
    """
    av = import_extra("av", "video")
    _, height, width, _ = frames.shape
    extra_rows = height % 2
    extra_columns = width % 2
    rate = Fraction(fps).limit_denominator(_LARGEST_RATE_DENOMINATOR)
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream(
            "libx264", rate=rate, options=_x264_options(quality, stills=stills, causal=causal)
        )
        codec = stream.codec_context
        codec.width = width + extra_columns
        codec.height = height + extra_rows
        codec.pix_fmt = "yuv420p"
        codec.colorspace = _BT709
        codec.color_primaries = _BT709
        # A frame's own `reformat` would set up a converter, and its threads, for every frame.
        converter = av.video.reformatter.VideoReformatter()
        for frame in frames:
            even = np.pad(frame, [(0, extra_rows), (0, extra_columns), (0, 0)], mode="edge")
            picture = av.VideoFrame.from_ndarray(even, format="rgb24")
            container.mux(stream.encode(converter.reformat(picture, format="yuv420p", dst_colorspace="ITU709")))
        container.mux(stream.encode())
    return buffer.getvalue()


def _x264_options(quality: int, *, stills: bool, causal: bool) -> dict[str, str]:
    """A constant quantiser, `qp`, treats all frames alike. A rate factor, `crf`, adapts to those around each."""
    # Without `cpu-independent`, x264's AVX-512 code for a rate factor gives other bytes in each process.
    common = {"preset": "veryfast", "threads": "1", "x264-params": "cpu-independent=1"}
    if stills:
        return {"qp": str(quality), **common, "g": "1"}  # a key frame in every group of 1
    if causal:
        return {"qp": str(quality), **common, "tune": "zerolatency"}
    return {"crf": str(quality), **common}


def gif_bytes(frames: Video, fps: float) -> bytes:
    """Return a looping GIF that plays in real time. All frames share a palette, so what stands still takes no room."""
    pillow = import_extra("PIL.Image", "video")
    step = int(np.ceil(fps / FASTEST_GIF))
    palette = _palette(frames[:: ceil_div(len(frames), _PALETTE_FRAMES)])
    pictures = []
    for indices in _nearest_in_palette(frames[::step], palette):
        picture = pillow.fromarray(indices)
        picture.putpalette(palette)
        pictures.append(picture)

    # A GIF counts in hundredths of a second. Rounding the starts, and not the durations, keeps it from drifting.
    starts = np.round(np.arange(0, len(frames) + step, step) * 100 / fps)
    milliseconds = np.diff(10 * starts).astype(int).tolist()
    first, *rest = pictures
    duration = milliseconds if rest else milliseconds[0]
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return buffer.getvalue()


def _palette(frames: Video) -> list[int]:
    """Return a flat list of each colour's red, green and blue. The commonest colours stay exact."""
    pillow = import_extra("PIL.Image", "video")
    colors, counts = np.unique(_packed(frames), return_counts=True)
    commonest = colors[np.argsort(-counts, kind="stable")[:_EXACT_COLORS]]
    # The rest are weighted by less than their area, to leave some for small bodies.
    swatch = _unpacked(np.repeat(colors, np.sqrt(counts).astype(int)))
    quantised = pillow.fromarray(swatch[None]).quantize(_PALETTE_COLORS - _EXACT_COLORS, kmeans=2)
    return [*_unpacked(commonest).ravel().tolist(), *quantised.getpalette()]


def _nearest_in_palette(frames: Video, palette: list[int]) -> Iterator[NDArray[np.uint8]]:
    """Yield each frame as indices [H, W] into the palette.

    Pillow's own search ignores two bits of each channel, so it would miss the exact colours.
    """
    tree = KDTree(np.reshape(palette, (-1, 3)))
    nearest = np.full(2**24, _NOT_LOOKED_UP, np.uint8)
    for frame in frames:
        colors = _packed(frame)
        new_colors = np.unique(colors[nearest[colors] == _NOT_LOOKED_UP])
        _, nearest[new_colors] = tree.query(_unpacked(new_colors))
        yield nearest[colors]


def _packed(rgb: Video) -> NDArray[np.uint32]:
    """Return colours [..., 3] as one number each."""
    red, green, blue = (rgb[..., channel].astype(np.uint32) for channel in range(3))
    return np.asarray(red | green << 8 | blue << 16, np.uint32)


def _unpacked(colors: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return colors.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]


ENCODERS = {".mp4": mp4_bytes, ".gif": gif_bytes}


def require_video_path(path: Path) -> None:
    if path.suffix.lower() not in ENCODERS:
        raise InputError(f"cannot tell what kind of video {path} should be; end its name in .gif or .mp4")


def write_video(path: Path, frames: Video, fps: float) -> None:
    """Write an MP4 or a GIF, as the name's ending says."""
    require_video_path(path)
    write_bytes(path, ENCODERS[path.suffix.lower()](frames, fps))


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, and make its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}; choose another place") from None
