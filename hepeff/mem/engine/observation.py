"""All events of a call, as plain arrays."""

import awkward as ak
import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.events.momenta import Collection, read_transverse
from hepeff.mem.particles import PHOTON
from hepeff.mem.transfer.detector import Detector, Jets

# Only the leading leptons and photons are searched for a set that fits.
MAX_EXACT_OBJECTS = 10


class Observations:
    """Many events, laid out as in `hepeff.mem.events.objects`, in flat arrays.

    Momenta are (E, px, py, pz). `exact` holds the leptons and photons, and `pdg` their codes. The
    objects of event i are those from `exact_first[i]` and from `jet_first[i]` on.
    """

    def __init__(self, events: ak.Array) -> None:
        answers = [key for key in ("btag", "btag_score") if key in events["jets"].fields]
        jets = Collection.read(events["jets"], "jets", "GeV", answers)
        leptons = Collection.read(events["leptons"], "leptons", "GeV", ["pdgId"])
        owner, exact, pdg = leptons.owner, _momenta(leptons), leptons["pdgId"].astype(np.int64)
        if "photons" in events.fields:
            photons = Collection.read(events["photons"], "photons", "GeV")
            owner, exact = np.append(owner, photons.owner), np.vstack([exact, _momenta(photons)])
            pdg = np.append(pdg, np.full(len(photons.owner), PHOTON))
        if "taus" in events.fields:
            taus = Collection.read(events["taus"], "taus", "GeV", ["pdgId"])
            owner, exact = np.append(owner, taus.owner), np.vstack([exact, _momenta(taus)])
            pdg = np.append(pdg, taus["pdgId"].astype(np.int64))
        by_event = np.argsort(owner, kind="stable")
        self.exact_owner, self.exact, self.pdg = owner[by_event], exact[by_event], pdg[by_event]
        self.jet_owner, self.jets = jets.owner, _momenta(jets)
        self.tags = (jets["btag"] != 0).astype(np.int64) if "btag" in answers else None
        self.scores = jets["btag_score"].astype(np.float64) if "btag_score" in answers else None
        self.met = read_transverse(events["met"], "met", "GeV").T
        self.exact_first = np.searchsorted(self.exact_owner, np.arange(len(events) + 1))
        self.jet_first = np.searchsorted(self.jet_owner, np.arange(len(events) + 1))
        pt = np.hypot(self.exact[:, 1], self.exact[:, 2])
        self._by_pt = np.append(np.lexsort((-pt, self.exact_owner)), -1)
        self._padded = np.vstack([self.exact, np.zeros(4)])

    def __len__(self) -> int:
        return len(self.met)

    def leading(self, rows: Ints) -> tuple[Floats, Ints]:
        """These events' leptons and photons by falling pT, padded with zeros: momenta and codes."""
        counts = np.diff(self.exact_first)[rows]
        rank = np.arange(MAX_EXACT_OBJECTS)
        objects = self._by_pt[
            np.where(rank < counts[:, None], self.exact_first[rows, None] + rank, -1)
        ]
        return self._padded[objects], np.append(self.pdg, 0)[objects]

    def measured_jets(self, rows: Ints, detector: Detector) -> Jets:
        """The jets in these rows, with what the detector makes of them."""
        p = self.jets[rows]
        tags = None if self.tags is None else self.tags[rows]
        scores = None if self.scores is None else self.scores[rows]
        pt = np.hypot(p[:, 1], p[:, 2])
        log_tags = detector.log_tags(pt, tags, scores)
        return Jets(p, log_tags, detector.log_extra(pt, np.arcsinh(p[:, 3] / pt), log_tags))

    def usable(self, sqrt_s: float, *, needs_met: bool) -> Flags:
        """Whether each event's momenta are finite, off the beam and below the collision energy."""
        objects = np.concatenate([self.exact, self.jets])
        in_range = (np.abs(objects) < sqrt_s).all(axis=1) & (objects[:, 0] > 0)
        off_beam = np.hypot(objects[:, 1], objects[:, 2]) > 1e-6 * objects[:, 0]
        is_usable: Flags = (np.abs(self.met).max(axis=1) < sqrt_s) | (not needs_met)
        is_usable[np.append(self.exact_owner, self.jet_owner)[~(in_range & off_beam)]] = False
        return is_usable


def _momenta(objects: Collection) -> Floats:
    return np.column_stack([objects[key] for key in ("E", "px", "py", "pz")])
