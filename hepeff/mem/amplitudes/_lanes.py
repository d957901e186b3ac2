"""Moved to hepeff.mem.lanes.core."""

from hepeff.mem.lanes.core import LANES, REAL, VECTOR, if_positive, lower, sqrt

_REAL, _VECTOR, _lower = REAL, VECTOR, lower
__all__ = ["LANES", "if_positive", "sqrt"]
