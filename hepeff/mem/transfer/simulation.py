"""Simulated events as the tables from which each part of the detector model is fitted.

Most samples are skimmed for a number of jets and b tags, which raises the tag rates and lowers the
losses that they show, by an amount that depends on the process. So all rates are measured by tag
and probe: an object counts only if its event would pass the skim without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError
from hepeff.mem.events.momenta import Collection, read_transverse
from hepeff.mem.events.objects import jet_cuts_of
from hepeff.mem.particles import JETS, LEPTONS, NEUTRINOS, PHOTON
from hepeff.mem.transfer import matching
from hepeff.mem.transfer.effects import Origin, log_mass_ratio
from hepeff.mem.transfer.matching import MatchedJets, Padded

Table = dict[str, NDArray[Any]]

# A jet within this ΔR of a true lepton or photon is that particle.
_CONE = 0.4
# Nearly all jets that a parton radiates lie within this ΔR of its own.
NEAR = 1.0
# A lepton or photon matches its true one within this ΔR.
_SAME_PARTICLE = 0.1


@dataclass(frozen=True)
class Simulation:
    """What `match_events` has found. The tables have one row for each probe, in GeV.

    Attributes
    ----------
    jets
        The jets with their partons, for the response. None has an extra jet `NEAR` it.
    parents
        The `pt` and `eta` of all jets of partons.
    probes
        Jets: `origin`, `pt`, `eta`, `log_mass` = ln(m / pT), the `response` ln(E_jet / E_parton),
        and the `btag` and `btag_score` that the events have. `distance` is the ΔR to the nearest
        other jet of a parton, which has `parent_origin`, `parent_pt` and so on.
    partons
        Quarks and gluons: `origin`, `pt`, `eta`, and whether each `has_jet`.
    events
        `ht`; and where there is a missing momentum, as px + i py: its `excess` over the neutrinos,
        what the jets have `missed` of their partons, and the `lost` partons.
    particles
        Leptons and photons: `pdg`, `pt`, `eta`, and the `response` ln(measured / true pT).
    pt_min, eta_max
        The cuts that the jets have passed.
    """

    jets: MatchedJets
    parents: Table
    probes: Table
    partons: Table
    events: Table
    particles: Table
    pt_min: float
    eta_max: float

    @property
    def acceptance(self) -> tuple[float, float]:
        """`pt_min` and `eta_max`, or the ntuple's own cuts where those are tighter."""
        softest = float(np.append(self.jets.pt_obs, self.probes["pt"]).min())
        widest = float(np.abs(np.append(self.jets.eta, self.probes["eta"])).max())
        return max(self.pt_min, softest), min(self.eta_max, widest)

    @property
    def extra_jets(self) -> Table:
        return _taken(self.probes, self.probes["origin"] == Origin.EXTRA)

    @classmethod
    def joined(cls, parts: Sequence["Simulation"]) -> "Simulation":
        """Of several samples, with the same cuts on the jets and the same kinds of b tags."""
        kinds = {(p.pt_min, p.eta_max, tuple(p.probes), tuple(p.events)) for p in parts}
        if len(kinds) != 1:
            msg = "give one sample or more, all with the same cuts, b tags and missing momentum"
            raise InputError(msg)

        def join(tables: list[Table]) -> Table:
            return {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}

        names = "parents", "probes", "partons", "events", "particles"
        tables = {name: join([getattr(part, name) for part in parts]) for name in names}
        jets = MatchedJets(**join([vars(part.jets) for part in parts]))
        return cls(jets, **tables, pt_min=parts[0].pt_min, eta_max=parts[0].eta_max)


