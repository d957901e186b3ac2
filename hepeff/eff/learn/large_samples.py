"""Samples too large to train on: a random part sets up the fit, and all are summed in cells.

The part gives the features, the holes, the jumps and a pilot fit ε₀. One pass over all events then
adds up P = Σ g p, T = Σ g t and E = Σ g t ε₀(x) for each cell and fold, with the g(x) of counts.py.
The cell's representative x̄ gets the weights T and P − E + T ε₀(x̄). Its residual is then that of
all its events, and the cell's width blurs only the small difference between the truth and the
pilot.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.cells import Cells
from hepeff.eff.learn.hole_search import in_holes
from hepeff.eff.learn.jumps import with_jumps
from hepeff.eff.learn.pilot import Pilot
from hepeff.eff.learn.preparation import Prepared
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.settings import Pieces
from hepeff.eff.learn.tiles import feature_tiles
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.statistics import bin_sums, spread_rows
from hepeff.eff.table import Table

_PIECE = 65_536


def random_part(table: Table) -> Ints:
    """The rows that set up the fit. An independent selected sample gets half of them."""
    groups = [rows for rows in map(np.flatnonzero, (table.total, table.total == 0)) if len(rows)]
    parts = [rows[spread_rows(len(rows), TUNING.part_rows // len(groups))] for rows in groups]
    return np.sort(np.concatenate(parts))


def pieces_of(table: Table, fold: Ints) -> Iterator[tuple[Table, Ints]]:
    for start in range(0, len(table), _PIECE):
        rows = slice(start, start + _PIECE)
        yield table.take(rows), fold[rows]


def summed_in_cells(data: Prepared, pilot: Pilot, pieces: Pieces) -> Problem:
    """The problem of all events, with one row for each cell and fold; `data` holds the part."""
    part, features = with_jumps(data.problem, data.features, pilot.cuts)
    folds = part.folds
    cells = Cells.around(part.x, pilot.cell_scales(len(part.x)), TUNING.summed_depth)
    rows, subset = np.repeat(cells.rows, folds), part.ceiling < np.inf
    counts = data.counts
    a, b = ((counts.balance * unit)[rows] for unit in (counts.passed_unit, counts.total_unit))

    def efficiency(x: Singles) -> Floats:
        """ε₀, on the scale of the part's weights."""
        tiles = feature_tiles(x[: pilot.fit.net.features])
        odds = part.offsets[rows[0]] + pilot.fit.scores(tiles, x.shape[1])
        return (expit(odds) if subset else np.exp(odds)) * a[0] / b[0]

    sums, events = np.zeros((3, len(rows))), np.zeros(2)
    for whole, whole_fold in pieces():
        for table, fold in pieces_of(whole, whole_fold):
            x, kept = features(table.inputs)
            kept &= ~in_holes(x, features, data.holes)
            index = cells.locate(x) * folds + fold % folds
            factor = kept * counts.balance_at(x[list(features.axes)])
            p, t = table.passed * factor, table.total * factor
            sums += [bin_sums(index, w, len(rows)) for w in (p, t, t * efficiency(x))]
            events += np.count_nonzero(p), np.count_nonzero(t)

    # Bring the sums to the scale of the part, and then count them as so many times more events.
    passed, total, expected = sums
    growth = events / [np.count_nonzero(w) for w in (data.table.passed, data.table.total)]
    scale = (data.table.total @ counts.balance) / total.sum()
    if subset:
        growth[0] = growth[1]
    # With `passed`, both weights have one scale, which the efficiency depends on.
    passed *= scale if data.marked else (data.table.passed @ counts.balance) / passed.sum()
    total, expected = scale * total, scale * expected
    representatives = part.take(rows)
    moved = passed - expected + total * efficiency(representatives.x)
    highest = np.maximum(passed, part.ceiling * total) if subset else np.inf
    successes = growth[0] * np.clip(moved, np.minimum(passed, 0), highest) / a
    trials = growth[1] * total / b + (0 if subset else successes)
    summed = replace(
        data.problem.take(rows),
        successes=successes,
        trials=trials,
        offset=representatives.offset + np.log(growth[0] / growth[1]),
        fold=np.arange(len(rows)) % folds,
        unsigned_trials=np.abs(trials) if trials.min() < 0 else None,
        exact_failures=False,
    )
    return summed.take((trials != 0) | (successes != 0))
