"""Add to data/madweight/other_processes.json a weight from plain Monte Carlo integration.

Usage: python macros/reference/plain_integrals.py

It shares only the amplitudes and the PDFs with hepeff's engine, and decides between that and
MadWeight where the two differ. The processes have four legs: e+, a neutrino and two b quarks, or
four b quarks, of which the last two may come from a Higgs boson.
"""

import itertools
import json
from pathlib import Path

import numpy as np

from hepeff import mem

FILE = Path(__file__).resolve().parents[2] / "data/madweight/other_processes.json"
PDF, SCALE, BEAM = mem.PDF("NNPDF23_lo_as_0130_qed"), 91.188, 6500.0
MB, RESOLUTION = 4.7, 0.15
# The mass and the width.
HIGGS, W = (125.0, 0.006382), (80.419, 2.0476)
POINTS = 1_200_000


def mass_squared(p):
    return p[:, 0] ** 2 - (p[:, 1:] ** 2).sum(axis=1)


def along(jet, energy):
    return np.c_[energy, np.sqrt(energy**2 - MB**2)[:, None] * jet[1:] / np.linalg.norm(jet[1:])]


def seen(jet, p):
    """The transfer function times pT / 2."""
    sigma = RESOLUTION * jet[0]
    gaussian = np.exp(-0.5 * ((p[:, 0] - jet[0]) / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma)
    return gaussian * np.hypot(p[:, 1], p[:, 2]) / 2


def free_quark(jet, size, rng):
    """Its energy is flat from 6 widths below the jet's to 9 above."""
    p = along(jet, jet[0] * (1 + RESOLUTION * rng.uniform(-6, 9, size)))
    return p, seen(jet, p) * 15 * RESOLUTION * jet[0]


def higgs_quark(jet, other):
    """The quark that puts the Higgs boson on its pole, by Newton's method."""
    energy = np.full(len(other), jet[0])
    for _ in range(12):
        low, high = (mass_squared(other + along(jet, energy + step)) for step in (0, 1e-5))
        slope = (high - low) / 1e-5
        energy = np.maximum(energy - (low - HIGGS[0] ** 2) / slope, 1.02 * MB)
    p = along(jet, energy)
    return p, seen(jet, p) * np.pi * HIGGS[0] * HIGGS[1] / slope


def lepton_and_neutrino(lepton, pt, rng):
    """The W's mass follows its Breit-Wigner, and one of the two solutions is drawn."""
    angle, unit = rng.uniform(-np.pi / 2, np.pi / 2, len(pt)), W[0] * W[1]
    s, own = W[0] ** 2 + unit * np.tan(angle), lepton[1] ** 2 + lepton[2] ** 2
    a = s / 2 + pt @ lepton[1:3]
    root = rng.choice([-1, 1], len(pt)) * np.sqrt(a * a - own * (pt**2).sum(axis=1))
    pz = (a * lepton[3] + lepton[0] * root) / own
    neutrino = np.c_[np.sqrt((pt**2).sum(axis=1) + pz**2), pt, pz]
    by_mass = 4 * np.abs(lepton[0] * pz - lepton[3] * neutrino[:, 0])
    factor = (s > 0) * np.sqrt(own) * np.pi * unit / np.cos(angle) ** 2 / by_mass
    return [np.tile(lepton, (len(pt), 1)), neutrino], factor


def balancing_quarks(jets, pt):
    directions = np.array([jet[1:3] / np.linalg.norm(jet[1:]) for jet in jets]).T
    sizes, factor = np.linalg.solve(directions, pt.T), 1 / abs(np.linalg.det(directions))
    quarks = [along(jet, np.hypot(size, MB)) for jet, size in zip(jets, sizes, strict=True)]
    for jet, p, size in zip(jets, quarks, sizes, strict=True):
        factor = factor * (size > 0) * seen(jet, p) * size / p[:, 0]
    return quarks, factor


def density(process, legs):
    """Σ f f |M|² / (x₁ x₂ s²)."""
    energy, _, _, pz = legs.sum(axis=1).T
    x1, x2 = (energy + pz) / (2 * BEAM), (energy - pz) / (2 * BEAM)
    beams = BEAM * np.stack([np.outer(x1, [1, 0, 0, 1]), np.outer(x2, [1, 0, 0, -1])], axis=1)
    points, total = np.concatenate([beams, legs], axis=1), 0.0
    for a, b in {initial for channel in process.channels for initial, _ in channel.flavours}:
        partons = PDF.xf(a, np.minimum(x1, 1), SCALE) * PDF.xf(b, np.minimum(x2, 1), SCALE)
        total += partons * process.matrix_element(points, initial=(a, b))
    return total / (x1 * x2) ** 2 / (2 * BEAM) ** 4


def weight(row, rng):
    (process,) = mem.Hypothesis.parse(f"x={row['process']}").processes
    measured, parts = np.array(row["momenta"]), []
    orders = list(itertools.permutations(measured[np.abs(row["pdg"]) == 5]))
    for *first, third, fourth in orders:
        one, factor = free_quark(third, POINTS // len(orders), rng)
        is_higgs = "h >" in row["process"]
        two, second = higgs_quark(fourth, one) if is_higgs else free_quark(fourth, len(one), rng)
        pt = -(one + two)[:, 1:3]
        if first:
            others, rest = balancing_quarks(first, pt)
        else:
            others, rest = lepton_and_neutrino(measured[0], pt - measured[0, 1:3], rng)
        values = np.nan_to_num(factor * second * rest)
        counts = values > 1e-12 * values.max()
        values[counts] *= density(process, np.stack([*others, one, two], axis=1)[counts])
        parts.append(((values * counts).mean(), (values * counts).var() / len(values)))
    value, variance = np.sum(parts, axis=0)
    return np.array([value, np.sqrt(variance)]) / (2 * np.pi) ** 8 / len(orders)


def main():
    rows, rng = json.loads(FILE.read_text()), np.random.default_rng(0)
    for row in rows:
        with np.errstate(all="ignore"):
            row["plain_weight"], row["plain_error"] = value, error = weight(row, rng)
        print(f"{row['process']}: {value / row['weight']:.3f} ± {error / value:.1%} of MadWeight")
    FILE.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