def match_events(
    events: ak.Array,
    partons: ak.Array,
    *,
    index: ak.Array | None = None,
    max_distance: float = 0.3,
) -> Simulation:
    """Compare reconstructed events with their partons, for `fit_transfer`.

    Call it once for each sample, since the skim is read off the events: it is taken to have asked
    for the least numbers of jets and of b tags that they have.

    Parameters
    ----------
    events
        From `select_objects` or `read_events`, with the cuts of the events that will be weighed.
    partons
        For each event the final state of the hard process, as four-momenta in GeV with a `pdgId`.
        If they have a `status`, only those with status 1 count. If their pT adds up to zero, as in
        an LHE record, they are first boosted to the event's recoil.
    index
        For each of `events.jets` its place in `partons`, or −1. Without it, a jet and a parton are
        paired if they lie within `max_distance` in ΔR of each other, and of no other parton or jet.
        Either way, a parton that is left over then takes a free jet that accounts for its momentum.
    """
    cuts = jet_cuts_of(events) if "jets" in events.fields else {}
    if not cuts or len(events) != len(partons):
        msg = "give events from select_objects or read_events, and the partons of each of them"
        raise InputError(msg)
    answers = [key for key in ("btag", "btag_score") if key in events["jets"].fields]
    jets = matching.read_jets(events["jets"], index, answers)
    truth, exact = matching.read_partons(partons, index), _leptons_and_photons(events)
    met = read_transverse(events["met"], "met").T if "met" in events.fields else None
    with np.errstate(all="ignore"):
        is_boosted = met is not None and len(events) > 0 and matching.is_before_radiation(truth)
        if met is not None and is_boosted:
            truth = _with_recoil(truth, jets, exact, met, max_distance)
        quarks = matching.quarks_of(truth)
        others = truth.only(~np.isin(np.abs(truth["pdgId"]), (*JETS, *NEUTRINOS)))
        paired = matching.pairs(jets, quarks, max_distance)
        is_other = (jets.distances(others).min(axis=2) < _CONE) & ~paired.any(axis=2)
        if len(events):
            paired = matching.with_leftovers(jets.only(~is_other), quarks, paired)
        lone_jet = _passes_without(jets, np.eye(jets.p.shape[1], dtype=bool)[None])
        seen = matching.summed(jets, paired)
        effective = matching.along_jets(quarks, seen)
        lost = quarks.only(~seen.exists)
        origin = quarks["origin"]
        energies = seen.p[..., 0], effective[..., 0]
        matched = MatchedJets(*energies, seen.pt, seen.eta, origin == Origin.B, origin)
        extra = jets.only(~paired.any(axis=2) & ~is_other)
        is_alone = seen.distances(extra).min(axis=2) > NEAR
        return Simulation(
            matched[seen.exists & is_alone],
            {"pt": seen.pt[seen.exists], "eta": seen.eta[seen.exists]},
            _taken(_jets(jets, quarks, paired, effective), lone_jet & jets.exists & ~is_other),
            _taken(_partons(quarks, seen.exists), _passes_without(jets, paired) & quarks.exists),
            _balance(jets, truth, effective - seen.p, lost, met),
            # The boost is known far less well than a lepton's momentum.
            _particles(exact, others.only(others.exists & (not is_boosted))),
            cuts["jet_pt_min"],
            cuts["jet_eta_max"],
        )


def _leptons_and_photons(events: ak.Array) -> Padded:
    parts = [Padded.of(Collection.read(events["leptons"], "leptons", keep=["pdgId"]), ["pdgId"])]
    if "photons" in events.fields:
        photons = Padded.of(Collection.read(events["photons"], "photons"))
        parts.append(Padded(photons.p, {"pdgId": np.full(photons.pt.shape, PHOTON)}))
    codes = np.hstack([part["pdgId"] for part in parts])
    return Padded(np.hstack([part.p for part in parts]), {"pdgId": codes})


