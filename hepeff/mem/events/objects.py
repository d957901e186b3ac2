"""The events that the matrix-element method takes, built from generator or detector objects.

An event is a record, in GeV, of

``leptons``
    `Momentum4D` with `pdgId` ±11 or ±13.
``jets``
    `Momentum4D` with a boolean `btag`, unless the input has no tags. Reconstructed jets also
    carry `index`, their position in the input, and may have a `btag_score`.
``met``
    `Momentum2D`.
``photons``
    `Momentum4D`; optional.
``taus``
    `Momentum4D` of the visible products of hadronic taus, with `pdgId` ±15; optional.

A value that is not finite stays in its event as NaN, whatever the selection, so that this event
alone gets a status and no weight.
"""

from dataclasses import dataclass, fields
from typing import Any

import awkward as ak
import numpy as np

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError
from hepeff.kinematics.records import momentum_layout, with_vector_methods
from hepeff.mem.events.momenta import (
    COMPONENTS,
    Collection,
    Units,
    read_transverse,
    refuse_mev,
)
from hepeff.mem.events.seeding import event_seed
from hepeff.mem.events.tau_decays import with_taus_decayed
from hepeff.mem.particles import B_QUARK, ELECTRON, JETS, LEPTONS, MUON, PHOTON, TAU
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.gaussians import NormalisedGaussian

_NAMES = {ELECTRON: "electrons", MUON: "muons", TAU: "taus"}
_CUTS, _ENERGY = "hepeff_cuts", "hepeff_sqrt_s"
# A reconstructed photon within this ΔR of an electron is the same shower in the calorimeter.
_SAME_SHOWER = 0.1


@dataclass(frozen=True)
class Selection:
    """Cuts on objects, in GeV. The defaults are the acceptance of a tracker at the LHC.

    Attributes
    ----------
    overlap
        A jet closer than this in ΔR to a selected lepton or photon is that particle, and is
        dropped; so is a reconstructed photon within 0.1 of a selected electron. Zero keeps all.
        Hadronic taus have the jets' cuts, give way to leptons, and remove jets likewise.
    """

    jet_pt_min: float = 20.0
    jet_eta_max: float = 2.5
    lepton_pt_min: float = 10.0
    lepton_eta_max: float = 2.5
    photon_pt_min: float = 20.0
    photon_eta_max: float = 2.5
    overlap: float = 0.4

    def __post_init__(self) -> None:
        for cut in fields(self):
            if not getattr(self, cut.name) >= 0:
                msg = f"{cut.name} must be zero or more, not {getattr(self, cut.name)}"
                raise InputError(msg)


def reconstructed_events(
    *,
    jets: ak.Array,
    met: ak.Array,
    electrons: ak.Array | None = None,
    muons: ak.Array | None = None,
    photons: ak.Array | None = None,
    taus: ak.Array | None = None,
    btag: ak.Array | None = None,
    btag_score: ak.Array | None = None,
    units: Units | None = None,
) -> ak.Array:
    """Gather reconstructed objects into events, uncut and in their order: see `select_objects`.

    Parameters
    ----------
    jets, electrons, muons, photons, taus
        For each event a list of records with `pt, eta, phi, mass` or `px, py, pz, E`, or any
        four-vectors of the `vector` package. Leptons and hadronic taus also need `charge`.
    met
        For each event a record with `pt, phi` or `px, py`.
    btag
        Whether each jet is tagged. By default the jets' field `btag`, if they have one.
    btag_score
        The tagger's continuous output, for a detector model that was fitted to it. By default the
        jets' field `btag_score`, if they have one.
    units
        Of all momenta. Undeclared, they must look like GeV.
    """
    found = Collection.read(jets, "jets", units)
    first = np.cumsum(found.counts) - found.counts
    found = found.replace(index=np.arange(len(found.owner)) - first[found.owner])
    if btag is not None or "btag" in jets.fields:
        found = found.replace(btag=_tags(jets["btag"] if btag is None else btag, found))
    if btag_score is not None or "btag_score" in jets.fields:
        stated = jets["btag_score"] if btag_score is None else btag_score
        score = _for_each_jet(stated, found, "btag_score")
        found = found.replace(btag_score=score, px=np.where(np.isnan(score), np.nan, found["px"]))
    missing = read_transverse(met, "met", units)
    given = {"jets": jets, "met": met, "electrons": electrons, "muons": muons, "photons": photons}
    sizes = {
        name: len(records)
        for name, records in (given | {"taus": taus}).items()
        if records is not None
    }
    if len(set(sizes.values())) > 1:
        counts = ", ".join(f"{size} of {name}" for name, size in sizes.items())
        msg = f"the collections differ in their number of events: {counts}"
        raise InputError(msg)
    seen = {
        "jets": found,
        "leptons": _charged({ELECTRON: electrons, MUON: muons}, len(jets), units),
    }
    if taus is not None:
        seen["taus"] = _charged({TAU: taus}, len(jets), units)
    if photons is not None:
        seen["photons"] = Collection.read(photons, "photons", units)
    if units is None:
        refuse_mev(*seen.values())
    return _events(seen, missing)


