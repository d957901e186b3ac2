"""`hepeff generate`."""

from pathlib import Path

import click

from hepeff.cli import options


@click.command()
@click.argument("case", type=options.Choice(["d0", "d0_tight", "b0"]))
@click.option(
    "-n",
    "--events",
    type=click.IntRange(1, 10_000_000),
    default=100_000,
    metavar="N",
    help="Events in each sample.",
)
@options.output("Folder for original.root and selected.root.")
@options.seed
@options.force
@options.quiet
def generate(case: str, events: int, output: Path, seed: int, force: bool, quiet: bool) -> None:
    """Simulate a decay before and after an LHCb-like selection.

    d0 is D0 -> K- pi+ pi+ pi-, d0_tight the same with tighter cuts, and b0 is
    B0 -> K*0 mu+ mu-. Each file has a TTree `events` with the phase-space variables and the
    daughters' four-momenta in the laboratory, in GeV.
    """
    from hepeff.workflows.generate import generate_files

    samples = generate_files(case, events, output, seed=seed, force=force, quiet=quiet)
    click.echo(
        f"Wrote {events} events each to {output / 'original.root'} and {output / 'selected.root'}\n"
        f"For `hepeff eff fit`: --vars {','.join(samples.variables)} "
        f"--decay {','.join(samples.daughters)} --generated {samples.generated}"
    )
