"""Weights of special final states and beams, against integrals that use none of their mappings."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from scipy.stats import norm

from hepeff.mem import (
    PDF,
    Hypothesis,
    Process,
    Settings,
    Variation,
    generator_events,
    load_transfer,
    weigh,
)
from hepeff.mem.phasespace import hidden
from hepeff.mem.phasespace.partition import Partition
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.transfer.effects import Effects, Resolutions

PRECISION = 0.01
# Four standard deviations of a weight, with as much again in variance for the reference.
TOLERANCE = 4 * np.sqrt(2) * PRECISION
INTEGRATE = Settings(method="integrate", precision=PRECISION, transfer="normalised-gaussian:0.1")


def momentum(pt, eta, phi, mass=0.0):
    p = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(eta)])
    return np.array([np.hypot(np.linalg.norm(p), mass), *p])


def events(p, codes, met=None):
    """From momenta of shape (events, particles, 4)."""
    fields = dict(zip(("E", "px", "py", "pz"), np.moveaxis(p, 2, 0), strict=True))
    fields["pdgId"] = np.broadcast_to(codes, p.shape[:2])
    made = generator_events(ak.from_regular(ak.zip(fields)), units="GeV")
    if met is None:
        return made
    return ak.with_field(made, ak.zip({"px": met[:, 0], "py": met[:, 1]}), "met")


def logp(given, hypothesis, settings=INTEGRATE):
    hypothesis = Hypothesis.parse(hypothesis) if isinstance(hypothesis, str) else hypothesis
    found = weigh(given, hypothesis, settings)
    assert not found[f"{hypothesis.name}_status"].any()
    return found[f"{hypothesis.name}_logp"]


def exactly_measured(measured, factors, codes, hypothesis, met=(0.0, 0.0)):
    """The weights, with nothing to integrate, of these multiples (points, legs) of the momenta."""
    true = factors[:, :, None] * measured
    found = weigh(events(true, codes, met + (measured - true)[:, :, 1:3].sum(axis=1)), hypothesis)
    return np.exp(next(values for name, values in found.items() if name.endswith("_logp")))


def pair_mass(p):
    v = p.sum(axis=-2)
    return np.sqrt(v[..., 0] ** 2 - (v[..., 1:] ** 2).sum(axis=-1))


@pytest.mark.parametrize("mass", [125.0, 127.0, 140.0])
def test_photons_with_a_resolution_are_exact_ones_smeared(mass):
    measured, resolution = np.array([momentum(70, 0.3, 0.2), momentum(45, -0.9, 3.0)]), 0.015
    measured *= mass / pair_mass(measured)
    first = 1 + resolution * np.linspace(-8, 6, 43)[:, None]
    second = (125 / mass) ** 2 / first + 1e-5 * np.sinh(np.linspace(-10.8, 10.8, 433))
    factors = np.stack(np.broadcast_arrays(first, second), axis=-1)
    # W dE, with the true energy a multiple of the measured one
    transfer = norm.pdf(1, factors, resolution * factors).prod(axis=-1)
    exact = exactly_measured(measured, factors.reshape(-1, 2), [22, 22], "haa")
    expected = np.trapezoid(
        np.trapezoid(exact.reshape(second.shape) * transfer, second), first[:, 0]
    )

    settings = replace(INTEGRATE, photon_resolution=resolution)
    (found,) = logp(events(measured[None], [22, 22], np.zeros((1, 2))), "haa", settings)
    assert found == pytest.approx(np.log(expected), abs=TOLERANCE)


def test_a_fitted_resolution_holds_unless_one_is_stated():
    measured = np.array([momentum(70, 0.3, 0.2), momentum(45, -0.9, 3.0)])
    given = events(measured[None] * 127 / pair_mass(measured), [22, 22])
    effects = Effects(resolutions=Resolutions(photon=(np.log(0.015), 0.0, 0.0)))
    fitted = replace(load_transfer("delphes-cms"), fitted_effects=effects)
    for stated, same in ((None, 0.015), (0.03, 0.03), (0.0, None)):
        found = logp(given, "haa", replace(INTEGRATE, transfer=fitted, photon_resolution=stated))
        assert found == pytest.approx(
            logp(given, "haa", replace(INTEGRATE, photon_resolution=same))
        )
    # A variation may bring the resolution, or take it away.
    settings = INTEGRATE, replace(INTEGRATE, transfer=fitted)
    for nominal, other in (settings, settings[::-1]):
        found = weigh(given, "haa", nominal, variations={"v": Variation(transfer=other.transfer)})
        assert found["haa_logp"] == pytest.approx(logp(given, "haa", nominal))
        assert found["v_haa_logp"] == pytest.approx(logp(given, "haa", other), abs=TOLERANCE)


def test_four_leptons_with_a_resolution_are_exact_ones_smeared():
    parts = (45, 0.3, 0.2), (40, -0.2, 3.2), (14, 0.9, 1.7), (6, -0.8, 4.4)
    measured, codes, resolution = np.array([momentum(*x) for x in parts]), [11, -11, 13, -13], 0.02
    measured *= 126.5 / pair_mass(measured)
    # Random multiples are scaled together onto the pole, along which the peak has an area of π m Γ.
    rng, size = np.random.default_rng(0), 20_000
    ratios = np.c_[np.ones(size), rng.normal(1, 0.035, (size, 3))]
    scale = 125 / pair_mass(ratios[:, :, None] * measured)
    factors = ratios * scale[:, None]
    width = Hypothesis.parse("h4l").processes[0].pole(25)[1]
    volume = scale**4 * np.pi * width / (2 * 125) / norm.pdf(ratios[:, 1:], 1, 0.035).prod(axis=1)
    transfer = norm.pdf(1, factors, resolution * factors).prod(axis=1)
    expected = np.mean(exactly_measured(measured, factors, codes, "h4l") * transfer * volume)

    given = events(measured[None], codes, np.zeros((1, 2)))
    found = weigh(given, "h4l", replace(INTEGRATE, lepton_resolution=resolution))
    assert found["h4l_logp"][0] == pytest.approx(np.log(expected), abs=TOLERANCE)
    assert found["h4l_h1_mass"][0] == pytest.approx(125, abs=0.01)


def test_leptonic_taus_are_muons_that_keep_a_part_of_their_energy():
    measured = np.array([momentum(25, 0.3, 0.2), momentum(20, -0.4, 2.4)])
    met = np.array([5.0, 20.0])
    x = (np.arange(150) + 0.5) / 150
    fractions = np.stack(np.meshgrid(x, x), axis=-1).reshape(-1, 2)
    exact = exactly_measured(measured, 1 / fractions, [-13, 13], "x=p p > mu+ mu-", met)
    # f(x) dE / E, with E = E_visible / x
    decays = ((5 / 3 - 3 * fractions**2 + 4 / 3 * fractions**3) / fractions).prod(axis=1)
    expected = 0.1782 * 0.1739 * np.mean(exact * decays)
    (found,) = logp(events(measured[None], [-11, 13], met[None]), "x=p p > ta+ ta-")
    assert found == pytest.approx(np.log(expected), abs=TOLERANCE)


@pytest.mark.parametrize("mass", [90.0, 125.0, 140.0])
def test_a_narrow_peak_in_some_diagrams_adds_to_the_others(mass):
    leptons = np.array([momentum(70, 0.3, 0.2), momentum(45, -0.5, 1.9)])
    quarks = np.array([momentum(80, 0.8, 3.4, 4.7), momentum(50, 0.1, 5.3, 4.7)])
    p = np.vstack([leptons * 91 / pair_mass(leptons), quarks * mass / pair_mass(quarks)])
    given = events(p[None], [-11, 11, 5, -5])
    whole, peak, rest = (
        logp(given, f"x=u u~ > z {final}, z > e+ e-{decay}")
        for final, decay in (("b b~ QED=3", ""), ("h", ", h > b b~"), ("b b~ / h QED=3", ""))
    )
    assert whole == pytest.approx(np.logaddexp(peak, rest), abs=TOLERANCE)


@pytest.mark.parametrize("string", ["u u~ > z b b~ QED=3, z > e+ e-", "u d~ > e+ ve b b~ QED=4"])
def test_a_higgs_boson_from_a_virtual_z_or_w_has_a_channel(string):
    topology = Topology(Process(string))
    measured = np.array([[momentum(70, 0.3, 0.2), momentum(45, -0.5, 1.9)] * 2] * 2)
    measured[:, 2:] *= np.array([125, 60])[:, None, None] / pair_mass(measured[0, 2:])
    measured[:, topology.invisible] = 0.0
    (channel,) = (n for n, x in enumerate(topology.channels) if "h1" in x.resonance_names)
    assert Partition(topology).within_reach(measured)[:, channel].tolist() == [True, False]
    assert {r.legs for r in topology.channels[channel].resonances} == {(0, 1), (2, 3)}


def two_body(total, masses, rng):
    """Isotropic decays of four-momenta (points, 4), and the volume ∫ Π d³p/2E δ⁴ of each."""
    with np.errstate(invalid="ignore"):
        m = pair_mass(total[:, None])
        size = np.sqrt((m**2 - sum(masses) ** 2) * (m**2 - (masses[0] - masses[1]) ** 2)) / (2 * m)
    q = rng.normal(size=(len(m), 3))
    q *= (size / np.linalg.norm(q, axis=1))[:, None]
    energy = np.hypot(size, masses[0])
    boosted = (total[:, 0] * energy + (total[:, 1:] * q).sum(axis=1)) / m
    first = np.c_[boosted, q + total[:, 1:] * ((boosted + energy) / (total[:, 0] + m))[:, None]]
    return first, total - first, np.where(total[:, 0] > 0, np.pi * size / m, np.nan)


def annihilation_event(process, sqrt_s, seed=3):
    """A collision at rest, with every resonance on its pole if its mother leaves room for that."""
    rng, tree = np.random.default_rng(seed), Topology(process)
    p = np.zeros((len(tree.legs), 4))

    def decay(total, mother):
        daughters = [(n, leg) for n, leg in enumerate(tree.legs) if leg.mother == mother]
        daughters += [(n, r) for n, r in enumerate(tree.resonances) if r.mother == mother]
        masses = [each.mass for _, each in daughters]
        if sum(masses) > pair_mass(total):
            masses[-1] = 0.7 * (pair_mass(total) - sum(masses[:-1]))
        for k, (n, each) in enumerate(daughters):
            own, rest = total, sum(masses[k + 1 :])
            if k + 2 < len(masses):
                rest += 0.6 * (pair_mass(total) - masses[k] - rest)
            if k + 1 < len(masses):
                own, total, _ = two_body(total, (masses[k], rest), rng)
            if hasattr(each, "legs"):
                decay(own, n)
            else:
                p[n] = own[0]

    decay(np.array([[sqrt_s, 0, 0, 0]]), -1)
    return p, np.array([leg.pdgs[0] for leg in process.legs])


def with_energies(measured, jets, energies, mass):
    """The momenta with these jet energies (points, jets), and Π W pT/2 over the measured legs."""
    p = np.tile(measured, (len(energies), 1, 1))
    sizes = np.sqrt(energies**2 - mass**2) / np.linalg.norm(measured[jets, 1:], axis=1)
    p[:, jets], p[:, jets, 0] = p[:, jets] * sizes[:, :, None], energies
    halves = np.where(measured[:, 0] > 0, np.hypot(p[:, :, 1], p[:, :, 2]) / 2, 1.0)
    return p, halves.prod(axis=1) * norm.pdf(measured[jets, 0], energies, 0.1 * energies).prod(
        axis=1
    )


def cross_section_density(process, p, orders=1):
    """|M|² (2π)^(4-3n) / 2ŝ, over the number of the jets' orders, for momenta without total pT."""
    v = p.sum(axis=1)
    beams = np.zeros((len(p), 2, 4))
    for beam, sign in enumerate((1, -1)):
        beams[:, beam, 0], beams[:, beam, 3] = (
            (v[:, 0] + sign * v[:, 3]) / 2,
            (v[:, 3] + sign * v[:, 0]) / 2,
        )
    square = process.matrix_element(np.concatenate([beams, p], axis=1))
    return square * (2 * np.pi) ** (4 - 3 * p.shape[1]) / (2 * pair_mass(p) ** 2) / orders


