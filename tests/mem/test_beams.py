import gzip
import math
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hepeff import commands
from hepeff.errors import InputError
from hepeff.mem import (
    PDF,
    Beams,
    Cuts,
    Hypothesis,
    Process,
    Selection,
    Settings,
    Status,
    read_events,
    reconstructed_events,
    select_objects,
    visible_cross_section,
    weigh,
)
from hepeff.mem.beams import beams_of
from hepeff.ntuple import Source

PICOBARN = 0.3893793721e9
OPEN = {"lepton_eta_max": math.inf, "jet_eta_max": math.inf, "jet_pt_min": 0, "lepton_pt_min": 0}


def agrees(ours, expected):
    return ours.value == pytest.approx(expected, abs=4 * ours.error)


@pytest.mark.parametrize("energies", [(50, 50), (20, 125)])
def test_muon_pairs_from_a_photon(energies):
    process = Process("e+ e- > mu+ mu- / z")
    ours = visible_cross_section(process, Cuts(**OPEN), beams=("e+", "e-"), beam_energies=energies)
    assert agrees(ours, PICOBARN * 4 * math.pi / (3 * 100**2 * process.parameters["aewm1"] ** 2))


@pytest.mark.parametrize("order", [1, -1])
def test_deep_inelastic_scattering(order):
    # d²σ / dx dy = 2π α² s [1 + (1 - y)²] e_q² x f / Q⁴, and the lepton has pT² = Q² (1 - y).
    process = Process(" ".join(["e-", "u"][::order]) + " > e- u / z")
    cuts = Cuts(**OPEN | {"lepton_pt_min": 30, "jet_pt_min": 30, "overlap": 0})
    beams = {"beams": ("e-", "p")[::order], "beam_energies": (27.5, 920)[::order]}
    s, nodes = 4 * 27.5 * 920, (np.arange(1000) + 0.5) / 1000
    x = (3600 / s) ** nodes[:, None]
    span = np.sqrt(1 - 3600 / (x * s))
    y = 0.5 + span * (nodes - 0.5)
    inner = np.mean(span * s * (1 + (1 - y) ** 2) / (x * y * s) ** 2, axis=1)
    total = np.mean(inner * x[:, 0] * PDF().xf(2, x[:, 0], 91.188)) * math.log(s / 3600)
    expected = PICOBARN * 2 * math.pi * 4 / 9 * total / process.parameters["aewm1"] ** 2
    assert agrees(visible_cross_section(process, cuts, **beams), expected)


def test_an_antiproton_holds_antiquarks():
    process, pdf = Process("u d~ > w+"), PDF()
    mass = process.parameters["mw"]
    (m2,) = process.matrix_element(
        mass / 2 * np.array([[[1, 0, 0, 1], [1, 0, 0, -1], [2, 0, 0, 0]]])
    )
    y = np.linspace(-1, 1, 2001) * math.log(1960 / mass)
    x1, x2 = mass / 1960 * np.exp([y, -y])
    luminosity = np.trapezoid(pdf.xf(2, x1, 91.188) * pdf.xf(1, x2, 91.188), y)
    ours = visible_cross_section(process, beams=("p", "p~"), beam_energies=(490, 1960))
    assert agrees(ours, PICOBARN * math.pi * m2 * luminosity / mass**4)


