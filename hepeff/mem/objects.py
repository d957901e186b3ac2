"""The events that the matrix-element method takes, built from generator or detector objects.

An event is a record, in GeV, of

``leptons``
    `Momentum4D` with `pdgId` ±11 or ±13.
``jets``
    `Momentum4D` with a boolean `btag`, unless the input has no tags. Reconstructed jets also
    carry `index`, their position in the input.
``met``
    `Momentum2D`.
``photons``
    `Momentum4D`; optional.

A value that is not finite stays in its event as NaN, whatever the selection, so that this event
alone gets a status and no weight.
"""

from dataclasses import dataclass, fields

import awkward as ak
import numpy as np
from vector.backends.awkward import behavior

from hepeff.errors import InputError
from hepeff.mem.momenta import (
    COMPONENTS,
    Units,
    four_momenta,
    refuse_mev,
    transverse_momenta,
    zip_momenta,
)
from hepeff.mem.seeding import event_seed
from hepeff.mem.transfer import NormalisedGaussian, Transfer


@dataclass(frozen=True)
class Selection:
    """Cuts on objects, in GeV. The defaults are the acceptance of a tracker at the LHC.

    Attributes
    ----------
    overlap
        A jet closer than this in ΔR to a selected lepton or photon is that particle, and is
        dropped. Zero keeps all jets.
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
    btag: ak.Array | None = None,
    units: Units | None = None,
) -> ak.Array:
    """Gather reconstructed objects into events, uncut and in their order: see `select_objects`.

    Parameters
    ----------
    jets, electrons, muons, photons
        For each event a list of records with `pt, eta, phi, mass` or `px, py, pz, E`, or any
        four-vectors of the `vector` package. Leptons also need `charge`.
    met
        For each event a record with `pt, phi` or `px, py`.
    btag
        Whether each jet is tagged. By default the jets' field `btag`, if they have one.
    units
        Of all momenta. Undeclared, they must look like GeV.
    """
    if btag is None and "btag" in jets.fields:
        btag = jets["btag"]
    extra = {"index": ak.local_index(jets, axis=1)}
    if btag is not None:
        extra["btag"] = _tags(btag, jets)
    content = {"jets": four_momenta(jets, "jets", units, **extra)}
    flavours = [
        _leptons(particles, name, pdg_id, units)
        for particles, name, pdg_id in ((electrons, "electrons", 11), (muons, "muons", 13))
        if particles is not None
    ]
    nothing = content["jets"][:, :0]
    content["leptons"] = (
        ak.concatenate(flavours, axis=1)
        if flavours
        else zip_momenta({key: nothing[key] for key in COMPONENTS} | {"pdgId": nothing["index"]})
    )
    if photons is not None:
        content["photons"] = four_momenta(photons, "photons", units)
    content["met"] = transverse_momenta(met, "met", units)
    if len({len(column) for column in content.values()}) > 1:
        counts = ", ".join(f"{len(column)} of {name}" for name, column in content.items())
        msg = f"the collections differ in their number of events: {counts}"
        raise InputError(msg)
    events = ak.zip(content, depth_limit=1, behavior=behavior)
    if units is None:
        refuse_mev(events.jets, events.leptons)
    return events


def generator_events(
    particles: ak.Array,
    *,
    smear: float | Transfer | None = None,
    seed: int = 0,
    units: Units | None = None,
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
    """
    if "pdgId" not in particles.fields:
        msg = f"the particles need a field pdgId; they have {', '.join(particles.fields)}"
        raise InputError(msg)
    if "status" in particles.fields:
        particles = particles[particles["status"] == 1]
    final = four_momenta(particles, "particles", units, pdgId=particles["pdgId"])
    final = _by_falling_pt(final)
    kind = abs(final.pdgId)
    partons = final[((kind >= 1) & (kind <= 5)) | (kind == 21)]
    jets = zip_momenta(
        {key: partons[key] for key in COMPONENTS} | {"btag": abs(partons.pdgId) == 5}
    )
    if smear:
        response = smear if isinstance(smear, Transfer) else NormalisedGaussian(smear)
        jets = _by_falling_pt(_smeared(jets, response, seed))
    seen = {
        "jets": jets,
        "leptons": final[(kind == 11) | (kind == 13)],
        "photons": zip_momenta({key: final[kind == 22][key] for key in COMPONENTS}),
    }
    met = {key: -sum(ak.sum(group[key], axis=1) for group in seen.values()) for key in ("px", "py")}
    events = ak.zip(seen | {"met": zip_momenta(met)}, depth_limit=1, behavior=behavior)
    if units is None:
        refuse_mev(events.jets, events.leptons)
    return events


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
        cuts, so jets cross the threshold, and never on a jet that is a lepton or photon.
    """
    cuts = selection or Selection()
    for name in {"leptons", "photons"} & set(events.fields):
        limits = (getattr(cuts, f"{name[:-1]}_{cut}") for cut in ("pt_min", "eta_max"))
        events = ak.with_field(events, _accepted(events[name], *limits), name)
    jets = events.jets
    real = ak.ones_like(jets.px, dtype=bool) if good_jets is None else good_jets
    for name in {"leptons", "photons"} & set(events.fields):
        pairs = ak.cartesian([jets, events[name]], nested=True)
        with np.errstate(all="ignore"):
            real = real & ~ak.any(pairs["0"].deltaR(pairs["1"]) < cuts.overlap, axis=2)
    factor = ak.broadcast_arrays(jet_scale, jets.px)[0]
    events = scale_jets(ak.with_field(events, jets[real], "jets"), factor[real])
    return ak.with_field(events, _accepted(events.jets, cuts.jet_pt_min, cuts.jet_eta_max), "jets")


def scale_jets(events: ak.Array, factor: float | ak.Array) -> ak.Array:
    """Multiply the jets' four-momenta by one factor, or one each, and take the change off `met`."""
    jets = events.jets
    factor = ak.broadcast_arrays(factor, jets.px)[0]
    factor = ak.where(np.isfinite(factor) & (factor > 0), factor, np.nan)
    scaled = zip_momenta(
        {key: jets[key] * factor if key in COMPONENTS else jets[key] for key in jets.fields}
    )
    met = {key: events.met[key] - ak.sum(scaled[key] - jets[key], axis=1) for key in ("px", "py")}
    return ak.with_field(ak.with_field(events, scaled, "jets"), zip_momenta(met), "met")


