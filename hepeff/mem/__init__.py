"""The matrix-element method: weights of events under hypotheses given as process strings.

Build events with `generator_events`, or `reconstructed_events` and `select_objects`, and pass them
to `weigh`. `Process` gives bare matrix elements.
"""

from hepeff.mem.description import describe
from hepeff.mem.hypothesis import BUILT_IN, Hypothesis
from hepeff.mem.objects import Selection, generator_events, reconstructed_events, select_objects
from hepeff.mem.pdf import PDF
from hepeff.mem.process import Process
from hepeff.mem.settings import OPTIMIZERS, Settings
from hepeff.mem.status import MISSING, Status
from hepeff.mem.transfer import Transfer, load_transfer
from hepeff.mem.weights import weigh

__all__ = [
    "BUILT_IN",
    "MISSING",
    "OPTIMIZERS",
    "PDF",
    "Hypothesis",
    "Process",
    "Selection",
    "Settings",
    "Status",
    "Transfer",
    "describe",
    "generator_events",
    "load_transfer",
    "reconstructed_events",
    "select_objects",
    "weigh",
]