def test_the_collision_energy_follows_the_beams():
    hera = Settings(beams="e+,p", beam_energies=(27.5, 920))
    assert hera.collider == Beams((-11, 2212), (27.5, 920))
    assert hera.sqrt_s == pytest.approx(318.12, abs=0.01)
    assert replace(hera, beam_energies=(50, 50)).sqrt_s == 100
    assert replace(Settings(), sqrt_s=8000).collider == Beams(("p", "p"), (4000, 4000))
    stored = {name: hera.record()[name] for name in ("beams", "beam_energies", "sqrt_s")}
    assert Settings(**stored) == hera


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Settings(beams=("p", "pbar")), "may be p, p~"),
        (lambda: Settings(beams="p"), "two values"),
        (lambda: Settings(beam_energies=(0, 920)), "positive"),
        (lambda: Settings(beam_energies=(27.5, 920), sqrt_s=13000), "only one"),
        (lambda: visible_cross_section(Process("e+ e- > z h"), beams="e-,e+"), "'e- e\\+ >'"),
        (lambda: visible_cross_section(Process("e+ e- > z"), beams="e+,e-"), "needs a decay"),
        (
            lambda: visible_cross_section(Process("e+ e- > e+ e-"), Cuts(**OPEN), beams="e+,e-"),
            "lepton_pt_min",
        ),
    ],
)
def test_what_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_events_are_weighed_with_the_beams_of_their_file(data_dir, tmp_path):
    name = "zh=p p > z h, z > mu+ mu-, h > b b~"
    text = gzip.decompress((data_dir / "events/zh.lhe.gz").read_bytes())
    (tmp_path / "a.lhe").write_bytes(text.replace(b"6.500000e+03 6.500000e+03", b"4000 9000"))
    events = read_events(Source(tmp_path / "a.lhe"), name)[:3]
    assert beams_of(select_objects(events, Selection())) == Beams(energies=(4000, 9000))
    with pytest.raises(InputError, match=r"p at 4000 GeV on p at 9000 GeV.*--sqrt-s"):
        weigh(events, name, Settings(sqrt_s=13000))

    # The same collisions, seen from the frame in which the two beams have equal energies.
    def boosted(objects):
        return objects.boostZ(beta=-math.tanh(0.5 * math.log(4000 / 9000)))

    equal = ak.without_field(events, "entry")
    for kind in ("jets", "leptons"):
        equal = ak.with_field(equal, boosted(events[kind]), kind)
    # A relative resolution commutes with the boost, and so does dE dθ of a light particle.
    settings = Settings("integrate", precision=0.003, transfer="normalised-gaussian:0.15")
    own = weigh(events, name, settings)["zh_logp"]
    other = weigh(equal, name, replace(settings, sqrt_s=12000))["zh_logp"]
    assert_allclose(own, other, atol=0.02)


def test_the_command_takes_a_lepton_collider_but_no_energy_in_tev():
    asked = {"hypothesis": "z=e+ e- > z, z > mu+ mu-", "beams": "e+,e-", "sqrt_s": 91.188}
    (found,) = commands.mem_cross_section(**asked, lepton_pt_min=0, lepton_eta_max=20)
    # On the peak σ = 12π B(ee) B(μμ) / m², with Γ(ee) = G m³ (v² + a²) / (6 √2 π).
    p = Process("e+ e- > z").parameters
    couplings = 0.25 + (1.5 - 2 * (p["mw"] / p["mz"]) ** 2) ** 2
    branching = p["gf"] * p["mz"] ** 3 * couplings / (6 * math.sqrt(2) * math.pi * p["wz"])
    expected = PICOBARN * 12 * math.pi * branching**2 / p["mz"] ** 2
    assert found["cross_section_pb"] == pytest.approx(expected, abs=4 * found["error_pb"])
    for energy in {"sqrt_s": 13}, {"beam_energies": "6.5,6.5"}:
        with pytest.raises(InputError, match="in GeV"):
            commands.mem_cross_section(hypothesis="tth", **energy)


def at_250_gev(string, jets, seed=0):
    """The branches of one event whose jets have these pT, η, φ and tag."""
    names = "pt", "eta", "phi", "btag"
    listed = [dict(zip(names, jet, strict=True), mass=0.0) for jet in jets]
    met = ak.Array([{"pt": 0.0, "phi": 0.0}])
    event = reconstructed_events(jets=ak.Array([listed]), met=met, units="GeV")
    settings = Settings(beams=("e-", "e+"), sqrt_s=250, seed=seed)
    return {k: v[0] for k, v in weigh(event, Hypothesis.parse(f"x={string}"), settings).items()}


TWO_JETS = [(90.0, 0.3, 0.0, True), (60.0, -0.6, 2.4, False)]


@pytest.mark.parametrize(("final", "jets"), [("j j", 1), ("b b~", 1), ("j j j", 2)])
def test_no_jet_of_an_annihilation_is_lost_where_that_would_diverge(final, jets):
    assert at_250_gev(f"e- e+ > {final}", TWO_JETS[:jets])["x_status"] == Status.TOO_FEW_JETS


def test_a_lost_jet_is_found_at_the_beams_energy_far_from_the_z_pole():
    runs = [at_250_gev("e- e+ > b b~ g", TWO_JETS, seed) for seed in range(6)]
    assert {run["x_status"] for run in runs} == {Status.GOOD}
    # Three and a half errors of a difference, at the default precision of 12%.
    assert np.ptp([run["x_logp"] for run in runs]) < 3.5 * math.sqrt(2) * 0.12
    for run in runs:
        energy = sum(value for name, value in run.items() if name.endswith("_E"))
        assert energy == pytest.approx(250, rel=0.1)
