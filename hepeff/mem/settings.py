"""The choices of a matrix-element run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from hepeff.errors import InputError, suggest
from hepeff.mem.events.objects import Selection
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.pdf import DEFAULT_PDF
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.loading import (
    DEFAULT_GENERATOR_TRANSFER,
    DEFAULT_RECO_TRANSFER,
    load_transfer,
)

# Table 1 of arXiv:1908.05286.
OPTIMIZERS = (
    "GN_CRS2_LM",
    "GN_DIRECT",
    "GN_DIRECT_L",
    "GN_DIRECT_L_NOSCAL",
    "GN_DIRECT_L_RAND",
    "GN_DIRECT_L_RAND_NOSCAL",
    "GN_DIRECT_NOSCAL",
    "GN_ORIG_DIRECT",
    "GN_ORIG_DIRECT_L",
    "GN_MLSL",
    "GN_MLSL_LDS",
    "GN_ISRES",
    "GN_ESCH",
    "LN_AUGLAG",
    "LN_AUGLAG_EQ",
    "LN_BOBYQA",
    "LN_COBYLA",
    "LN_NELDERMEAD",
    "LN_NEWUOA",
    "LN_NEWUOA_BOUND",
    "LN_PRAXIS",
    "LN_SBPLX",
)


@dataclass(frozen=True)
class Settings:
    """How events are weighed. Energies are in GeV.

    Attributes
    ----------
    optimizer
        One of `OPTIMIZERS`, for the paper's plain procedure instead of the default maximiser.
    budget, tolerance
        With `optimizer`: the most evaluations, and the change in ln w at which to stop. The
        variables stop at a tenth of that tolerance; 0 spends the whole budget.
    precision
        The relative error at which `integrate` stops.
    transfer
        What `load_transfer` takes. By default "delphes-cms" for reconstructed events, and the
        paper's "gaussian:0.15" for generator events.
    recoil
        "none": the total transverse momentum is zero. "met": the missing momentum measures it,
        to `met_resolution` in each component, and it is boosted away. By default "none" for
        generator events if all hypotheses have a neutrino, else "met".
    scale
        The factorisation scale, or the name of a dynamical choice, with which αs runs too.
    jet_pt_min, jet_eta_max
        The cuts that the jets have passed, which say how likely a parton is to be lost. By default
        those that `select_objects` has applied, or else those of `Selection()`.
    """

    method: Literal["maximise", "integrate"] = "maximise"
    optimizer: str | None = None
    budget: int = 5000
    tolerance: float = 0.01
    precision: float = 0.03
    transfer: Transfer | str | Path | None = None
    recoil: Literal["none", "met"] | None = None
    met_resolution: float = 25.0
    scale: float | str = 91.188
    pdf: str = DEFAULT_PDF
    sqrt_s: float = 13000.0
    jet_pt_min: float | None = None
    jet_eta_max: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        choices = {
            "method": ("maximise", "integrate"),
            "optimizer": (None, *OPTIMIZERS),
            "recoil": (None, "none", "met"),
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                names = [choice for choice in allowed if choice]
                msg = f"{name} {value!r} is none of {', '.join(names)}{suggest(str(value), names)}"
                raise InputError(msg)
        if self.optimizer and self.method != "maximise":
            msg = "an optimizer belongs to the method 'maximise'; drop one of the two"
            raise InputError(msg)
        if not 1e-4 <= self.precision < 1:
            msg = f"precision {self.precision:g} must lie between 0.0001 and 1: write 0.03 for 3%"
            raise InputError(msg)
        positive = ["budget", "met_resolution", "sqrt_s"]
        positive += ["scale"] * (not isinstance(self.scale, str))
        positive += ["jet_eta_max"] * (self.jet_eta_max is not None)
        for name in positive:
            if not 0 < (value := getattr(self, name)) < math.inf:
                msg = f"{name} must be a positive number, not {value}"
                raise InputError(msg)
        for name in ("tolerance", "jet_pt_min"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                msg = f"{name} must be zero or more, not {getattr(self, name)}"
                raise InputError(msg)

    def for_events(self, *, reconstructed: bool) -> tuple["Settings", Transfer]:
        """With the recoil that such events need by default; and their transfer function."""
        default = DEFAULT_RECO_TRANSFER if reconstructed else DEFAULT_GENERATOR_TRANSFER
        recoil = self.recoil or ("met" if reconstructed else None)
        transfer = load_transfer(default if self.transfer is None else self.transfer)
        return replace(self, recoil=recoil), transfer

    def with_jet_cuts(self, applied: Mapping[str, float]) -> "Settings":
        """With the jet cuts filled in that are not set, from the finite ones among `applied`."""
        filled: dict[str, Any] = {}
        for name in ("jet_pt_min", "jet_eta_max"):
            if getattr(self, name) is None:
                is_known = applied.get(name, math.inf) < math.inf
                filled[name] = applied[name] if is_known else getattr(Selection, name)
        return replace(self, **filled)

    def with_recoil_for(self, hypotheses: Sequence[Hypothesis]) -> "Settings":
        """With the default recoil filled in: one choice for all, so that their weights compare."""
        invisible = all(hypothesis.has_invisible for hypothesis in hypotheses)
        return replace(self, recoil=self.recoil or ("none" if invisible else "met"))