def generator_events(
    particles: ak.Array,
    *,
    smear: float | Transfer | None = None,
    seed: int = 0,
    units: Units | None = None,
    decay_taus: bool = False,
) -> ak.Array:
    """What a detector would see of generator particles, each kind in order of falling pT.

    Quarks and gluons become jets, tagged if they are b quarks. Electrons, muons and photons are
    kept. All else is unseen, and `met` is minus the sum of what is seen, after smearing.

    Parameters
    ----------
    particles
        For each event a list of four-momenta with `pdgId`. If they have a `status`, only those
        with status 1 count.
    smear
        The paper's smearing: each jet's energy is scaled by a Gaussian of this width about 1, at
        fixed mass and direction. A transfer function smears as it describes.
    seed
        With an event's own momenta, this fixes its random numbers.
    decay_taus
        Whether stable taus decay, to a lepton or a hadronic tau. Otherwise they are unseen.
    """
    has_status = "status" in particles.fields
    final = Collection.read(particles, "particles", units, ["pdgId"] + ["status"] * has_status)
    if has_status:
        final = final.take(final["status"] == 1).replace(status=None)
    if units is None:
        refuse_mev(final)
    final = (with_taus_decayed(final, seed) if decay_taus else final).by_falling_pt()
    kind = np.abs(final["pdgId"])
    jets = final.replace(pdgId=None, btag=kind == B_QUARK).take(np.isin(kind, JETS))
    if smear:
        response = smear if isinstance(smear, Transfer) else NormalisedGaussian(smear)
        jets = _smeared(jets, response, seed).by_falling_pt()
    seen = {
        "jets": jets,
        "leptons": final.take(np.isin(kind, LEPTONS)),
        "photons": final.replace(pdgId=None).take(kind == PHOTON),
    } | ({"taus": final.take(kind == TAU)} if decay_taus else {})
    return _events(seen, -np.sum([each.transverse_sum() for each in seen.values()], axis=0))


def select_objects(
    events: ak.Array,
    selection: Selection | None = None,
    *,
    good_jets: ak.Array | None = None,
    jet_scale: float | ak.Array = 1.0,
) -> ak.Array:
    """Keep the objects that pass `selection`, in order of falling pT. No event is dropped.

    Parameters
    ----------
    good_jets
        Which of `events.jets` pass your own identification.
    jet_scale
        A jet-energy variation: one factor, or one for each of `events.jets`. It acts before the
        cuts, so jets cross the threshold, and never on a jet that is a lepton or photon. The
        change is taken off `met`.
    """
    cuts = selection or Selection()
    jets, seen = _collection(events, "jets"), {}
    is_real = _for_each_jet(True if good_jets is None else good_jets, jets, "good_jets") != 0
    limits = {
        "leptons": (cuts.lepton_pt_min, cuts.lepton_eta_max),
        "photons": (cuts.photon_pt_min, cuts.photon_eta_max),
        "taus": (cuts.jet_pt_min, cuts.jet_eta_max),
    }
    for name in filter(events.fields.__contains__, limits):
        seen[name] = _accepted(_collection(events, name), *limits[name])
        if name == "photons" and "index" in jets.columns:
            electrons = seen["leptons"].take(np.abs(seen["leptons"]["pdgId"]) == ELECTRON)
            is_electron = _is_near(seen[name], electrons, min(cuts.overlap, _SAME_SHOWER))
            seen[name] = seen[name].take(~is_electron)
        if name == "taus":
            seen[name] = seen[name].take(~_is_near(seen[name], seen["leptons"], cuts.overlap))
        is_real &= ~_is_near(jets, seen[name], cuts.overlap)
    factor = _for_each_jet(jet_scale, jets, "jet_scale")[is_real]
    factor = np.where(np.isfinite(factor) & (factor > 0), factor, np.nan)
    jets = jets.take(is_real)
    scaled = jets.replace(**{key: jets[key] * factor for key in COMPONENTS})
    met = read_transverse(events["met"], "met") - (scaled.transverse_sum() - jets.transverse_sum())
    seen["jets"] = _accepted(scaled, cuts.jet_pt_min, cuts.jet_eta_max)
    selected = _events(seen, met, {name: events[name].layout for name in events.fields})
    earlier = jet_cuts_of(events)
    applied = {
        "jet_pt_min": max(cuts.jet_pt_min, earlier.get("jet_pt_min", 0.0)),
        "jet_eta_max": min(cuts.jet_eta_max, earlier.get("jet_eta_max", np.inf)),
    }
    return ak.with_field(selected, ak.with_parameter(selected["jets"], _CUTS, applied), "jets")


def jet_cuts_of(events: ak.Array) -> dict[str, float]:
    """The `jet_pt_min` and `jet_eta_max` that `select_objects` has applied, if it has."""
    return dict(events["jets"].layout.purelist_parameter(_CUTS) or {})


def with_usual_energy(events: ak.Array, sqrt_s: float) -> ak.Array:
    """Note on the field `entry` the collision energy to take where the settings state none."""
    return ak.with_field(events, ak.with_parameter(events["entry"], _ENERGY, sqrt_s), "entry")


