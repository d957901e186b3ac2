"""The selections, generator cuts and parents of the toy experiments in laboratory_cases.py.

A selection takes an `Event`, and returns the chance that each of its decays passes. Momenta are in
GeV and lengths in mm.
"""

from itertools import combinations

import numpy as np
from laboratory_simulation import Event, smeared
from scipy.special import expit, ndtr

from hepeff import kinematics


def forward(e):
    """LHCb's usual generator cut: every daughter is between 10 and 400 mrad from the beam."""
    return ((e.eta > 1.596) & (e.eta < 5.298)).all(axis=0)


def tight_generator(e):
    return forward(e) & (e.pt > 0.25).all(axis=0) & (e.p > 1.5).all(axis=0)


def veto(rest, windows):
    """False where the mass of some pair of daughters (i, j) lies between `low` and `high`."""
    masses = [(kinematics.mass(rest[:, i] + rest[:, j]), low, high) for i, j, low, high in windows]
    return np.all([(mass < low) | (mass > high) for mass, low, high in masses], axis=0)


def charmless(e):
    ip, significance = e.impact(e.flight(0.49, 5.28))
    tracks = ((e.pt > 0.4) & (e.p > 3) & (significance > 2)).all(axis=0) & forward(e)
    topological = (e.pt.sum(axis=0) > 5.5) & (np.sort(e.pt, axis=0)[-2] > 1.1)
    trigger = 0.3 + 0.7 * ndtr((e.pt.max(axis=0) - 4) / 0.8)
    return tracks * topological * (ip.max(axis=0) > 0.1) * trigger * expit((80 - e.p[0]) / 20)


def charm(e):
    tracks = ((e.pt > 0.45) & (e.p > 4)).all(axis=0) & forward(e)
    return tracks * expit((e.pt.max(axis=0) - 2.2) / 0.3) * expit((e.p[0] - 8) / 1.5)


def central_dimuon(e):
    muons = expit((e.pt[:2] - 3.5 + 0.6 * np.abs(e.eta[:2])) / 0.3).prod(axis=0)
    return muons * (np.abs(e.eta) < 2.4).all(axis=0) * (e.pt[2] > 1.0) * (e.pt_of(0, 1) > 7)


def k_star_mu_mu(e):
    """The first paper's cuts on the tracks of B0 → K*0 μ+ μ−."""
    ip, significance = e.impact(8.0)
    tracks = forward(e) & (significance > 3).all(axis=0) & (e.parent[3] > 40)
    return tracks & (ip.max(axis=0) > 1) & (e.pt[2:].max(axis=0) > 1.8) & (e.p.max(axis=0) > 10)


def k_star_mu_mu_identified(e):
    significance = e.impact(e.flight(0.455, 5.28))[1]
    tracks = forward(e) & ((significance > 2.5) & (e.pt > 0.25)).all(axis=0)
    trigger = (e.pt[2:].max(axis=0) > 1.8) | (e.pt[2] * e.pt[3] > 1.7)
    muons = (expit((e.p[2:] - 5) / 1.2) * (1 - 0.3 * np.exp(-e.pt[2:]))).prod(axis=0)
    kaon = expit((e.p[0] - 5) / 2) * expit((110 - 12 * (e.eta[0] - 3) ** 2 - e.p[0]) / 18)
    return tracks * trigger * muons * kaon


def central_four_tracks(e):
    tracks = (np.abs(e.eta) < 2.5).all(axis=0) & (e.pt[2:] > 0.7).all(axis=0)
    muons = (ndtr((e.pt[:2] - 3) / 0.5) * (1 - 0.4 * (np.abs(e.eta[:2]) < 0.15))).prod(axis=0)
    apart = e.sine(0, e.tracks[1]) > 0.08
    return tracks * muons * apart * (e.pt_of(2, 3) > 2.0) * (e.flight(0.45, 5.37) > 0.3)


def baryon(e):
    tracks = forward(e) & (e.pt > 0.3).all(axis=0) & (e.p[0] > 10) & (e.p[1:] > 3).all(axis=0)
    opened = (e.sine(1, e.tracks[2]) > 0.01) & (e.sine(0, e.tracks[1]) > 0.01)
    proton = expit((e.p[0] - 16) / 3) * (1 - 0.08 * (e.eta[0] - 3.2) ** 2).clip(0, 1)
    return tracks * opened * proton * (e.pt.sum(axis=0) > 3.2) * (e.pt.max(axis=0) > 1.3)


def many_tracks(e):
    tracks = forward(e) & ((e.pt > 0.3) & (e.p > 2.5)).all(axis=0)
    two_hard = (e.pt > 1.5).sum(axis=0) >= 2
    return tracks * two_hard * (1 - 0.4 * np.exp(-e.p / 10)).prod(axis=0)


def b_factory(e):
    cosine = np.tanh(e.eta)
    tracks = ((cosine > -0.866) & (cosine < 0.956)).all(axis=0)
    return tracks * expit((e.pt - 0.15) / 0.04).prod(axis=0) * (1 - 0.15 * e.p[0]).clip(0, 1)


