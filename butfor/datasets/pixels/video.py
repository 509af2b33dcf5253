"""Frames as an MP4 or a GIF. The libraries come with the `video` extra."""

import io
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from butfor.datasets.storage.folder import replacing
from butfor.errors import InputError, RunError, import_extra

Video = NDArray[np.uint8]
"""RGB frames [T, H, W, 3]."""

FASTEST_GIF = 50
"""Frames a second. Browsers show a shorter frame for a tenth of a second."""

_BT709 = 1
_EXACT_COLORS = 48


def mp4_bytes(frames: Video, fps: float, quality: int = 18, stills: bool = False, causal: bool = False) -> bytes:
    """H.264 as every browser plays it, which is lossy. `quality` is x264's rate factor: lower is better and larger.

    An odd width or height gains a copy of its last column or row. With `stills`, each frame is coded alone and alike,
    so its pixels do not depend on the order of the frames. With `causal`, they do not depend on later frames.
    """
    av = import_extra("av", "video")
    height, width = frames.shape[1:3]
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        options = {"qp" if stills or causal else "crf": str(quality), "preset": "veryfast", "threads": "1"}
        options |= {"g": "1"} if stills else {"tune": "zerolatency"} if causal else {}
        stream = container.add_stream("libx264", rate=Fraction(fps).limit_denominator(1001), options=options)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.colorspace = codec.color_primaries = _BT709
        for frame in frames:
            even = np.pad(frame, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
            picture = av.VideoFrame.from_ndarray(even, format="rgb24")
            container.mux(stream.encode(picture.reformat(format="yuv420p", dst_colorspace="ITU709", threads=1)))
        container.mux(stream.encode())
    return buffer.getvalue()


def gif_bytes(frames: Video, fps: float) -> bytes:
    """A looping GIF that plays in real time. All frames share one palette, so what stands still takes no room."""
    image = import_extra("PIL.Image", "video")
    step = int(np.ceil(fps / FASTEST_GIF))
    ends = 10 * np.round(np.arange(0, len(frames) + step, step) * 100 / fps)
    colors, counts = np.unique(_packed(frames[:: -(-len(frames) // 8)]), return_counts=True)
    # The commonest colours stay exact. The rest are weighted by less than their area, to leave some for small bodies.
    swatch = _unpacked(np.repeat(colors, np.sqrt(counts).astype(int)))
    palette = _unpacked(colors[np.argsort(-counts, kind="stable")[:_EXACT_COLORS]]).ravel().tolist()
    palette += image.fromarray(swatch[None]).quantize(255 - _EXACT_COLORS, kmeans=2).getpalette()
    # Pillow's own search for the nearest colour ignores two bits of each channel, so it would miss the exact ones.
    tree, nearest = KDTree(np.reshape(palette, (-1, 3))), np.full(2**24, 255, np.uint8)
    pictures = []
    for packed in map(_packed, frames[::step]):
        new = np.unique(packed[nearest[packed] == 255])
        nearest[new] = tree.query(_unpacked(new))[1]
        pictures.append(image.fromarray(nearest[packed]))
        pictures[-1].putpalette(palette)
    first, *rest = pictures
    buffer = io.BytesIO()
    durations = np.diff(ends).astype(int).tolist()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations if rest else durations[0], loop=0)
    return buffer.getvalue()


def _packed(rgb: Video) -> NDArray[np.uint32]:
    red, green, blue = (rgb[..., channel].astype(np.uint32) for channel in range(3))
    return np.asarray(red | green << 8 | blue << 16, np.uint32)


def _unpacked(colors: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return colors.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]


ENCODERS = {".mp4": mp4_bytes, ".gif": gif_bytes}


def require_video_path(path: Path) -> None:
    if path.suffix.lower() not in ENCODERS:
        raise InputError(f"cannot tell what kind of video {path} should be; end its name in .gif or .mp4")


def write_video(path: Path, frames: Video, fps: float) -> None:
    """An MP4 or a GIF, as the name's ending says."""
    require_video_path(path)
    write_bytes(path, ENCODERS[path.suffix.lower()](frames, fps))


def write_bytes(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}; choose another place") from None
