"""The choices that decide which objects and events of a source are weighed."""

from dataclasses import dataclass, fields
from typing import Protocol

from hepeff.mem.events.objects import Selection


class EventChoices(Protocol):
    """Any object with the attributes of `EventOptions`, such as the description of a command."""

    @property
    def btag(self) -> str | None: ...
    @property
    def btag_score(self) -> str | None: ...
    @property
    def smear(self) -> float | None: ...
    @property
    def cut(self) -> str | None: ...
    @property
    def min_jets(self) -> int | None: ...
    @property
    def min_btags(self) -> int | None: ...
    @property
    def jet_id(self) -> str | None: ...
    @property
    def electron_id(self) -> str | None: ...
    @property
    def muon_id(self) -> str | None: ...
    @property
    def photon_id(self) -> str | None: ...
    @property
    def tau_id(self) -> str | None: ...
    @property
    def jet_pt_min(self) -> float | None: ...
    @property
    def jet_eta_max(self) -> float | None: ...
    @property
    def lepton_pt_min(self) -> float | None: ...
    @property
    def lepton_eta_max(self) -> float | None: ...
    @property
    def photon_pt_min(self) -> float | None: ...
    @property
    def photon_eta_max(self) -> float | None: ...
    @property
    def overlap(self) -> float | None: ...


@dataclass(frozen=True)
class EventOptions:
    """Which objects and events count. None stands for the default that suits the input.

    Attributes
    ----------
    btag
        An expression that says whether each jet is tagged.
    btag_score
        One for the tagger's continuous output, if the detector model was fitted to that.
    smear
        The relative width by which to smear the quark energies of an LHE file.
    cut, min_jets, min_btags
        An event that fails one is not weighed. The counts are of the selected jets.
    jet_id, electron_id, muon_id, photon_id, tau_id
        The condition that each object must meet; by default CMS's, where NanoAOD stores it.
    jet_pt_min, jet_eta_max, lepton_pt_min, lepton_eta_max, photon_pt_min, photon_eta_max, overlap
        As in `Selection`, whose defaults hold for reconstructed events. An LHE file has none.
    """

    btag: str | None = None
    smear: float | None = None
    cut: str | None = None
    min_jets: int = 0
    min_btags: int = 0
    jet_id: str | None = None
    electron_id: str | None = None
    muon_id: str | None = None
    photon_id: str | None = None
    jet_pt_min: float | None = None
    jet_eta_max: float | None = None
    lepton_pt_min: float | None = None
    lepton_eta_max: float | None = None
    photon_pt_min: float | None = None
    photon_eta_max: float | None = None
    overlap: float | None = None
    btag_score: str | None = None
    tau_id: str | None = None

    @classmethod
    def of(cls, choices: EventChoices) -> "EventOptions":
        """A plain copy, which can be sent to workers."""
        stated = {field.name: getattr(choices, field.name) for field in fields(cls)}
        return cls(**{name: value for name, value in stated.items() if value is not None})


def cuts_in(choices: object) -> dict[str, float]:
    """The fields of `Selection` that are stated in these options."""
    stated = {field.name: getattr(choices, field.name) for field in fields(Selection)}
    return {name: value for name, value in stated.items() if value is not None}


def ids_in(choices: object) -> dict[str, str]:
    """The identifications that are stated in these options, by collection."""
    kinds = "jet", "electron", "muon", "photon", "tau"
    stated = {f"{kind}s": getattr(choices, f"{kind}_id") for kind in kinds}
    return {name: condition for name, condition in stated.items() if condition}
