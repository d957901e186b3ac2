"""The efficiency of a selection as a function of many variables, with its uncertainty.

`fit` compares a sample before the selection with one after it, and returns a `Model` that is
called on events. `closure` tests a model, and `load` reads one that was saved. Leave the method
at ``auto`` unless you want a cross-check (``legendre``) or the recipe of arXiv:1602.03758
(``paper``).
"""

from hepeff.eff.checks.closure import closure, slices
from hepeff.eff.checks.results import Closure, Comparison, Discrepancy, ScoreCurve
from hepeff.eff.columns import BadValueError
from hepeff.eff.fitting import METHODS, fit
from hepeff.eff.loading import load
from hepeff.eff.model import Model
from hepeff.eff.prediction import Prediction, Status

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