def at_lepton_collider(process, p, codes, sqrt_s, **more):
    settings = replace(INTEGRATE, beams=("e+", "e-"), sqrt_s=sqrt_s, **more)
    return logp(events(p[None], codes), Hypothesis("x", process), settings)[0]


@pytest.mark.parametrize(
    ("string", "sqrt_s"),
    [
        ("e+ e- > w+ w-, w+ > mu+ vm, w- > e- ve~", 240.0),
        ("e+ e- > t t~, (t > w+ b, w+ > mu+ vm), (t~ > w- b~, w- > e- ve~)", 500.0),
        ("e+ e- > z z, z > vm vm~, z > b b~", 240.0),
    ],
)
def test_two_neutrinos_at_a_lepton_collider(string, sqrt_s):
    process, rng, size = Process(string, wt=25.0, ww=15.0), np.random.default_rng(0), 150_000
    true, codes = annihilation_event(process, sqrt_s)
    unseen, jets = np.flatnonzero(np.isin(abs(codes), (12, 14))), np.flatnonzero(abs(codes) == 5)
    expected = 0.0
    for order in [jets, jets[::-1]][: max(len(jets), 1)]:
        measured = true.copy()
        measured[unseen], measured[jets] = 0.0, true[order]
        energies = rng.normal(measured[jets, 0], 0.11 * measured[jets, 0], (size, len(jets)))
        p, weight = with_energies(measured, jets, energies, 4.7)
        weight /= norm.pdf(energies, measured[jets, 0], 0.11 * measured[jets, 0]).prod(axis=1)
        p[:, unseen[0]], p[:, unseen[1]], volume = two_body(
            [sqrt_s, 0, 0, 0] - p.sum(1), (0, 0), rng
        )
        ok = volume > 0
        density = cross_section_density(process, p[ok], max(len(jets), 1))
        expected += (density * (weight * volume)[ok]).sum() / size
    found = at_lepton_collider(process, true, codes, sqrt_s)
    assert found == pytest.approx(np.log(expected), abs=TOLERANCE)


