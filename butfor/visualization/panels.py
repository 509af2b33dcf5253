"""Lays videos side by side under a title, each with a caption and a timeline."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from butfor.arrays import Flags
from butfor.datasets.pixels.video import Video
from butfor.errors import import_extra

PAPER, INK, FAINT, TRACK, ACCENT = (255, 255, 255), (28, 32, 40), (105, 112, 124), (218, 222, 228), (226, 0, 122)
_TITLE, _CAPTION, _LINE, _GAP = 30, 20, 20, 6


@dataclass(frozen=True)
class Panel:
    """`name` and `meaning` stand above the video. Below it, `active` colours the timeline, and then comes `note`."""

    rgb: Video
    name: str
    meaning: str
    active: Flags
    note: str


def side_by_side(panels: list[Panel], title: str, fps: float) -> Video:
    image, drawing, fonts = (import_extra(f"PIL.{name}", "video") for name in ("Image", "ImageDraw", "ImageFont"))
    count, height, width = panels[0].rgb.shape[:3]
    top, large, small = _TITLE + _CAPTION, fonts.load_default(16), fonts.load_default(13)
    page = image.new("RGB", (_GAP + len(panels) * (width + _GAP), top + height + 2 * _GAP + _LINE), PAPER)
    pen, lefts = drawing.Draw(page), range(_GAP, page.width - _GAP, width + _GAP)

    def write(left: float, baseline: int, room: float, text: str, font: Any, color: tuple[int, int, int]) -> float:
        shown = " ".join(text[:300].split())
        while shown and font.getlength(shown) > room:
            shown = f"{shown[:-4]}..." if len(shown) > 4 else ""
        pen.text((left, baseline), shown, color, font, anchor="ls")
        return float(font.getlength(shown))

    write(_GAP, _TITLE - 8, page.width - 70, title, large, INK)
    track = slice(top + height + 4, top + height + 10)
    for left, panel in zip(lefts, panels, strict=True):
        used = write(left, top - 6, width, panel.name, small, INK) + 8
        write(left + used, top - 6, width - used, panel.meaning, small, FAINT)
        write(left, page.height - 6, width, panel.note, small, ACCENT)
    video = np.repeat(np.asarray(page)[None], count, axis=0)
    for left, panel in zip(lefts, panels, strict=True):
        video[:, top : top + height, left : left + width] = panel.rgb
        video[:, track, left : left + width] = TRACK
        for frame in np.flatnonzero(panel.active).tolist():
            start, stop = (left + each * width // len(panel.active) for each in (frame, frame + 1))
            video[:, track, start : max(stop, start + 2)] = ACCENT
    for frame, picture in enumerate(video):
        for left in lefts:
            head = left + min(frame * width // count, max(width - 3, 0))
            picture[track.start - 2 : track.stop + 2, head : head + 3] = INK
        clock = image.new("RGB", (min(56, page.width), _TITLE), PAPER)
        drawing.Draw(clock).text((clock.width - _GAP, _TITLE - 8), f"{frame / fps:.2f} s", FAINT, small, anchor="rs")
        picture[:_TITLE, -clock.width :] = clock
    return video
