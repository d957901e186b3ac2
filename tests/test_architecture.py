"""The public API, and the direction of imports."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import hepeff

PACKAGE = Path(hepeff.__file__).parent
BASE = {"errors", "expressions", "_arrays", "_atomic", "_jit", "_lanes", "_threads", "__version__"}
LIBRARY = {"kinematics", "samples", "eff", "mem", "ntuple", "jobs", "plot", "reweight"}
MAY_IMPORT = {
    "kinematics": set(),
    "samples": {"kinematics"},
    "eff": {"kinematics"},
    "reweight": {"eff"},
    "mem": {"kinematics"},
    "ntuple": {"kinematics"},
    "jobs": {"ntuple"},
    "plot": {"eff", "mem", "reweight"},
    "commands": LIBRARY,
    "cli": {"commands"},
}
# The parts of the two jobs that read files. The rest works on arrays.
READERS = ("eff/files/", "mem/events/reading.py", "mem/analysis/stored.py")
PUBLIC = {
    "kinematics": """
        angular_variables as_array as_vectors breakup_momentum four_body_masses
        from_pt_eta_phi_mass from_rest_frame invariant_mass mass mass_squared phase_space
        to_rest_frame
    """,
    "samples": """
        CASES Samples TrueEfficiency generate true_efficiency
    """,
    "eff": """
        METHODS BadValueError Chunks Closure Comparison Discrepancy Model Prediction ScoreCurve
        Status closure fit load slices Counted Estimate LeadingVariations LegendreSeries Mode
        Quantity average average_ratio corrected_yield cut_efficiency cut_efficiency_of_counts
        integrals leading_variations legendre_series varied_maps FlatBox FlatPhaseSpace
        ObjectPrediction product
    """,
    "eff.export": """
        EfficiencyMap efficiency_map map_to_correctionlib to_correctionlib to_cpp
    """,
    "reweight": """
        Reweighter Status Validation Weights fit load validate
    """,
    "mem": """
        event_variables discriminant Sample expected_events Classifier load_classifier
        train_classifier Templates make_templates BinnedModel
        weigh_couplings fit_couplings fit_grid LikelihoodFit Rates coupling_rates grid_rates
        simulated_rates
        BUILT_IN METHODS MISSING OPTIMIZERS PDF Beams Cuts Discriminant FunctionProcess Hypothesis
        Likelihood MatchedJets NewParticle Process Roc ScanRow Selection Settings Significance
        StandaloneProcess Status Transfer Yields compare_samples cross_section_scan describe
        fit_transfer generator_events likelihood_scan load_transfer match_jets
        match_events Simulation fit_kinematics
        reconstructed_events roc_curve scan_method select_objects significance_scan
        visible_cross_section weigh EventOptions read_events
        Acceptance Grid Measurement hypothesis_cross_sections measure weigh_grid Variation
    """,
    "ntuple": """
        Chunk Daughters Objects OutputFolder Provenance Source Table atomic check_outputs
        read_provenance write_root write_text
    """,
    "jobs": """
        JobOptions JobResult merge_shards progress_bar run_job
    """,
    "plot": """
        Texts plot_stack plot_variation
        plot_profile plot_contours
        Plot Report Section Style Table Verdict axis_label efficiency_section plot_closure
        plot_cut plot_discriminant plot_efficiency plot_likelihood plot_map plot_regions plot_roc
        plot_scan plot_score plot_score_efficiency plot_significance plot_transfer
        plot_weights render_report scan_section separation_section
        plot_coverage plot_reweighted plot_weight_spread reweighting_section
        Axis pair_maps plot_maps plot_projection plot_slices
    """,
}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{prefix}{alias.name}".split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "hepeff" and len(name) > 1)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        reads_files = path.relative_to(PACKAGE).as_posix().startswith(READERS)
        allowed = BASE | {layer} | MAY_IMPORT[layer] | ({"ntuple"} if reads_files else set())
        assert set(imported_layers(path)) <= allowed, path


@pytest.mark.parametrize("name", PUBLIC)
def test_public_names(name):
    module = importlib.import_module(f"hepeff.{name}")
    assert sorted(module.__all__) == sorted(PUBLIC[name].split())
    assert all(hasattr(module, each) for each in module.__all__)


def test_the_command_line_loads_no_heavy_package():
    code = "import sys, hepeff.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    )
    assert not {"numpy", "numba", "awkward", "matplotlib", "xgboost"} & set(loaded.stdout.split())
