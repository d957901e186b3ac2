"""What a closure test returns: everything that a report shows, as histograms and numbers."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from hist import Hist

from hepeff._arrays import Floats, Singles
from hepeff.eff.notebook import html_table

# A right model fails once in so many tries: about three standard deviations.
THRESHOLD = 0.003


@dataclass(frozen=True)
class Comparison:
    """The corrected sample against the original one, in one variable and one region.

    Attributes
    ----------
    region
        The region's name, or "" for all events.
    selected
        Before the correction, scaled to the sum of the whole original sample.
    pulls
        Corrected minus original, over its error; 0 in bins with too few events to tell. Where only
        shapes are compared, the common scale is fitted first.
    model_error
        The uncertainty of each corrected bin that comes from the model.
    ndf
        The mean of `chi2` for a right model. On a model's own samples it is smaller than the
        number of bins, by what the fit has absorbed.
    difference, error
        Corrected minus original in each bin, and its whole error. The pull is their ratio, but for
        the skewness of small counts and for the tolerance.
    levels
        If each bin holds one value of the variable, as for a category, those values.
    ranges
        The limits ``low <= column < high`` of the events that were compared.
    """

    variable: str
    region: str
    original: Hist[Any]
    selected: Hist[Any]
    corrected: Hist[Any]
    pulls: Hist[Any]
    model_error: Floats
    chi2: float
    ndf: float
    p_value: float
    difference: Floats
    error: Floats
    levels: Floats | None
    ranges: Mapping[str, tuple[float, float]]

    @property
    def edges(self) -> Floats:
        return self.original.axes[0].edges

    def summary(self) -> dict[str, Any]:
        names = ("variable", "region", "chi2", "ndf", "p_value")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Discrepancy:
    """In `region`, corrected / original − 1 is `size` ± `error`, which is `pull` errors off."""

    region: str
    size: float
    error: float
    pull: float

    def __str__(self) -> str:
        return f"{self.size:+.1%} ± {self.error:.1%}, in {self.region}"


@dataclass(frozen=True)
class ScoreCurve:
    """The score in both samples, their ratio, and the model's ε(s) as (score, efficiency)."""

    original: Hist[Any]
    selected: Hist[Any]
    ratio: Hist[Any]
    curve: tuple[Floats, Floats]


@dataclass(frozen=True, repr=False)
class Examples:
    """A random part of the original events, over which plots average the model.

    Attributes
    ----------
    columns, weight, eff
        The variables, own weights and efficiencies of events to which the model gives a weight.
    shifts
        Shape (events, variations): how far each variation of the model moves `eff`.
    without_weight
        The variables of the same share of those to which it gives none, as in a veto.
    mean
        The factor from selected / original of a `Comparison` to the efficiency.
    is_binomial
        Whether that ratio is the share of the original events that pass.
    """

    columns: Mapping[str, Floats]
    weight: Floats
    eff: Floats
    shifts: Singles
    without_weight: Mapping[str, Floats]
    mean: float
    is_absolute: bool
    is_binomial: bool


@dataclass(frozen=True, repr=False)
class Closure:
    """Whether the corrected sample is the original one again.

    Attributes
    ----------
    p_value
        Of all the tests together; `tests` holds that of each kind.
    worst
        The most significant discrepancy.
    unrecoverable
        The fraction of the original sample that lies where the model gives no weight. The
        comparisons leave it out.
    classifier
        The samples in the output of a second classifier, trained to tell them apart.
    cross_fitted
        Whether these were the model's own samples, each event judged by the member that had
        not seen it.
    tests_scale
        Whether the size of an absolute efficiency was tested, and not only its shape.
    tolerance
        The relative discrepancy that was not counted against the model.
    """

    p_value: float
    tests: dict[str, float]
    worst: Discrepancy
    unrecoverable: float
    projections: list[Comparison]
    spectators: list[Comparison]
    regions: list[Comparison]
    classifier: Comparison | None
    score: ScoreCurve
    cross_fitted: bool
    tests_scale: bool
    tolerance: float
    examples: Examples

    @property
    def passed(self) -> bool:
        return self.p_value >= THRESHOLD

    @property
    def verdict(self) -> str:
        p = f"p = {self.p_value:.2g}" if self.p_value > 1e-15 else "p < 1e-15"
        within = f" at a tolerance of {100 * self.tolerance:g}%" if self.tolerance else ""
        text = f"Closure {'passes' if self.passed else 'fails'}{within} ({p}). "
        text += f"The largest discrepancy is {self.worst}."
        if self.unrecoverable >= 5e-4:
            text += f" No weight can recover {self.unrecoverable:.1%} of the original sample."
        return text

    def _facts(self) -> dict[str, Any]:
        return {
            "p_value": self.p_value,
            "passed": self.passed,
            "tests": self.tests,
            "worst": asdict(self.worst),
            "unrecoverable": self.unrecoverable,
            "cross_fitted": self.cross_fitted,
            "tests_scale": self.tests_scale,
            "tolerance": self.tolerance,
        }

    def summary(self) -> dict[str, Any]:
        """All numbers but the histograms, as plain JSON data."""
        lists = ("projections", "spectators", "regions")
        details = {name: [item.summary() for item in getattr(self, name)] for name in lists}
        return {"verdict": self.verdict, **self._facts(), **details}

    def __repr__(self) -> str:
        return f"<{self.verdict}>"

    def _repr_html_(self) -> str:
        return html_table(self.verdict, self._facts())
