"""r, the factor by which a sample favours each placement of a decay: its fit and its mean.

r is a product of sharp cuts and of a few smooth factors, chosen from many candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats, Singles
from hepeff.eff.laboratory.cuts import Cut, find_cuts, needed_cuts, passing
from hepeff.eff.laboratory.factors import Levels, Scales, choose_scales, tabulate
from hepeff.eff.laboratory.likelihood import MatchedSets
from hepeff.eff.laboratory.observables import Arguments, Values
from hepeff.eff.laboratory.placements import Placements, Tracks, at_rest
from hepeff.eff.laboratory.search import fit_factors

# The least mean size of a matched set. With k rivals for each event, the variance of the fit is
# about 1 + 1/k times its least possible value.
SET_SIZE = 4.0
MOST_TRIES = 256
# The events whose placements decide the cuts, and those whose sensitivity is kept.
CUT_EVENTS, SENSITIVE_EVENTS = 8192, 40_000
# So many placed decays, with all their observables, stay in the cache.
BLOCK = 16_384
# The first cuts remove the most, so nothing else is computed for the decays that fail them.
STRONG_CUTS = 3


@dataclass(frozen=True)
class Selection:
    """A fitted r, and the placements that it refers to.

    Attributes
    ----------
    sensitivity
        For the first events of the fit, the shifts in the logarithm of their decay's mean r when
        the coefficients change by one standard deviation, along independent directions. The shape
        is (events, directions). Each row is a noisy estimate from a few placements.
    """

    placements: Placements
    cuts: list[Cut]
    scales: Scales
    tables: dict[Arguments, Singles]
    sensitivity: Singles

    @property
    def isotropic(self) -> bool:
        """Whether the sample favours no placement."""
        return not self.cuts and not self.tables

    def average(self, decays: Singles, count: int, rng: np.random.Generator) -> Floats:
        """The mean of r over `count` placements, a power of two, of each decay at rest."""
        means, step = [], max(BLOCK // count, 1)
        for start in range(0, len(decays), step):
            tracks = self.placements.place(decays[start : start + step], count, rng)
            rows = np.flatnonzero(passing(self.cuts[:STRONG_CUTS], Values(tracks)))
            values = Values(tracks.take(rows))
            r = np.zeros(len(tracks), np.float32)
            r[rows] = np.exp(Levels(self.scales, values).logarithm(self.tables, len(rows)))
            r[rows[~passing(self.cuts[STRONG_CUTS:], values)]] = 0.0
            means.append(r.reshape(-1, count).mean(axis=1))
        return np.concatenate(means, dtype=np.float64)


def fit_selection(
    decays: Floats, weights: Floats, candidates: Sequence[Arguments], rng: np.random.Generator
) -> Selection:
    """Fit r to a sample in random order: four-momenta (events, daughters, 4) and their weights."""
    seen, resting = Tracks.of(decays), at_rest(decays)
    placements = Placements.draw(seen.velocity, weights, rng)
    rivals = placements.shuffled(rng)
    trial = rivals.place(resting[:CUT_EVENTS], 8, rng)
    # A cut on one of several copies would tell identical daughters apart.
    alone = list(dict.fromkeys(o for each in candidates if len(each) == 1 for o in each[0]))
    cuts = find_cuts(alone, Values(seen), Values(trial))
    inside = np.flatnonzero(passing(cuts, Values(trial)))
    observables = list(dict.fromkeys(o for each in candidates for copy in each for o in copy))
    scales = choose_scales(observables, Values(trial.take(inside[:CUT_EVENTS])))

    tries = min(2 ** int(np.ceil(np.log2(SET_SIZE * len(trial) / len(inside)))), MOST_TRIES)
    pieces, sizes = [], []
    for start in range(0, len(decays), step := 2 * BLOCK // tries):
        events = slice(start, start + step)
        placed = rivals.place(resting[events], tries, rng)
        # The event that was seen takes the place of its first rival.
        placed.momenta[..., ::tries] = seen.momenta[..., events]
        placed.velocity[:, ::tries] = seen.velocity[:, events]
        kept = passing(cuts, Values(placed))
        kept[::tries] = True
        pieces.append(placed.take(np.flatnonzero(kept)))
        sizes.append(kept.reshape(-1, tries).sum(axis=1))
    sets = MatchedSets(
        Levels.of_all(scales, pieces, observables),
        np.r_[0, np.cumsum(np.concatenate(sizes))],
        (weights * (weights.sum() / (weights @ weights))).astype(np.float32),
    )

    fit = fit_factors(sets, candidates, bool(cuts), rng)
    chances = sets.chances(sets.logarithm(fit.factors, fit.coefficients))[0]
    rows = sets.draw(chances, 3, rng)[:SENSITIVE_EVENTS]
    means = sets.levels.terms(fit.factors, rows, np.full(rows.shape, 0.25, np.float32))
    directions = np.linalg.inv(np.linalg.cholesky(fit.precision)).T.astype(np.float32)
    tables = tabulate(fit.factors, fit.coefficients)
    r = np.exp(Levels(scales, Values(trial)).logarithm(tables, len(trial)))
    cuts = needed_cuts(cuts, Values(trial), r, len(decays))
    return Selection(placements, cuts, scales, tables, means @ directions)
