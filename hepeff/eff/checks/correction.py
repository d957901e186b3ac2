"""Applying a model to the samples of a closure test."""

from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Flags, Floats, Ints, Singles
from hepeff.eff.checks.binning import CHUNK, axis_for, bin_count, bin_index
from hepeff.eff.checks.comparison import histogram
from hepeff.eff.checks.residuals import Probes, Residuals
from hepeff.eff.checks.results import ScoreCurve
from hepeff.eff.folds import assign_folds
from hepeff.eff.model import Model
from hepeff.eff.prediction import Status
from hepeff.eff.statistics import bin_sums
from hepeff.eff.table import Table, effective_count

# The variations are evaluated, and the second classifier trained and tested, on so many rows.
PROBES = 200_000


@dataclass(frozen=True)
class Evaluated:
    """What closure keeps of a model's `Prediction` for each row of a table.

    Attributes
    ----------
    own
        Whether the model was fitted to this table. Each row is then judged by the member that has
        not seen it.
    low, most
        The rows whose efficiency is too low for a weight, and the most that it could be there.
    """

    own: bool
    eff: Floats
    score: Singles
    good: Flags
    low: Ints
    most: Floats


def unseen_members(model: Model, table: Table) -> Ints | None:
    """If the model was fitted to this table, the member that has not seen each row."""
    if table.digest(_input_count(model)) != model.training.digest:
        return None
    return assign_folds(table.ids, len(model.members), model.training.seed)


def evaluate(model: Model, table: Table) -> Evaluated:
    """Evaluate the model on every row, in pieces."""
    size, member = _input_count(model), unseen_members(model, table)
    eff, score = np.empty(len(table)), np.empty(len(table), np.float32)
    status, most = np.empty(len(table), np.int8), []
    for start in range(0, len(table), CHUNK):
        part = slice(start, start + CHUNK)
        chosen = None if member is None else member[part]
        found = model.evaluate(table.inputs[:size, part], member=chosen)
        eff[part], score[part], status[part] = found.eff, found.score, found.status
        most.append((found.eff + 2 * found.eff_err)[found.status == Status.TOO_LOW])
    low = np.flatnonzero(status == Status.TOO_LOW)
    return Evaluated(
        member is not None, eff, score, status == Status.GOOD, low, np.concatenate(most)
    )


def draw_probes(model: Model, table: Table, rows: Residuals, seed: int) -> Probes:
    """Choose the probes among the rows that have a weight, and evaluate the variations there."""
    tested = np.flatnonzero(rows.factor)
    index = np.random.default_rng(seed).choice(tested, min(len(tested), PROBES), replace=False)
    relative = np.empty((len(index), model.n_variations), np.float32)
    for start in range(0, len(index), CHUNK // 4):
        part = slice(start, start + CHUNK // 4)
        inputs = table.inputs[: _input_count(model), index[part]]
        found = model.evaluate(inputs, variations=True, cross_fit=False)
        changes = (found.variations - found.eff[:, None]) * found.weight[:, None]
        relative[part] = np.clip(changes, -1, 1)
    half = assign_folds(table.ids[index], 2, seed + 1) == 0
    return Probes(index, rows.take(index), relative, len(tested) / len(index), half)


def decay_features(model: Model, table: Table, probes: Probes) -> Singles | None:
    """The first features of a model that reads the daughters, for the second classifier."""
    if not model.decay:
        return None
    pieces = np.array_split(probes.index, 1 + len(probes.index) // 4096)
    inputs = (table.inputs[: _input_count(model), piece] for piece in pieces)
    chosen = list(model.spread.inputs[:16])
    return np.hstack([model.registers(x)[chosen].astype(np.float32) for x in inputs])


def score_curve(model: Model, rows: Residuals, found: Evaluated, scale: float) -> ScoreCurve:
    """The score in both samples; `scale` takes the ratio of their weights to the efficiency."""
    events = min(effective_count(rows.original), effective_count(rows.selected))
    bins = max(bin_count(events / 2, 40), 4)
    edges = axis_for(found.score[found.good].astype(np.float64), bins).edges
    sums = np.zeros((5, len(edges) - 1))
    for start in range(0, len(rows), CHUNK):
        part = slice(start, start + CHUNK)
        index, w, s = bin_index(found.score[part], edges), rows.original[part], rows.selected[part]
        sums += [bin_sums(index, term, sums.shape[1]) for term in (w, w * w, s, s * s, w * s)]
    original, original_square, selected, selected_square, shared = sums
    content = np.where(original > 0, original, np.inf)
    ratio = selected / content
    # Σ (selected − ratio × original)², which is binomial for a subset.
    variance = np.maximum(selected_square - 2 * ratio * shared + ratio**2 * original_square, 0.0)
    grid = np.linspace(edges[0], edges[-1], 200)
    return ScoreCurve(
        histogram("score", edges, original, original_square),
        histogram("score", edges, selected, selected_square),
        histogram("score", edges, scale * ratio, scale**2 * variance / content**2),
        (grid, model.efficiency_of(grid)),
    )


def _input_count(model: Model) -> int:
    """The table's further rows are spectators."""
    return len(model.variables) + 4 * len(model.decay)
