"""State to pixels: a ray caster that needs no GPU or system library, and gives the same bytes on every CPU.

`renderer` prepares arrays for `tiles`, which walks the frames and draws the tiles that have changed. `geometry` finds
what their rays hit, and `plain_look` gives the hits their colours. `flow` works from the finished depth and mask.
"""

from butfor.render.cameras import extrinsics, intrinsics
from butfor.render.frames import Frames
from butfor.render.images import DEPTH_SCALE
from butfor.render.renderer import CHANNELS, Renderer

__all__ = ["CHANNELS", "DEPTH_SCALE", "Frames", "Renderer", "extrinsics", "intrinsics"]