def test_one_neutrino_at_a_lepton_collider():
    process = Process("e+ e- > w+ w-, w+ > mu+ vm, w- > d u~")
    true, codes = annihilation_event(process, 240.0)
    expected = 0.0
    for order in ([0, 1, 2, 3], [0, 1, 3, 2]):
        measured = true[order] * np.array([1, 0, 1, 1])[:, None]
        last = measured[3, 0] * np.linspace(0.6, 1.5, 2001)
        left = [240.0, 0, 0, 0] - measured[0] - last[:, None] * measured[3] / measured[3, 0]
        # δ(ν²), with ν² = left² - slope × E of the first jet
        slope = 2 * (left[:, 0] - left[:, 1:] @ measured[2, 1:] / measured[2, 0])
        first = (left[:, 0] ** 2 - (left[:, 1:] ** 2).sum(axis=1)) / slope
        ok = (first > 0) & (slope > 0) & (first < left[:, 0])
        p, weight = with_energies(measured, [2, 3], np.c_[first, last][ok], 0.0)
        p[:, 1] = [240.0, 0, 0, 0] - p.sum(axis=1)
        expected += np.trapezoid(
            cross_section_density(process, p, 2) * weight / slope[ok], last[ok]
        )
    found = at_lepton_collider(process, true, codes, 240.0)
    assert found == pytest.approx(np.log(expected), abs=TOLERANCE)


