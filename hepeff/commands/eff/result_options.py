"""The descriptions of the commands that take a model to a physics result."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hepeff.commands import shared
from hepeff.commands.description import Options
from hepeff.commands.eff.options import Dimensions, Sample, StoredModel
from hepeff.commands.values import (
    Assignments,
    Cut,
    Expression,
    Location,
    Names,
    Spelling,
    assignments,
    numbers,
    split,
)


def _limits(value: Any) -> dict[str, Any]:
    found = {name: numbers(text.replace(":", ",")) for name, text in assignments(value).items()}
    if any(len(limits) > 2 for limits in found.values()):
        msg = "give VAR=LOW,HIGH or VAR=VALUE"
        raise ValueError(msg)
    return {name: tuple(x) if len(x) == 2 else x[0] for name, x in found.items()}


class Events(shared.Input, shared.OutputFolder, shared.Quiet):
    cut: Cut = None
    """A cut on SRC, in its own unit."""
    weight: Expression = None
    """The weight of each event, which may be negative. None is taken over from the fit."""

    @model_validator(mode="after")
    def _nothing_is_idle(self) -> Self:
        reading = {*shared.Input.model_fields, "cut", "weight", "decay", "dimension"} - {"source"}
        if not self.source and (idle := sorted(self.model_fields_set & reading)):
            msg = f"--{idle[0]} would need SRC"
            raise ValueError(msg)
        return self


class Regions(Options):
    slices: Annotated[Assignments, Spelling("VAR=EDGES")] = {}
    """Also give the result between these edges, as in q2=0.1,6,19."""
    region: Annotated[Assignments, Spelling("NAME=CUT")] = {}
    """Also give the result in this region. Regions may overlap."""


class OfModel(StoredModel, Events, Dimensions):
    arguments = ("model", "source")
    decay: Names = ()
    """The prefixes of the model's daughters in SRC, if they differ from those of the fit."""


class Summed(shared.InputArgument, OfModel, Regions):
    arguments = ("model", "source")
    product: Expression = None
    """For lists: sum over events, each with the product over its objects that pass this cut; 1
    takes all. Otherwise the sum is over the objects."""


class Yield(Summed):
    """Sum weight / efficiency over the selected events of SRC.

    Writes the yields and their covariance to summary.json and results.root.
    """


class Average(Summed):
    """Average the efficiency over the events of SRC, which are before any selection.

    With their weights they stand for a physics model. Writes summary.json and results.root.
    """


class Ratio(Summed):
    """Divide the mean efficiency over SRC by another, so that shared errors cancel.

    The denominator has its own events (--over), weight or model. Writes summary.json and
    results.root.
    """

    over: Sample = Sample.model_construct()
    """The events of the denominator. By default those of the numerator, without their weight."""
    over_model: Annotated[Location | None, Spelling("MODEL")] = None
    """The model.json of the denominator. By default that of the numerator."""
    same_regions: bool = False
    """Divide each region by the same region of the denominator, and not by all of it."""

    @model_validator(mode="after")
    def _has_a_denominator(self) -> Self:
        given = self.over.model_fields_set
        if not self.over.source and (idle := sorted(given - {"source", "weight"})):
            msg = f"--over-{idle[0]} would need --over"
            raise ValueError(msg)
        has_regions = bool(self.region or self.slices)
        if self.same_regions and not has_regions:
            msg = "--same-regions would need --region or --slices"
            raise ValueError(msg)
        if not (given or self.over_model or self.weight or has_regions):
            msg = "the denominator would be the numerator: give --over, --over-model or a weight"
            raise ValueError(msg)
        return self


class GeneratorCut(Events, Regions):
    """Count the efficiency of a generator's cut, with its error.

    Give events that were generated without the cut, and --passed; or the two numbers from the
    generator's log. Writes summary.json and results.root.
    """

    arguments = ("source",)
    passed: Expression = None
    """The generator's cut."""
    accepted: Annotated[int | None, Field(ge=0), Spelling("N")] = None
    """Instead of SRC: the number of events that passed."""
    generated: Annotated[int | None, Field(gt=0), Spelling("N")] = None
    """Instead of SRC: the number of events that were generated."""

    @model_validator(mode="after")
    def _events_or_counts(self) -> Self:
        counts = [self.accepted is not None, self.generated is not None]
        events = [self.source, self.passed, self.region, self.slices]
        if not ((all(counts) and not any(events)) or (all(events[:2]) and not any(counts))):
            msg = "give either SRC and --passed, or --accepted and --generated alone"
            raise ValueError(msg)
        return self


class Ranges(Options):
    range: Annotated[
        dict[str, tuple[float, float] | float],
        BeforeValidator(_limits),
        Spelling("VAR=LOW,HIGH", repeats=True),
    ] = {}
    """The range of a variable, in the model's unit; VAR=VALUE holds it at one value."""


class Integrals(OfModel, Ranges, shared.Seeded):
    """Integrate the efficiency times each basis function of a fit.

    The result is the mean over the events of SRC, which are before any selection; or, without SRC,
    the integral over a --range of every variable. Writes summary.json and results.root.
    """

    basis: Annotated[Assignments, Spelling("NAME=EXPR")]
    """A basis function, in the model's unit."""

    @model_validator(mode="after")
    def _events_or_box(self) -> Self:
        if bool(self.source) == bool(self.range):
            msg = "give either SRC, which --cut can limit, or a --range for every variable"
            raise ValueError(msg)
        return self


class Legendre(OfModel, Ranges):
    """Project the efficiency onto products of Legendre polynomials.

    Each variable of the series needs its --range. The model's other variables are averaged over
    the events of SRC, or else over a --range of their own. Writes the coefficients and their
    covariance to summary.json and results.root.
    """

    orders: Annotated[
        dict[str, int],
        BeforeValidator(lambda v: assignments(split(v) if isinstance(v, str | tuple) else v)),
        Spelling("VAR=N,...", repeats=True),
    ]
    """The highest order in each variable of the series."""
