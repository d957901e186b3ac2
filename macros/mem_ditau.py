"""The mass of a tau pair, from the matrix-element method and from the collinear approximation.

Toy bosons of several masses decay to taus, whose own decays have exact kinematics. The hypothesis
`tautau` has no peak, so it knows none of the masses. A resolution is half the central 68% interval
over the median.

    python macros/mem_ditau.py --events 2000 --plot ditau.png
"""

import argparse
from pathlib import Path
from typing import Any

import awkward as ak
import matplotlib.pyplot as plt
import numpy as np
import vector

from hepeff import mem

MASSES = (91.2, 125.0, 250.0)
TAU_MASS = 1.777
# In GeV: the mean of the bosons' exponential pT spectrum, and the least pT of a visible product.
MEAN_PT, LEAST_PT = 50.0, 20.0
HADRON_RESOLUTION = 0.07
WIDEST_ANGLE = 2.6


def momenta(components: dict[str, Any]) -> Any:
    return vector.array(components)


def simulate(mass: float, size: int, met_resolution: float, rng: np.random.Generator) -> ak.Array:
    """Events in which both taus' visible products pass the cuts."""
    tries = 12 * size
    pt, rapidity = rng.exponential(MEAN_PT, tries), rng.normal(0, 1.5, tries)
    pz = np.hypot(mass, pt) * np.sinh(rapidity)
    boson = momenta(
        {"pt": pt, "phi": rng.uniform(-np.pi, np.pi, tries), "pz": pz, "M": mass + 0 * pt}
    )
    q = rng.normal(size=(3, tries))
    q *= np.sqrt(mass**2 / 4 - TAU_MASS**2) / np.linalg.norm(q, axis=0)
    at_rest = momenta({"px": q[0], "py": q[1], "pz": q[2], "E": np.full(tries, mass / 2)})
    first = at_rest.boost_p4(boson)
    parts = first, boson - first
    fields = {k: np.column_stack([getattr(v, k) for v in parts]) for k in ("px", "py", "pz", "E")}
    taus = ak.from_regular(ak.zip(fields | {"pdgId": np.tile([15, -15], (tries, 1))}))
    seen = mem.generator_events(taus, decay_taus=True, units="GeV")
    # What is not seen of the boson's pT is missing, and the recoil against it is mismeasured.
    noise = rng.normal(0, met_resolution, (2, tries))
    missing = np.array([seen.met.px + boson.px, seen.met.py + boson.py]) + noise
    counts = ak.num(seen.taus)
    scale = ak.unflatten(rng.normal(1, HADRON_RESOLUTION, ak.sum(counts)), counts)
    missing -= [ak.sum((scale - 1) * seen.taus[k], axis=1) for k in ("px", "py")]
    hadrons = {k: seen.taus[k] * scale for k in ("px", "py", "pz", "E")}
    events = ak.with_field(seen, ak.zip(hadrons | {"pdgId": seen.taus.pdgId}), "taus")
    events = ak.with_field(events, ak.zip({"px": missing[0], "py": missing[1]}), "met")
    cuts = mem.Selection(jet_pt_min=LEAST_PT, lepton_pt_min=LEAST_PT)
    events = mem.select_objects(events, cuts)
    return events[ak.num(events.leptons) + ak.num(events.taus) == 2][:size]


def collinear_mass(events: ak.Array) -> tuple[np.ndarray, np.ndarray]:
    """m_visible / √(x₁x₂), with the missing momentum split along the two visible products.

    It is NaN unless both fractions are positive. The second result marks the events that suit the
    approximation: both fractions are also below 1, and the products are far from back to back.
    """
    both = ak.concatenate([events.leptons, events.taus], axis=1)
    a, b = (
        momenta({k: ak.to_numpy(both[k][:, n]) for k in ("px", "py", "pz", "E")}) for n in (0, 1)
    )
    mx, my, cross = (
        ak.to_numpy(events.met.px),
        ak.to_numpy(events.met.py),
        a.px * b.py - a.py * b.px,
    )
    gains = 1 + np.array([mx * b.py - my * b.px, my * a.px - mx * a.py]) / cross
    mass = (a + b).mass * np.sqrt(np.where((gains > 0).all(axis=0), gains.prod(axis=0), np.nan))
    return mass, (gains > 1).all(axis=0) & (np.abs(a.deltaphi(b)) < WIDEST_ANGLE)


def resolution(values: np.ndarray) -> float:
    low, median, high = np.nanquantile(values, [0.1587, 0.5, 0.8413])
    return float((high - low) / 2 / median)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2000)
    parser.add_argument("--met-resolution", type=float, default=15.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    settings = mem.Settings(met_resolution=options.met_resolution, fit=False, precision=0.05)
    figure, axes = plt.subplots(1, len(MASSES), figsize=(12, 3.6), layout="constrained")
    print("| Mass | Method | Events with a mass | Median / true | Resolution | In suited events |")
    print("|---|---|---|---|---|---|")
    for mass, ax in zip(MASSES, axes, strict=True):
        events = simulate(mass, options.events, options.met_resolution, rng)
        found = mem.weigh(events, "tautau", settings)["tautau_ditau_mass"]
        collinear, is_suited = collinear_mass(events)
        masses = {"collinear": collinear, "hepeff": np.where(found > 0, found, np.nan)}
        for name, values in masses.items():
            print(
                f"| {mass:g} GeV | {name} | {np.isfinite(values).mean():.1%} "
                f"| {np.nanmedian(values) / mass:.2f} | {resolution(values):.1%} "
                f"| {resolution(values[is_suited]):.1%} |"
            )
            ax.hist(values, np.linspace(0, 2.5 * mass, 51), histtype="step", label=name)
        ax.axvline(mass, color="grey", linestyle=":")
        ax.set(xlabel="m(ττ) [GeV]", ylabel="Events", title=f"True mass {mass:g} GeV")
        ax.legend()
    if options.plot:
        figure.savefig(options.plot)


if __name__ == "__main__":
    main()
