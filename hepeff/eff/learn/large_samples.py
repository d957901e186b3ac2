"""Samples too large to train on: a random part sets up the fit, and all are summed in cells.

The part gives the features, the holes, the jumps and a pilot fit ε₀, which is the series. One pass
over all events then adds up P = Σ g p, T = Σ g t and E = Σ g t ε₀(x) for each cell and fold, with
the g(x) of counts.py. The cell's representative x̄ gets the weights T and P − E + T ε₀(x̄). Its
residual is then that of all its events, and the cell's width blurs only the small difference
between the truth and the pilot. If the whole original sample is flat, Sobol points give T and E.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, expit

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.cells import Cells
from hepeff.eff.learn.flat_density import clear_density, to_cube, twin_size
from hepeff.eff.learn.hole_search import in_holes
from hepeff.eff.learn.jumps import with_jumps
from hepeff.eff.learn.plan import cell_scales
from hepeff.eff.learn.preparation import Prepared
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.series_fit import SeriesFit
from hepeff.eff.learn.settings import Pieces, Settings
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.learn.twin import Density
from hepeff.eff.statistics import bin_sums, simes, spread_rows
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


def summed_in_cells(
    data: Prepared, pilot: SeriesFit, pieces: Pieces, settings: Settings
) -> tuple[Problem, Density]:
    """The problem of all events, with one row for each cell and fold; `data` holds the part."""
    part, features = with_jumps(data.problem, data.features, pilot.cuts)
    folds = part.folds
    cells = Cells.around(part.x, cell_scales(features, pilot), TUNING.summed_depth)
    rows, subset = np.repeat(cells.rows, folds), part.ceiling < np.inf
    counts = data.counts
    a, b = ((counts.balance * unit)[rows] for unit in (counts.passed_unit, counts.total_unit))

    def efficiency(x: Singles) -> Floats:
        """ε₀, on the scale of the part's weights."""
        odds = part.offsets[rows[0]] + pilot.series.scores(x).mean(axis=0)
        return (expit(odds) if subset else np.exp(odds)) * a[0] / b[0]

    def add_up(pieces: Iterable[tuple[Table, Ints]]) -> tuple[Floats, Floats]:
        """P, T and E, shape (3, rows), and the numbers of selected and original events."""
        sums, events = np.zeros((3, len(rows))), np.zeros(2)
        for table, fold in (piece for whole in pieces for piece in pieces_of(*whole)):
            x, kept = features(table.inputs)
            kept &= ~in_holes(x, features, data.holes)
            index = cells.locate(x) * folds + fold % folds
            factor = kept * counts.balance_at(x[list(features.axes)])
            p, t = table.passed * factor, table.total * factor
            expected = np.zeros(len(t))
            expected[t != 0] = t[t != 0] * efficiency(x.compress(t != 0, axis=1))
            sums += [bin_sums(index, w, len(rows)) for w in (p, t, expected)]
            events += np.count_nonzero(p), np.count_nonzero(t)
        return sums, events

    sums, events = add_up(pieces())
    density: Density = "sample"
    if (
        data.flat
        and settings.searches
        and data.plain_original is not None
        and events[1] < 3 * events[0]
    ):
        size = twin_size(events[0])
        twin = add_up(_sobol_pieces(data, size, folds, settings.seed))[0]
        found, flat = (t.reshape(-1, folds).sum(axis=1) / t.sum() for t in (sums[1], twin[1]))
        if _agree(found, flat, events[1], size):
            cube = to_cube(data.table.inputs[list(features.variables)])[:, cells.rows]
            sums[1:] = twin[1:] * clear_density(cube, found - flat, events[1], cube).repeat(folds)
            events[1] = min(TUNING.point_worth * size, TUNING.most_worth * events[0])
            density = "flat box"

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
    return summed.take((trials != 0) | (successes != 0)), density


def _sobol_pieces(data: Prepared, size: int, folds: int, seed: int) -> Iterator[tuple[Table, Ints]]:
    """About so many points in the box of the original sample; each fold gets one stretch."""
    from scipy.stats import qmc  # Slow to import.

    used, length = list(data.features.variables), min(_PIECE, 2 ** int(np.log2(size / folds)))
    low, high = (end(data.table.inputs[used], axis=1, keepdims=True) for end in (np.min, np.max))
    sequence, template = qmc.Sobol(len(used), rng=seed), data.table.take(np.zeros(length, np.int64))
    for fold in np.repeat(np.arange(folds), round(size / folds / length)):
        inputs = template.inputs.copy()
        inputs[used] = low + (high - low) * sequence.random(length).T
        points = replace(template, inputs=inputs, total=np.ones(length), passed=np.zeros(length))
        yield points, np.full(length, fold)


def _agree(found: Floats, flat: Floats, events: float, points: int) -> bool:
    """Test the cells' shares of the events in groups of several sizes, together and one by one."""
    p_values = []
    for groups in (8, 64, 512, 4096):
        index = np.arange(len(found)) * groups // len(found)
        a, b = bin_sums(index, found), bin_sums(index, flat)
        # The Sobol points fluctuate too, in small groups nearly as much as random ones.
        variances = (a + b) / 2 * (1 / events + min(groups, len(found)) / 4096 / points)
        filled = (a + b) * min(events, points) > 20
        chi2 = (a - b)[filled] ** 2 / variances[filled]
        p_values += [chdtrc(max(len(chi2) - 1, 1), chi2.sum()), simes(chdtrc(1, chi2))]
    return simes(p_values) > TUNING.flat_p_value
