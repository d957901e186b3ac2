"""`hepeff merge`."""

from pathlib import Path

import click

from hepeff.cli import options


@click.command()
@click.argument("shards", metavar="SHARD...", nargs=-1, required=True)
@options.output("The ROOT file to write.")
@click.option(
    "--entries",
    type=options.EntryRange(),
    help="The input entries that the shards must cover.  [default: all]",
)
@options.force
@options.dry_run
def merge(
    shards: tuple[str, ...], output: Path, entries: slice | None, force: bool, dry_run: bool
) -> None:
    """Join the outputs of runs with --entries into one friend tree.

    The shards may come in any order, or as a glob or a file list. Gaps, overlaps and shards
    made with other options, inputs or versions are refused.
    """
    from hepeff.jobs import merge_shards

    merged = merge_shards(shards, output, entries=entries, force=force, dry_run=dry_run)
    verb = "Would write" if dry_run else "Wrote"
    click.echo(f"{verb} input entries {merged.start}:{merged.stop} to {output}")
