"""`hepeff mem`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from hepeff.cli import mem_options, options
from hepeff.cli.report_options import report_options
from hepeff.errors import InputError, suggest

_grid = click.option(
    "--grid",
    type=options.Assignment(),
    metavar="KEY=VALUES",
    help="A parameter and its values: mt=169:177:2, or mt=171,173,175.",
)
_stored_cut = click.option("--cut", metavar="EXPR", help="Only the events that pass.")
_weight = click.option(
    "--weight", metavar="EXPR", help="The event weight; get it there with `mem run --keep`."
)


@click.group()
def mem() -> None:
    """The matrix-element method: weigh events under hypotheses."""


@mem.command()
@mem_options.physics_of_run
@_grid
@mem_options.events
@click.option(
    "--jet-variation",
    type=options.Assignment(),
    multiple=True,
    metavar="NAME=EXPR",
    help="Also with each jet scaled by this factor, as up=1.03 or 'up=1+Jet_unc'; writes NAME_llr "
    "and so on. May be repeated.",
)
@options.source_argument
@options.layout
@options.job
def run(source: Any, physics: Any, job: Any, events: Any, jet_variation: Any, grid: Any) -> None:
    """Weigh each event under each hypothesis.

    Writes the TTree `mem`, row for row with the input: LHE, NanoAOD, Delphes, or any tree with
    --layout.
    """
    from hepeff.workflows.mem.run import run_files

    variations = dict(jet_variation)
    if len(variations) < len(jet_variation):
        msg = "two jet variations have the same name"
        raise InputError(msg)
    summary = run_files(
        source, physics, job, events=events, variations=variations, grid=_as_grid(grid)
    )
    if summary:
        click.echo(summary)


def _as_grid(assignment: tuple[str, str] | None) -> Any:
    from hepeff.workflows.mem.request import Grid

    if assignment is None:
        return None
    values = mem_options.Numbers().convert(assignment[1], None, None)
    if not values:
        msg = f"--grid {assignment[0]} has no values"
        raise InputError(msg)
    return Grid(assignment[0].lower(), sorted(set(values)))


@mem.command()
@options.source_option("signal", "The output of `mem run` for signal events.")
@options.source_option("background", "The same for background events.")
@options.output("Folder for report.html, summary.json and separation.root.")
@click.option(
    "--hypotheses",
    type=options.CommaList(),
    metavar="SIGNAL,BACKGROUND",
    help="Which to compare; up_tth,up_ttbb are those of a jet variation.  [default: the first two]",
)
@click.option(
    "--legend",
    type=options.CommaList(),
    metavar="SIGNAL,BACKGROUND",
    help="What the plots call the two samples.",
)
@_stored_cut
@_weight
@mem_options.yields
@click.option("--trees/--no-trees", default=True, help="Also train cross-validated XGBoost.")
@options.seed
@report_options
@options.force
def report(
    signal: Any, background: Any, output: Path, report: Any, force: bool, **asked: Any
) -> None:
    """Show how well the weights separate signal from background."""
    from hepeff.plot.mem_report import merit_table
    from hepeff.workflows.mem.report import Comparison, report_files

    found, section = report_files(
        signal, background, output, Comparison(**asked), report=report, force=force
    )
    verdict: Any = section.blocks[0]
    click.echo(f"{verdict.headline}\n{verdict.detail}\n")
    _conclude(merit_table(found), output)


@mem.command()
@options.source_option("signal", "Signal events.")
@options.source_option("background", "Background events.")
@options.output("Folder for report.html and summary.json.")
@click.option(
    "--optimizer",
    "methods",
    type=options.CommaList(),
    multiple=True,
    help="Which NLopt algorithms, beside maximise and integrate.  [default: all 22]",
)
@click.option(
    "-n", "--size", type=click.IntRange(1), default=100, metavar="N", help="Events of each sample."
)
@mem_options.physics_of_scan
@mem_options.events
@mem_options.yields
@options.layout
@report_options
@options.jobs
@options.force
@options.quiet
def scan(
    signal: Any, background: Any, physics: Any, output: Path, methods: Any, **asked: Any
) -> None:
    """Compare the optimisers, the default and the integral in time and separation.

    This is Table 2 and Fig. 4 of arXiv:1908.05286. The hypotheses default to tth and ttbb.
    """
    from hepeff.mem.analysis.scan import METHODS
    from hepeff.plot.mem_report import scan_tables
    from hepeff.workflows.mem.scan import scan_files

    known = {name.lower(): name for name in METHODS}
    named = [name for group in methods for name in group]
    for name in named:
        if name.lower() not in known:
            msg = f"no algorithm {name!r}{suggest(name, METHODS) or f' among {METHODS}'}"
            raise InputError(msg)
    chosen = [*METHODS[:2], *(known[name.lower()] for name in named or METHODS)]
    physics = replace(physics, hypotheses=physics.hypotheses or ("tth", "ttbb"))
    rows = scan_files(
        signal, background, physics, output, methods=[*dict.fromkeys(chosen)], **asked
    )
    speeds, merits = scan_tables(rows)
    _print_rows([speeds.columns, *speeds.rows])
    click.echo()
    _conclude(merits, output)


@mem.command()
@click.argument("names", metavar="[HYPOTHESIS]...", nargs=-1)
@mem_options.physics_of_mappings
def describe(names: tuple[str, ...], physics: Any) -> None:
    """Print what is chosen for a hypothesis: subprocesses, permutations, variables.

    Without a hypothesis, list the built-in ones.
    """
    from hepeff.mem import BUILT_IN, Settings, describe

    physics = replace(physics, hypotheses=[*names, *physics.hypotheses])
    if physics.hypotheses:
        click.echo(describe(physics.build(), Settings(**physics.settings)))
        return
    for name, processes in BUILT_IN.items():
        click.echo(f"{name:14}" + f"\n{'':14}".join(processes))


@mem.command("fit-transfer")
@options.output("Folder for transfer.json and report.html.")
@click.option("--name", default="fitted", help="What outputs call this transfer function.")
@click.option(
    "--parton-index",
    metavar="EXPR",
    help="Each jet's place among the partons, or -1.  [default: Jet_partonIdx if stored, else "
    "unambiguous matches within 0.3 in delta R]",
)
@click.option(
    "--eta-edges", type=mem_options.Numbers(), default="1.3", help="Between bins of |eta|."
)
@click.option(
    "--pt-min",
    type=click.FloatRange(0),
    metavar="GEV",
    help="Fit the jets above it.  [default: 10% above the softest]",
)
@_stored_cut
@options.entries
@options.source_argument
@options.layout
@report_options
@options.force
def fit_transfer(source: Any, output: Path, **asked: Any) -> None:
    """Fit transfer functions to simulated jets and their partons (LHEPart)."""
    from hepeff.workflows.mem.transfer import TRANSFER, bins_table, fit_transfer_files

    _conclude(bins_table(fit_transfer_files(source, output, **asked)), output)
    click.echo(f"For `hepeff mem run`: --transfer {output / TRANSFER}")


@mem.command("cross-section")
@mem_options.physics_of_rates
@_grid
@mem_options.visible_cuts
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@options.quiet
def cross_section(physics: Any, grid: Any, cuts: Any, as_json: bool, quiet: bool) -> None:
    """Print the leading-order cross section after cuts, summed over the string's flavours."""
    import json

    from hepeff.workflows.mem.rates import cross_sections

    points = _as_grid(grid)
    records = [
        {"hypothesis": name}
        | ({points.parameter: value} if points else {})
        | {"cross_section_pb": sigma, "error_pb": error}
        for name, scan in cross_sections(physics, cuts, points, quiet=quiet).items()
        for value, sigma, error in zip(scan.values, scan.cross_sections, scan.errors, strict=True)
    ]
    if as_json:
        click.echo(json.dumps(records, indent=1))
        return
    cells = [[x if isinstance(x, str) else f"{x:.5g}" for x in row.values()] for row in records]
    _print_rows([list(records[0]), *cells])