@pytest.mark.parametrize(
    "string",
    ["e+ e- > w+ w-, w+ > mu+ vm, w- > d u~", "e+ e- > z h, z > vm vm~, h > b b~"],
)
def test_sharp_beams_and_a_sharp_missing_momentum_tend_to_exact_ones(string):
    process = Process(string, ww=8.0, wz=8.0)
    p, codes = annihilation_event(process, 250.0)
    exact = at_lepton_collider(process, p, codes, 250.0)
    sharp = {"recoil": "met", "met_resolution": 0.05, "beam_spread": 1e-4}
    # The total pT is integrated over with a normal density, in place of δ²(pT).
    assert at_lepton_collider(process, p, codes, 250.0, **sharp) == pytest.approx(
        exact, abs=TOLERANCE
    )


def test_a_pair_of_muons_at_a_lepton_collider():
    process, spread = Process("e+ e- > mu+ mu-"), 0.02
    p, codes = annihilation_event(process, 248.0)
    # dx₁ dx₂ δ(E) δ(pz) = 2 / s, and the missing momentum's density takes the place of δ²(pT).
    beams = norm.pdf(248 / 250, 1, spread) ** 2 * 2 / 250**2 * norm.pdf(0, 0, 25) ** 2
    expected = cross_section_density(process, p[None])[0] * beams * (np.hypot(*p[0, 1:3]) / 2) ** 2
    assert at_lepton_collider(process, p, codes, 250.0) == pytest.approx(np.log(expected), abs=1e-6)


