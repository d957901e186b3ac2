"""The fitted weight: what its model.json holds, and how it is evaluated."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hepeff import eff
from hepeff._arrays import Floats
from hepeff._atomic import write_text
from hepeff.eff.columns import input_rows
from hepeff.eff.loading import read_stored
from hepeff.eff.notebook import html_table
from hepeff.eff.stored import Number, Stored

# The simulation counts as thin where a weight's error exceeds this part of it, or of the mean
# weight if that is larger. About four events measure a ratio so well.
THIN_ERROR = 0.5


class Status(IntEnum):
    """How far a weight can be trusted. Every event has one that is finite and positive."""

    GOOD = 0
    #: An input is NaN, infinite or a placeholder such as −999. The weight is 1.
    BAD_VALUE = 1
    #: The event lies outside the simulation's range. The weight is that of the nearest edge.
    OUTSIDE = 2
    #: The simulation is too thin here to measure the weight, or to carry so large a one.
    THIN = 3


@dataclass(frozen=True, repr=False, eq=False)
class Weights:
    """The weight of each event.

    Attributes
    ----------
    weight, error
        Data over simulation, with mean 1 over the fit's simulation, and its uncertainty. Multiply
        it by the event's own weight.
    status
        The values of `Status`.
    variations
        Shape (events, variations), with no columns unless they were asked for: the weight moved by
        one standard deviation along independent directions. Repeat an analysis with each, and add
        the shifts of its result in quadrature.
    """

    weight: Floats
    error: Floats
    status: NDArray[np.int32]
    variations: Floats

    def __repr__(self) -> str:
        counts = zip(Status, np.bincount(self.status, minlength=len(Status)), strict=True)
        return f"Weights({', '.join(f'{status.name.lower()}={n}' for status, n in counts if n)})"


class Reweighter(Stored):
    """Call it on simulated events to get their `Weights`.

    The weight is `scale` × min(`ratio`, `largest`), where `ratio` is stored like an efficiency,
    with the provenance.
    """

    format: Literal["hepeff.reweight"] = "hepeff.reweight"
    version: Literal[1] = 1
    ratio: eff.Model
    largest: Number = Field(gt=0)
    scale: Number = Field(gt=0)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.ratio.variables

    def __call__(self, events: Any, *, variations: bool = False) -> Weights:
        """Weigh a mapping or record array with the columns that `fit` was given."""
        inputs = input_rows(events, self.variables, (), "the events")
        return self.evaluate(inputs, variations=variations)

    def evaluate(self, inputs: Floats, *, variations: bool = False, member: Any = None) -> Weights:
        """The same for inputs of shape (variables, events); `member` is as for an efficiency."""
        found = self.ratio.evaluate(inputs, variations=variations, cross_fit=False, member=member)
        limited = found.eff > self.largest
        status = np.select(
            [
                found.status == eff.Status.BAD_VALUE,
                found.status == eff.Status.OUTSIDE,
                limited | (found.eff_err > THIN_ERROR * np.maximum(found.eff, 1.0)),
            ],
            [Status.BAD_VALUE, Status.OUTSIDE, Status.THIN],
        ).astype(np.int32)
        error = np.where(limited, self.largest, found.eff_err)
        weight, error, varied = (
            self.scale * np.minimum(values, self.largest)
            for values in (found.eff, error, found.variations)
        )
        for values in (weight, error, varied):
            values[status == Status.BAD_VALUE] = 1.0
        return Weights(weight, error, status, varied)

    def summary(self) -> dict[str, Any]:
        """The facts that a reader needs, as plain JSON data."""
        training = self.ratio.training
        return {
            "variables": list(self.variables),
            "simulated_events": training.original_events,
            "data_events": training.selected_events,
            "parameters": training.parameters,
            "variations": self.ratio.n_variations,
            "largest_weight": self.scale * self.largest,
            "hepeff_version": training.hepeff_version,
        }

    def to_json(self) -> str:
        return self.model_dump_json() + "\n"

    def save(self, path: str | Path) -> None:
        """Write model.json; an existing file is replaced only by a complete new one."""
        write_text(path, self.to_json())

    def __repr_args__(self) -> Any:
        return [("variables", self.variables)]

    def _repr_html_(self) -> str:
        return html_table("Weights for a simulation", self.summary())


def load(path: str | Path) -> Reweighter:
    """Read what `Reweighter.save` or `hepeff reweight fit` wrote."""
    return read_stored(path, Reweighter, "the reweighter", "hepeff reweight fit")
