"""What a systematic variation changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import awkward as ak
from numpy.typing import ArrayLike

from hepeff.mem.settings import Settings
from hepeff.mem.transfer.base import Transfer

# The fields of `Settings` that a variation may replace.
SETTINGS = ("transfer", "met_resolution", "tag_efficiency", "mistag_rate", "scale", "pdf")


@dataclass(frozen=True, eq=False)
class Variation:
    """One systematic variation, for `weigh`. Whatever it does not name stays nominal.

    Attributes
    ----------
    events
        The same events, row for row, as measured under the variation: from `select_objects` with a
        `jet_scale`, or with another `met`.
    selected
        Which events pass your cuts under the variation.
    parameters
        Masses, widths or couplings, for all hypotheses.
    transfer, met_resolution, tag_efficiency, mistag_rate, scale, pdf
        As in `Settings`.
    detailed
        Whether to give all branches, such as the assignment and the fitted momenta, and not only
        the weights and their status.
    """

    events: ak.Array | None = None
    selected: ArrayLike | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    transfer: Transfer | str | Path | None = None
    met_resolution: float | None = None
    tag_efficiency: float | None = None
    mistag_rate: float | None = None
    scale: float | str | None = None
    pdf: str | None = None
    detailed: bool = False

    def applied_to(self, settings: Settings) -> Settings:
        given = {name: getattr(self, name) for name in SETTINGS}
        return replace(settings, **{name: x for name, x in given.items() if x is not None})
