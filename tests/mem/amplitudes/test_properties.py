"""Identities that hold without reference to another program."""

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
    [("u d~ > w+%s h, w+ > e+ ve", "0T"), ("g g > t%s t~", "LR"), ("u u~ > z%s h", "0+-")],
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
