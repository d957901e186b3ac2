import json
import math
from pathlib import Path

import numpy as np
import pytest

from hepeff.errors import InputError
from hepeff.mem.beams import Beams
from hepeff.mem.cross_section import Cuts, cross_section_scan, visible_cross_section
from hepeff.mem.cross_section.generator import Node, dimensions, generate, nest
from hepeff.mem.pdf import PDF
from hepeff.mem.process import Process
from hepeff.mem.transfer.gaussians import NormalisedGaussian

MADEVENT = json.loads(
    (Path(__file__).parents[2] / "data/amplitudes/cross_sections.json").read_text()
)
TT = "p p > t t~, (t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~)"
ZH = "p p > z h, z > mu+ mu-, h > b b~"


@pytest.mark.parametrize("record", MADEVENT, ids=lambda record: record["process"])
def test_against_madevent(record):
    cuts = Cuts(rapidity=True, lepton_mass_min=record["lepton_mass_min"])
    process = Process(record["process"], alpha_s=0.130)
    ours = visible_cross_section(process, cuts, scale=record["scale"], precision=0.006)
    # MadEvent runs αs on its own, and differs from the set's table by up to 0.7% at these scales.
    running = 0.007 * process.channels[0].alpha_s_power * isinstance(record["scale"], str)
    allowed = 3 * math.hypot(ours.error, record["error"]) + running * record["pb"]
    assert ours.value == pytest.approx(record["pb"], abs=allowed)


@pytest.mark.parametrize("groups", [[], [(0, 1)], [(0, 1, 2)], [(0, 1), (2, 3)], [(0, 1, 2, 3)]])
def test_volume_of_massless_phase_space(groups):
    # The four-body volume is ŝ² / (24576 π⁵). The test function depends on x1 and x2 alone.
    roots = nest([Node((i,)) for i in range(4)] + [Node(legs) for legs in groups])
    cube = np.random.default_rng(1).random((dimensions(roots, Beams()), 400_000))
    with np.errstate(all="ignore"):
        momenta, weight = generate(roots, cube, Beams(energies=(100, 400)))
    momenta, weight = momenta[:, :, weight > 0], weight[weight > 0]
    assert np.abs(momenta[:2].sum(axis=0) - momenta[2:].sum(axis=0)).max() < 1e-8
    values = weight * 2 / (4 * momenta[0, 0] * momenta[1, 0]) * 24576 * math.pi**5
    total, error = values.sum() / cube.shape[1], np.linalg.norm(values) / cube.shape[1]
    assert total == pytest.approx(1, abs=4 * error)
    assert error < 0.03


def test_one_particle_against_the_parton_luminosity():
    process, pdf = Process("u d~ > w+"), PDF()
    mass = process.parameters["mw"]
    (m2,) = process.matrix_element(
        np.array([[[1, 0, 0, 1], [1, 0, 0, -1], [2, 0, 0, 0]]]) * mass / 2
    )
    y = np.linspace(-1, 1, 2001) * math.log(13000 / mass)
    x1, x2 = mass / 13000 * np.exp([y, -y])
    luminosity = np.trapezoid(pdf.xf(2, x1, 91.188) * pdf.xf(-1, x2, 91.188), y)
    ours = visible_cross_section(process)
    expected = 0.3893793721e9 * math.pi * m2 * luminosity / mass**4
    assert ours.value == pytest.approx(expected, abs=4 * ours.error)


def test_an_unnamed_narrow_resonance_is_found():
    named = visible_cross_section(Process(ZH), Cuts(widths=math.inf), precision=0.005)
    unnamed = visible_cross_section(
        Process("p p > h > mu+ mu- b b~"), Cuts(lepton_mass_min=5), precision=0.005
    )
    assert unnamed.value == pytest.approx(named.value, rel=0.025)


def test_errors_are_honest():
    results = [visible_cross_section(Process(ZH), precision=0.1, seed=seed) for seed in range(20)]
    values, errors = np.array([(each.value, each.error) for each in results]).T
    assert 0.6 < np.std(values, ddof=1) / errors.mean() < 1.4


def test_a_scan_is_smoother_than_its_errors():
    masses = np.linspace(171, 175, 5)
    scan = cross_section_scan(
        Process(TT), "mt", masses, transfer=NormalisedGaussian(), precision=0.01
    )
    log = np.log(scan.cross_sections)
    scatter = np.std(log - np.polyval(np.polyfit(masses - 173, log, 2), masses - 173))
    assert scatter < 0.1 * scan.errors[2] / scan.cross_sections[2]
    assert np.all(scan.shape_errors < 0.3 * scan.errors)
    assert np.all(np.diff(log) > 0)  # At a fixed total width the decays outgrow the production.


def test_cuts_act_on_smeared_jets():
    class Halving(NormalisedGaussian):
        def rvs(self, e_true, eta, is_b, rng):
            return e_true / 2

    process = Process("p p > w+ j, w+ > e+ ve")
    halved = visible_cross_section(process, Cuts(jet_pt_min=20), transfer=Halving())
    harder = visible_cross_section(process, Cuts(jet_pt_min=40), seed=1)
    assert halved.value == pytest.approx(
        harder.value, abs=4 * math.hypot(halved.error, harder.error)
    )


def test_flavour_filter():
    process = Process("p p > z, z > l+ l-")
    muons = visible_cross_section(process, flavour_filter=lambda final: 13 in final)
    assert visible_cross_section(process).value == pytest.approx(2 * muons.value)


def test_nothing_passes():
    assert visible_cross_section(Process(ZH), Cuts(jet_pt_min=7000)).value == 0


@pytest.mark.parametrize(
    ("string", "cuts", "cure"),
    [
        ("p p > z j", Cuts(jet_pt_min=0), "jet_pt_min"),
        ("p p > z j j", Cuts(jet_separation=0), "jet_separation"),
        ("p p > e+ e- j", Cuts(), "lepton_mass_min"),
    ],
)
def test_infinite_cross_sections_are_refused(string, cuts, cure):
    with pytest.raises(InputError, match=cure):
        visible_cross_section(Process(string), cuts)
