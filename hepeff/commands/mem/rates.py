"""`hepeff mem cross-section`."""

import json
from typing import Any

from hepeff import mem, plot
from hepeff.commands.mem import groups
from hepeff.commands.mem import options as described
from hepeff.commands.mem.physics import Hypotheses, grid_of
from hepeff.commands.results import aligned, conclude
from hepeff.jobs import progress_bar


def cross_section(options: described.CrossSection) -> list[dict[str, Any]]:
    """One row for each hypothesis and value of the grid."""
    grid, cuts = grid_of(options), mem.Cuts(**options.given(described.VisibleCuts))
    asked = options.given(groups.Collisions, described.Integration)
    if options.transfer:
        asked["transfer"] = mem.load_transfer(options.transfer)
    rows, hypotheses = [], Hypotheses(options).built
    with progress_bar(len(hypotheses), "cross section", unit="", quiet=options.quiet) as bar:
        for each in hypotheses:
            scan = mem.hypothesis_cross_sections(each, grid, cuts, **asked)
            for x, sigma, error in zip(scan.values, scan.cross_sections, scan.errors, strict=True):
                point = {"hypothesis": each.name} | ({grid.parameter: x} if grid else {})
                rows.append(point | {"cross_section_pb": sigma, "error_pb": error})
            bar.update()
    cells = [[x if isinstance(x, str) else f"{x:.5g}" for x in row.values()] for row in rows]
    conclude(
        json.dumps(rows, indent=1) if options.as_json else aligned(plot.Table(cells, [*rows[0]]))
    )
    return rows