@mem.command()
@options.output("Folder for report.html and summary.json.")
@click.option("--hypothesis", metavar="NAME", help="Whose weights to take.  [default: the first]")
@_weight
@click.option(
    "--cross-sections",
    "visible",
    type=mem_options.Numbers(),
    help="Visible cross sections of your own, in pb, in the grid's rising order.  [default: "
    "computed with the run's cuts and transfer function]",
)
@click.option(
    "--separation",
    type=click.FloatRange(0),
    default=0.4,
    metavar="DR",
    help="The delta R that the jet algorithm or the generator has left around each jet.",
)
@options.source_argument
@report_options
@options.force
@options.quiet
def likelihood(source: Any, output: Path, **asked: Any) -> None:
    """Measure a parameter from the output of `mem run --grid`."""
    from hepeff.plot.mem_report import likelihood_verdict
    from hepeff.workflows.mem.rates import likelihood_files

    parameter, result = likelihood_files(source, output, **asked)
    verdict = likelihood_verdict(result, parameter)
    click.echo(f"{verdict.headline}\n{verdict.detail}\nReport: {output / 'report.html'}")


def _conclude(table: Any, folder: Path) -> None:
    _print_rows([table.columns, *table.rows])
    click.echo(f"Report: {folder / 'report.html'}")


def _print_rows(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