def _leptons(records: ak.Array, name: str, pdg_id: int, units: Units | None) -> ak.Array:
    if "charge" not in records.fields:
        msg = f"the {name} need a field charge; they have {', '.join(records.fields)}"
        raise InputError(msg)
    charge = ak.fill_none(records["charge"], 0)
    leptons = four_momenta(records, name, units, pdgId=ak.where(charge > 0, -pdg_id, pdg_id))
    is_bad = (abs(charge) != 1) & (leptons.pt != 0)
    return ak.with_field(leptons, ak.where(is_bad, np.nan, leptons.px), "px")


def _tags(btag: ak.Array, jets: ak.Array) -> ak.Array:
    if btag.ndim != 2 or not ak.array_equal(ak.num(btag), ak.num(jets), dtype_exact=False):
        msg = "the b tags must hold one value for each jet"
        raise InputError(msg)
    values = ak.to_numpy(ak.fill_none(ak.flatten(btag), 0))
    if np.any((values > 0) & (values < 1)):
        msg = (
            "the b tags are scores between 0 and 1, not decisions: state the working point, "
            "as in --btag 'Jet_btag>0.3'"
        )
        raise InputError(msg)
    return ak.unflatten(values > 0, ak.num(jets))


def _by_falling_pt(objects: ak.Array) -> ak.Array:
    # pz breaks the tie between two particles that recoil against each other.
    objects = objects[ak.argsort(ak.nan_to_num(objects.pz), axis=1, stable=True)]
    pt = ak.nan_to_num(objects.pt, nan=np.inf)
    return objects[ak.argsort(pt, axis=1, ascending=False, stable=True)]


def _accepted(objects: ak.Array, pt_min: float, eta_max: float) -> ak.Array:
    with np.errstate(all="ignore"):
        # Written as a veto, so that NaN passes and marks its event.
        fails = (objects.pt <= pt_min) | (abs(objects.eta) > eta_max)
    return _by_falling_pt(objects[~fails])


def _smeared(jets: ak.Array, response: Transfer, seed: int) -> ak.Array:
    counts = ak.to_numpy(ak.num(jets))
    flat = ak.flatten(jets)
    momenta = np.stack([ak.to_numpy(flat[key]) for key in COMPONENTS], axis=1)
    with np.errstate(all="ignore"):
        eta, p, is_b = (ak.to_numpy(column) for column in (flat.eta, flat.p, flat.btag))
        true = momenta[:, 3]
        energy = np.empty_like(true)
        for stop, count in zip(np.cumsum(counts), counts, strict=True):
            own = slice(stop - count, stop)
            rng = np.random.default_rng(event_seed(seed, momenta[own]))
            energy[own] = response.rvs(true[own], eta[own], is_b[own], rng)
        stretch = np.sqrt(np.maximum(energy**2 - (true**2 - p**2), 0)) / p
    columns = {key: momenta[:, i] * stretch for i, key in enumerate(COMPONENTS[:3])}
    smeared = ak.unflatten(zip_momenta(columns | {"E": energy, "btag": is_b}), counts)
    # A quark smeared below its own mass leaves no jet.
    return smeared[ak.unflatten(stretch != 0, counts)]
