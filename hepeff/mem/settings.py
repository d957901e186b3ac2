"""The choices of a matrix-element run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from hepeff.errors import InputError, suggest
from hepeff.mem.beams import ROUNDING, Beams, beam_particles, positive_energy
from hepeff.mem.events.objects import Selection
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.particles import LEPTONS, PHOTON
from hepeff.mem.pdf import DEFAULT_PDF
from hepeff.mem.process import Preset
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.detector import MET_RESOLUTION, MISTAG_RATE, TAG_EFFICIENCY, Detector
from hepeff.mem.transfer.effects import Effects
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

_PRECISION = {"integrate": 0.03, "maximise": 0.12}
# The budget and the tolerance of the paper's search, and of the default maximiser's last climb.
_SEARCH, _CLIMB = (5000, 0.01), (30, 0.002)
_BEAM_SPREAD = 0.02
# The pT in GeV and the η at which a fitted resolution decides which resonances are narrow.
_TYPICAL_LEPTON = 45.0, 1.0


@dataclass(frozen=True)
class Settings:
    """How events are weighed. Energies are in GeV.

    Attributes
    ----------
    optimizer
        One of `OPTIMIZERS`, for the paper's plain procedure instead of the default maximiser.
    budget, tolerance
        The most evaluations of a search, and the change in ln w that ends it. The variables stop
        at a tenth of that tolerance; 0 spends the whole budget. By default they are 5000 and 0.01
        for an `optimizer`, and 30 and 0.002 for the last step of the default maximiser.
    precision
        The relative error to which `logp` is integrated, by any method. By default it is 0.03 for
        `integrate` and 0.12 for `maximise`; an `optimizer` then takes Laplace's approximation.
    transfer
        What `load_transfer` takes. By default "delphes-cms" for reconstructed events, and the
        paper's "gaussian:0.15" for generator events.
    recoil
        "none": the total transverse momentum is zero. "met": the missing momentum measures it,
        to `met_resolution` in each component (by default the detector model's, or else 25), and it
        is boosted away. By default "none" for generator events if all hypotheses have a
        neutrino, else "met".
    scale
        The factorisation scale, or the name of a dynamical choice, with which αs runs too.
    sqrt_s, beams, beam_energies
        The collision energy; the two particles, as ``("p", "p~")`` or ``("e+", "e-")``, that along
        +z first; and their energies, if those differ. By default they are those of the LHE file
        that `read_events` has read, or else two protons at the energy that its NanoAOD shows, or
        else at 13 TeV. `collider` holds the result.
    beam_spread
        The relative spread of a lepton beam's energy, by default 0.02. It stands for radiation too.
        Two lepton beams have none with the recoil "none".
    lepton_resolution, photon_resolution
        σ(E)/E. The energies are integrated over where they make a resonance that is narrower than
        this. By default they are those of a fitted detector model, or else 0: exact.
    jet_pt_min, jet_eta_max
        The cuts that the jets have passed, which say how likely a parton is to be lost. By default
        those that `select_objects` has applied, or else those of `Selection()`.
    tag_efficiency, mistag_rate
        The chances that a b jet and that a light jet is tagged. By default they are those of the
        detector model, or else 0.7 and 0.03. A model's curves are shifted to have them at 60 GeV.
    fit
        Whether to find the best fit too: `logw`, `chi`, the assignment and the fitted momenta.
        `logp` and `llr` are the same without it.
    """

    method: Literal["maximise", "integrate"] = "maximise"
    optimizer: str | None = None
    budget: int | None = None
    tolerance: float | None = None
    precision: float | None = None
    transfer: Transfer | str | Path | None = None
    recoil: Literal["none", "met"] | None = None
    met_resolution: float | None = None
    scale: float | str = 91.188
    pdf: str = DEFAULT_PDF
    sqrt_s: float = Preset(13000.0)
    jet_pt_min: float | None = None
    jet_eta_max: float | None = None
    seed: int = 0
    tag_efficiency: float | None = None
    mistag_rate: float | None = None
    fit: bool = True
    beams: tuple[str, str] | None = None
    beam_energies: tuple[float, float] | None = None
    beam_spread: float | None = None
    lepton_resolution: float | None = None
    photon_resolution: float | None = None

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
        if not self.fit and (self.optimizer or self.budget or self.tolerance is not None):
            msg = "an optimizer, a budget and a tolerance belong to the fit, which is switched off"
            raise InputError(msg)
        efficiency = TAG_EFFICIENCY if self.tag_efficiency is None else self.tag_efficiency
        rate = MISTAG_RATE if self.mistag_rate is None else self.mistag_rate
        if not 0 < rate <= efficiency < 1:
            msg = (
                f"mistag_rate {rate:g} and tag_efficiency {efficiency:g} must "
                "lie between 0 and 1, the smaller first: write 0.7 for 70%"
            )
            raise InputError(msg)
        if self.recoil == "none" and self.met_resolution is not None:
            msg = (
                "met_resolution has no effect with the recoil 'none', which is the default for "
                "generator events with a neutrino: choose the recoil 'met', or drop met_resolution"
            )
            raise InputError(msg)
        if self.precision is not None and not 1e-4 <= self.precision < 1:
            msg = f"precision {self.precision:g} must lie between 0.0001 and 1: write 0.03 for 3%"
            raise InputError(msg)
        positive = ["budget", "met_resolution", "jet_eta_max"]
        positive += ["scale"] * (not isinstance(self.scale, str))
        for name in positive:
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                msg = f"{name} must be a positive number, not {value}"
                raise InputError(msg)
        for name in ("tolerance", "jet_pt_min"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                msg = f"{name} must be zero or more, not {getattr(self, name)}"
                raise InputError(msg)
        for name in ("beam_spread", "lepton_resolution", "photon_resolution"):
            if not 0 <= (getattr(self, name) or 0) <= 0.2:
                msg = (
                    f"{name} {getattr(self, name):g} must lie between 0 and 0.2: write 0.02 for 2%"
                )
                raise InputError(msg)
        self._complete_beams()

    def _complete_beams(self) -> None:
        """Spell the beams in one way, and let `sqrt_s` follow their energies."""
        positive_energy("sqrt_s", self.sqrt_s)
        if self.beams is not None:
            object.__setattr__(self, "beams", beam_particles(self.beams))
        if self.beam_energies is not None:
            beams = self.collider
            if not self._allows_sqrt_s(beams.sqrt_s):
                msg = f"sqrt_s = {self.sqrt_s:g} GeV is not that of {beams}; give only one of them"
                raise InputError(msg)
            object.__setattr__(self, "beam_energies", beams.energies)
            object.__setattr__(self, "sqrt_s", Preset(beams.sqrt_s))

    def _allows_sqrt_s(self, sqrt_s: float) -> bool:
        is_free = isinstance(self.sqrt_s, Preset)
        return is_free or math.isclose(self.sqrt_s, sqrt_s, rel_tol=ROUNDING)

    @property
    def collider(self) -> Beams:
        """The beams' particles and energies, with the defaults filled in."""
        equal = self.sqrt_s / 2, self.sqrt_s / 2
        energies = equal if self.beam_energies is None else self.beam_energies
        return Beams(self.beams or Beams.particles, energies)

    @property
    def lepton_beam_spread(self) -> float:
        """`beam_spread` as it takes effect, once the beams and the recoil are known."""
        is_lepton = self.collider.is_lepton
        if any(is_lepton) and not (all(is_lepton) and self.recoil == "none"):
            if self.beam_spread == 0:
                msg = "only two lepton beams can have no spread, and only with the recoil 'none'"
                raise InputError(msg)
            return float(self.beam_spread or _BEAM_SPREAD)
        if self.beam_spread:
            msg = (
                "beam_spread needs a lepton beam and, if both are, the recoil 'met': the default "
                "for generator events with a neutrino is 'none'"
            )
            raise InputError(msg)
        return 0.0

    def with_beams(self, generated: Beams | None, whose: object = "the sample") -> "Settings":
        """With the beams of an LHE file, if there is one. Stated beams must agree with them."""
        if generated is None:
            return self
        energies = zip(self.beam_energies or generated.energies, generated.energies, strict=True)
        agreements = {
            "--beams": self.beams in (None, generated.particles),
            "--beam-energies": all(math.isclose(*pair, rel_tol=ROUNDING) for pair in energies),
            "--sqrt-s": self._allows_sqrt_s(generated.sqrt_s),
        }
        if wrong := [option for option, agrees in agreements.items() if not agrees]:
            msg = f"{whose} was generated with {generated}; leave out {' and '.join(wrong)}"
            raise InputError(msg)
        unequal = generated.energies if generated.rapidity else None
        return replace(
            self, beams=generated.particles, beam_energies=unequal, sqrt_s=generated.sqrt_s
        )

    def with_usual_energy(self, sqrt_s: float | None) -> "Settings":
        """With this collision energy, unless one was stated."""
        is_open = isinstance(self.sqrt_s, Preset) and self.beam_energies is None
        return replace(self, sqrt_s=Preset(sqrt_s)) if sqrt_s and is_open else self

    @property
    def target_precision(self) -> float | None:
        """`precision` or its default; None where nothing is integrated."""
        return self.precision or (None if self.optimizer else _PRECISION[self.method])

    @property
    def search_limits(self) -> tuple[int, float]:
        """`budget` and `tolerance`, or their defaults."""
        budget, tolerance = _SEARCH if self.optimizer else _CLIMB
        return self.budget or budget, tolerance if self.tolerance is None else self.tolerance

    @property
    def recoil_resolution(self) -> float:
        """`met_resolution` or its usual value, by which the variables are chosen."""
        return float(self.met_resolution or MET_RESOLUTION)

    @property
    def jet_cuts(self) -> tuple[float, float]:
        """`jet_pt_min` and `jet_eta_max`, once `with_jet_cuts` has filled them in."""
        assert self.jet_pt_min is not None
        assert self.jet_eta_max is not None
        return float(self.jet_pt_min), float(self.jet_eta_max)

    def record(self) -> dict[str, Any]:
        """Every field as it takes effect, ready for JSON."""
        budget, tolerance = self.search_limits
        transfer = None if self.transfer is None else load_transfer(self.transfer).name
        return vars(self) | {
            "budget": budget,
            "tolerance": tolerance,
            "precision": self.target_precision,
            "transfer": transfer,
            "sqrt_s": float(self.sqrt_s),
            "beams": list(self.collider.particles),
            "beam_energies": list(self.collider.energies),
        }

    def for_events(self, *, reconstructed: bool) -> tuple["Settings", Transfer]:
        """With the recoil and resolutions that such events need; and their transfer function."""
        default = DEFAULT_RECO_TRANSFER if reconstructed else DEFAULT_GENERATOR_TRANSFER
        recoil = self.recoil or ("met" if reconstructed else None)
        transfer = load_transfer(default if self.transfer is None else self.transfer)
        typical: dict[str, Any] = {}
        for name, codes in (("lepton_resolution", LEPTONS), ("photon_resolution", [PHOTON])):
            is_open = isinstance(getattr(self, name), Preset | None)
            if is_open and (fitted := transfer.effects.resolutions):
                typical[name] = Preset(fitted.width(codes, *_TYPICAL_LEPTON).max())
        return replace(self, recoil=recoil, **typical), transfer

    def detector(self, transfer: Transfer, *, reconstructed: bool) -> Detector:
        """Generator events have no tags, losses or noise that simulation would describe."""
        effects = transfer.effects if reconstructed else Effects()
        stated = self.tag_efficiency, self.mistag_rate, self.met_resolution
        return Detector(transfer, effects, *self.jet_cuts, *stated)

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
