"""Fitting the score: the search for jumps, then the ensemble, on top of a first stage or alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.ensemble import fit_members, plan_for
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.first_stage import trusted_parts
from hepeff.eff.learn.jumps import Pilot, find_jumps, with_jumps
from hepeff.eff.learn.preparation import Prepared
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.settings import Settings
from hepeff.eff.learn.uncertainty import effective_parameters
from hepeff.eff.parts import Part

# The held-out log-likelihood that a correction to a first stage must gain, to be kept.
WORTHWHILE_GAIN = 3.0


@dataclass(frozen=True)
class Score:
    """A fitted score.

    Attributes
    ----------
    members
        The parts of each member; member k has not seen fold k.
    cuts
        The jumps that were made features, as `with_jumps` takes them.
    values
        Each member's score on the training rows, shape (members, rows).
    parameters
        The effective number of parameters, without those of a first stage.
    inherited
        The variations of the first stage, if there is one.
    """

    members: list[list[Part]]
    cuts: list[tuple[int, float]]
    values: Floats
    parameters: float
    inherited: Part | None = None


def held_out(values: Floats, problem: Problem) -> Floats:
    """Each row's score from the member that has not seen it."""
    return values[problem.fold % len(values), np.arange(len(problem))]


def fit_score(
    data: Prepared, settings: Settings, jobs: int, advance: Callable[[], object]
) -> Score:
    """Fit on top of the first stage, if there is one and the held-out events prefer it."""
    problem = data.training
    stage = None
    if settings.first_stage is not None and settings.method == "auto":
        stage = settings.first_stage(data.table, data.features, data.problem, settings.seed)
    if stage is None:
        pilot = _pilot(problem, data.features, settings)
        return _fit(problem, data.features, pilot, settings, jobs, advance)

    def loss(score: Score) -> float:
        return float(problem.losses(held_out(score.values, problem)).sum())

    parts, trust = trusted_parts(stage, problem)
    start = problem.score(parts)
    best = Score([parts], [], start[None], 0.0, stage.spread)
    remainder = replace(problem, offset=problem.offset + start)
    pilot = _pilot(remainder, data.features, settings)
    if pilot.cuts or pilot.gain > WORTHWHILE_GAIN:
        rest = _fit(remainder, data.features, pilot, settings, jobs, advance)
        members = [parts + member for member in rest.members]
        both = replace(rest, members=members, values=rest.values + start, inherited=stage.spread)
        if loss(both) < loss(best) - WORTHWHILE_GAIN:
            # The first stage misses something, and may then be a hindrance.
            pilot = _pilot(problem, data.features, settings)
            alone = _fit(problem, data.features, pilot, settings, jobs, lambda: None)
            best, trust = (alone, 0.0) if loss(alone) < loss(both) else (both, trust)
    stage.report(trust)
    return best


def _pilot(problem: Problem, features: Features, settings: Settings) -> Pilot:
    if settings.method == "auto" and features.axes:
        return find_jumps(problem, features, settings.seed)
    return Pilot([], np.inf, np.inf)


def _fit(
    problem: Problem,
    features: Features,
    pilot: Pilot,
    settings: Settings,
    jobs: int,
    advance: Callable[[], object],
) -> Score:
    problem, features = with_jumps(problem, features, pilot.cuts)
    plan = plan_for(settings.method, problem, len(features.axes), pilot.parameters, settings.hidden)
    members, values, determined = fit_members(
        problem, plan, features.axes, settings.seed, jobs, advance
    )
    parameters = effective_parameters(problem, values.mean(axis=0), held_out(values, problem))
    # That measurement is noisy, and must not fluctuate far below the networks' own count, nor
    # below that of the slopes in each variable, which are always fitted at nearly full size.
    parameters = max(parameters, 0.7 * determined, 0.8 * len(features.variables), 0.1)
    return Score(members, pilot.cuts, values, parameters)
