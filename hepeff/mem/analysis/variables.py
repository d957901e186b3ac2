"""Summaries of each event's selected objects, for cuts, plots and classifiers."""

from typing import Any

import awkward as ak
import numpy as np

from hepeff._arrays import Floats
from hepeff.mem.events.momenta import COMPONENTS, Collection, read_transverse
from hepeff.mem.status import MISSING

PREFIX = "event_"
_LEADING = {"jet": 6, "btag": 4, "lepton": 2}
# Pairs are formed of so many leading jets at most, which bounds the memory.
_PAIRED = 10


def event_variables(events: ak.Array) -> dict[str, Floats]:
    """The branches ``event_...``, in GeV, with -999 where an event lacks the objects for one.

    ``jets``, ``btags``, ``leptons``
        Their numbers.
    ``jet1_pt``, ``jet1_eta``, ...
        pT and |η| of the six leading jets, and likewise of four ``btag`` and two ``lepton``.
    ``ht``, ``met``, ``mt``
        The jets' scalar sum of pT, the missing pT, and its transverse mass with the first lepton.
    ``centrality``, ``sphericity``, ``aplanarity``
        Of the jets: Σ pT / Σ E, and 3/2 of the two smallest and of the smallest eigenvalue of
        Σ p_i p_j / Σ p².
    ``jj_dr_min``, ``bb_mass_max``, ``lb_deta_mean``, ...
        The least, mean and largest ΔR, |Δη| and mass of two jets, of two tagged jets, and of a
        lepton and a tagged jet; and ``jj_closest_mass`` and so on, of the pair with the least ΔR.
    """
    has_tags = "btag" in events["jets"].fields
    jets = Collection.read(events["jets"], "jets", keep=["btag"] * has_tags).by_falling_pt()
    tagged = jets.take(jets["btag"] != 0 if has_tags else np.zeros(len(jets.owner), dtype=bool))
    leptons = Collection.read(events["leptons"], "leptons").by_falling_pt()
    objects = {"jet": jets, "btag": tagged, "lepton": leptons}
    p = {kind: _padded(each, _PAIRED) for kind, each in objects.items()}
    found: dict[str, Any] = {f"{kind}s": each.counts for kind, each in objects.items()}
    with np.errstate(all="ignore"):
        for kind, count in _LEADING.items():
            for n in range(count):
                pt, eta, _ = _cylindrical(p[kind][:, :, n])
                found |= {f"{kind}{n + 1}_pt": pt, f"{kind}{n + 1}_eta": np.abs(eta)}
        met, lepton = read_transverse(events["met"], "met"), p["lepton"][:2, :, 0]
        found |= {"ht": np.bincount(jets.owner, jets.pt, jets.size), "met": np.hypot(*met)}
        squared = 2 * (found["met"] * np.hypot(*lepton) - np.sum(met * lepton, axis=0))
        found["mt"] = np.sqrt(np.maximum(squared, 0))
        found["centrality"] = found["ht"] / np.bincount(jets.owner, jets["E"], jets.size)
        found |= _shapes(np.nan_to_num(p["jet"][:3]))
        first, second = np.triu_indices(_PAIRED, 1)
        for name, kind in ("jj", "jet"), ("bb", "btag"):
            found |= _pairs(name, p[kind][:, :, first], p[kind][:, :, second])
        first, second = np.indices((_LEADING["lepton"], _PAIRED)).reshape(2, -1)
        found |= _pairs("lb", p["lepton"][:, :, first], p["btag"][:, :, second])
    return {PREFIX + key: np.where(np.isfinite(x), x, MISSING) for key, x in found.items()}


def _padded(objects: Collection, count: int) -> Floats:
    """px, py, pz and E of the first objects, of shape (4, events, count), with NaN for none."""
    rank = (
        np.arange(len(objects.owner)) - (np.cumsum(objects.counts) - objects.counts)[objects.owner]
    )
    some, padded = objects.take(rank < count), np.full((4, objects.size, count), np.nan)
    padded[:, some.owner, rank[rank < count]] = [some[key] for key in COMPONENTS]
    return padded


def _cylindrical(p: Floats) -> tuple[Floats, Floats, Floats]:
    pt = np.hypot(p[0], p[1])
    return pt, np.arcsinh(p[2] / pt), np.arctan2(p[1], p[0])


def _shapes(p: Floats) -> dict[str, Floats]:
    eigenvalues = np.linalg.eigvalsh(np.einsum("aej,bej->eab", p, p))
    least, middle, _ = 1.5 * eigenvalues.T / eigenvalues.sum(axis=1)
    return {"sphericity": least + middle, "aplanarity": least}


def _pairs(name: str, a: Floats, b: Floats) -> dict[str, Floats]:
    """From the two members' momenta, each of shape (4, events, pairs)."""
    (_, eta_a, phi_a), (_, eta_b, phi_b), total = _cylindrical(a), _cylindrical(b), a + b
    each = {"deta": np.abs(eta_a - eta_b)}
    each["dr"] = np.hypot(each["deta"], (phi_a - phi_b + np.pi) % (2 * np.pi) - np.pi)
    each["mass"] = np.sqrt(np.maximum(total[3] ** 2 - (total[:3] ** 2).sum(axis=0), 0))
    found = {}
    for key, x in each.items():
        found[f"{name}_{key}_min"] = np.fmin.reduce(x, axis=1)
        found[f"{name}_{key}_mean"] = np.nansum(x, axis=1) / np.isfinite(x).sum(axis=1)
        found[f"{name}_{key}_max"] = np.fmax.reduce(x, axis=1)
    closest = np.nan_to_num(each["dr"], nan=np.inf).argmin(axis=1)
    return found | {f"{name}_closest_mass": each["mass"][np.arange(len(closest)), closest]}
