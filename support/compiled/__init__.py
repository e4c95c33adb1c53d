"""Tools for code that numba compiles: the decorators, their cache on disk, bit sets and vector rows."""
