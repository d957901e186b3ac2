"""A quick fit of one small network, which shows how the real fit should be set up."""

from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.cells import Cells
from hepeff.eff.learn.evidence import Architecture, Fit, train_on
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.jumps import Cut, JumpSearch, with_jumps
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tiles import Coarse, tiles_of
from hepeff.eff.learn.tuning import TUNING


@dataclass(frozen=True)
class Pilot:
    """What the pilot found.

    Attributes
    ----------
    cuts
        The jumps of the efficiency.
    gain
        The log-likelihood that it would gain on new events, by Akaike's estimate.
    fit
        The last network, which may lack the last jumps among its features.
    relevance
        The RMS derivative of its score by each of those features.
    """

    cuts: list[Cut]
    gain: float
    fit: Fit
    relevance: Floats

    def cell_scales(self, features: int) -> Floats:
        """Cells should be narrow where the score is steep, but the pilot may have missed some."""
        scales = np.ones(features)
        share = self.relevance / max(self.relevance.max(), 1e-30)
        scales[: len(share)] = np.sqrt(share + TUNING.least_relevance)
        return scales


def fit_pilot(problem: Problem, features: Features, seed: int) -> Pilot:
    """Fit, look for jumps in the residuals, and repeat with those as features."""
    width = int(np.clip(12 * (problem.information / 50_000) ** 0.3, 4, 16))
    design = Architecture(((width, "hyperbola"), (4, "square")), ((0.7, 8),), polish=False)
    depth = int(np.clip(np.log2(len(problem) / 8), 11, 15))
    search = JumpSearch(problem, features.axes)
    cuts: list[Cut] = []
    for attempt in range(TUNING.jump_searches):
        extended = with_jumps(problem, features, cuts)[0]
        coarse = None
        if len(problem) > TUNING.least_rows_per_cell << depth:
            cells = Cells.around(extended.x, np.ones(len(extended.x)), depth)
            coarse = Coarse.of(extended, slice(None), cells.rows, cells.locate(extended.x))
        tiles = coarse.fine if coarse else tiles_of(extended)
        (fit,) = train_on(extended, coarse or tiles, design, np.random.default_rng([seed, attempt]))
        score = fit.scores(tiles, len(problem))
        known = len(cuts)
        cuts = list(dict.fromkeys(cuts + search.cuts(score)))[: TUNING.most_jumps]
        if len(cuts) in (known, TUNING.most_jumps):
            break
    gain = float(np.sum(problem.losses(0 * score) - problem.losses(score))) - fit.determined
    return Pilot(cuts, gain, fit, fit.net.relevance(fit.theta, tiles[:8]))
