from .fitting import fit
from .reweighter import Reweighter, Status, Weights, load
from .validation import Validation, validate

__all__ = ["Reweighter", "Status", "Validation", "Weights", "fit", "load", "validate"]
