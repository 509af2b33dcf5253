"""Lights surfaces with ambient light, a diffuse sun and a Phong highlight, and fades planes into the sky."""

from typing import NamedTuple

from butfor.compiled.kernels import inlined
from butfor.compiled.lane_vectors import Vectors, mix, saturate, saturate_vectors, splat_vector
from butfor.compiled.lanes import Lanes, bits, maximum, splat, sqrt, where
from butfor.compiled.structs import Record
from butfor.compiled.vectors import add_scaled, dot, multiply
from butfor.render.geometry.tracing import Hits
from butfor.render.plain_look.materials import Surfaces

_SUN_STRENGTH = 0.8

_HORIZON = (0.84, 0.88, 0.93)
_ZENITH = (0.40, 0.58, 0.86)
_SKY_STEEPNESS = 1.6

# The share of the ambient light on an upright surface, what facing up adds, and a slant that tells a box's sides apart.
_AMBIENT_UPRIGHT = 0.74
_AMBIENT_FROM_ABOVE = 0.26
_AMBIENT_FROM_SIDE = 0.1

_HIGHLIGHT_STRENGTH = 0.3
_HIGHLIGHT_SQUARINGS = 5
"""Phong's exponent is 2 to this power."""
_HIGHLIGHT_LEAST_COSINE = 0.5
"""Below this a highlight is invisible, and its power could be a denormal number, which is slow."""
_HIGHLIGHT_ONSET = 4
"""How quickly a highlight grows to full strength as a surface turns to the sun."""

_SIGNATURE_PER_SHAPE = 4
"""More than light and colour can add to a signature, so that they cannot hide a change of shape."""


class Shading(NamedTuple):
    color: Vectors
    """Red, green and blue from 0 to 1."""
    signature: Lanes
    """A number that jumps at every edge: of a shape, a face, a mark or a shadow."""


@inlined
def shade(view: Record, directions: Vectors, hits: Hits, surfaces: Surfaces, sun: Lanes) -> Shading:
    """Return the colour that each of the camera's rays sees. `sun` is the cosine of `Sunlight`."""
    ambient = _ambient_share(view, hits.normal)
    highlight = splat(0)
    signature = hits.shape * _SIGNATURE_PER_SHAPE + sun * 0.5
    if hits.solids_tested:
        on_solid = surfaces.haze < 0
        highlight = where(on_solid, _highlight(view, directions, hits.normal, sun), 0)
        red, green, blue = surfaces.albedo
        signature = signature + where(on_solid, ambient + red + green + blue, 0) * 0.5

    diffuse = multiply(surfaces.albedo, _irradiance(view, ambient, sun))
    color = add_scaled(diffuse, splat_vector(view.light_color), highlight)
    if bits(surfaces.haze > 0):
        color = mix(color, _sky(view, directions), maximum(surfaces.haze, 0))
    return Shading(saturate_vectors(color), signature)


@inlined
def _ambient_share(view: Record, normal: Vectors) -> Lanes:
    x, _, z = normal
    return _AMBIENT_UPRIGHT + _AMBIENT_FROM_ABOVE * dot(normal, splat_vector(view.up)) + _AMBIENT_FROM_SIDE * x * z


@inlined
def _irradiance(view: Record, ambient_share: Lanes, sun: Lanes) -> Vectors:
    ambient = ambient_share * view.ambient
    return add_scaled((ambient, ambient, ambient), splat_vector(view.light_color), sun * _SUN_STRENGTH)


@inlined
def _highlight(view: Record, directions: Vectors, normal: Vectors, sun: Lanes) -> Lanes:
    reflected = add_scaled(directions, normal, dot(directions, normal) * -2)
    cosine = dot(reflected, splat_vector(view.to_light)) / sqrt(dot(directions, directions))
    power = where(cosine > _HIGHLIGHT_LEAST_COSINE, cosine, 0)
    for _ in range(_HIGHLIGHT_SQUARINGS):
        power = power * power
    return power * saturate(sun * _HIGHLIGHT_ONSET) * _HIGHLIGHT_STRENGTH


@inlined
def _sky(view: Record, directions: Vectors) -> Vectors:
    """Return a gradient from the horizon to the zenith, which dims and tints with the light."""
    lowness = 1 - saturate(dot(directions, splat_vector(view.up)) * _SKY_STEEPNESS)
    color = mix(splat_vector(_ZENITH), splat_vector(_HORIZON), lowness * lowness)
    daylight = _irradiance(view, splat(1), splat(1))
    return multiply(color, saturate_vectors(daylight))
