import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hepeff.errors import InputError
from hepeff.mem.pdf import PDF
from hepeff.mem.probing import generic_points, quickest_evaluator
from hepeff.mem.process import Leg, Process, Resonance
from hepeff.mem.scales import SCALES, PartonicDensity

TTH = "p p > t t~ h, (t > w+ b, w+ > l+ vl), (t~ > w- b~, w- > l- vl~), h > b b~"


@pytest.fixture(scope="module")
def events(data_dir):
    """Momenta (points, particles, 4) of a reference process, by the start of its string."""
    records = json.loads((data_dir / "amplitudes/events.json").read_text())
    return lambda start: next(
        np.array(r["momenta"]) for r in records if r["process"].startswith(start)
    )


def test_decay_tree():
    process = Process(TTH, mt=170, mb=5)
    assert [leg.name for leg in process.legs] == ["l+", "vl", "b", "l-", "vl~", "b~", "b", "b~"]
    assert process.legs[2] == Leg("b", (5,), 5.0, 1)
    assert process.resonances[1] == Resonance("t", 6, 170.0, 1.5, -1, (0, 1, 2))
    assert [(r.name, r.mother) for r in process.resonances] == [
        ("w+", 1), ("t", -1), ("w-", 3), ("t~", -1), ("h", -1),
    ]  # fmt: skip


def test_channels_group_equal_matrix_elements():
    gluons, quarks = Process(TTH).channels
    assert (len(gluons.flavours), len(quarks.flavours)) == (4, 8 * 4)
    assert gluons.alpha_s_power == quarks.alpha_s_power == 2
    assert len(Process("p p > t t~ b b~").channels) == 3


def test_replace_and_pickle(events):
    momenta = events("p p > t t~ h")
    replaced = Process(TTH, wt=2.0).replace(mt=171.0)
    expected = Process(TTH, wt=2.0, mt=171.0, ymt=171.0).matrix_element(momenta)
    assert_array_equal(replaced.matrix_element(momenta), expected)
    assert_array_equal(pickle.loads(pickle.dumps(replaced)).matrix_element(momenta), expected)
    assert not np.allclose(Process(TTH).matrix_element(momenta), expected, atol=0)


def test_w_mass_can_be_set():
    parameters = Process("p p > w+", mw=80.0).parameters
    assert Process("p p > w+", aewm1=parameters["aewm1"]).parameters["mw"] == pytest.approx(80.0)


def test_massless_b_is_a_light_quark():
    momenta = [[[50, 0, 0, 50], [50, 0, 0, -50], [50, 30, 0, 40], [50, -30, 0, -40]]]
    light = Process("g d > z d", mz=1e-3, mw=5e-4).matrix_element(momenta)
    assert_allclose(Process("g b > z b", mz=1e-3, mw=5e-4, mb=0).matrix_element(momenta), light)


