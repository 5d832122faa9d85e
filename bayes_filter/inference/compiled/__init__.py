"""Loops that numba compiles. Import them only once `acceleration.use_compiled` says so."""
