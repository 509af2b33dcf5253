"""Where shapes are and what rays hit, whatever the look. Rays are traced in *packets* of sixteen, one a SIMD lane."""
