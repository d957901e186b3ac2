"""Identities that hold without reference to another program."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from hepeff.errors import InputError
from hepeff.kinematics import from_rest_frame, phase_space
from hepeff.mem.models.model import NAME
from hepeff.mem.models.standard import STANDARD
from hepeff.mem.process import Process

NO_WIDTHS = {"wt": 0, "wz": 0, "ww": 0, "wh": 0}
VERTICES = sorted({each.particles for each in STANDARD.vertices if len(each.particles) == 3})


def anti(pdg):
    return STANDARD.species[pdg].anti


def points(process, n, energy=1500.0, seed=0):
    m1, m2 = process.beam_masses
    e1 = (energy**2 + m1**2 - m2**2) / (2 * energy)
    p = np.sqrt(e1**2 - m1**2)
    beams = np.tile([[e1, 0, 0, p], [energy - e1, 0, 0, -p]], (n, 1, 1))
    return np.hstack([beams, phase_space(energy, [leg.mass for leg in process.legs], n, seed)])


@st.composite
def processes(draw):
    """Grown vertex by vertex, so that there is at least one diagram."""
    first = draw(st.sampled_from(sorted(NAME)))
    legs = [first, anti(first)]
    size = draw(st.integers(4, 6))
    while len(legs) < size:
        split = legs.pop(draw(st.integers(0, len(legs) - 1)))
        others = list(draw(st.sampled_from([each for each in VERTICES if anti(split) in each])))
        others.remove(anti(split))
        legs += others
    a, b, *final = draw(st.permutations(legs))
    return f"{NAME[a]} {NAME[b]} > {' '.join(NAME[anti(pdg)] for pdg in final)} QED=9"


@settings(max_examples=150)
@given(processes())
def test_lorentz_and_gauge_invariance(string):
    # A boost changes the gauge of the polarisation vectors, so any wrong sign or coupling shows.
    try:
        process = Process(string, **NO_WIDTHS)
    except InputError as error:  # Colour and helicity can still forbid it.
        assert "vanishes" in str(error)  # noqa: PT017
        return
    momenta = points(process, 2)
    boosted = from_rest_frame(momenta, np.array([2.0, 0.9, -0.4, 1.1]))
    assert_allclose(process.matrix_element(boosted), process.matrix_element(momenta), rtol=1e-7)


def test_four_gluons_in_closed_form():
    process = Process("g g > g g", alpha_s=0.1)
    momenta = points(process, 20, energy=1.0)
    t = -0.5 * (1 - 2 * momenta[:, 2, 3])
    u = -1 - t
    expected = (0.4 * np.pi) ** 2 * 4.5 * (3 - t * u - u / t**2 - t / u**2) / 2
    assert_allclose(process.matrix_element(momenta), expected, rtol=1e-11)


def test_longitudinal_scattering_stays_finite_at_high_energy():
    process = Process("w+ w- > z z", **NO_WIDTHS)
    low, high = (process.matrix_element(points(process, 5, energy)) for energy in (1e4, 5e4))
    assert_allclose(high, low, rtol=0.05)


@pytest.mark.parametrize("direction", [(0, 0, 1), (0, 0, -1), (1, 0, 0), (0, 0, 0)])
def test_no_direction_is_singular(direction):
    process = Process("u u~ > t t~")

    def at(p):
        e = np.sqrt(173.0**2 + p @ p)
        return process.matrix_element([[[e, 0, 0, e], [e, 0, 0, -e], [e, *p], [e, *-p]]])

    p = 100.0 * np.array(direction)
    assert_allclose(at(p), at(p + 1e-7), rtol=1e-7)


@given(st.integers(0, 40), st.integers(0, 40))
def test_a_point_does_not_depend_on_its_neighbours(start, count):
    process = Process("p p > t t~ b b~, (t > w+ b, w+ > l+ vl), (t~ > w- b~, w- > l- vl~)")
    momenta = points(process, 80).transpose(1, 2, 0).copy()
    whole = process.evaluator()(momenta)[:, start : start + count]
    part = momenta[:, :, start : start + count].copy()
    part[:, :, 1::3] = np.nan
    part[:, :, 2::3] = 0
    assert_array_equal(process.evaluator()(part)[:, ::3], whole[:, ::3])
    assert_array_equal(process.evaluator([2, 0])(part)[:, ::3], whole[[2, 0], ::3])


@pytest.mark.parametrize(
    ("string", "states"),
    [
        ("u d~ > w+%s h, w+ > e+ ve", "0T"),
        ("u d~ > w+%s z, w+ > e+ ve", "0+-"),
        ("g g > t%s t~", "LR"),
        ("u u~ > z%s h", "0+-"),
    ],
)
def test_polarisations_add_up(string, states):
    whole, *parts = (Process(string % each) for each in ["", *(f"{{{h}}}" for h in states)])
    momenta = points(whole, 1)
    if whole.resonances:  # A decay's polarisations interfere, except on average over its azimuth.
        mother = momenta[0, 2] + momenta[0, 3]
        turns = Rotation.from_rotvec(
            np.outer(range(4), np.pi / 2 * mother[1:] / np.linalg.norm(mother[1:]))
        ).as_matrix()
        momenta = np.repeat(momenta, 4, axis=0)
        momenta[:, 2:4, 1:] = momenta[:, 2:4, 1:] @ turns
    total = sum(part.matrix_element(momenta).sum() for part in parts)
    assert total == pytest.approx(whole.matrix_element(momenta).sum(), rel=1e-10, abs=0)


def decayed(mothers, masses, seed):
    """Each of the momenta (points, 4), split into particles of these masses."""
    mass = np.sqrt(mothers[0] ** 2 @ [1, -1, -1, -1])
    return from_rest_frame(phase_space(mass, masses, len(mothers), seed), mothers[:, None])


def test_uncorrelated_top_quarks_are_production_times_decay():
    # On the pole, |M|² is that of stable tops times (2 m dΓ/dΦ) / (m Γ)² for each decay.
    stable = Process("g g > t t~ g", wt=1e-7)
    process = Process("g g > t{U} t~{U} g, t > b e+ ve, t~ > b~ e- ve~", wt=1e-3, mb=0, ymb=1)
    hard, p = points(stable, 5), process.parameters
    decays = [decayed(hard[:, 2 + k], [0, 0, 0], k) for k in (0, 1)]
    expected = stable.matrix_element(hard)
    for top, (b, e, neutrino) in zip((2, 3), (d.swapaxes(0, 1) for d in decays), strict=True):
        pairs = (hard[:, top], e), (b, neutrino), (e, neutrino)
        te, bn, en = ((x * y) @ [1, -1, -1, -1] for x, y in pairs)
        w = (2 * en - p["mw"] ** 2) ** 2 + (p["mw"] * p["ww"]) ** 2
        expected *= 64 * (p["gf"] * p["mw"] ** 2) ** 2 * te * bn / w / (p["mt"] * p["wt"]) ** 2
    ours = process.matrix_element(np.hstack([hard[:, :2], *decays, hard[:, 4:]]))
    assert_allclose(ours, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("string", "model"),
    [
        ("u d~ > w+%s z, w+ > e+ ve", "sm"),
        ("u u~ > t%s t~, t > b w+", "sm"),
        ("e+ e- > y%s zp, y > e+ e-", Path(__file__).parents[3] / "data/models/toy"),
    ],
)
def test_an_uncorrelated_decay_is_the_average_over_its_angles(string, model):
    whole, averaged = (Process(string % each, model=model) for each in ("", "{U}"))
    masses, mother = [leg.mass for leg in whole.legs], whole.resonances[0].mass
    hard = points(whole, 1, energy=3000.0)[:, :2], phase_space(3000.0, [mother, masses[2]], 1, 1)
    # The vertices of an icosahedron average every polynomial up to the fifth degree exactly.
    directions = Rotation.create_group("I").apply([0, 1, (1 + 5**0.5) / 2])
    at_rest = np.repeat(phase_space(mother, masses[:2], 1, 0), len(directions), axis=0)
    length = np.linalg.norm(at_rest[0, 0, 1:]) / np.linalg.norm(directions[0])
    at_rest[:, :, 1:] = length * directions[:, None] * [[1], [-1]]
    others = [np.repeat(x, len(at_rest), axis=0) for x in (hard[0], hard[1][:, 1:])]
    momenta = np.hstack([others[0], from_rest_frame(at_rest, hard[1][0, 0]), others[1]])
    assert_allclose(averaged.matrix_element(momenta), whole.matrix_element(momenta).mean(), 1e-7)


def test_the_sign_of_a_yukawa_coupling_matters_only_in_interference():
    thq, flipped = (Process("u b > t d h QCD=0", ymt=ymt) for ymt in (173, -173))
    kappa = Process("u b > t d h QCD=0 HIG=0 HIW=0", model="higgs", kappa_t=-1)
    momenta = points(thq, 20)
    assert_allclose(flipped.matrix_element(momenta), kappa.matrix_element(momenta), rtol=1e-10)
    assert flipped.matrix_element(momenta).sum() > 2 * thq.matrix_element(momenta).sum()
