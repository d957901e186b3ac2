"""The model higgs and the restrictions. test_against_madgraph.py has their reference values."""

import awkward as ak
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hepeff.errors import InputError
from hepeff.kinematics import from_rest_frame, mass, phase_space
from hepeff.mem import Hypothesis, Process, Status, generator_events, weigh
from hepeff.mem.probing import generic_points


def values(process, points=None):
    return process.evaluator()(generic_points(process, 3) if points is None else points)


@pytest.mark.parametrize("string", ["g g > h g g", "g g > h h g g", "g g > h, h > a e+ e-"])
def test_the_effective_vertices_are_gauge_invariant(string):
    odd = dict.fromkeys(
        ["kappa_a_odd", "kappa_za_odd"] + ["kappa_g_odd"] * ("h h" not in string), 1
    )
    process = Process(string, model="higgs", c_da=2, **odd)
    points = generic_points(process, 3)
    boosted = from_rest_frame(points.transpose(2, 0, 1), np.array([2.0, 0.9, -0.4, 1.1]))
    boosted = boosted.transpose(1, 2, 0)
    assert_allclose(values(process, boosted), values(process, points), rtol=1e-6)


def test_higgs_pairs_follow_the_low_energy_theorem():
    # Glover and van der Bij, Nucl. Phys. B 309 (1988) 282, for an infinite top mass.
    process = Process("g g > h h", model="higgs", kappa_lambda=2, wh=0)
    points, p = generic_points(process, 3), process.parameters
    s = 4 * points[0, 0] * points[1, 0]
    contact = p["alpha_s"] * np.sqrt(2) * p["gf"] / (3 * np.pi)
    amplitude = contact * s / 2 * (2 * 3 * p["mh"] ** 2 / (s - p["mh"] ** 2) - 1)
    assert_allclose(values(process)[0], 2 * 8 * amplitude**2 / 256 / 2, rtol=1e-11)


def test_an_odd_yukawa_coupling_changes_the_threshold():
    even = Process("g g > h, h > t t~", model="higgs", mh=500)
    odd = even.replace(kappa_t=0, kappa_t_odd=1)
    points = generic_points(even, 3)
    s = 4 * points[0, 0] * points[1, 0]
    assert_allclose((values(even) / values(odd))[0], 1 - 4 * 173**2 / s, rtol=1e-11)


def test_the_sign_of_a_coupling_matters_in_interference():
    process = Process("u b > t d h", model="higgs")
    assert_allclose(values(process), values(Process(process.string)), rtol=1e-11)
    assert not np.allclose(values(process.replace(kappa_t=-1)) / values(process), 1, rtol=0.1)
    assert_allclose(values(process.replace(kappa_t=-1, kappa_w=-1, kappa_b=-1)), values(process))


def test_only_five_flavours_put_the_b_quark_in_the_proton():
    assert 5 in Process("p p > t j", restriction="no_b_mass").legs[1].pdgs
    assert 5 not in Process("p p > t j $$ w+", restriction="no_b_mass").legs[1].pdgs
    assert 5 not in Process("p b > t j", mb=0, ymb=0).legs[1].pdgs
    with pytest.raises(InputError, match="massless"):
        Process("p p > t j", restriction="no_b_mass", mb=4.7)


def test_a_user_overrides_the_couplings_of_a_built_in_hypothesis():
    (process,) = Hypothesis.parse("x=tth_cpodd", KAPPA_T=0.5).processes
    assert process.given == {"kappa_t": 0.5}
    assert process.parameters["kappa_t_odd"] == 1


def thq_on_shell(seed):
    """The legs l, nu, b, b, b and j, with all three resonances on their poles."""
    rng = np.random.default_rng(seed)

    def decay(parent, *masses):
        return from_rest_frame(phase_space(float(mass(parent)), masses, 1, rng)[0], parent)

    top, higgs, jet = decay(np.array([600.0, 0, 0, 0]), 173, 125, 0)
    w, b = decay(top, 80.4, 0)
    return np.array([*decay(w, 0, 0), b, *decay(higgs, 0, 0), jet]).tolist()


@pytest.mark.parametrize(
    "name", ["h4l", "h4l_cpodd", "zz4l", "hww", "haa", "vbf_haa", "hh_bbaa", "thq"]
)
def test_a_built_in_hypothesis_weighs_each_of_its_final_states(name):
    process = Hypothesis.parse(name).processes[-1]
    point = generic_points(process, 1)[2:, :, 0].tolist()
    if name in ("hww", "hh_bbaa"):  # Their resonances need lower masses to be reached.
        point = (np.array(point) / 4).tolist()
    if name == "thq":
        point = thq_on_shell(seed=0)
    finals = {channel.flavours[0][1] for channel in process.channels[:3]}
    lists = [
        [
            dict(zip(("E", "px", "py", "pz"), p, strict=True), pdgId=c)
            for c, p in zip(final, point, strict=True)
        ]
        for final in finals
    ]
    weights = weigh(generator_events(ak.Array(lists), units="GeV"), name)
    assert weights[f"{name}_status"].tolist() == [Status.GOOD] * len(finals)
