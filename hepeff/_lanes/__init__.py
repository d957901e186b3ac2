"""Numbers at several points at once, for kernels that are vectorised by construction."""
