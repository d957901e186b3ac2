"""The laboratory stage of a fit: whether it applies, and the sentence that says so."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepeff import kinematics
from hepeff._arrays import Floats, Ints
from hepeff.eff.laboratory.candidates import Candidates
from hepeff.eff.laboratory.distillation import Fitted, decays_of, distil
from hepeff.eff.laboratory.observables import Group
from hepeff.eff.laboratory.selection import Inapplicable, fit_selection
from hepeff.eff.laboratory.tuning import TUNING
from hepeff.eff.learn.decay_features import RestFrame
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.first_stage import FirstStage
from hepeff.eff.learn.problem import Problem
from hepeff.eff.recipe import Recipe
from hepeff.eff.table import Table, effective_count

# The events from which a median is taken.
EXAMPLES = 2000
# A factor on the stage that is closer to 1 than this is not worth a warning.
NOTABLE_SCALING = 0.02
UNUSED = "The laboratory stage was not used: {}."


class Sample(NamedTuple):
    """Rows of the table in random order, their four-momenta (events, daughters, 4) and weights."""

    rows: Ints
    decays: Floats
    weights: Floats

    @property
    def worth(self) -> float:
        """The effective number of events, (Σw)² / Σw²."""
        return effective_count(self.weights)

    @property
    def is_at_rest(self) -> bool:
        parents = self.decays[:EXAMPLES].sum(axis=1)
        momenta = np.linalg.norm(parents[:, 1:], axis=1)
        return bool(np.median(momenta - TUNING.at_rest * kinematics.mass(parents)) < 0)


class Laboratory:
    """A first stage for the learner. After the fit, `verdict` says what became of it.

    `identical` holds each daughter once, alone or with those that it is identical to.
    """

    def __init__(self, identical: Sequence[Group]) -> None:
        self.identical, self.daughters = identical, sum(map(len, identical))
        self.verdict = ""

    def __call__(
        self, table: Table, features: Features, problem: Problem, seed: int
    ) -> FirstStage | None:
        if not self.daughters:
            return None
        try:
            return self._fit(table, features, problem, np.random.default_rng([seed, 2]))
        except Inapplicable as reason:
            self.verdict = UNUSED.format(reason)
            return None

    def _fit(
        self, table: Table, features: Features, problem: Problem, rng: np.random.Generator
    ) -> FirstStage:
        selected, original = (self._sample(table, w, rng) for w in (table.passed, table.total))
        if selected.is_at_rest:
            msg = "the momenta of the selected events are given in the parent's rest frame"
            raise Inapplicable(msg)
        if (fewest := min(selected.worth, original.worth)) < TUNING.fewest_events:
            msg = f"a sample is worth {fewest:.0f} events, and {TUNING.fewest_events} are needed"
            raise Inapplicable(msg)

        candidates = self._candidates(selected.decays[:EXAMPLES])
        selection = fit_selection(selected.decays, selected.weights, candidates, rng)
        if selection.isotropic:
            msg = "the selected decays favour no orientation in the laboratory"
            raise Inapplicable(msg)
        fits = [Fitted(selection, selected.rows, power=1)]
        # An original sample at rest can only be taken to have no generator cuts.
        if not original.is_at_rest:
            generator = fit_selection(original.decays, original.weights, candidates, rng)
            fits += [] if generator.isotropic else [Fitted(generator, original.rows, power=-1)]

        pool = rng.permutation(np.union1d(selected.rows, original.rows[: len(selected.rows)]))
        stage, parameters = distil(
            fits, table.inputs, pool, features, problem, candidates, selected.worth, rng
        )
        share = len(selected.rows) / np.count_nonzero(table.passed)
        if _variance(stage, problem.take(pool[:EXAMPLES])) > _plain_variance(problem, share):
            msg = "counting the events that pass is more precise at so high an efficiency"
            raise Inapplicable(msg)
        return replace(stage, report=lambda trust: self._judge(trust, len(fits) > 1, parameters))

    def _sample(self, table: Table, weights: Floats, rng: np.random.Generator) -> Sample:
        rows = rng.permutation(np.flatnonzero(weights))[: TUNING.most_events]
        return Sample(rows, decays_of(table.inputs[:, rows], self.daughters), weights[rows])

    def _candidates(self, decays: Floats) -> Candidates:
        frame = RestFrame(Recipe(decays.reshape(len(decays), -1).T), 0, self.daughters)
        typical_pt = float(np.median(np.hypot(decays[..., 1], decays[..., 2])))
        return Candidates(self.identical, frame.equal_masses(list(self.identical)), typical_pt)

    def _judge(self, trust: float, anisotropic: bool, parameters: float) -> None:
        """Word the verdict.

        `trust` is the factor with which the stage entered the model, `anisotropic` whether the
        original sample favours some placements, and `parameters` as in `Update`.
        """
        cause = "a cut or a variable may depend on more than the stage describes"
        if anisotropic:
            cause = "the original decays are not isotropic, from cuts or from a polarised parent"
        if trust == 0:
            self.verdict = UNUSED.format(f"held-out events prefer the fit without it; {cause}")
            return
        if abs(trust - 1) > NOTABLE_SCALING:
            self.verdict = (
                f"The laboratory stage was scaled by {trust:.2f} to fit the events: {cause}."
            )
            return
        self.verdict = "The selection was learnt in the laboratory"
        if anisotropic:
            self.verdict += (
                ", and so were the generator cuts or the polarisation of the original sample"
            )
        self.verdict += "."
        if parameters > TUNING.many_parameters:
            self.verdict += (
                " The gain is reduced, since the decays' orientations fix only a part of the"
                " efficiency: the parent may be polarised, its boost may vary little, or a cut may"
                " be described only roughly."
            )


def _variance(stage: FirstStage, examples: Problem) -> float:
    """The variance of the stage's score: the median over events, which leaves out the corners."""
    shifts = examples.evaluate(stage.spread) if stage.spread else np.zeros((1, 1))
    return float(np.median(np.sum(shifts**2, axis=0)))


def _plain_variance(problem: Problem, share: float) -> float:
    """The variance of the score that a fit without the stage would have, if that could be less.

    It can be less only if the selected events are marked among the original ones, since binomial
    errors vanish as the efficiency ε nears 1 and those of the stage do not. The variance of a fit
    is its number of parameters over its Fisher information. There is less room for structure at a
    high efficiency, so that number is taken as (1 − ε) times the number of features. The stage
    saw only a `share` of the events, and the comparison is made for as many.
    """
    if problem.ceiling == np.inf:
        return np.inf
    failing = 1 - problem.successes.sum() / problem.trials.sum()
    return float(failing * len(problem.x) / (share * problem.information))
