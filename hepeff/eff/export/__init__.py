"""A model in the forms that other programs read.

`to_cpp` is exact for every model. `to_correctionlib` is exact for those that fit in a formula.
`efficiency_map` averages any model in bins, which correctionlib and ROOT can always hold.
"""

from hepeff.eff.export.correction_set import map_to_correctionlib, to_correctionlib
from hepeff.eff.export.cpp import to_cpp
from hepeff.eff.export.maps import EfficiencyMap, efficiency_map

__all__ = ["EfficiencyMap", "efficiency_map", "map_to_correctionlib", "to_correctionlib", "to_cpp"]
