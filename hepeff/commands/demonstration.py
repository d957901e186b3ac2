"""`hepeff demo`: both jobs on built-in input, in one report."""

from importlib.resources import as_file, files
from pathlib import Path

import numpy as np

from hepeff import commands
from hepeff.commands.mem.options import Report
from hepeff.commands.mem.report import compare
from hepeff.commands.options import Demo
from hepeff.commands.results import REPORT, Results, conclude, unconcluded
from hepeff.plot import Section
from hepeff.samples import true_efficiency


def demo(options: Demo) -> Path:
    results = Results(options, [], patterns=["efficiency/*", "mem/*"])
    sections: list[Section] = []
    with results.writing("hepeff demo", sections) as place, unconcluded():
        sections += [
            efficiency_demo(options, place / "efficiency"),
            mem_demo(options, place / "mem"),
        ]
    conclude(f"Open {options.output / REPORT}")
    return options.output / REPORT


def efficiency_demo(options: Demo, folder: Path, size: int = 100_000) -> Section:
    """Generate B0 samples, fit and apply their efficiency, and compare it with the true one."""
    run = {"seed": options.seed, "quiet": options.quiet}
    made = commands.generate("b0", events=size, output=folder, **run)
    study = commands.eff_fit(
        original=folder / "original.root",
        selected=folder / "selected.root",
        vars=made.variables,
        generated=made.generated,
        cross_check="legendre",
        slices={"q2": "paper"},
        output=folder,
        no_report=True,
        jobs=options.jobs,
        **run,
    )
    applied = folder / "model.json", folder / "selected.root"
    commands.eff_apply(*applied, output=folder / "eff.root", quiet=options.quiet)

    points = made.original[:300]
    truth = true_efficiency("b0", points, trials=300_000, seed=options.seed).eff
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
    # The last block lists the inputs, by paths in a draft of the folder that will be gone.
    verdict, *evidence, _ = study.section().blocks
    return Section("Efficiency: B⁰ → K*⁰ μ⁺μ⁻", [verdict, introduction, *evidence])


def mem_demo(options: Demo, folder: Path) -> Section:
    """Weigh the built-in ttH and ttbb events, and compare them."""
    outputs = {name: folder / f"mem_{name}.root" for name in ("tth", "ttbb")}
    run = {"seed": options.seed, "jobs": options.jobs, "quiet": options.quiet}
    for name, output in outputs.items():
        with as_file(files("hepeff.mem") / "data" / f"demo_{name}.lhe.gz") as path:
            commands.mem_run(path, hypothesis=list(outputs), smear=0.15, output=output, **run)
    asked = {"signal": outputs["tth"], "background": outputs["ttbb"], "legend": "ttH,ttbb"}
    report = Report.parse(asked | {"seed": options.seed, "output": folder})
    return compare(report, *report.sources(), "Matrix-element method: ttH against ttbb")[1]