def without_recoil(p, energies):
    """The momenta after a transverse boost; both x; and 2/s times the density of the total pT."""
    v = p.sum(axis=1, keepdims=True)
    energy = np.sqrt(v[..., 0] ** 2 - v[..., 1] ** 2 - v[..., 2] ** 2)
    moved = p.copy()
    moved[..., 0] = (v[..., 0] * p[..., 0] - (v[..., 1:3] * p[..., 1:3]).sum(axis=2)) / energy
    moved[..., 1:3] -= ((moved[..., 0] + p[..., 0]) / (v[..., 0] + energy))[..., None] * v[..., 1:3]
    x = np.c_[energy + v[..., 3], energy - v[..., 3]] / 2 / energies
    return moved, x.T, norm.pdf(v[:, 0, 1:3], 0, 25).prod(axis=1) / (2 * np.prod(energies))


def test_deep_inelastic_scattering():
    process, energies = Process("e- u > e- u"), (27.5, 920.0)
    # The two share the lepton beam's E + pz = 55 GeV, as pT exp(η).
    measured = np.array([momentum(30, 0.0, 0.0), momentum(30, np.log(25 / 30), np.pi)])
    energy = measured[1, 0] * np.linspace(0.6, 1.4, 801)
    p, weight = with_energies(measured, [1], energy[:, None], 0.0)
    p, (x1, x2), beams = without_recoil(p, energies)
    beams *= norm.pdf(x1, 1, 0.02) * PDF().xf(2, x2, 91.188) / x2
    expected = np.trapezoid(cross_section_density(process, p) * weight * beams, energy)
    settings = Settings(
        method="integrate",
        precision=PRECISION,
        transfer=INTEGRATE.transfer,
        beams=("e-", "p"),
        beam_energies=energies,
    )
    found = logp(events(measured[None], [11, 2]), Hypothesis("x", process), settings)
    assert found == pytest.approx(np.log(expected), abs=TOLERANCE)