def usual_energy_of(events: ak.Array) -> float | None:
    """What `with_usual_energy` has noted, if anything."""
    noted = "entry" in events.fields and events["entry"].layout.purelist_parameter(_ENERGY)
    return float(noted) if noted else None


def _events(
    seen: dict[str, Collection], met: Floats, rest: dict[str, Any] | None = None
) -> ak.Array:
    layouts = (rest or {}) | {name: objects.layout() for name, objects in seen.items()}
    layouts["met"] = momentum_layout({"px": met[0], "py": met[1]})
    records = ak.contents.RecordArray(list(layouts.values()), list(layouts))
    return with_vector_methods(records)


def _collection(events: ak.Array, name: str) -> Collection:
    objects = events[name]
    return Collection.read(objects, name, keep=[k for k in objects.fields if k not in COMPONENTS])


def _for_each_jet(values: float | ak.Array, jets: Collection, name: str) -> Floats:
    """From one value for all jets, one for each event, or one for each jet."""
    if np.isscalar(values):
        return np.full(len(jets.owner), values, dtype=np.float64)
    array = ak.Array(values)
    if array.ndim == 1 and len(array) == jets.size:
        return np.asarray(array, dtype=np.float64)[jets.owner]
    if array.ndim != 2 or not np.array_equal(ak.to_numpy(ak.num(array)), jets.counts):
        msg = f"{name} must hold one value for each jet"
        raise InputError(msg)
    return np.ma.filled(ak.to_numpy(ak.flatten(array)).astype(np.float64), np.nan)


def _tags(btag: ak.Array, jets: Collection) -> Flags:
    values = _for_each_jet(btag, jets, "btag")
    if np.any((values > 0) & (values < 1)):
        msg = (
            "the b tags are scores between 0 and 1, not decisions: state the working point, "
            "as in --btag 'BRANCH>0.3', or in Python btag=scores > 0.3; "
            "give the score itself as --btag-score"
        )
        raise InputError(msg)
    if len(levels := np.unique(values[values > 0])) > 1:
        msg = (
            f"the b tags take the values {levels[0]:g}, {levels[1]:g} and so on, as bits or "
            "working points do: say which count, as in --btag 'BRANCH>=3' or --btag '(BRANCH&1)!=0'"
        )
        raise InputError(msg)
    return values > 0


def _charged(given: dict[int, ak.Array | None], size: int, units: Units | None) -> Collection:
    """One collection with a `pdgId`, from the records of each kind of lepton."""
    none = np.zeros(0, np.int64)
    parts = [Collection(size, none, dict.fromkeys(COMPONENTS, np.zeros(0)) | {"pdgId": none})]
    for pdg_id, records in given.items():
        if records is not None:
            found = Collection.read(records, _NAMES[pdg_id], units, ["charge"])
            is_bad = (np.abs(found["charge"]) != 1) & (found.pt != 0)
            codes = np.where(found["charge"] > 0, -pdg_id, pdg_id)
            parts.append(found.replace(px=np.where(is_bad, np.nan, found["px"]), pdgId=codes))
    owner = np.concatenate([part.owner for part in parts])
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0].columns}
    return Collection(size, owner, columns).take(np.argsort(owner, kind="stable"))


def _accepted(objects: Collection, pt_min: float, eta_max: float) -> Collection:
    # Written as a veto, so that NaN passes and marks its event.
    fails = (objects.pt <= pt_min) | (np.abs(objects.eta) > eta_max)
    return objects.take(~fails).by_falling_pt()


def _is_near(jets: Collection, others: Collection, distance: float) -> Flags:
    partners = others.counts[jets.owner]
    jet = np.repeat(np.arange(len(partners)), partners)
    # Each jet's pairs run over the other objects of its event.
    shift = np.cumsum(others.counts)[jets.owner] - np.cumsum(partners)
    other = np.arange(len(jet)) + shift[jet]
    turn = np.pi - np.abs(np.pi - np.abs(jets.phi[jet] - others.phi[other]))
    is_close = np.hypot(jets.eta[jet] - others.eta[other], turn) < distance
    return np.bincount(jet[is_close], minlength=len(partners)) > 0


def _smeared(jets: Collection, response: Transfer, seed: int) -> Collection:
    momenta = np.column_stack([jets[key] for key in COMPONENTS])
    true, eta, p = jets["E"], jets.eta, np.hypot(jets.pt, jets["pz"])
    energy = np.empty_like(true)
    with np.errstate(all="ignore"):
        for stop, count in zip(np.cumsum(jets.counts), jets.counts, strict=True):
            own = slice(stop - count, stop)
            rng = np.random.default_rng(event_seed(seed, momenta[own]))
            energy[own] = response.rvs(true[own], eta[own], jets["btag"][own], rng)
        stretch = np.sqrt(np.maximum(energy**2 - (true**2 - p**2), 0)) / p
    smeared = jets.replace(E=energy, **{key: jets[key] * stretch for key in COMPONENTS[:3]})
    # A quark smeared below its own mass leaves no jet.
    return smeared.take((stretch != 0) & (p != 0))
