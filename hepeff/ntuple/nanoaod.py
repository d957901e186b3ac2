"""What CMS recommends for the objects of each version of NanoAOD.

NanoAOD stores loose candidates: one electron is also a photon and a jet, and any track above
15 GeV may be listed as a muon. A file does not state its version, and skims lose the titles of
their branches, so each rule is chosen by the branches that are there.
"""

from dataclasses import dataclass
from typing import Protocol

from hepeff.expressions import parse

# `pat::Jet::bDiscriminator` gives this for a tagger that was not run. DeepJet's score sums three.
TAGGER_NOT_RUN = -1000.0

# Up to version 9, `Jet` holds jets with charged-hadron subtraction (CHS). Only they have these.
_OF_CHS_JETS = ("Jet_puId", "Jet_qgl", "Jet_bRegCorr", "Jet_chFPV0EF", "fixedGridRhoFastjetAll")
# These came with or after the change to PUPPI jets (CMSSW's `jetsAK4_Puppi_cff.py`).
_OF_PUPPI_JETS = (
    *("Jet_btagPNetB", "Jet_btagRobustParTAK4B", "Jet_btagUParTAK4B", "Jet_PNetRegPtRawCorr"),
    *("Jet_chMultiplicity", "PFMET_pt", "Rho_fixedGridRhoFastjetAll"),
)
# The missing momentum must be made of the same particles as the jets. The first stored is taken.
MET_PREFIXES = {"CHS": ("MET", "PFMET", "PuppiMET"), "PUPPI": ("PuppiMET", "PFMET", "MET")}


class Branches(Protocol):
    """A source, a chunk or a set of names."""

    def __contains__(self, name: str, /) -> bool: ...


@dataclass(frozen=True)
class Rule:
    """A condition on each object, and its name in the summary of a run."""

    name: str
    condition: str

    def can_use(self, branches: Branches) -> bool:
        """Whether all that the condition reads is there."""
        return all(name in branches for name in parse(self.condition).names)


_TIGHT_BIT = "(Jet_jetId & 2) != 0"
_TIGHT_JETS = Rule("tight", _TIGHT_BIT)
# The recipes of CMS's JetMET group (JetID13p6TeV). Versions 12 to 14 store a faulty `Jet_jetId`,
# and version 15 none. From version 13 on, the ID can be computed afresh.
_PUPPI_JETS = (
    Rule(
        "tight, computed from the energy fractions and multiplicities",
        "abs(Jet_eta) <= 2.6 ? (Jet_neHEF < 0.99 && Jet_neEmEF < 0.9 && Jet_chHEF > 0.01"
        " && Jet_chMultiplicity > 0 && Jet_chMultiplicity + Jet_neMultiplicity > 1)"
        " : abs(Jet_eta) <= 2.7 ? (Jet_neHEF < 0.9 && Jet_neEmEF < 0.99)"
        " : abs(Jet_eta) <= 3 ? (Jet_neHEF < 0.99)"
        " : (Jet_neMultiplicity >= 2 && Jet_neEmEF < 0.4)",
    ),
    Rule(
        "tight, with the correction for version 12",
        f"{_TIGHT_BIT}"
        " && (abs(Jet_eta) <= 2.7 || (abs(Jet_eta) <= 3 ? Jet_neHEF < 0.99 : Jet_neEmEF < 0.4))",
    ),
    _TIGHT_JETS,
)

LOOSE_MUON_FLAG = "Muon_looseId"
# Of each group, the first rule whose branches are stored applies.
_GROUPS: dict[str, list[tuple[Rule, ...]]] = {
    "electrons": [(Rule("loose", "Electron_cutBased >= 2"),)],
    "muons": [
        (
            # The definition (`muon::isLooseMuon`) comes before the flag, which is never set in
            # the open data of 2015.
            Rule("loose", "Muon_isPFcand && (Muon_isGlobal || Muon_isTracker)"),
            Rule("loose", LOOSE_MUON_FLAG),
        ),
        (Rule("isolated", "Muon_pfRelIso04_all < 0.25"), Rule("isolated", "Muon_pfIsoId >= 2")),
    ],
    "photons": [
        (Rule("loose", "Photon_cutBased >= 1"), Rule("loose", "(Photon_cutBasedBitmap & 1) != 0")),
        (Rule("no electron", "Photon_electronVeto"), Rule("no electron", "!Photon_pixelSeed")),
    ],
    # DeepTau's working points are counted since it has version 2.5, and were bits before.
    "taus": [
        tuple(
            Rule(
                "medium",
                f"Tau_id{name}VSjet >= {medium} && Tau_id{name}VSe >= 2 && Tau_id{name}VSmu >= 1",
            )
            for name, medium in (("DeepTau2018v2p5", 5), ("DeepTau2017v2p1", 16))
        )
    ],
}
PREFIXES = {
    "jets": "Jet",
    "electrons": "Electron",
    "muons": "Muon",
    "photons": "Photon",
    "taus": "Tau",
}


def kind_of_jets(branches: Branches) -> str | None:
    """Either "CHS" or "PUPPI"; None if no branch tells."""
    kinds = {"CHS": _OF_CHS_JETS, "PUPPI": _OF_PUPPI_JETS}
    return next((kind for kind in kinds if any(name in branches for name in kinds[kind])), None)


def identification(collection: str, branches: Branches) -> Rule | None:
    """The recommended condition on the objects of a collection, as far as it is stored."""
    groups = _GROUPS.get(collection, [])
    if collection == "jets":
        groups = [_PUPPI_JETS if kind_of_jets(branches) == "PUPPI" else (_TIGHT_JETS,)]
    chosen = (next((rule for rule in group if rule.can_use(branches)), None) for group in groups)
    if not (rules := [rule for rule in chosen if rule]):
        return None
    return Rule(
        ", ".join(rule.name for rule in rules), " && ".join(rule.condition for rule in rules)
    )