def stripping(e):
    """Displaced tracks, of which one must also be hard, in a sharper detector than `impact`'s."""
    significance = e.impact(e.flight(0.123, 1.865))[0] / (0.012 + 0.013 / e.pt)
    tracks = forward(e) & ((e.pt > 0.35) & (e.p > 3) & (significance > 1.5)).all(axis=0)
    line = ((e.pt > 1.2) & (significance > 4)).any(axis=0)
    return tracks * line * expit((e.p[:2] - 7) / 2).prod(axis=0)


def electrons(e):
    energy = ndtr((e.pt[2:].max(axis=0) - 2.7) / 0.4)
    calorimeter = ((e.eta[2:] < 4.2) & (e.pt[2:] > 0.5)).all(axis=0) & (
        e.sine(2, e.tracks[3]) > 0.005
    )
    hadrons = (e.pt[:2] > 0.4).all(axis=0) * expit((e.p[0] - 9) / 2) * expit((100 - e.p[0]) / 15)
    return forward(e) * calorimeter * hadrons * (0.25 + 0.75 * energy)


def central_displaced(e):
    """A barrel detector: a tighter threshold at small η, and a transverse impact parameter."""
    threshold = np.where(np.abs(e.eta[2:]) < 1.1, 3.5, 2.5)
    muons = expit((e.pt[2:] - threshold) / 0.25).prod(axis=0) * (e.pt_of(2, 3) > 6.9)
    across = e.tracks[:2, 1] * e.parent[2] - e.tracks[:2, 2] * e.parent[1]
    d0 = e.flight(0.455, 5.28) * np.abs(across) / (e.pt[:2] * np.linalg.norm(e.parent[1:], axis=0))
    return muons * (np.abs(e.eta) < 2.4).all(axis=0) * ((e.pt[:2] > 0.8) & (d0 > 0.03)).all(axis=0)


def pentaquark_search(e):
    significance = e.impact(e.flight(0.44, 5.62))[1]
    tracks = (
        forward(e)
        & (significance > 3).all(axis=0)
        & (e.pt > [[0.25], [0.25], [0.55], [0.55]]).all(axis=0)
    )
    return tracks * (e.pt_of(0, 1) > 1) * expit((e.p[0] - 15) / 4) * (e.pt[2] * e.pt[3] > 1.6)


def three_kaons(e):
    tracks = forward(e) & (e.pt > 0.25).all(axis=0) & (e.pt.sum(axis=0) > 4.5)
    identified = (expit((e.p - 6) / 1.5) * expit((95 - e.p) / 12)).prod(axis=0)
    return tracks * identified * (e.impact(e.flight(0.49, 5.28))[1] > 1).all(axis=0)


def track_line(pt, significance):
    """A trigger on one track, which may be the less displaced the harder it is."""
    limit = 1 / np.maximum(pt - 1, 0.01) ** 2 + 0.044 * (25 - pt) + np.log(7.4)
    return ((pt > 1) & (2 * np.log(significance + 1e-9) > limit)).any(axis=0)


def rare_decay(e):
    """A whole chain: two levels of trigger, a preselection, identification and a classifier."""
    flight = e.flight(0.455, 5.28)
    significance = e.impact(flight)[1]
    tracks = forward(e) & ((significance > 3) & (e.pt > 0.25) & (e.p > 3)).all(axis=0)
    coarse = e.pt[2:] * (1 + 0.2 * e.rng.standard_normal(e.pt[2:].shape, np.float32))
    triggers = ((coarse.max(axis=0) > 1.8) | (coarse.prod(axis=0) > 2)) & (flight > 2.5)
    kaon = expit((e.p[0] - 6) / 2) * expit((40 + 22 * (e.eta[0] - 2) - e.p[0]) / 15)
    score = np.log(e.pt_of(0, 1, 2, 3) / 4) + 0.7 * np.log(significance.min(axis=0) / 5 + 1e-9)
    classifier = expit(2 * score + np.log(flight / 8 + 1e-9))
    return tracks * triggers * track_line(e.pt, significance) * kaon * classifier


def prompt_charm(e):
    """Cuts on the flight distance and on the sum of the significances; a trigger on any track."""
    flight = e.flight(0.312, 1.87)
    significance = e.impact(flight)[1]
    tracks = forward(e) & ((e.pt > 0.25) & (significance > 2)).all(axis=0) & (flight > 4)
    fired = 1 - 0.8 * (1 - ndtr((e.pt - 3.5) / 0.8)).prod(axis=0)
    displaced = track_line(e.pt, significance) & ((significance**2).sum(axis=0) > 150)
    return tracks * fired * displaced * expit((70 - e.p[0]) / 15)


def measured_otherwise(e):
    """The tuple holds true momenta, but the cuts saw measured ones, of which a few are far off."""
    return charm(Event(smeared(e.tracks, 0.01, e.rng, tail=0.02), e.rng))


