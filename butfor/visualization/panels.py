"""Lays videos side by side under a title, each with a caption and a timeline."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from butfor.arrays import Flags
from butfor.datasets.pixels.video import Video
from butfor.errors import import_extra

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

Rgb = tuple[int, int, int]

PAPER = (255, 255, 255)
INK = (28, 32, 40)
FAINT = (105, 112, 124)
TRACK = (218, 222, 228)
ACCENT = (226, 0, 122)

# Sizes in pixels, from the top of the page down.
_GAP = 6
_TITLE_FONT = 16
_TITLE_HEIGHT = 30
_TITLE_BASELINE = 22
_CLOCK_WIDTH = 56
_TITLE_MARGINS = 70
_CAPTION_FONT = 13
_CAPTION_SPACE = 8
_VIDEO_TOP = 50
_TRACK_MARGIN = 4
_TRACK_HEIGHT = 6
_THINNEST_MARK = 2
_PLAYHEAD_WIDTH = 3
_PLAYHEAD_OVERHANG = 2
_FOOTER_HEIGHT = 32

_LONGEST_TEXT = 300
_ELLIPSIS = "..."


@dataclass(frozen=True)
class Panel:
    """One video [T, H, W, 3] and its lettering.

    `name` and `meaning` stand above it. Below it come a timeline, coloured in the `active` frames, and `note`.
    """

    rgb: Video
    name: str
    meaning: str
    active: Flags
    note: str


def side_by_side(panels: list[Panel], title: str, fps: float) -> Video:
    """One video of panels that have the same shape, with a clock beside the title."""
    frames, height, width, _ = panels[0].rgb.shape
    lefts = [_GAP + place * (width + _GAP) for place in range(len(panels))]
    page = _Sheet(lefts[-1] + width + _GAP, _VIDEO_TOP + height + _FOOTER_HEIGHT)
    title_font = _font(_TITLE_FONT)
    caption_font = _font(_CAPTION_FONT)
    page.write(title, (_GAP, _TITLE_BASELINE), page.width - _TITLE_MARGINS, title_font, INK)
    for left, panel in zip(lefts, panels, strict=True):
        baseline = _VIDEO_TOP - _GAP
        used = page.write(panel.name, (left, baseline), width, caption_font, INK) + _CAPTION_SPACE
        page.write(panel.meaning, (left + used, baseline), width - used, caption_font, FAINT)
        page.write(panel.note, (left, page.height - _GAP), width, caption_font, ACCENT)

    video = np.repeat(np.asarray(page.image)[None], frames, axis=0)
    for left, panel in zip(lefts, panels, strict=True):
        video[:, _VIDEO_TOP : _VIDEO_TOP + height, left : left + width] = panel.rgb
        _draw_timeline(video[:, _VIDEO_TOP + height :, left:], width, panel.active)
    _draw_clock(video, fps, caption_font)
    return video


class _Sheet:
    """A blank picture to write on."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self.height = height
        self.image = import_extra("PIL.Image", "video").new("RGB", (width, height), PAPER)
        self.pen = import_extra("PIL.ImageDraw", "video").Draw(self.image)

    def write(self, text: str, origin: tuple[float, int], room: float, font: "FreeTypeFont", color: Rgb) -> float:
        """Write one line from the left end of its baseline, cut short to fit `room` pixels. Returns its width."""
        line = " ".join(text[:_LONGEST_TEXT].split())
        while line and font.getlength(line) > room:
            kept = line[: -len(_ELLIPSIS) - 1]
            line = kept + _ELLIPSIS if kept else ""
        self.pen.text(origin, line, color, font, anchor="ls")
        return float(font.getlength(line))


def _font(size: int) -> "FreeTypeFont":
    font: FreeTypeFont = import_extra("PIL.ImageFont", "video").load_default(size)
    return font


def _draw_timeline(footer: Video, width: int, active: Flags) -> None:
    """Draw the track, its active frames and a moving playhead. `footer` begins at a panel's lower left corner."""
    track = slice(_TRACK_MARGIN, _TRACK_MARGIN + _TRACK_HEIGHT)
    footer[:, track, :width] = TRACK
    for frame in np.flatnonzero(active).tolist():
        start = frame * width // len(active)
        stop = (frame + 1) * width // len(active)
        footer[:, track, start : max(stop, start + _THINNEST_MARK)] = ACCENT
    playhead = slice(track.start - _PLAYHEAD_OVERHANG, track.stop + _PLAYHEAD_OVERHANG)
    for frame, picture in enumerate(footer):
        left = min(frame * width // len(footer), max(width - _PLAYHEAD_WIDTH, 0))
        picture[playhead, left : left + _PLAYHEAD_WIDTH] = INK


def _draw_clock(video: Video, fps: float, font: "FreeTypeFont") -> None:
    """Write each frame's time in its upper right corner."""
    width = min(_CLOCK_WIDTH, video.shape[2])
    for frame, picture in enumerate(video):
        clock = _Sheet(width, _TITLE_HEIGHT)
        clock.pen.text((width - _GAP, _TITLE_BASELINE), f"{frame / fps:.2f} s", FAINT, font, anchor="rs")
        picture[:_TITLE_HEIGHT, -width:] = clock.image
