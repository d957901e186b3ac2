"""Fitting the score: the series, the networks and their blend, on a first stage or alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hepeff._arrays import Floats
from hepeff.eff.learn.ensemble import fit_ensemble, held_out
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.first_stage import trusted_parts
from hepeff.eff.learn.jumps import with_jumps
from hepeff.eff.learn.large_samples import summed_in_cells
from hepeff.eff.learn.plan import plan_for
from hepeff.eff.learn.preparation import Prepared, with_boosts
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.series_fit import SeriesFit, fit_series
from hepeff.eff.learn.settings import Settings
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.learn.twin import Density, with_twin
from hepeff.eff.parts import Part


@dataclass(frozen=True)
class Score:
    """A fitted score.

    Attributes
    ----------
    members
        The parts of each member; member k has not seen fold k.
    features
        What the parts read, with the jumps that were found.
    problem, values
        The rows of the table with those features, and the members' scores: (members, rows).
    training, training_values
        The same for the rows that were trained on, in which `density` stands for the original.
    determined
        How many of a member's weights the data determine, without those of a first stage.
    inherited
        The variations of the first stage, if there is one.
    """

    members: list[list[Part]]
    features: Features
    problem: Problem
    values: Floats
    training: Problem
    training_values: Floats
    density: Density = "sample"
    determined: float = 0.0
    inherited: Part | None = None

    @property
    def loss(self) -> float:
        """On held-out events."""
        return float(self.problem.losses(held_out(self.values, self.problem)).sum())


def fit_score(
    data: Prepared, settings: Settings, jobs: int, advance: Callable[[], object]
) -> Score:
    """Fit on top of the first stage, if there is one and the held-out events prefer it."""
    problem, stage = data.problem, None
    if settings.first_stage is not None and settings.method == "auto":
        stage = settings.first_stage(data.table, data.features, problem, settings.seed)
    if stage is None:
        return _fit_alone(data, settings, jobs, advance)

    parts, start, trust = trusted_parts(stage, problem)
    features = replace(data.features, steps=data.features.steps + stage.steps)
    values = start[None]
    best = Score([parts], features, problem, values, problem, values, inherited=stage.spread)
    remainder = replace(problem, offset=problem.offset + start)
    series = fit_series(remainder, features)
    if series.cuts or series.gain > TUNING.worthwhile_gain:
        rest = _fit(remainder, remainder, features, series, settings, jobs, advance)
        problem, values = replace(rest.problem, offset=problem.offset), rest.values + start
        members = [parts + member for member in rest.members]
        both = Score(members, rest.features, problem, values, problem, values)
        if both.loss < best.loss - TUNING.worthwhile_gain:
            # The first stage misses something, and may then be a hindrance.
            best = replace(both, determined=rest.determined, inherited=stage.spread)
            if (alone := _fit_alone(data, settings, jobs, lambda: None)).loss < both.loss:
                best, trust = alone, 0.0
    stage.report(trust)
    return best


def _fit_alone(
    data: Prepared, settings: Settings, jobs: int, advance: Callable[[], object]
) -> Score:
    # The two dimensions of a three-body decay are learnt better without help.
    if settings.method == "auto" and sum(map(len, settings.classes)) > 3:
        data = with_boosts(data, settings)
    training, density = with_twin(data, settings)
    series = None
    if settings.method == "auto":
        series = fit_series(training, data.features)
        if settings.pieces:
            training, density = summed_in_cells(data, series, settings.pieces, settings)
            series = replace(fit_series(training, data.features, series.jumps), cuts=series.cuts)
    score = _fit(data.problem, training, data.features, series, settings, jobs, advance)
    return replace(score, density=density)


def _fit(
    problem: Problem,
    training: Problem,
    features: Features,
    series: SeriesFit | None,
    settings: Settings,
    jobs: int,
    advance: Callable[[], object],
) -> Score:
    cuts, replaced = series.cuts if series else [], training is not problem
    training, extended = with_jumps(training, features, cuts)
    plan = plan_for(settings, training, extended, series)
    ensemble, fitted = fit_ensemble(training, plan, series, settings.seed, jobs, advance)
    problem = with_jumps(problem, features, cuts)[0] if replaced else training
    values = ensemble.scores(problem) if replaced else fitted
    extended, members = ensemble.stored(extended)
    return Score(
        members, extended, problem, values, training, fitted, "sample", ensemble.determined
    )
