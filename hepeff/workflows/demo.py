"""Both jobs on built-in input, in one report."""

from pathlib import Path

import numpy as np

from hepeff.jobs import JobOptions
from hepeff.ntuple import Source, check_outputs
from hepeff.plot import Section
from hepeff.samples import true_efficiency
from hepeff.workflows.eff.apply import apply_to_files
from hepeff.workflows.eff.fit import fit_files
from hepeff.workflows.eff.requests import Checks, FitRequest, SampleFiles, SamplePair
from hepeff.workflows.eff.study import RunOptions
from hepeff.workflows.generate import generate_files
from hepeff.workflows.mem.demo import DEMO_FILES, mem_demo
from hepeff.workflows.report import REPORT, ReportOptions, write_report

__all__ = ["run_demo"]

_EFFICIENCY_FILES = (
    *("original.root", "selected.root", "eff.root", "closure.root"),
    *("model.json", "model-legendre.json", "summary.json"),
)


def run_demo(
    folder: Path,
    report: ReportOptions,
    *,
    seed: int = 0,
    jobs: int = 1,
    force: bool = False,
    quiet: bool = False,
) -> Path:
    """Fill folder/efficiency and folder/mem, and return the path of the report."""
    efficiency, mem = folder / "efficiency", folder / "mem"
    outputs = [*(efficiency / name for name in _EFFICIENCY_FILES), *(mem / n for n in DEMO_FILES)]
    check_outputs([folder / REPORT, *outputs], force=force)
    run = RunOptions(efficiency, None, seed, jobs, force=True, quiet=quiet)
    sections = [efficiency_demo(run), mem_demo(mem, jobs, seed, quiet=quiet)]
    write_report(folder, "hepeff demo", sections, report)
    return folder / REPORT


def efficiency_demo(run: RunOptions, size: int = 100_000) -> Section:
    """Generate B0 samples, fit and apply their efficiency, and compare it with the true one."""
    folder = run.output
    made = generate_files("b0", size, folder, seed=run.seed, force=True, quiet=run.quiet)
    original, selected = Source(folder / "original.root"), Source(folder / "selected.root")
    study = fit_files(
        SamplePair(SampleFiles(original), SampleFiles(selected)),
        FitRequest(made.variables, generated=made.generated, cross_checks=("legendre",)),
        Checks(slices={"q2": "paper"}),
        run,
    )
    assert study, "only a dry run gives none"
    job = JobOptions(folder / "eff.root", force=True, quiet=run.quiet)
    apply_to_files(folder / "model.json", selected, job)

    points = made.original[:300]
    truth = true_efficiency("b0", points, trials=300_000, seed=run.seed).eff
    models = study.model, study.cross_checks["legendre"][0]
    estimates = [*(model(points, cross_fit=False).eff for model in models), truth.mean()]
    errors = [np.sqrt(np.mean((estimate - truth) ** 2)) / truth.mean() for estimate in estimates]
    introduction = (
        f"The efficiency of an LHCb-like selection of B⁰ → K*⁰ μ⁺μ⁻ in q² and three angles, from "
        f"{size:,} original and {size:,} selected events. In this simulation the true efficiency "
        f"is known: at {len(points)} points the model is off by {errors[0]:.1%} RMS, Legendre "
        f"moments by {errors[1]:.1%}, and a constant by {errors[2]:.1%}. The moments are "
        "too stiff for its steep edges, so their closure below shows what a failure looks like."
    )
    verdict, *evidence = study.section().blocks
    return Section("Efficiency: B⁰ → K*⁰ μ⁺μ⁻", [verdict, introduction, *evidence])
