"""The groups of options that the commands `hepeff mem ...` share.

Their names are those of the library's `Settings`, `Selection`, `Cuts` and `Yields`, which get the
options that the user has set and supply the other defaults.
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hepeff.commands import shared
from hepeff.commands.description import Options
from hepeff.commands.values import (
    UNRECORDED,
    Assignments,
    Count,
    Cut,
    Expression,
    NotNegative,
    Positive,
    Spelling,
    Texts,
    assignments,
    numbers,
    split,
)

if TYPE_CHECKING:
    from hepeff.ntuple import Source

GEV = Spelling("GEV")
Finite = Annotated[float, Field(allow_inf_nan=False)]


class Hypotheses(Options):
    hypothesis: Annotated[Texts, Spelling("NAME[=PROCESS]")] = ()
    """A built-in such as tth or ttbb (`hepeff mem describe` lists them), or
    'NAME=p p > z h, z > mu+ mu-, h > b b~'; for another model, end that with '@ higgs' or
    '@ UFO_FOLDER[-RESTRICTION]', and for a plug-in with '@ FILE.py:FUNCTION' or '@ FOLDER'. Name
    the signal first."""
    parameter: Annotated[
        dict[str, Finite], BeforeValidator(assignments), Spelling("[NAME.]KEY=VALUE", repeats=True)
    ] = {}
    """A mass, width or coupling such as mt=172.5, for all hypotheses or one."""
    alpha_s: Positive = None
    """The strong coupling at a fixed scale. By default 0.130."""


class Collisions(shared.Seeded):
    scale: Annotated[float | str, Field(union_mode="left_to_right"), Spelling("GEV|NAME")] = 91.188
    """The scale in GeV, or a dynamical one with which alpha_s runs: partonic_energy, ht, half_ht,
    half_hard_ht or mean_hard_mt."""
    pdf: Annotated[str, Spelling("SET[/MEMBER]")] = "NNPDF23_lo_as_0130_qed"
    """An LHAPDF6 set in LHAPDF_DATA_PATH."""
    sqrt_s: Annotated[Positive, GEV] = None
    """The collision energy in GeV. By default what the LHE or NanoAOD file shows, or 13000."""
    beams: Annotated[tuple[str, ...] | None, BeforeValidator(split), Spelling("A,B")] = None
    """Two of p, p~, e-, e+, mu- and mu+, that along +z first. By default the LHE file's, or p,p."""
    beam_energies: Annotated[
        tuple[float, ...] | None, BeforeValidator(split), Spelling("GEV,GEV")
    ] = None
    """The energy of each beam in GeV, as 27.5,920, instead of --sqrt-s."""

    @model_validator(mode="after")
    def _energies_are_in_gev(self) -> Self:
        """Only a lepton collider runs below 100 GeV; a hadron collider's energy is then in TeV."""
        if not self.beams or any(name.lower().startswith("p") for name in self.beams):
            stated = {"--sqrt-s": [self.sqrt_s or 100], "--beam-energies": self.beam_energies}
            for option, values in stated.items():
                if values and sum(values) < 100:
                    msg = f"{option} is in GeV, as 13000 for 13 TeV; for leptons also give --beams"
                    raise ValueError(msg)
        return self


class Recoil(Options):
    recoil: Literal["none", "met"] | None = None
    """none: the total pT is zero. met: the missing momentum measures it. By default none for LHE
    input with a neutrino, else met."""
    met_resolution: Annotated[Positive, GEV] = None
    """Of each component, for --recoil met. By default the detector model's, or 25."""
    beam_spread: NotNegative = None
    """The relative spread of a lepton beam's energy. By default 0.02, or none for two lepton beams
    with --recoil none."""
    lepton_resolution: NotNegative = None
    """sigma(E)/E of electrons and muons, as 0.02, for a peak that is narrower than this. By default
    that of a fitted --transfer, or else 0."""
    photon_resolution: NotNegative = None
    """Likewise, of photons."""


class Weighing(Options):
    transfer: Annotated[str | None, BeforeValidator(str), Spelling("SPEC")] = None
    """gaussian:0.15 (the paper's), normalised-gaussian:0.15, delphes-cms, or a file from `hepeff
    mem fit-transfer`. By default gaussian:0.15 for LHE input, else delphes-cms."""
    precision: Positive = None
    """The relative error of the integral. By default 0.03 for integrate, and 0.12 for maximise."""
    tag_efficiency: Positive = None
    """The chance that a b jet is tagged. By default the detector model's, or 0.7."""
    mistag_rate: Positive = None
    """The chance that a light jet is tagged. By default the detector model's, or 0.03."""
    budget: Annotated[int | None, Field(ge=1), Spelling("N")] = None
    """The most evaluations in the search for a maximum. By default 5000 for an --optimizer, and
    otherwise 30."""
    tolerance: NotNegative = None
    """The change in ln w at which that search stops; 0 spends the whole budget. By default 0.01
    for an --optimizer, and otherwise 0.002."""