@pytest.mark.parametrize(("orders", "power"), [("", 3), ("QED=2", None)])
def test_alpha_s_for_each_point(events, orders, power):
    process = Process(f"u u~ > t t~ g {orders}")
    momenta, alpha_s = events("p p > t t~ g"), np.array([0.05, 0.1, 0.2])
    running = process.evaluator()(momenta.transpose(1, 2, 0), alpha_s)[0]
    fixed = [process.replace(alpha_s=a).matrix_element(momenta)[i] for i, a in enumerate(alpha_s)]
    assert_allclose(running, fixed, rtol=1e-12)
    assert process.channels[0].alpha_s_power == power


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Process(TTH, mtt=170), "did you mean 'mt'"),
        (lambda: Process(TTH, MT=170, mt=171), "MT and mt are the same parameter"),
        (lambda: Process(TTH).replace(aS=0.1, alpha_s=0.1), "same parameter"),
        (lambda: Process(TTH, mt=-1), "positive"),
        (lambda: Process(TTH, mt=np.nan), "finite"),
        (lambda: Process(TTH, mt="173"), "number"),
        (lambda: Process(TTH, mw=95), "below mz"),
        (lambda: Process(TTH, mz=10), "no W mass"),
        (lambda: Process(TTH, ymb=0), "no tree-level diagram"),
        (lambda: Process(TTH).matrix_element(np.ones((10, 4))), r"\(points, 10, 4\)"),
        (lambda: Process(TTH).matrix_element(np.ones((1, 10, 4)), (2, 2)), "no subprocess"),
        (lambda: Process("p p > j j").matrix_element(np.ones((1, 4, 4))), "several subprocesses"),
        (lambda: Process(TTH).evaluator()(np.ones((9, 4, 8))), r"\(10, 4, n\)"),
        (lambda: Process(TTH).matrix_element(np.ones((3, 10, 4))), "E, px, py, pz"),
        (lambda: Process(TTH).evaluator([2]), "0 to 1"),
        (lambda: PartonicDensity(Process(TTH), PDF(), 13000, "halfht"), "did you mean 'half_ht'"),
        (lambda: PartonicDensity(Process("e+ e- > z"), PDF(), 13000, 91), "not partons"),
        (lambda: PartonicDensity(Process("g b > z b"), PDF(), 13000, 91), "mb=0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("scale", [91.188, *SCALES])
def test_partonic_density_is_the_sum_over_flavours(events, scale):
    process, pdf, momenta = Process(TTH), PDF(), events("p p > t t~ h")
    lanes = momenta.transpose(1, 2, 0).copy()
    density = PartonicDensity(process, pdf, 13000, scale, lambda f: (f[0], f[3]) == (-11, 13))
    q = SCALES[scale](process, lanes) if scale in SCALES else scale
    x1, x2 = momenta[:, :2, 0].T / 6500
    pairs = [(21, 21)] + [(pdg, -pdg) for pdg in range(-4, 5) if pdg]
    expected = sum(
        pdf.xf(a, x1, q) * pdf.xf(b, x2, q) * process.matrix_element(momenta, (a, b))
        for a, b in pairs
    )
    running = (pdf.alpha_s(q) / 0.118) ** 2 if scale in SCALES else 1
    assert_allclose(density(lanes), running * expected / (x1 * x2), rtol=1e-10)
    assert not density(lanes * 1e4).any()


def test_scales_of_the_particles_before_their_decays(events):
    momenta = events("p p > t t~ h").transpose(1, 2, 0)
    hard = np.add.reduceat(momenta, [2, 5, 8])
    mt = np.sqrt(hard[:, 0] ** 2 - hard[:, 3] ** 2)
    assert_allclose(SCALES["half_hard_ht"](Process(TTH), momenta), mt.sum(axis=0) / 2)
    assert_allclose(SCALES["mean_hard_mt"](Process(TTH), momenta), np.cbrt(mt.prod(axis=0)))


@pytest.mark.parametrize("scale", [91.188, "half_ht"])
def test_single_precision_agrees_and_keeps_points_apart(scale):
    process = Process(TTH)
    momenta = generic_points(process, 43)
    momenta[:, :, 5] = np.nan
    exact, quick = (
        PartonicDensity(process, PDF(), 13000, scale, tolerance=x, signed=False) for x in (0, 1e-4)
    )
    assert_allclose(quick(momenta), exact(momenta), rtol=1e-4)
    assert np.sum(quick(momenta) != exact(momenta)) > 40
    for density in exact, quick:
        for part in slice(3, 4), slice(4, 7), slice(2, 21):
            assert np.array_equal(density(momenta[:, :, part].copy()), density(momenta)[part])


def test_single_precision_gives_way_where_it_would_fail():
    # |M|² lies below or above the range of singles.
    for ymt in 1e-25, 1e25:
        process = Process("g g > t t~ h", ymt=ymt)
        momenta = generic_points(process, 9)
        quick = process.evaluator(single_precision=True)
        assert np.array_equal(quick(momenta), process.evaluator()(momenta))
    # Diagrams that grow as E⁴/m⁴ cancel, which takes all the digits of a single.
    process = Process("w+ w- > w+ w-", mz=2.0, mw=1.5, mh=2.0, wz=0, ww=0, wh=0)
    assert quickest_evaluator(process, [0], 1e-4) is process.evaluator([0])
