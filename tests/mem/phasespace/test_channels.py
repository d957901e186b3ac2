"""The steps with two channels, against quadrature and against the plain mappings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import norm, qmc

from hepeff.mem import Process
from hepeff.mem.phasespace.mapping import Mapping
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.variables import mass_squared, values_at

DILEPTON = "g g > t t~, (t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~)"
SINGLE_TOP = "u d~ > t b~, (t > w+ b, w+ > e+ ve)"
RESOLUTION = 0.1


def momentum(pt, eta, phi, mass=0.0):
    p = pt * np.array([np.cos(phi), np.sin(phi), np.sinh(eta)])
    return np.array([np.hypot(np.linalg.norm(p), mass), *p])


def variable_range(variable, measured):
    if variable.leg is not None:
        return measured[variable.leg, 0], RESOLUTION * measured[variable.leg, 0]
    is_momentum = variable.name.startswith(("px", "py", "pz", "total"))
    return (0.0, 35.0) if is_momentum else (variable.centre, variable.width)


def integral(mapping, measured, integrand, power=16, spread=1.4):
    """The integral and the effective share of the points, from one fixed Gaussian proposal."""
    n, d = 2**power, mapping.dimensions
    u = qmc.Sobol(d + len(mapping.flat), seed=1).random(n).reshape(-1, 8, d + len(mapping.flat))
    u = np.ascontiguousarray(u.swapaxes(1, 2))
    t = spread * ndtri(u[:, :d])
    jacobian = 1 / norm.pdf(t, scale=spread).prod(axis=1)
    ranges = [variable_range(each, measured) for each in mapping.variables]
    centre, width = np.array(ranges).T[:, None].copy()
    x = values_at(t, np.zeros(len(t), np.int64), mapping.shapes, centre, width, jacobian)
    x[:, mapping.flat] = u[:, d:]
    found = mapping.solve(x, np.tile(measured[:, :, None], (len(t), 1, 1, 8)), jacobian)
    valid = found.jacobian > 0
    weight = found.jacobian[valid] * integrand(np.moveaxis(found.p, -1, 1)[valid])
    return weight.sum() / n, weight.sum() ** 2 / (n * (weight**2).sum())


def breit_wigners(topology, p):
    peaks = (
        (mass_squared(p, r.legs) - r.mass**2) ** 2 + (r.mass * r.width) ** 2
        for r in topology.resonances
        if set(r.legs) - set(topology.exact)
    )
    return 1 / np.prod(list(peaks), axis=0)


def response(topology, measured, p):
    energy = measured[topology.jets, 0]
    return norm.pdf(p[:, topology.jets, 0], energy, RESOLUTION * energy).prod(axis=1)


@pytest.mark.parametrize("ratio", [0.5, 0.85, 1.0, 1.2, 2.0])
@pytest.mark.parametrize("boson", ["z", "h"])
def test_a_resonance_of_jets_is_sampled_well_wherever_it_is_measured(boson, ratio):
    beside = "e+ e-" if boson == "z" else "z"
    decay = "" if boson == "z" else ", z > e+ e-"
    topology = Topology(Process(f"u u~ > {beside} {boson}{decay}, {boson} > b b~"))
    (peak,) = (r for r in topology.resonances if r.legs == (2, 3))
    pt, mass = ratio * peak.mass / 2, topology.masses[2]
    measured = np.array(
        [momentum(40, 0, 1), momentum(40, 1, 3)]
        + [momentum(pt, 0, phi, mass) for phi in (0, np.pi)]
    )

    def integrand(p):
        return breit_wigners(topology, p) * response(topology, measured, p)

    # The jets are back to back. For each first energy, the second has nodes in asinh of its
    # distance from the pole.
    first = measured[2, 0] * (1 + RESOLUTION * np.linspace(-7, 7, 57))[:, None]
    size = np.sqrt(first**2 - mass**2)
    product = (peak.mass**2 - 2 * mass**2) / 2
    on_pole = (product * first - size * np.sqrt(product**2 - mass**4)) / mass**2
    second = on_pole + 1e-4 * np.sinh(np.linspace(-16, 16, 4001))
    first, second = np.broadcast_arrays(first, np.maximum(second, mass))
    p = np.tile(measured, (first.size, 1, 1))
    for leg, energy, sign in ((2, first.ravel(), 1), (3, second.ravel(), -1)):
        p[:, leg, 0], p[:, leg, 1] = energy, sign * np.sqrt(energy**2 - mass**2)
    values = (integrand(p) * abs(p[:, 2, 1] * p[:, 3, 1]) / 4).reshape(first.shape)
    expected = np.trapezoid(np.trapezoid(values, second), first[:, 0])

    value, share = integral(
        Mapping(topology, balanced=False, conditional=True), measured, integrand
    )
    assert value == pytest.approx(expected, rel=0.01)
    assert share > 0.1


@pytest.mark.parametrize(
    ("string", "resolution", "lepton_b_mass"),
    [(DILEPTON, None, 100), *((SINGLE_TOP, 30.0, mass) for mass in (100, 160, 200))],
)
def test_nested_masses_give_the_plain_integral(string, resolution, lepton_b_mass):
    topology = Topology(Process(string, wt=15.0, ww=15.0))
    measured = np.zeros((6, 4))
    pt = lepton_b_mass / np.sqrt(2 * (np.cosh(0.6) - np.cos(2.0)))
    measured[0], measured[2] = momentum(pt, 0.2, 0.0), momentum(pt, -0.4, 2.0, 4.7)
    measured[3], measured[5] = momentum(50, 0.9, 3.5), momentum(70, 0.1, 4.8, 4.7)
    measured = measured if string == DILEPTON else measured[[0, 1, 2, 5]]

    def integrand(p):
        total = p[:, :, 1:3].sum(axis=1)
        soft = np.exp(-p[:, topology.invisible, 0].sum(axis=1) / 50 - (total**2).sum(axis=1) / 1800)
        return breit_wigners(topology, p) * response(topology, measured, p) * soft

    options = {"balanced": resolution is None, "resolution": resolution}
    plain, before = integral(
        Mapping(topology, **options, smooth=True), measured, integrand, 19, 1.0
    )
    value, after = integral(Mapping(topology, **options, conditional=True), measured, integrand, 16)
    error = np.sqrt(1 / (before * 2**19) + 1 / (after * 2**16))
    assert error < 0.03
    assert value == pytest.approx(plain, rel=4 * error, abs=0)


@pytest.mark.parametrize("apart", [0.9, 2.6])
@pytest.mark.parametrize(("lost", "jet_pt"), [((), 8.0), ((), 60.0), ((3,), 8.0)])
def test_sisters_below_their_thresholds_give_the_plain_integral(lost, jet_pt, apart):
    topology = Topology(Process("b b~ > h, (h > w+ w-, w+ > e+ ve, w- > d u~)", ww=8.0))
    measured = np.zeros((4, 4))
    measured[0], measured[2] = momentum(25, 0.2, 0.0), momentum(30, -0.3, apart)
    measured[3] = momentum(jet_pt, 0.1, apart + 2.0) * (not lost)

    def integrand(p):
        seen = [leg for leg in topology.jets if leg not in lost]
        jets = norm.pdf(p[:, seen, 0], measured[seen, 0], RESOLUTION * measured[seen, 0])
        return breit_wigners(topology, p) * jets.prod(axis=1) * np.exp(-p[:, :, 0].sum(axis=1) / 80)

    options = {"balanced": False, "lost": lost, "resolution": 300.0}
    plain, before = integral(Mapping(topology, **options), measured, integrand, 20)
    value, after = integral(Mapping(topology, **options, conditional=True), measured, integrand)
    error = np.sqrt(1 / (before * 2**20) + 1 / (after * 2**16))
    assert error < 0.04
    assert after > 10 * before
    assert value == pytest.approx(plain, rel=4 * error)


@pytest.mark.parametrize("lepton_b_mass", [100, 152])  # The second is at the endpoint.
def test_unfolding_keeps_the_integral_of_block_d_and_lowers_its_variance(lepton_b_mass):
    topology, measured = Topology(Process(DILEPTON)), np.zeros((6, 4))
    pt = lepton_b_mass / np.sqrt(2 * (np.cosh(0.6) - np.cos(2.0)))
    measured[3], measured[5] = momentum(pt, 0.2, 0.0), momentum(pt, -0.4, 2.0, 4.7)
    measured[0], measured[2] = momentum(50, 0.9, 3.5), momentum(70, 0.1, 4.8, 4.7)

    def integrand(p):
        soft = np.exp(-p[:, topology.invisible, 0].sum(axis=1) / 100)
        return breit_wigners(topology, p) * response(topology, measured, p) * soft

    mapping = Mapping(topology, balanced=True, conditional=True)
    value, after = integral(mapping, measured, integrand, 20, 1.1)
    # Cells this small move no point.
    mapping.block = replace(mapping.block, cell=1e-3)
    plain, before = integral(mapping, measured, integrand, 20, 1.1)
    error = np.sqrt((1 / before + 1 / after) / 2**20)
    assert error < 0.01
    assert value == pytest.approx(plain, rel=4 * error, abs=0)
    assert after > before


def test_two_sisters_that_cannot_both_be_on_their_poles():
    topology = Topology(Process("b b~ > h, (h > w+ w-, w+ > e+ ve, w- > mu- vm~)", wh=10.0, ww=8.0))
    measured = np.zeros((4, 4))
    measured[0], measured[2] = momentum(35, 0.2, 0.0), momentum(20, -0.3, 0.9)

    def integrand(p):
        return breit_wigners(topology, p) * np.exp(-p[:, :, 0].sum(axis=1) / 50)

    plain, before = integral(Mapping(topology, balanced=True, smooth=True), measured, integrand, 19)
    value, after = integral(
        Mapping(topology, balanced=True, conditional=True), measured, integrand, 19
    )
    error = np.sqrt((1 / before + 1 / after) / 2**19)
    assert error < 0.04
    assert value == pytest.approx(plain, rel=4 * error, abs=0)


@pytest.mark.parametrize(
    ("string", "lost"),
    [
        ("u d~ > w+ b b~, w+ > e+ ve", (3,)),
        ("u d~ > w+ h, w+ > e+ ve, h > b b~", (3,)),
        ("u u~ > w+ w-, w+ > e+ ve, w- > mu- vm~", ()),
    ],
)
def test_guided_steps_give_the_plain_integral(string, lost):
    topology, measured = Topology(Process(string, wh=2.0)), np.zeros((4, 4))
    measured[0], measured[2] = momentum(30, 0.2, 0.0), momentum(50, -0.7, 2.0, topology.masses[2])

    def integrand(p):
        total = p[:, [leg for leg in range(4) if leg not in lost], 1:3].sum(axis=1)
        soft = np.exp(-p[:, :, 0].sum(axis=1) / 50 - (total**2).sum(axis=1) / 1800)
        return breit_wigners(topology, p) * norm.pdf(p[:, 2, 0], measured[2, 0], 5.0) * soft

    options = {"balanced": False, "lost": lost, "resolution": 30.0}
    plain, before = integral(Mapping(topology, **options), measured, integrand, 19)
    value, after = integral(Mapping(topology, **options, conditional=True), measured, integrand)
    error = np.sqrt(1 / (before * 2**19) + 1 / (after * 2**16))
    assert error < 0.03
    assert value == pytest.approx(plain, rel=4 * error, abs=0)