class Method(Options):
    method: Literal["maximise", "integrate"] = "maximise"
    """How to get a weight."""
    optimizer: Annotated[
        str | None, BeforeValidator(lambda v: str(v).upper()), Spelling("NAME")
    ] = None
    """The paper's plain procedure with this NLopt algorithm, as GN_DIRECT_L_RAND."""
    fit: bool = True
    """Also find the best fit: logw, chi, the assignment and the fitted momenta."""


class Scanned(Options):
    grid: Annotated[
        dict[str, tuple[float, ...]],
        BeforeValidator(lambda v: {key: numbers(text) for key, text in assignments(v).items()}),
        Spelling("KEY=VALUES", repeats=True),
    ] = {}
    """A parameter and its values: mt=169:177:2, or mt=171,173,175. `mem run` takes several, and
    jet_scale among them."""


class Acceptance(Options):
    """The defaults hold for reconstructed events and for cross sections, and not for LHE input."""

    jet_pt_min: Annotated[NotNegative, GEV] = None
    """The least pT of a jet. By default 20; LHE input gets only the cuts that you give."""
    jet_eta_max: NotNegative = None
    """The largest |eta| of a jet. By default 2.5."""
    lepton_pt_min: Annotated[NotNegative, GEV] = None
    """The least pT of a lepton. By default 10."""
    lepton_eta_max: NotNegative = None
    """The largest |eta| of a lepton. By default 2.5."""
    photon_pt_min: Annotated[NotNegative, GEV] = None
    """The least pT of a photon. By default 20."""
    photon_eta_max: NotNegative = None
    """The largest |eta| of a photon. By default 2.5."""
    overlap: Annotated[NotNegative, Spelling("DR")] = None
    """The least delta R of a jet and a lepton or photon. By default 0.4."""


class Layout(Options):
    layout: Annotated[Assignments, Spelling("KEY=VALUE"), UNRECORDED] = {}
    """Where objects are, if not named as in NanoAOD or Delphes: a prefix, as in
    jets=AnalysisJetsAuxDyn, one for each object, as in jets=jet1,jet2, or an expression, as in
    jets.pt=jet_pt_nominal."""


class Objects(Acceptance, Layout):
    """Which objects count, and their b tags."""

    btag: Expression = None
    """Which jets are tagged, as 'Jet_btagDeepFlavB>0.3'. By default Jet_btag, if stored."""
    btag_score: Expression = None
    """The tagger's continuous output, as Jet_btagDeepFlavB. A run needs a --transfer that was
    fitted with it."""
    jet_id: Expression = None
    """Which jets count; 1 takes all. By default CMS's recommendation, on NanoAOD."""
    electron_id: Expression = None
    """Likewise, which electrons count."""
    muon_id: Expression = None
    """Likewise, which muons count."""
    photon_id: Expression = None
    """Likewise, which photons count."""
    tau_id: Expression = None
    """Likewise, which hadronic taus count."""


class Events(Objects):
    """Which objects and events count, as `EventReader` takes it."""

    smear: Annotated[NotNegative, Field(lt=1)] = None
    """Smear the quark energies of LHE input, as 0.15."""
    cut: Cut = None
    """Weigh only the events that pass; the others get status 5."""
    min_jets: Count = 0
    """Likewise, with this many selected jets."""
    min_btags: Count = 0
    """Likewise, with this many of them tagged."""


class Yields(Options):
    signal_cross_section: Annotated[Positive, Spelling("FB")] = None
    """For the significance. By default 13.45 for tth."""
    background_cross_section: Annotated[Positive, Spelling("FB")] = None
    """Likewise. By default 723.62 for ttbb."""
    signal_efficiency: Positive = None
    """Of reaching the events that have both weights. By default their share of the sample, or the
    paper's 0.025 beside the paper's cross section."""
    background_efficiency: Positive = None
    """Likewise."""
    luminosity: Annotated[Positive, Spelling("1/FB")] = 1
    """The integrated luminosity."""


class TwoSamples(shared.Units):
    signal: shared.Input
    """The signal events."""
    background: shared.Input
    """The background events."""

    def sources(self, **reading: Any) -> tuple["Source", "Source"]:
        return self.signal.open(self.units, **reading), self.background.open(self.units, **reading)
