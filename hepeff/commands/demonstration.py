"""`hepeff demo`: both jobs on built-in input, in one report."""

import multiprocessing
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.resources import as_file, files
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hepeff import commands
from hepeff._arrays import Floats
from hepeff.commands.mem.options import Report
from hepeff.commands.mem.report import compare
from hepeff.commands.options import Demo
from hepeff.commands.results import REPORT, Results, conclude, style_of, unconcluded
from hepeff.errors import HepeffError
from hepeff.jobs.executors import can_fork
from hepeff.ntuple import OutputFolder
from hepeff.plot import Plot, Section
from hepeff.plot.panels import OTHERS
from hepeff.plot.style import BLUE
from hepeff.samples import true_efficiency

_HYPOTHESES = ("tth", "ttbb")
_CASE, _CROSS_CHECK = "d0_tight", "mlp"
# The true efficiency is counted at so many points, each in so many simulated collisions.
_POINTS, _TRIALS = 100, 1_500_000


def demo(options: Demo) -> Path:
    style_of(options)  # A label that cannot be drawn is refused before anything is removed.
    # The steps write into their final places, since each output records the paths of its inputs.
    # So an earlier demo is removed first, and not replaced at the end.
    patterns = ["efficiency/*", "mem/*", "plots/*"]
    with OutputFolder(options.output, [REPORT], patterns=patterns, force=options.force).writing():
        pass
    with unconcluded(), _weighing_meanwhile(options) as rest:
        sections = [efficiency_demo(rest, options.output / "efficiency")]
    sections.append(_mem_section(options))
    with Results(options, []).writing("hepeff demo", sections):
        pass
    conclude(f"Open {options.output / REPORT}")
    return options.output / REPORT


def efficiency_demo(options: Demo, folder: Path, size: int = 20_000) -> Section:
    """Generate D0 samples, fit and apply their efficiency, and compare it with the true one."""
    run = {"seed": options.seed, "quiet": options.quiet, "force": options.force}
    made = commands.generate(_CASE, events=size, output=folder, **run)
    study = commands.eff_fit(
        original=folder / "original.root",
        selected=folder / "selected.root",
        vars=[f"decay.{name}" for name in made.variables],
        decay=made.daughters,
        identical=["pi1", "pi2"],
        generated=made.generated,
        cross_check=_CROSS_CHECK,
        output=folder,
        no_report=True,
        jobs=options.jobs,
        **run,
    )
    applied = folder / "model.json", folder / "selected.root"
    commands.eff_apply(
        *applied, output=folder / "eff.root", quiet=options.quiet, force=options.force
    )

    points = made.original[:_POINTS]
    truth = true_efficiency(_CASE, points, _TRIALS, options.seed).eff
    models = {"Model": study.model, "Network": study.cross_checks[_CROSS_CHECK][0]}
    found = {name: model(points, cross_fit=False).eff for name, model in models.items()}
    found = {name: eff / eff.mean() for name, eff in found.items()}
    truth = truth / truth.mean()
    errors = [np.sqrt(np.mean((estimate - truth) ** 2)) for estimate in (*found.values(), 1.0)]
    introduction = (
        f"This is the efficiency of an LHCb-like selection of D⁰ → K⁻π⁺π⁺π⁻ in five masses, from "
        f"{size:,} original and {size:,} selected events. In this simulation the true efficiency "
        f"is known. At {len(points)} points the model's shape is off by {errors[0]:.1%} RMS, that "
        f"of the cross-check, a neural network, by {errors[1]:.1%}, and a constant by "
        f"{errors[2]:.1%}. The network sees each decay in its rest frame. The model first learns "
        "the selection in the laboratory, where it is simple, and then averages it over the "
        "parent's momentum and the decay's orientation."
    )
    against_truth = Plot("truth", partial(_draw_against_truth, truth, found))
    verdict, to_decide, *evidence = study.section().blocks
    truth_section = Section("Against the true efficiency", [introduction, against_truth])
    return Section("Efficiency: D⁰ → K⁻π⁺π⁺π⁻", [verdict, to_decide, truth_section, *evidence])


def _draw_against_truth(truth: Floats, found: Mapping[str, Floats], figure: Figure) -> None:
    ax = figure.subplots()
    ax.axline((1, 1), slope=1, color="black", linewidth=0.8)
    for layer, (name, colour) in enumerate(zip(found, (BLUE, *OTHERS), strict=False)):
        ax.plot(truth, found[name], "o", color=colour, markersize=5, label=name, zorder=4 - layer)
    ax.set(xlabel="True relative efficiency", ylabel="Estimated relative efficiency")
    ax.legend(loc="upper left")


@contextmanager
def _weighing_meanwhile(options: Demo) -> Iterator[Demo]:
    """Weigh the events beside the block, or else after it. Yields the options left for the block.

    Most of a first run goes into compiling, which takes one core, and the jobs share no kernel.
    """
    if options.jobs == 1 or not can_fork():
        yield options
        _weigh(options)
        return

    def in_child() -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Only the parent answers Ctrl-C in words.
        _weigh(options.model_copy(update={"jobs": 1, "quiet": True}))

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    try:
        yield options.model_copy(update={"jobs": options.jobs - 1})
    except BaseException:
        child.terminate()
        raise
    finally:
        child.join()
    if child.exitcode:
        msg = "the process that weighs the events has failed; try again with --jobs 1 --force"
        raise HepeffError(msg)


def _weights_file(options: Demo, sample: str) -> Path:
    return options.output / "mem" / f"mem_{sample}.root"


def _weigh(options: Demo) -> None:
    """Weigh the built-in ttH and ttbb events under both hypotheses."""
    run = {name: getattr(options, name) for name in ("seed", "jobs", "quiet", "force")}
    for sample in _HYPOTHESES:
        output = _weights_file(options, sample)
        with as_file(files("hepeff.mem") / "data" / f"demo_{sample}.lhe.gz") as path:
            commands.mem_run(path, hypothesis=_HYPOTHESES, smear=0.15, output=output, **run)


def _mem_section(options: Demo) -> Section:
    tth, ttbb = (_weights_file(options, sample) for sample in _HYPOTHESES)
    asked = {"signal": tth, "background": ttbb, "legend": "ttH,ttbb"}
    report = Report.parse(asked | {"seed": options.seed, "output": tth.parent})
    return compare(report, *report.sources(), "Matrix-element method: ttH against ttbb")[1]