def test_zh_at_a_lepton_collider():
    process, spread = Process("e+ e- > z h, z > mu+ mu-, h > b b~"), 0.02
    measured, codes = annihilation_event(process, 250.0)
    first = measured[2, 0] * np.linspace(0.7, 1.3, 601)
    second = np.full_like(first, measured[3, 0])
    for _ in range(8):
        p, weight = with_energies(measured, [2, 3], np.c_[first, second], 4.7)
        moved, _ = with_energies(measured, [2, 3], np.c_[first, second + 1e-4], 4.7)
        slope = (pair_mass(moved[:, 2:]) ** 2 - pair_mass(p[:, 2:]) ** 2) / 1e-4
        second = second - (pair_mass(p[:, 2:]) ** 2 - 125**2) / slope
    p, (x1, x2), beams = without_recoil(p, (125.0, 125.0))
    beams *= norm.pdf([x1, x2], 1, spread).prod(axis=0)
    area = np.pi * 125 * process.pole(25)[1] / slope
    expected = np.trapezoid(cross_section_density(process, p) * weight * beams * area, first)
    found = at_lepton_collider(process, measured, codes, 250.0)
    assert found == pytest.approx(np.log(expected), abs=TOLERANCE)


def flavoured(name):
    """The first process of a built-in hypothesis, and the codes of one of its final states."""
    process = Hypothesis.parse(name).processes[0]
    return process, np.array(process.channels[0].flavours[0][1])


@pytest.mark.parametrize("name", ["ttw_3l", "tth_3l", "tttt_4l"])
def test_many_neutrinos_on_circles_and_in_a_block(name):
    process, codes = flavoured(name)
    sqrt_s = 1.45 * sum(each.mass for each in process.resonances if each.mother < 0)
    given = events(annihilation_event(process, sqrt_s)[0][None], codes)
    # Circles serve from a resolution of 10 GeV on. A block's error falls slowly.
    circles, block = (
        weigh(given, name, replace(INTEGRATE, precision=0.05, recoil="met", met_resolution=x))
        for x in (10.0, 9.999)
    )
    error = np.hypot(circles[f"{name}_logp_err"], block[f"{name}_logp_err"])
    assert 0 < error < 0.15
    assert circles[f"{name}_logp"] == pytest.approx(block[f"{name}_logp"], abs=4 * error[0])


@pytest.mark.parametrize("lost", [(0, 1), (1, 2), (1, 4)])
def test_two_lost_jets_are_found_where_they_were(lost):
    process, codes = flavoured("tt_hadronic")
    p = annihilation_event(process, 500.0)[0]
    given = events(np.delete(p, lost, axis=0)[None], np.delete(codes, lost), np.zeros((1, 2)))
    settings = replace(INTEGRATE, precision=0.04, jet_pt_min=60.0)
    found = weigh(given, "tt_hadronic", settings)
    assert found["tt_hadronic_status"] == 0
    assert sum(values[0] == -1 for key, values in found.items() if key.endswith("_jet")) == 2
    assert found["tt_hadronic_t1_mass"] == pytest.approx(173, abs=1)


def test_a_top_on_its_pole_before_it_radiates(monkeypatch):
    """With widths so large that the main channel finds the peak by itself."""
    string = "g g > t t~ b b~, (t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~)"
    parts = (50, 0.1, 0.0), (1, 0, 0), (40, 0.3, 1.2, 4.7), (60, -0.5, 3.0), (1, 0, 0)
    parts += (70, 0.4, 4.0, 4.7), (25, 0.5, 0.8, 4.7), (22, -0.1, 0.6, 4.7)
    given = events(np.array([[momentum(*x) for x in parts]]), [-11, 12, 5, 13, -14, -5, 5, -5])
    settings = replace(INTEGRATE, precision=0.02, recoil="met")
    found = []
    for channels in (hidden.MAX_CHANNELS, 1):
        monkeypatch.setattr(hidden, "MAX_CHANNELS", channels)
        found.append(logp(given, Hypothesis("x", Process(string, wt=8.0)), settings))
    assert found[0] == pytest.approx(found[1], abs=4 * np.sqrt(2) * 0.02)
