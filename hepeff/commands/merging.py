"""`hepeff merge`."""

from hepeff.commands.options import Merge
from hepeff.commands.results import conclude
from hepeff.jobs import merge_shards


def merge(options: Merge) -> range:
    merged = merge_shards(**dict(options))
    verb = "Would write" if options.dry_run else "Wrote"
    conclude(f"{verb} input entries {merged.start}:{merged.stop} to {options.output}")
    return merged
