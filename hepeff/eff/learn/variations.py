"""From the covariance of the score to a few variations, stored as one small network.

The first variations are the principal components of the errors of yields in large regions, in
order of size. They carry nearly all of the error of any smooth average. The many finer modes,
which matter at single points, are carried by a few mixtures that have their covariance on average.
"""

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.learn.uncertainty import Basis, Covariance
from hepeff.eff.parts import Layer, Network, Part
from hepeff.eff.statistics import important_rows

_PROBES = 3000


def variations(
    covariance: Covariance,
    problem: Problem,
    inherited: Part | None,
    neutral: Floats | None,
    rng: np.random.Generator,
) -> Network:
    """A network whose outputs are independent shifts of the score by one standard deviation.

    `inherited` gives further such shifts. For a relative efficiency, `neutral` weights the rows so
    that a shift with mean zero keeps the mean efficiency.
    """
    basis, shifts = covariance.basis, covariance.shifts
    probes = problem.take(important_rows(problem.exposure, _PROBES)[0])
    terms = basis(probes.x).astype(np.float64)
    if inherited is not None:
        projected = np.linalg.lstsq(terms.T, probes.evaluate(inherited).T, rcond=1e-5)[0]
        shifts = np.hstack([shifts, projected])
    if neutral is not None:
        shifts = np.vstack([shifts[0] - _means(basis, problem, neutral) @ shifts, shifts[1:]])

    # Each tanh unit marks a typical region; the first function, the constant, marks the whole.
    responses = covariance.curvature @ shifts
    responses[0] *= np.sqrt(len(responses))
    shifts = shifts @ np.linalg.svd(responses, full_matrices=False)[2].T
    sizes = np.einsum("im,im->m", shifts, covariance.curvature @ shifts)
    needed = 1 + np.searchsorted(np.cumsum(sizes), TUNING.variance_kept * sizes.sum())
    if needed <= TUNING.pure_variations + TUNING.mixed_variations:
        outputs = shifts[:, :needed]
    else:
        pure, fine = np.split(shifts, [TUNING.pure_variations], axis=1)
        fine = fine * np.sqrt(1 + covariance.missing / sizes[TUNING.pure_variations :].sum())
        outputs = np.hstack([pure, fine @ _mixtures(fine.T @ terms, rng)])
    outputs = outputs.T * basis.scales
    last = Layer(weights=outputs[:, 1:], bias=outputs[:, 0], activation="linear")
    return Network(inputs=problem.registers, layers=(basis.layer, last))


def _means(basis: Basis, problem: Problem, weights: Floats) -> Floats:
    rows, stand_for = important_rows(np.abs(weights), 10 * _PROBES)
    weights = weights[rows] * stand_for
    return basis(problem.x.take(rows, axis=1)) @ (weights / weights.sum()).astype(np.float32) * 1.0


def _mixtures(modes: Floats, rng: np.random.Generator) -> Floats:
    """Shape (modes, mixtures), given the modes' values at some points, shape (modes, points).

    The squares of so few random mixtures would add up to an error that is off by a quarter from
    point to point. So they are in turn scaled to the right error and projected on the modes again.
    """
    count = TUNING.mixed_variations
    mixing = rng.choice([-1.0, 1.0], (len(modes), count)) / np.sqrt(count)
    modes = modes / (np.linalg.norm(modes, axis=0) + 1e-30)
    overlap = modes @ modes.T
    # A ridge keeps the weakest modes from growing.
    ridge = 0.1 * np.sum(overlap**2) / np.trace(overlap)
    projection = np.linalg.solve(overlap + ridge * np.eye(len(modes)), modes)
    for _ in range(TUNING.mixing_rounds):
        values = modes.T @ mixing
        mixing += projection @ (values / (np.linalg.norm(values, axis=1)[:, None] + 1e-30) - values)
    return mixing