def at_threshold(e):
    """Four tracks at a B factory, with a gap in the identification of muons and kaons."""
    cosine = np.tanh(e.eta)
    tracks = ((cosine > -0.866) & (cosine < 0.956)).all(axis=0)
    muons = expit((e.p[2:] - 0.7) / 0.08) * (1 - 0.5 * (np.abs(cosine[2:] - 0.75) < 0.06))
    kaon = np.where(cosine[0] > -0.55, 0.95 - 0.08 * e.p[0], expit((0.8 - e.p[0]) / 0.15))
    return tracks * expit((e.pt - 0.12) / 0.04).prod(axis=0) * muons.prod(axis=0) * kaon


def from_upsilon(size, rng):
    """B mesons from the Υ(4S), with SuperKEKB's boost and crossing angle."""
    pairs = kinematics.phase_space(10.58, [5.28, 5.28], size, rng)
    return kinematics.from_rest_frame(pairs[:, 0], np.array([11.006, 0.457, 0.0, 2.997]))


def aligned(e):
    """A parent of spin 1: the first daughter prefers to leave it along its line of flight."""
    parent = e.parent.T.astype(np.float64)
    first = kinematics.to_rest_frame(e.tracks[0].T, parent)[:, 1:]
    along = (first * parent[:, 1:]).sum(axis=1) ** 2
    return 0.1 + 0.9 * along / ((first**2).sum(axis=1) * (parent[:, 1:] ** 2).sum(axis=1))


def two_track_trigger(e):
    """B0 → K*μμ with other cuts on hadrons and on muons, and a trigger on any displaced pair."""
    flight = e.flight(0.455, 5.28)
    significance = e.impact(flight)[1]
    tracks = forward(e) & (significance[:2] > 2.45).all(axis=0) & (significance[2:] > 4).all(axis=0)
    good = (e.pt > 0.6) & (e.p > 5) & (significance > 4)
    pairs = [good[i] & good[j] & (e.pt_of(i, j) > 2) for i, j in combinations(range(4), 2)]
    first_level = 1 - 0.85 * (1 - ndtr((e.pt[2:] - 1.5) / 0.3)).prod(axis=0)
    muons = (expit((e.p[2:] - 4) / 0.6) * (1 - 0.04 * (e.eta[2:] - 3.2) ** 2)).prod(axis=0)
    hadrons = expit((e.p[0] - 3.5 * e.eta[0]) / 3) * expit((75 - e.p[1]) / 25)
    return tracks * np.any(pairs, axis=0) * (flight > 1.5) * first_level * muons * hadrons


def muon_filter(e):
    return ((e.pt[:2] > 2.5) & (np.abs(e.eta[:2]) < 2.5)).all(axis=0)


def parked_muon(e):
    """A central detector that asks for one hard, displaced muon, and for a soft second one."""
    flight = e.flight(0.45, 5.37) / np.linalg.norm(e.parent[1:], axis=0)
    d0 = flight * np.abs(e.tracks[:, 1] * e.parent[2] - e.tracks[:, 2] * e.parent[1]) / e.pt
    tag = expit((e.pt[:2] - 7) / 0.3) * (np.abs(e.eta[:2]) < 1.5) * (d0[:2] > 0.08)
    muons = expit((e.pt[:2] - 3.2) / 0.25).prod(axis=0)
    kaons = ((e.pt[2:] > 0.8) & (np.abs(e.eta[2:]) < 2.4)).all(axis=0)
    return (1 - (1 - tag).prod(axis=0)) * muons * kaons * (flight * e.pt_of(0, 1, 2, 3) > 0.25)


def continuum_charm(e):
    """A B factory's charm: three tracks and a π0, which the calorimeter needs to be hard."""
    cosine = np.tanh(e.eta)
    tracks = ((cosine[:3] > -0.866) & (cosine[:3] < 0.956)).all(axis=0)
    found = (1 - np.exp(-((e.pt[:3] / 0.17) ** 2))).prod(axis=0)
    neutral = expit((e.p[3] - 0.4) / 0.06) * (cosine[3] > -0.63) * (cosine[3] < 0.85)
    return tracks * found * neutral * (0.9 - 0.12 * e.p[0] * (1 + cosine[0] ** 2)).clip(0.2, 1)


def charm_baryon(e):
    """Staggered cuts on the hardest, the second and the softest track."""
    significance = np.sort(e.impact(e.flight(0.137, 2.468))[1], axis=0)
    displaced = (significance > [[1.0], [2.0], [3.0]]).all(axis=0)
    hard = (np.sort(e.pt, axis=0) > [[0.2], [0.4], [1.0]]).all(axis=0) & (e.pt.sum(axis=0) > 3)
    proton = expit((e.p[0] - 18) / 2.5) * expit((45 * e.eta[0] - 30 - e.p[0]) / 20)
    return forward(e) * displaced * hard * proton * expit((e.p[1] - 7) / 2)


def five_tracks(e):
    significance = e.impact(e.flight(0.49, 5.28))[1]
    tracks = forward(e) & ((e.pt > 0.2) & (e.p > 2) & (significance > 2)).all(axis=0)
    muons = (e.pt[:2] > 0.55).all(axis=0) * expit((e.pt[0] * e.pt[1] - 1.7) / 0.3)
    return tracks * muons * (e.pt[2:].sum(axis=0) > 1.5) * expit((e.p[2] - 8) / 2.5)
