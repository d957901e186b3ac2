"""The matrix-element method: weights of events under hypotheses given as process strings.

Build events with `generator_events`, or `reconstructed_events` and `select_objects`, and pass them
to `weigh`. `Process` gives bare matrix elements.
"""

from hepeff.mem.cross_section import Cuts, cross_section_scan, visible_cross_section
from hepeff.mem.description import describe
from hepeff.mem.discriminants import Roc, Significance, Yields, roc_curve, significance_scan
from hepeff.mem.hypothesis import BUILT_IN, Hypothesis
from hepeff.mem.likelihood import Likelihood, likelihood_scan
from hepeff.mem.objects import Selection, generator_events, reconstructed_events, select_objects
from hepeff.mem.pdf import PDF
from hepeff.mem.plugins import FunctionProcess, NewParticle, StandaloneProcess
from hepeff.mem.process import Process
from hepeff.mem.scan import METHODS, ScanRow, scan_method
from hepeff.mem.separation import Discriminant, compare_samples
from hepeff.mem.settings import OPTIMIZERS, Settings
from hepeff.mem.status import MISSING, Status
from hepeff.mem.transfer import Transfer, load_transfer
from hepeff.mem.transfer_fit import MatchedJets, fit_transfer, match_jets
from hepeff.mem.weights import weigh

__all__ = [
    "BUILT_IN",
    "METHODS",
    "MISSING",
    "OPTIMIZERS",
    "PDF",
    "Cuts",
    "Discriminant",
    "FunctionProcess",
    "Hypothesis",
    "Likelihood",
    "MatchedJets",
    "NewParticle",
    "Process",
    "Roc",
    "ScanRow",
    "Selection",
    "Settings",
    "Significance",
    "StandaloneProcess",
    "Status",
    "Transfer",
    "Yields",
    "compare_samples",
    "cross_section_scan",
    "describe",
    "fit_transfer",
    "generator_events",
    "likelihood_scan",
    "load_transfer",
    "match_jets",
    "reconstructed_events",
    "roc_curve",
    "scan_method",
    "select_objects",
    "significance_scan",
    "visible_cross_section",
    "weigh",
]
