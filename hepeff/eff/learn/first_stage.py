"""An estimate of the score that is made by other means, and that the learner only corrects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.parts import Layer, Legendre, Network, Part, Trees
from hepeff.eff.recipe import Step
from hepeff.eff.table import Table


@dataclass(frozen=True)
class FirstStage:
    """Stored parts that read the registers of the features.

    Attributes
    ----------
    parts
        Their sum is the score of the `Problem`, up to a constant.
    spread
        Its outputs are independent shifts of that score by one standard deviation.
    report
        Is told the factor with which the parts entered the model: 0 if they were not used.
    steps, values
        If the parts read further registers: the steps that continue the feature program, and the
        sum of the parts on the rows of the `Problem`.
    """

    parts: tuple[Part, ...]
    spread: Part | None = None
    report: Callable[[float], object] = lambda trust: None
    steps: tuple[Step, ...] = ()
    values: Floats | None = None


FirstStageFit = Callable[[Table, Features, Problem, int], FirstStage | None]


def trusted_parts(stage: FirstStage, problem: Problem) -> tuple[list[Part], Floats, float]:
    """Fit score = trust × estimate + constant, and return its parts, its values and the trust."""
    estimate = problem.score(stage.parts) if stage.values is None else stage.values
    centre = float(np.average(estimate, weights=problem.exposure))
    terms = np.array([np.ones(len(problem)), estimate - centre])
    values = np.array([0.0, 1.0])
    for _ in range(6):
        gradient, hessian = problem.derivatives(values @ terms)
        covariance = np.linalg.inv((terms * hessian) @ terms.T + np.eye(2))
        values -= np.clip(covariance @ (terms @ gradient), -0.5, 0.5)
    chi2 = (values[1] - 1) ** 2 / covariance[1, 1]
    trust = max(1 + (values[1] - 1) * (1 - TUNING.trust_chi2 / max(chi2, TUNING.trust_chi2)), 0.0)
    constant = values[0] + (trust - values[1]) * covariance[0, 1] / covariance[1, 1]
    layer = Layer(
        weights=np.zeros((1, 1)), bias=np.array([constant - trust * centre]), activation="linear"
    )
    level = Network(inputs=problem.registers[:1], layers=(layer,))
    parts = [*(scaled(part, trust) for part in stage.parts), level]
    return parts, constant + trust * terms[1], float(trust)


def scaled(part: Part, factor: float) -> Part:
    """The part times a factor. The last layer of a network must be linear."""
    if isinstance(part, Trees):
        return part.model_copy(update={"leaves": factor * part.leaves})
    if isinstance(part, Legendre):
        return part.model_copy(update={"coefficients": factor * part.coefficients})
    *inner, last = part.layers
    last = Layer(weights=factor * last.weights, bias=factor * last.bias, activation="linear")
    return Network(inputs=part.inputs, layers=(*inner, last))
