"""What compiled code is built from: Numba's settings, C structs, SIMD lanes and vectors."""
