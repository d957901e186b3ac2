from .analysis.classifier import Classifier, load_classifier, train_classifier
from .analysis.discriminants import Roc, Significance, Yields, roc_curve, significance_scan
from .analysis.fits import fit_couplings, fit_grid
from .analysis.likelihood import Likelihood, likelihood_scan
from .analysis.measurement import Acceptance, Measurement, measure
from .analysis.profile import LikelihoodFit
from .analysis.rates import Rates, coupling_rates, grid_rates, simulated_rates
from .analysis.ratio import discriminant
from .analysis.samples import Sample, expected_events
from .analysis.scan import METHODS, ScanRow, scan_method
from .analysis.separation import Discriminant, compare_samples
from .analysis.templates import Templates, make_templates
from .analysis.variables import event_variables
from .analysis.workspace import BinnedModel
from .beams import Beams
from .couplings import weigh_couplings
from .cross_section import Cuts, cross_section_scan, visible_cross_section
from .description import describe
from .events.objects import Selection, generator_events, reconstructed_events, select_objects
from .events.options import EventOptions
from .events.reading import read_events
from .grid import Grid, hypothesis_cross_sections, weigh_grid
from .hypothesis import BUILT_IN, Hypothesis
from .kinematic import fit_kinematics
from .pdf import PDF
from .plugins import FunctionProcess, NewParticle, StandaloneProcess
from .process import Process
from .settings import OPTIMIZERS, Settings
from .status import MISSING, Status
from .transfer.base import Transfer
from .transfer.fit import fit_transfer
from .transfer.loading import load_transfer
from .transfer.matching import MatchedJets, match_jets
from .transfer.simulation import Simulation, match_events
from .variations import Variation
from .weights import weigh

__all__ = [
    "BUILT_IN",
    "METHODS",
    "MISSING",
    "OPTIMIZERS",
    "PDF",
    "Acceptance",
    "Beams",
    "BinnedModel",
    "Classifier",
    "Cuts",
    "Discriminant",
    "EventOptions",
    "FunctionProcess",
    "Grid",
    "Hypothesis",
    "Likelihood",
    "LikelihoodFit",
    "MatchedJets",
    "Measurement",
    "NewParticle",
    "Process",
    "Rates",
    "Roc",
    "Sample",
    "ScanRow",
    "Selection",
    "Settings",
    "Significance",
    "Simulation",
    "StandaloneProcess",
    "Status",
    "Templates",
    "Transfer",
    "Variation",
    "Yields",
    "compare_samples",
    "coupling_rates",
    "cross_section_scan",
    "describe",
    "discriminant",
    "event_variables",
    "expected_events",
    "fit_couplings",
    "fit_grid",
    "fit_kinematics",
    "fit_transfer",
    "generator_events",
    "grid_rates",
    "hypothesis_cross_sections",
    "likelihood_scan",
    "load_classifier",
    "load_transfer",
    "make_templates",
    "match_events",
    "match_jets",
    "measure",
    "read_events",
    "reconstructed_events",
    "roc_curve",
    "scan_method",
    "select_objects",
    "significance_scan",
    "simulated_rates",
    "train_classifier",
    "visible_cross_section",
    "weigh",
    "weigh_couplings",
    "weigh_grid",
]