def _with_recoil(
    truth: Padded, jets: Padded, exact: Padded, met: Floats, max_distance: float
) -> Padded:
    """Boost the partons as their jets and the missing momentum say; a second pass finds more."""
    moved, shift = truth, np.zeros(len(met))
    for _ in range(2):
        quarks = matching.quarks_of(moved)
        paired = matching.pairs(jets, quarks, max_distance)
        seen = matching.summed(jets, matching.with_leftovers(jets, quarks, paired))
        hard = seen.total() + quarks.only(~seen.exists).total() + exact.total()
        recoil = np.nan_to_num(met + hard[:, 1:3])
        apart = seen.eta - matching.quarks_of(matching.boosted_to(truth, recoil, 0 * shift)).eta
        shift = np.nansum(apart, axis=1) / (seen.exists.sum(axis=1) + 1)
        moved = matching.boosted_to(truth, recoil, shift)
    return moved


def _passes_without(jets: Padded, groups: Flags) -> Flags:
    """Whether each event passes the skim without each group of jets, (events, jets, groups)."""
    counted = [jets.exists] + ([jets["btag"] > 0] if "btag" in jets.columns else [])
    passes = []
    for flags in counted:
        spare = flags.sum(axis=1) - flags.sum(axis=1).min(initial=matching.MOST_OBJECTS)
        passes.append((flags[:, :, None] & groups).sum(axis=1) <= spare[:, None])
    return np.asarray(np.all(passes, axis=0))


def _jets(jets: Padded, quarks: Padded, paired: Flags, effective: Floats) -> Table:
    quark, has_quark = paired.argmax(axis=2), np.asarray(paired.any(axis=2))
    origin = np.take_along_axis(quarks["origin"], quark, axis=1)
    response = np.log(jets.p[..., 0] / np.take_along_axis(effective[..., 0], quark, axis=1))
    own = {
        "origin": np.where(has_quark, origin, Origin.EXTRA),
        "pt": jets.pt,
        "eta": jets.eta,
        "response": np.where(has_quark, response, 0.0),
    }
    apart = jets.distances(jets.only(has_quark)) + np.where(np.eye(quark.shape[1]), np.inf, 0)
    parent = apart.argmin(axis=2)
    return (
        own
        | {"log_mass": log_mass_ratio(jets.p), "distance": apart.min(axis=2)}
        | {f"parent_{key}": np.take_along_axis(x, parent, axis=1) for key, x in own.items()}
        | {key: column for key, column in jets.columns.items() if key != "parton"}
    )


def _partons(quarks: Padded, has_jet: Flags) -> Table:
    return {"origin": quarks["origin"], "pt": quarks.pt, "eta": quarks.eta, "has_jet": has_jet}


def _taken(table: Table, rows: Flags) -> Table:
    return {key: column[rows] for key, column in table.items()}


def _balance(
    jets: Padded, truth: Padded, missed: Floats, lost: Padded, met: Floats | None
) -> Table:
    table = {"ht": np.nansum(jets.pt, axis=1)}
    if met is None:
        return table
    size = np.abs(truth["pdgId"])
    neutrinos = truth.only(np.isin(size, NEUTRINOS)).total()
    # A tau, or a particle that is not decayed, hides neutrinos.
    is_known = (truth.exists & ~np.isin(size, (*JETS, *LEPTONS, *NEUTRINOS, PHOTON))).sum(1) == 0
    vectors = {
        "excess": np.where(is_known[:, None], met - neutrinos[:, 1:3], np.nan),
        "missed": np.nansum(missed, axis=1)[:, 1:3],
        "lost": lost.total()[:, 1:3],
    }
    return table | {key: v[:, 0] + 1j * v[:, 1] for key, v in vectors.items()}


def _particles(exact: Padded, true: Padded) -> Table:
    is_same = exact["pdgId"][:, :, None] == true["pdgId"][:, None]
    event, own, their = np.nonzero(is_same & (exact.distances(true) < _SAME_PARTICLE))
    return {
        "pdg": np.abs(exact["pdgId"][event, own]),
        "pt": exact.pt[event, own],
        "eta": exact.eta[event, own],
        "response": np.log(exact.pt[event, own] / true.pt[event, their]),
    }
