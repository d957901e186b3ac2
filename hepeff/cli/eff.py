"""`hepeff eff`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hepeff.cli import eff_options, options

if TYPE_CHECKING:
    from hepeff.workflows.eff.study import Study

_METHODS = options.Choice(["auto", "mlp", "xgboost", "legendre", "paper"])
_model = click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))


def _generated(effect: str) -> options.Decorator:
    return click.option(
        "--generated",
        type=click.FloatRange(0, min_open=True),
        metavar="N",
        help="The events, or their sum of weights, that were generated to get --selected, within "
        f"--original-cut. {effect}",
    )


@click.group()
def eff() -> None:
    """Fit, test, apply and export an efficiency in many dimensions."""
    click.get_current_context().meta["hepeff.computed"] = "decay."


@eff.command()
@click.option(
    "--vars",
    "variables",
    type=options.CommaList(),
    multiple=True,
    help="What the efficiency depends on: branches, expressions, or variables of the daughters "
    "such as decay.m12, decay.q2 and decay.cos_theta_l.",
)
@click.option(
    "--decay",
    type=options.CommaList(),
    help="Also learn from the daughters' four-momenta, in any frame. Give their prefixes: K for "
    "K_PX/PY/PZ/PE, K_TRUEP_X/Y/Z/E, K_px/py/pz/E or K_pt/eta/phi/mass.",
)
@click.option(
    "--daughters",
    type=options.CommaList(),
    help="Like --decay, but only to compute the decay.* variables.",
)
@click.option(
    "--identical",
    type=options.CommaList(),
    multiple=True,
    help="Daughters that are interchangeable. May be repeated.",
)
@eff_options.samples
@_generated("Makes the efficiency absolute.")
@click.option("--method", type=_METHODS, default="auto", help="How the efficiency is learnt.")
@click.option(
    "--cross-check",
    "cross_checks",
    type=_METHODS,
    multiple=True,
    help="Fit this method too, and show it in the same report. May be repeated.",
)
@eff_options.checks
@eff_options.run
def fit(pair: Any, checks: Any, run: Any, **asked: Any) -> None:
    """Fit an efficiency to an original and a selected sample, and test its closure.

    Writes model.json, summary.json, closure.root and report.html.
    """
    from hepeff.workflows.eff.fit import fit_files
    from hepeff.workflows.eff.requests import FitRequest

    asked["variables"] = eff_options.joined(asked["variables"])
    request = FitRequest(**{name: value for name, value in asked.items() if value is not None})
    _conclude(fit_files(pair, request, checks, run), run.output)


@eff.command()
@_model
@eff_options.samples
@_generated("Tests the scale of an absolute efficiency too.")
@eff_options.checks
@eff_options.run
def closure(model: Path, pair: Any, generated: float | None, checks: Any, run: Any) -> None:
    """Test MODEL on other samples, or in other regions.

    Writes summary.json, closure.root and report.html. Names, cuts, weights and spectators that
    are not given are those of the fit.
    """
    from hepeff.workflows.eff.fit import closure_of_files

    _conclude(closure_of_files(model, pair, checks, run, generated), run.output)


def _conclude(study: "Study | None", folder: Path) -> None:
    if study:
        click.echo("\n".join([*study.conclusions(), f"The results are in {folder}"]))


@eff.command()
@_model
@options.source_argument
@click.option(
    "--decay",
    "prefixes",
    type=options.CommaList(),
    help="The prefixes of the model's daughters in SRC, if they differ from those of the fit.",
)
@click.option(
    "--variations",
    is_flag=True,
    help="Also write the arrays eff_var and weight_var: the model's correlated variations.",
)
@options.job
def apply(
    model: Path, source: Any, prefixes: tuple[str, ...] | None, variations: bool, job: Any
) -> None:
    """Write the efficiency of every entry of SRC, as the friend tree `eff`.

    Its branches are eff, eff_err, weight (1/eff) and status (0 is good).
    """
    from hepeff.eff import Status
    from hepeff.workflows.eff.apply import apply_to_files

    loaded, result = apply_to_files(
        model, source, job, prefixes=prefixes or (), variations=variations
    )
    if result:
        kind = loaded.normalisation
        click.echo(f"Wrote the {kind} efficiency of {result.entries:,} entries to {job.output}:eff")
        for status, count in result.status_counts.get("status", {}).items():
            if status != Status.GOOD:
                click.echo(f"  {count:,} have status {status} ({Status(status).name}) and weight 0")
            if status == Status.OUTSIDE and loaded.ranges:
                spans = (f"{name} {a:.4g} to {b:.4g}" for name, (a, b) in loaded.ranges.items())
                click.echo(f"    The model covers {', '.join(spans)}")


@eff.command()
@_model
@click.option(
    "--format",
    "kind",
    type=options.Choice(["cpp", "correctionlib", "root"]),
    required=True,
    help="A C++ header; correctionlib JSON; or a binned map as TH1/2/3 and TEfficiency.",
)
@options.output("The file to write.")
@click.option("--namespace", default="hepeff", help="The namespace of the C++ header.")
@click.option(
    "--bins",
    type=options.Assignment(),
    multiple=True,
    metavar="VAR=N[:LOW:HIGH]",
    help="An axis of a binned map; VAR=0,1,2.5 gives its edges. May be repeated.",
)
@eff_options.sample("original", "The events over which a binned map is averaged.", required=False)
@options.force
def export(
    model: Path, kind: str, output: Path, namespace: str, bins: Any, original: Any, force: bool
) -> None:
    """Write MODEL in a form that other programs read.

    The C++ header holds every model exactly. correctionlib holds networks and Legendre series
    exactly, and any model as a map with --bins.
    """
    from hepeff.workflows.eff.export import ExportRequest, export_to_file

    request = ExportRequest(kind, namespace, dict(bins), original)
    loaded = export_to_file(model, request, output, force)
    click.echo(f"Wrote the {loaded.normalisation} efficiency to {output}")
