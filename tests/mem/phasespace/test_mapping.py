"""The Jacobians, in two steps.

Mappings in Cartesian components must give the analytic value of ∫ Π d³p/2E exp(-E/T), with or
without δ²(pT). Each block and each circle must then give the same integral as they do, for one
measured event.
"""

from functools import partial

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import k1
from scipy.stats import qmc

from hepeff.errors import InputError
from hepeff.mem import Process
from hepeff.mem.engine.mixture import HEIGHT
from hepeff.mem.engine.mixture import quantiles as t_quantiles
from hepeff.mem.phasespace.mapping import Mapping
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.variables import Shape, Variable, mass_squared, values_at

T = 30.0
DILEPTON = "g g > t t~, (t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~)"
SEMILEPTON = "g g > t t~, (t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > d u~)"
WH = "u d~ > w+ h, w+ > e+ ve, h > b b~"
WW = "u u~ > w+ w-, w+ > e+ ve, w- > mu- vm~"
ZBB = "u u~ > z b b~, z > e+ e-"
WWW = "u d~ > w+ w+ w-, w+ > e+ ve, w+ > mu+ vm, w- > e- ve~"
WZ = "u d~ > w+ z, w+ > e+ ve, z > vm vm~"
# process, lost legs, block
BLOCKS = [
    (DILEPTON, (), "D"),
    (DILEPTON, (2,), "D"),
    (SEMILEPTON, (), "C"),
    (SEMILEPTON, (2,), "C"),
    (SEMILEPTON, (4,), "C"),
    (WWW, (), "D"),
    (WH, (), "B"),
    (WH, (3,), "B"),
    (WW, (), "D"),
    ("g b > t w-, (t > w+ b, w+ > e+ ve), w- > mu- vm~", (), "D"),
    ("b b~ > h, (h > w+ w-, w+ > e+ ve, w- > mu- vm~)", (), "E"),
    ("u u~ > z h, z > ve ve~, h > b b~", (), "E"),
    ("u u~ > w+ mu- vm~, w+ > e+ ve", (), "E"),
    ("u u~ > e+ ve w-, w- > mu- vm~", (), "E"),
]


class AsWritten(Process):
    """Without the resonances that only its diagrams have, like a plug-in."""

    def peaks(self):
        return {frozenset()}


def thermal(p):
    return np.exp(-p[:, :, 0].sum(axis=1) / T)


def peaked(topology, p):
    weight = thermal(p)
    for resonance in topology.resonances:
        mass = np.sqrt(np.maximum(mass_squared(p, resonance.legs), 1e-9))
        weight *= np.exp(-0.5 * (np.log(mass / resonance.mass) / 0.25) ** 2)
    return weight


def analytic(masses, balanced):
    def transform(b):
        k = np.hypot(1 / T, b)
        return np.prod([2 * np.pi * (m * k1(m * k) / k if m else 1 / k**2) for m in masses])

    return (
        quad(lambda b: b * transform(b) / (2 * np.pi), 0, 50 / T)[0] if balanced else transform(0)
    )


def measured_objects(mapping, n, rng):
    """Random directions, and energies of leptons, with the volume that each draw stands for."""
    topology = mapping.topology
    p, volume = np.zeros((n, len(topology.legs), 4)), np.ones(n)
    for leg in set(topology.exact + topology.jets) - {*mapping.lost}:
        cos, phi = rng.uniform(-1, 1, n), rng.uniform(0, 2 * np.pi, n)
        sin, size = np.sqrt(1 - cos**2), rng.gamma(2, T, n)
        energy = np.hypot(size, topology.masses[leg])
        p[:, leg] = np.array(
            [energy, size * sin * np.cos(phi), size * sin * np.sin(phi), size * cos]
        ).T
        volume *= 4 * np.pi / sin
        if leg in topology.exact:
            volume *= sin / 2 * T**2 * np.exp(size / T)
    return p, volume


class Bell:
    """An importance density of Student's t that follows the moments of its weighted points."""

    def __init__(self, d):
        self.mean, self.covariance = np.zeros(d), np.eye(d)

    def draw(self, n, rng):
        u = qmc.Sobol(len(self.mean), rng=rng).random_base2(n.bit_length())[:n]
        z = t_quantiles()[(u * len(t_quantiles())).astype(int)]
        factor = np.linalg.cholesky(self.covariance)
        density = (HEIGHT / (1 + z**2 / 5) ** 4).prod(axis=1) / np.diag(factor).prod()
        self.t = self.mean + z @ factor.T
        return packed(self.t), packed(1 / (n * density))

    def adapt(self, weight):
        weight = np.minimum(weight, 2 * weight.sum() / np.sqrt(len(weight)))
        self.mean = np.average(self.t, axis=0, weights=weight)
        self.covariance = 0.3 * self.covariance + 0.85 * np.cov(self.t.T, aweights=weight)


def bell(mapping):
    constants = sum(variable.shape == Shape.WIDTH for variable in mapping.variables)
    return Bell(len(mapping.variables) - len(mapping.flat) - constants)


