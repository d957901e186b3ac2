from .analysis.averages import Mode, average, average_ratio
from .analysis.counting import Counted, cut_efficiency, cut_efficiency_of_counts
from .analysis.estimate import Estimate, Quantity
from .analysis.integrals import integrals
from .analysis.legendre import LegendreSeries, legendre_series
from .analysis.variations import LeadingVariations, leading_variations, varied_maps
from .analysis.yields import corrected_yield
from .checks.binning import slices
from .checks.closure import closure
from .checks.results import Closure, Comparison, Discrepancy, ScoreCurve
from .chunks import Chunks
from .columns import BadValueError
from .fitting import METHODS, fit
from .flat import FlatBox, FlatPhaseSpace
from .loading import load
from .model import Model
from .prediction import ObjectPrediction, Prediction, Status
from .products import product

__all__ = [
    "METHODS",
    "BadValueError",
    "Chunks",
    "Closure",
    "Comparison",
    "Counted",
    "Discrepancy",
    "Estimate",
    "FlatBox",
    "FlatPhaseSpace",
    "LeadingVariations",
    "LegendreSeries",
    "Mode",
    "Model",
    "ObjectPrediction",
    "Prediction",
    "Quantity",
    "ScoreCurve",
    "Status",
    "average",
    "average_ratio",
    "closure",
    "corrected_yield",
    "cut_efficiency",
    "cut_efficiency_of_counts",
    "fit",
    "integrals",
    "leading_variations",
    "legendre_series",
    "load",
    "product",
    "slices",
    "varied_maps",
]
