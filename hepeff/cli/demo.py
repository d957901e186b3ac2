"""`hepeff demo`."""

from pathlib import Path
from typing import Any

import click

from hepeff.cli import options
from hepeff.cli.report_options import report_options


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="hepeff-demo",
    help="The folder for the results.",
)
@report_options
@options.seed
@options.jobs
@options.force
@options.quiet
def demo(output: Path, report: Any, seed: int, jobs: int, force: bool, quiet: bool) -> None:
    """Run both jobs on built-in input, and write ROOT files and report.html.

    It fits the efficiency of B0 -> K*0 mu+ mu- in four dimensions, and separates ttH from ttbb
    with the matrix-element method. The first run also compiles the numerical kernels.
    """
    from hepeff.workflows.demo import run_demo

    page = run_demo(output.expanduser(), report, seed=seed, jobs=jobs, force=force, quiet=quiet)
    click.echo(f"Open {page}")
