"""The colours of floors, marks, the sky and lit surfaces, all in linear light."""

from typing import Any

from butfor.compiled.lane_vectors import Vector, along, dot, mix, read_wide, saturate, scale, widen
from butfor.compiled.lanes import Lanes, Switches, absolute, floor, inlined, maximum, spread, sqrt, where
from butfor.render.cameras import AMBIENT, LIGHT, PIXEL, TO_LIGHT, UP
from butfor.render.shapes import AXES, COLOR, EYE, HALF, KIND, SPHERE

_SQUARE = 0.25
_HORIZON, _ZENITH = (0.84, 0.88, 0.93), (0.40, 0.58, 0.86)
_SUN = 0.8


@inlined
def _stripes(placement: Any, view: Any, axis: int, direction: Vector, distance: Lanes, steepness: Lanes) -> Lanes:
    """A square wave of height 1 along one of a plane's axes, averaged over each pixel's footprint."""
    slope = direction[axis] * steepness
    row = AXES + 3 * axis
    drift = absolute(placement[row] - slope * placement[AXES + 6]) + absolute(
        placement[row + 1] - slope * placement[AXES + 7]
    )
    footprint = drift * distance * (view[PIXEL] / _SQUARE)
    phase = (placement[EYE + axis] + direction[axis] * distance) * (0.5 / _SQUARE) + 0.25
    to_edge = 0.5 - absolute(phase - floor(phase) - 0.5) * 2
    return (saturate(to_edge / footprint + 0.5) * 2 - 1) * saturate(1.6 - footprint * 1.6)


@inlined
def chequer(placement: Any, view: Any, direction: Vector, distance: Lanes, steepness: Lanes) -> Vector:
    """A plane's colour. `direction` is in the plane's frame, and `steepness` is one over its z."""
    first = _stripes(placement, view, 0, direction, distance, steepness)
    second = _stripes(placement, view, 1, direction, distance, steepness)
    return scale(read_wide(placement, COLOR), 0.93 + 0.07 * first * second)


@inlined
def haze(rise: Lanes) -> Lanes:
    """How far a plane has faded into the sky, for rays that rise this much along its normal per unit of depth."""
    share = saturate(1 + rise * 5)
    return share * share


@inlined
def on_mark(placement: Any, point: Vector) -> Switches:
    """A band around a round body, and two spots beside a ball's band, so that a turn about any axis shows."""
    radius = spread(placement[HALF])
    band = absolute(point[0]) < radius * 0.17
    if placement[KIND] != SPHERE:
        return band
    return band | (absolute(point[0] * 0.8 + point[2] * 0.6) > radius * 0.955)


@inlined
def sky(view: Any, ray: Vector) -> Vector:
    share = 1 - saturate(dot(ray, read_wide(view, UP)) * 1.6)
    color = mix(widen(_ZENITH), widen(_HORIZON), share * share)
    light = _daylight(view, spread(1), spread(1))
    return color[0] * saturate(light[0]), color[1] * saturate(light[1]), color[2] * saturate(light[2])


@inlined
def fill(view: Any, normal: Vector) -> Lanes:
    """The share of the ambient light that reaches a surface: most from above, and some from the camera's side."""
    return 0.74 + 0.26 * dot(normal, read_wide(view, UP)) + 0.1 * normal[0] * normal[2]


@inlined
def gloss(view: Any, ray: Vector, normal: Vector, sun: Lanes) -> Lanes:
    """A highlight's strength."""
    mirrored = along(ray, normal, dot(ray, normal) * -2)
    shine = maximum(dot(mirrored, read_wide(view, TO_LIGHT)) / sqrt(dot(ray, ray)), 0)
    shine = where(shine > 0.5, shine, 0)
    for _ in range(5):
        shine = shine * shine
    return shine * saturate(sun * 4) * 0.3


@inlined
def _daylight(view: Any, ambient: Lanes, sun: Lanes) -> Vector:
    level = ambient * view[AMBIENT]
    return along((level, level, level), read_wide(view, LIGHT), sun * _SUN)


@inlined
def shade(view: Any, color: Vector, ambient: Lanes, sun: Lanes, shine: Lanes) -> Vector:
    light = _daylight(view, ambient, sun)
    return along((color[0] * light[0], color[1] * light[1], color[2] * light[2]), read_wide(view, LIGHT), shine)
