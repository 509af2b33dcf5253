"""State to pixels: a ray caster that needs no GPU or system library, and gives the same bytes on every CPU."""

from butfor.render.cameras import extrinsics, intrinsics
from butfor.render.frames import Frames
from butfor.render.renderer import CHANNELS, Renderer
from butfor.render.tiles import DEPTH_SCALE

__all__ = ["CHANNELS", "DEPTH_SCALE", "Frames", "Renderer", "extrinsics", "intrinsics"]
