"""`validate`: the simulation beside the data, before and after reweighting."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from hist import Hist
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from hepeff._arrays import Floats
from hepeff.eff.checks.binning import bin_index
from hepeff.eff.checks.comparison import histogram
from hepeff.eff.checks.correction import draw_probes, unseen_members
from hepeff.eff.checks.display import Bins, checked_bins, rebinned
from hepeff.eff.checks.residuals import Residuals
from hepeff.eff.checks.results import THRESHOLD, Comparison, Discrepancy
from hepeff.eff.checks.shapes import compare_shapes, project
from hepeff.eff.notebook import html_table
from hepeff.eff.statistics import bin_sums, simes
from hepeff.eff.table import FEWEST_EVENTS, Sample, effective_count
from hepeff.errors import InputError
from hepeff.reweight.coverage import Coverage, coverage
from hepeff.reweight.fitting import joined
from hepeff.reweight.reweighter import Reweighter, Status, Weights

QUANTILES = (0.01, 0.16, 0.5, 0.84, 0.99)
# Data that the simulation does not cover are worth a warning from this share on.
NOTABLE_GAP = 0.005


@dataclass(frozen=True)
class BeforeAndAfter:
    """One variable. In each comparison `original` is the data, and `corrected` the simulation."""

    variable: str
    before: Comparison
    after: Comparison

    def summary(self) -> dict[str, Any]:
        names = ("chi2", "ndf", "p_value")
        stages = {"before": self.before, "after": self.after}
        return {key: {name: getattr(c, name) for name in names} for key, c in stages.items()}


@dataclass(frozen=True)
class Spread:
    """The weights of the simulation, and what they cost.

    Attributes
    ----------
    quantiles
        At 1, 16, 50, 84 and 99%.
    median_error
        Of a weight, relative to it.
    effective_before, effective_after
        The effective sample size (Σw)² / Σw², with the events' own weights.
    flagged
        The simulated events with a non-zero status.
    """

    histogram: Hist[Any]
    rms: float
    quantiles: tuple[float, ...]
    largest: float
    median_error: float
    effective_before: float
    effective_after: float
    flagged: int


@dataclass(frozen=True, repr=False)
class Validation:
    """Whether the reweighted simulation describes the data, where it covers them.

    Attributes
    ----------
    p_value
        Of the tests of closure together, in the reweighter's variables; `tests` holds each kind's.
        The spectators do not enter: no weight in other variables is bound to cure them.
    worst
        The most significant discrepancy, as reweighted simulation / data − 1.
    cross_fitted
        Whether these were the fit's own samples, each event judged by the member of the model that
        had not seen it.
    """

    p_value: float
    tests: dict[str, float]
    worst: Discrepancy | None
    variables: list[BeforeAndAfter]
    spectators: list[BeforeAndAfter]
    spread: Spread
    coverage: Coverage
    cross_fitted: bool

    @property
    def passed(self) -> bool:
        return self.p_value >= THRESHOLD

    @property
    def headline(self) -> str:
        p = f"p = {self.p_value:.2g}" if self.p_value > 1e-15 else "p < 1e-15"
        verb = "agrees with" if self.passed else "differs from"
        return f"The reweighted simulation {verb} the data ({p})"

    def warnings(self) -> list[str]:
        """What a good p-value does not say."""
        found = []
        if (gap := self.coverage.uncovered).share >= NOTABLE_GAP:
            found.append(f"{gap}; most are {self.coverage.gaps[0].where}.")
        limit = THRESHOLD / max(len(self.spectators), 1)
        if differing := [each.variable for each in self.spectators if each.after.p_value < limit]:
            found.append(f"Spectators that still differ: {', '.join(differing)}.")
        return found

    @property
    def verdict(self) -> str:
        worst = (
            [f"The largest discrepancy is {self.worst}."] if self.worst and not self.passed else []
        )
        sizes = f"{self.spread.effective_before:,.0f} to {self.spread.effective_after:,.0f}"
        cost = f"The simulation's effective size goes from {sizes} events."
        return " ".join([f"{self.headline}.", *worst, cost, *self.warnings()])

    def summary(self) -> dict[str, Any]:
        """All numbers but the histograms, as plain JSON data."""
        return {
            "verdict": self.verdict,
            "p_value": self.p_value,
            "passed": self.passed,
            "tests": self.tests,
            "worst": asdict(self.worst) if self.worst else None,
            "cross_fitted": self.cross_fitted,
            "weights": {key: x for key, x in vars(self.spread).items() if key != "histogram"},
            "uncovered": asdict(self.coverage.uncovered),
            "gaps": [asdict(gap) for gap in self.coverage.gaps],
            "variables": {each.variable: each.summary() for each in self.variables},
            "spectators": {each.variable: each.summary() for each in self.spectators},
        }

    def __repr__(self) -> str:
        return f"<{self.verdict}>"

    def _repr_html_(self) -> str:
        return html_table(self.verdict, self.summary()["weights"])


def validate(
    reweighter: Reweighter,
    simulation: Any,
    data: Any,
    *,
    simulation_weight: ArrayLike | None = None,
    data_weight: ArrayLike | None = None,
    simulation_ids: ArrayLike | None = None,
    data_ids: ArrayLike | None = None,
    check_units: bool = True,
    spectators: Sequence[str] = (),
    bins: Bins | None = None,
    seed: int = 0,
) -> Validation:
    """Compare samples, which are given as to `fit`: its own, or new ones.

    `spectators` are further columns to compare, which the weights were not fitted in. `bins` holds
    the edges between which a column is shown; the verdict does not depend on them.
    """
    model, variables = reweighter.ratio, reweighter.variables
    spectators = [name for name in dict.fromkeys(spectators) if name not in variables]
    edges = checked_bins(bins, [*variables, *spectators])
    table = joined(
        Sample("simulation", simulation, simulation_weight, simulation_ids),
        Sample("data", data, data_weight, data_ids),
        variables,
        spectators,
        check_units=check_units,
    )
    inputs, member = table.inputs[: len(variables)], unseen_members(model, table)
    columns = dict(zip((*variables, *spectators), table.inputs, strict=True))
    with threadpool_limits(1):
        found = reweighter.evaluate(inputs)
        good = found.status == Status.GOOD
        if not all(_is_enough(weights[good]) for weights in (table.total, table.passed)):
            msg = (
                "next to none of the data lie where the simulation can be reweighted: check that "
                "both have the units, the definitions and the cuts of the fit's samples"
            )
            raise InputError(msg)
        unseen = found if member is None else reweighter.evaluate(inputs, member=member)
        own = member is not None
        rows = Residuals.of(
            table.passed, table.total, unseen.weight * good, normalised=True, own=own
        )
        probes = draw_probes(model, table, rows, seed)
        shapes = compare_shapes(rows, probes, columns, variables, (), None)
        after = rebinned(project(rows, probes, columns), edges, rows, probes, columns)
        plain = Residuals.of(table.passed, table.total, 1.0 * good, normalised=True, own=False)
        unvaried = replace(probes, variations=np.zeros((len(probes.index), 1), np.float32))
        before = rebinned(project(plain, unvaried, columns), edges, plain, unvaried, columns)
    pairs = [BeforeAndAfter(*each) for each in zip(columns, before, after, strict=True)]
    return Validation(
        simes(list(shapes.tests.values())),
        shapes.tests,
        max(shapes.discrepancies, key=lambda each: abs(each.pull), default=None),
        pairs[: len(variables)],
        pairs[len(variables) :],
        _spread(found, table.total),
        coverage(reweighter, table, found.status),
        own,
    )


def _is_enough(weights: Floats) -> bool:
    return bool(weights.sum() > 0 and np.count_nonzero(weights) >= FEWEST_EVENTS)


def _spread(found: Weights, own_weight: Floats) -> Spread:
    rows = np.flatnonzero(own_weight)
    weight, own = found.weight[rows], own_weight[rows]
    edges = np.geomspace(min(np.quantile(weight, 0.001), 0.9), max(weight.max(), 1.1), 41)
    counts = bin_sums(bin_index(weight, edges), np.ones(len(rows)), len(edges) - 1)
    return Spread(
        histogram("weight", edges, counts, counts),
        float(weight.std()),
        tuple(np.quantile(weight, QUANTILES).tolist()),
        float(weight.max()),
        float(np.median(found.error[rows] / weight)),
        effective_count(own),
        effective_count(own * weight),
        int(np.count_nonzero(found.status[rows])),
    )
