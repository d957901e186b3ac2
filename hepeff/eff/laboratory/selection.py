"""r, the factor by which a sample favours each placement of a decay: its fit and its mean.

r is a product of sharp cuts and of a few smooth factors, chosen from many candidates.
"""

from dataclasses import dataclass, replace

import numpy as np

from hepeff._arrays import Floats, Singles
from hepeff.eff.laboratory.candidates import Candidates
from hepeff.eff.laboratory.cuts import Cut, find_cuts, needed_cuts, passing
from hepeff.eff.laboratory.factors import Tables, tabulate
from hepeff.eff.laboratory.levels import Binning, Levels
from hepeff.eff.laboratory.likelihood import MatchedSets
from hepeff.eff.laboratory.observables import Values
from hepeff.eff.laboratory.placements import Placements, Tracks, at_rest
from hepeff.eff.laboratory.search import Fit, fit_factors
from hepeff.eff.laboratory.tuning import TUNING

# So many events, placed so many times each, decide the cuts and the quantiles of the observables.
CUT_EVENTS, CUT_PLACEMENTS = 8192, 8
# The events whose sensitivity is kept, and the controls from which that of each is estimated.
SENSITIVE_EVENTS, SENSITIVE_CONTROLS = 40_000, 3
# So many placed decays, with their observables, stay in the processor's cache.
BLOCK = 32_768
# The first cuts remove the most, so nothing else is computed for the decays that fail them.
STRONG_CUTS = 3


class Inapplicable(Exception):
    """The samples do not allow the stage. The message is the reason, for the report."""


@dataclass(frozen=True)
class Selection:
    """A fitted r, and the placements that it refers to.

    Attributes
    ----------
    highest
        The largest ln r of any event. r is divided by that, and is never taken to be larger:
        factors that were fitted together may add up to anything where there are no events.
    sensitivity
        For the first events of the fit, the shifts in the logarithm of their decay's mean r when
        the coefficients change by one standard deviation, along independent directions. The shape
        is (events, directions). Each row is a noisy estimate from a few placements.
    """

    placements: Placements
    cuts: list[Cut]
    binning: Binning
    tables: Tables
    highest: float
    sensitivity: Singles

    @property
    def isotropic(self) -> bool:
        """Whether the sample favours no placement."""
        return not self.cuts and not self.tables

    def smooth_factors(self, values: Values) -> Singles:
        """Their product in each row: r without its cuts."""
        needed = {each for arguments in self.tables for copy in arguments for each in copy}
        logarithm = Levels.of(needed, self.binning, values).logarithm(self.tables, values.rows)
        return np.exp(np.minimum(logarithm - self.highest, 0.0))

    def average(self, decays: Singles, count: int, rng: np.random.Generator) -> Floats:
        """A(x), the mean of r over `count` placements of each decay; `count` is a power of two.

        `decays` are four-momenta at rest, shape (events, daughters, 4).
        """
        means, step = [], max(BLOCK // count, 1)
        for start in range(0, len(decays), step):
            tracks = self.placements.place(decays[start : start + step], count, rng)
            rows = np.flatnonzero(passing(self.cuts[:STRONG_CUTS], Values(tracks)))
            values = Values(tracks.take(rows))
            r = np.zeros(len(tracks), np.float32)
            r[rows] = self.smooth_factors(values) * passing(self.cuts[STRONG_CUTS:], values)
            means.append(r.reshape(-1, count).mean(axis=1))
        return np.concatenate(means, dtype=np.float64)


def fit_selection(
    decays: Floats, weights: Floats, candidates: Candidates, rng: np.random.Generator
) -> Selection:
    """Fit r to a sample in random order: four-momenta (events, daughters, 4) and their weights."""
    seen, resting = Tracks.of(decays), at_rest(decays)
    placements = Placements.draw(seen.velocity, weights, rng)
    controls = placements.shuffled(rng)
    trial = controls.place(resting[:CUT_EVENTS], CUT_PLACEMENTS, rng)
    values = Values(trial)
    cuts = find_cuts(candidates.observables, Values(seen), values)
    inside = np.flatnonzero(passing(cuts, values))
    if len(inside) * TUNING.most_tries < len(trial):
        msg = "nearly all orientations of the decays are missing, as if they had been rotated"
        raise Inapplicable(msg)

    binning = Binning(Values(trial.take(inside[:CUT_EVENTS])))
    tries = 2 ** int(np.ceil(np.log2(TUNING.set_size * len(trial) / len(inside))))
    tries = min(tries, TUNING.most_tries)
    pieces, sizes = [], []
    for start in range(0, len(decays), step := BLOCK // tries):
        events = slice(start, start + step)
        placed = controls.place(resting[events], tries, rng)
        # The event that was seen takes the place of its first control.
        placed.momenta[..., ::tries] = seen.momenta[..., events]
        placed.velocity[:, ::tries] = seen.velocity[:, events]
        kept = passing(cuts, Values(placed))
        kept[::tries] = True
        pieces.append(placed.take(np.flatnonzero(kept)))
        sizes.append(kept.reshape(-1, tries).sum(axis=1))
    scaled = (weights * (weights.sum() / (weights @ weights))).astype(np.float32)
    sets = MatchedSets(pieces, binning, np.r_[0, np.cumsum(np.concatenate(sizes))], scaled)

    fit = fit_factors(sets, _with_triggers(candidates, cuts), bool(cuts), rng)
    tables = tabulate(fit.factors, fit.coefficients)
    logarithm = sets.logarithm(fit.factors, fit.coefficients)
    highest = float(logarithm[sets.starts[:-1]].max())
    sensitivity = _sensitivity(sets, fit, sets.chances(logarithm)[0], rng)
    selection = Selection(placements, cuts, binning, tables, highest, sensitivity)
    r = selection.smooth_factors(values)
    return replace(selection, cuts=needed_cuts(cuts, values, r, len(decays)))


def _with_triggers(candidates: Candidates, cuts: list[Cut]) -> Candidates:
    """A sharp cut on the largest pT gives away the exact threshold of a trigger."""
    kind = ("pT", "largest", True)
    found = (
        c.limit for c in cuts if (c.observable.quantity, c.observable.summary, c.lower) == kind
    )
    return replace(candidates, known_thresholds=tuple(found))


def _sensitivity(
    sets: MatchedSets, fit: Fit, chances: Singles, rng: np.random.Generator
) -> Singles:
    """d ln A / dθ is the mean of the terms of ln r, over placements that are weighted with r."""
    rows = sets.draw(chances, SENSITIVE_CONTROLS, rng)[:SENSITIVE_EVENTS]
    means = sets.levels.terms(fit.factors, rows, np.full(rows.shape, 1 / rows.shape[1], np.float32))
    return means @ np.linalg.inv(np.linalg.cholesky(fit.precision)).T.astype(np.float32)
