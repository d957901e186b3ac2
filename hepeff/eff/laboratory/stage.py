"""The laboratory stage of a fit: whether it applies, and the sentence that says so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepeff import kinematics
from hepeff._arrays import Floats
from hepeff.eff.laboratory.distillation import Fitted, decays_of, distil
from hepeff.eff.laboratory.observables import Group, candidate_arguments
from hepeff.eff.laboratory.selection import fit_selection
from hepeff.eff.learn.decay_features import RestFrame
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.first_stage import FirstStage
from hepeff.eff.learn.problem import Problem
from hepeff.eff.recipe import Recipe
from hepeff.eff.table import Table, effective_count

# Fewer effective events than this cannot choose among the factors. With more than the most, the
# error of the stage is no longer statistical, and further events are left to the second stage.
FEWEST_EVENTS, MOST_EVENTS = 1000, 250_000
# Parents whose momentum is typically below this fraction of their mass are taken to be at rest.
AT_REST = 0.01
EXAMPLES = 2000
UNUSED = "The laboratory stage was not used: {}."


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
        outcome = self._fit(table, features, problem, np.random.default_rng([seed, 2]))
        if isinstance(outcome, str):
            self.verdict = UNUSED.format(outcome)
            return None
        return outcome

    def _fit(
        self, table: Table, features: Features, problem: Problem, rng: np.random.Generator
    ) -> FirstStage | str:
        """The stage, or the reason why there is none."""
        samples = [(table.passed, 1), (table.total, -1)]
        rows = [rng.permutation(np.flatnonzero(weights))[:MOST_EVENTS] for weights, _ in samples]
        decays = [decays_of(table.inputs[:, each], self.daughters) for each in rows]
        counts = [effective_count(w[each]) for (w, _), each in zip(samples, rows, strict=True)]
        if _are_at_rest(decays[0]):
            return "the momenta of the selected events are given in the parent's rest frame"
        if min(counts) < FEWEST_EVENTS:
            return f"a sample is worth {min(counts):.0f} events, and {FEWEST_EVENTS} are needed"

        examples = Recipe(decays[0][:EXAMPLES].reshape(-1, 4 * self.daughters).T)
        masses = RestFrame(examples, 0, self.daughters).equal_masses(list(self.identical))
        typical_pt = float(np.median(np.hypot(*decays[0][:EXAMPLES].T[1:3])))
        candidates = candidate_arguments(self.identical, masses, typical_pt)
        fits = []
        for (weights, power), own, momenta in zip(samples, rows, decays, strict=True):
            # An original sample at rest can only be taken to have no generator cuts.
            if not _are_at_rest(momenta):
                selection = fit_selection(momenta, weights[own], candidates, rng)
                fits += [] if selection.isotropic else [Fitted(selection, own, power)]
            if not fits:
                return "the selected decays favour no orientation in the laboratory"

        pool = rng.permutation(np.union1d(rows[0], rows[1][: len(rows[0])]))
        groups, share = (self.identical, masses), len(rows[0]) / np.count_nonzero(table.passed)
        stage = distil(fits, table.inputs, pool, features, problem, groups, counts[0], rng)
        if _variance(stage, problem.take(pool[:EXAMPLES])) > _plain_variance(problem, share):
            return "counting the events that pass is more precise at so high an efficiency"
        return replace(stage, report=lambda trust: self._judge(trust, len(fits) > 1))

    def _judge(self, trust: float, anisotropic: bool) -> None:
        """Word the verdict, given the factor on the stage and how the original sample looks."""
        cause = "a cut or a variable may depend on more than the stage describes"
        if anisotropic:
            cause = "the original decays are not isotropic, from cuts or from a polarised parent"
        if trust == 0:
            self.verdict = UNUSED.format(f"held-out events prefer the fit without it; {cause}")
        elif trust != 1:
            self.verdict = (
                f"The laboratory stage was scaled by {trust:.2f} to fit the events: {cause}."
            )
        elif anisotropic:
            self.verdict = (
                "The selection was learnt in the laboratory, and so were the generator cuts or "
                "the polarisation of the original sample."
            )
        else:
            self.verdict = "The selection was learnt in the laboratory."


def _variance(stage: FirstStage, examples: Problem) -> float:
    """The typical variance of the stage's score, whatever it is in the corners."""
    shifts = examples.evaluate(stage.spread) if stage.spread else np.zeros((1, 1))
    return float(np.median(np.sum(shifts**2, axis=0)))


def _plain_variance(problem: Problem, share: float) -> float:
    """That of a fit without the stage on this share of the events, if that is a rival at all.

    It is for a subset, whose binomial errors vanish as the efficiency nears 1 while those of the
    stage do not. The room for structure shrinks too: the fit is taken to need one parameter for
    each feature, times the share of the events that fail.
    """
    if problem.ceiling == np.inf:
        return np.inf
    failing = 1 - problem.successes.sum() / problem.trials.sum()
    return float(failing * len(problem.x) / (share * problem.information))


def _are_at_rest(decays: Floats) -> bool:
    parents = decays[:EXAMPLES].sum(axis=1)
    momenta = np.linalg.norm(parents[:, 1:], axis=1)
    return bool(np.median(momenta - AT_REST * kinematics.mass(parents)) < 0)
