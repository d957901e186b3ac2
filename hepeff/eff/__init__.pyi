from .checks.binning import slices
from .checks.closure import closure
from .checks.results import Closure, Comparison, Discrepancy, ScoreCurve
from .columns import BadValueError
from .fitting import METHODS, fit
from .loading import load
from .model import Model
from .prediction import Prediction, Status

__all__ = [
    "METHODS",
    "BadValueError",
    "Closure",
    "Comparison",
    "Discrepancy",
    "Model",
    "Prediction",
    "ScoreCurve",
    "Status",
    "closure",
    "fit",
    "load",
    "slices",
]