def sample(mapping, proposal, n, rng, measured=None, integrand=thermal):
    """The integrands fill all of phase space, so the variables get wide, plain ranges."""
    ranges = []
    for variable in mapping.variables:
        if variable.name.startswith("m²"):
            ranges.append((Shape.POSITIVE, 8 * T**2, 1.5))
        elif variable.leg is not None:
            ranges.append((Shape.POSITIVE, 2 * T, 0.8))
        elif variable.axis is not None and variable.shape == Shape.LINEAR:
            ranges.append((Shape.LINEAR, 0.0, 3 * T))
        else:
            ranges.append((variable.shape, variable.centre, variable.width))
    shapes, centre, width = zip(*ranges, strict=True)
    t, jacobian = proposal.draw(n, rng)
    ranges = indices(shapes), np.array([centre]), np.array([width])
    x = values_at(t, np.zeros(len(t), int), *ranges, jacobian)
    x[:, mapping.flat] = rng.random(x[:, mapping.flat].shape)
    p, volume = (
        measured_objects(mapping, n, rng) if measured is None else (measured.repeat(n, 0), 1)
    )
    found = mapping.solve(x, packed(p), packed(jacobian.ravel() * volume))
    valid = found.jacobian.ravel() > 0
    origin = (8 * found.origin[:, None] + np.arange(8)).ravel()[valid]
    p = unpacked(found.p)[valid]
    weight = np.bincount(origin, found.jacobian.ravel()[valid] * integrand(p), n)
    proposal.adapt(weight)
    return unpacked(x)[origin], p, origin, weight.sum()


def packed(rows):
    return np.ascontiguousarray(np.moveaxis(rows.reshape(-1, 8, *rows.shape[1:]), 1, -1))


def unpacked(packs):
    return np.concatenate(np.moveaxis(packs, -1, 1))


def integral(mapping, **options):
    rng, proposal = np.random.default_rng(1), bell(mapping)
    sizes = [5_000] * 6 + [100_000] * max(6, 2 * len(mapping.variables) - 6)
    return np.mean([sample(mapping, proposal, n, rng, **options)[3] for n in sizes][6:])


@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize(
    ("string", "lost"),
    [(WW, ()), (WH, (3,)), (DILEPTON, (2,)), ("u d~ > e+ ve b b~", ()), (ZBB, ()), (ZBB, (3,))],
)
def test_smooth_mapping_gives_the_analytic_volume(string, lost, balanced):
    topology = Topology(Process(string, mb=1.0))
    mapping = Mapping(topology, balanced=balanced, lost=lost, smooth=True)
    if not mapping.variables:
        mapping.variables.append(Variable("unused", Shape.BOUNDED, width=0.5))
    assert integral(mapping) == pytest.approx(analytic(topology.masses, balanced), rel=0.04)


@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize(("string", "lost", "letter"), BLOCKS)
def test_block_gives_the_plain_integral(string, lost, letter, balanced):
    topology = Topology(AsWritten(string))
    mapping = Mapping(topology, balanced=balanced, lost=lost)
    assert mapping.block.letter == letter

    event = {
        "measured": measured_objects(mapping, 1, np.random.default_rng(4))[0],
        "integrand": partial(peaked, topology),
    }
    plain = integral(Mapping(topology, balanced=balanced, lost=lost, smooth=True), **event)
    assert integral(mapping, **event) == pytest.approx(plain, rel=0.04)


@pytest.mark.parametrize(
    ("string", "lost"),
    [
        (DILEPTON, (2,)),
        (SEMILEPTON, (4,)),
        (WH, (3,)),
        (SEMILEPTON, (3, 4)),
        (WZ, ()),
    ],
)
def test_circles_give_the_plain_integral(string, lost):
    topology = Topology(Process(string))
    mapping = Mapping(topology, balanced=False, lost=lost, resolution=40.0)
    assert mapping.has_circles

    def with_missing_momentum(p):
        total = p[:, mapping.balancing, 1:3].sum(axis=1)
        return peaked(topology, p) * np.exp(-0.5 * (total**2).sum(axis=1) / 40**2)

    event = {
        "measured": measured_objects(mapping, 1, np.random.default_rng(4))[0],
        "integrand": with_missing_momentum,
    }
    plain = integral(Mapping(topology, balanced=False, lost=lost, smooth=True), **event)
    assert integral(mapping, **event) == pytest.approx(plain, rel=0.04)


@pytest.mark.parametrize("lost", [(), (2,), (4,), (3, 4)])
def test_smooth_mapping_inverts(lost):
    mapping = Mapping(Topology(Process(SEMILEPTON)), balanced=False, lost=lost, smooth=True)
    x, p, _, _ = sample(mapping, bell(mapping), 96, np.random.default_rng(2))
    np.testing.assert_allclose(mapping.read(p), x, rtol=1e-6, atol=1e-6)


def test_block_d_gives_all_roots_on_the_requested_masses():
    topology = Topology(Process(DILEPTON))
    mapping = Mapping(topology, balanced=True)
    x, p, origin, _ = sample(mapping, bell(mapping), 20_000, np.random.default_rng(3))
    assert set(np.bincount(origin)) == {0, 2, 4}
    np.testing.assert_allclose(p[:, :, 1:3].sum(axis=1), 0, atol=1e-8)
    for name, resonance in zip(topology.resonance_names, topology.resonances, strict=True):
        column = [variable.name for variable in mapping.variables].index(f"m²({name})")
        mismatch = mass_squared(p, resonance.legs) / x[:, column] - 1
        assert np.quantile(abs(mismatch), 0.99) < 1e-6


@pytest.mark.parametrize(
    ("string", "message"),
    [
        ("p p > t t~", "give it a decay"),
        ("u d~ > w+ z z, w+ > e+ ve, z > ve ve~, z > vm vm~", "at most 4"),
        ("u u~ > e+ e-", "use 'met'"),
    ],
)
def test_refusals(string, message):
    with pytest.raises(InputError, match=message):
        Mapping(Topology(Process(string)), balanced=True)
