"""Numbers at eight points at once, for kernels that are vectorised by construction."""
