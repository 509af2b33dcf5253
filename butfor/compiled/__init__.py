"""What compiled code is built from: decorators, their cache, C structs, SIMD lanes and vectors."""
