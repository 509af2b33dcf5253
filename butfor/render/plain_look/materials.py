"""The colour of each surface before it is lit: a body's paint, a round body's marks, and a plane's chequer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from butfor.arrays import Floats
from butfor.compiled.bits import first_bit, without_first_bit
from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import Vectors, choose, saturate, splat_vector
from butfor.compiled.lanes import WIDTH, Lanes, Mask, absolute, bits, floor, splat, where
from butfor.compiled.structs import Record
from butfor.compiled.vectors import ZERO, scale
from butfor.render.geometry.culling import Rectangle, overlapping
from butfor.render.geometry.intersections import Packet, point_at
from butfor.render.geometry.placements import radius_of
from butfor.render.geometry.shapes import PLANE, SPHERE, is_round
from butfor.render.geometry.tracing import Hits, Stage, rays_in_shape

PAINT = np.dtype([("color", np.float32, 3), ("mark_color", np.float32, 3), ("is_marked", np.int32)])
"""One shape's colours in one frame."""

# A mark is a darker shade on a pale body, and a tint towards white on any other.
_PALE = 0.6
_DARK_MARK = 0.25
_MARK_WHITE = 0.62
_MARK_TINT = 0.38

# These are shares of the radius.
_BAND_HALF_WIDTH = 0.17
_SPOT_HEIGHT = 0.955

_SQUARE_METRES = 0.25
_CHEQUER_MEAN = 0.93
_CHEQUER_CONTRAST = 0.07
_CHEQUER_FADE = 1.6
"""How steeply the chequer fades out, as a pixel's footprint grows to one square."""

_HAZE_STEEPNESS = 5
"""Haze begins where a ray drops towards a plane by one part in this many."""

_NOT_HAZED = -1


class Surfaces(NamedTuple):
    """What each ray of a packet sees, before lighting."""

    albedo: Vectors
    haze: Lanes
    """How far the surface has faded into the sky: 0 to 1 on a plane, 1 for the sky, and negative on a solid."""


@inlined
def mix_paint(shape: Record, color: Floats, paint: Record) -> None:
    """Fill in a shape's paint from its body's colour, which has a gamma of 2."""
    paint.is_marked = is_round(shape.kind) and not shape.is_fixed and not shape.is_part
    is_pale = color[0] > _PALE and color[1] > _PALE and color[2] > _PALE
    for channel in range(3):
        clipped = min(color[channel], 1.0) if color[channel] > 0 else 0.0
        paint.color[channel] = clipped * clipped
        if is_pale:
            paint.mark_color[channel] = _DARK_MARK * clipped * clipped
        else:
            paint.mark_color[channel] = _MARK_WHITE + _MARK_TINT * clipped * clipped


@inlined
def surfaces_at(
    stage: Stage, paints: NDArray[np.void], view: Record, tile: Rectangle, directions: Vectors, hits: Hits
) -> Surfaces:
    """Return the surfaces that the camera's rays through `tile` hit, one shape at a time."""
    albedo = splat_vector(ZERO)
    haze = splat(1)
    # Taking the shapes from the bounds, and not from the hits, lets the CPU start on them before tracing is done.
    for group in range(len(stage.bounds.on_screen)):
        candidates = overlapping(stage.bounds.on_screen[group], tile)
        while candidates:
            index = group * WIDTH + first_bit(candidates)
            candidates = without_first_bit(candidates)
            on_shape = hits.shape == index
            if bits(on_shape):
                surface = _surface_of(stage.placements[index], paints[index], view, directions, hits.depth)
                albedo = choose(on_shape, surface.albedo, albedo)
                haze = where(on_shape, surface.haze, haze)
    return Surfaces(albedo, haze)


@inlined
def _surface_of(placement: Record, paint: Record, view: Record, directions: Vectors, depth: Lanes) -> Surfaces:
    """Return one shape's surface, as if every ray had hit it."""
    color = splat_vector(paint.color)
    if placement.kind == PLANE:
        rays = rays_in_shape(placement, directions)
        return Surfaces(scale(color, _chequer(placement, view, rays, depth)), _haze(rays))
    if paint.is_marked:
        points = point_at(rays_in_shape(placement, directions), depth)
        color = choose(_is_on_mark(placement, points), splat_vector(paint.mark_color), color)
    return Surfaces(color, splat(_NOT_HAZED))


@inlined
def _is_on_mark(placement: Record, points: Vectors) -> Mask:
    """A round body has a band, and a ball two spots beside it, so that a turn about any axis shows."""
    x, _, z = points
    radius = splat(radius_of(placement))
    on_band = absolute(x) < radius * _BAND_HALF_WIDTH
    if placement.kind != SPHERE:
        return on_band
    along_spots = x * 0.8 + z * 0.6
    return on_band | (absolute(along_spots) > radius * _SPOT_HEIGHT)


@inlined
def _haze(rays: Packet) -> Lanes:
    _, _, climb = rays.direction
    share = saturate(1 + climb * _HAZE_STEEPNESS)
    return share * share


@inlined
def _chequer(placement: Record, view: Record, rays: Packet, depth: Lanes) -> Lanes:
    """Return the brightness of a plane where rays in its own frame hit it."""
    along_x = _stripes(placement, view, rays, depth, axis=0)
    along_y = _stripes(placement, view, rays, depth, axis=1)
    return _CHEQUER_MEAN + _CHEQUER_CONTRAST * along_x * along_y


@inlined
def _stripes(placement: Record, view: Record, rays: Packet, depth: Lanes, axis: int) -> Lanes:
    """Return a square wave from -1 to 1 along one of a plane's axes, averaged over each pixel's footprint."""
    # Ray differentials: how far the hit moves along the axis as the ray moves right, and down, on the screen.
    tangent = placement.axes[axis]
    normal = placement.axes[2]
    slope = rays.direction[axis] * (1 / rays.direction[2])
    per_step_right = absolute(tangent[0] - slope * normal[0])
    per_step_down = absolute(tangent[1] - slope * normal[1])
    footprint = (per_step_right + per_step_down) * depth * (view.pixel_size / _SQUARE_METRES)

    # A period is two squares. `footprint` and the signed `to_edge` are in squares.
    phase = point_at(rays, depth)[axis] * (0.5 / _SQUARE_METRES) + 0.25
    to_edge = 0.5 - absolute(phase - floor(phase) - 0.5) * 2
    wave = saturate(to_edge / footprint + 0.5) * 2 - 1
    return wave * saturate(_CHEQUER_FADE - footprint * _CHEQUER_FADE)
