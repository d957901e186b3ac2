"""Reweighted results against integrals that share no point with them."""

import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

from hepeff import mem
from hepeff.errors import InputError
from hepeff.mem import Grid, Hypothesis, Settings, Status, Variation, weigh, weigh_grid
from hepeff.mem.engine.batch import Batch
from hepeff.mem.engine.observation import Observations
from hepeff.mem.weights import prepare
from hepeff.ntuple import Source

BOTH = ["tth", "ttbb"]
NO_CUTS = mem.Selection(0, 9, 0, 9, 0, 9, 0)


@pytest.fixture(scope="module")
def reco(data_dir):
    source = Source(data_dir / "events/tth_reco.root")
    events = mem.read_events(source, BOTH, min_jets=4, min_btags=3)
    return events[ak.num(events.leptons) == 2][:8]


@pytest.fixture(scope="module")
def pairs(data_dir):
    return mem.read_events(Source(data_dir / "events/tt_dilep.lhe.gz"), "tt_dilep", smear=0.15)[:4]


def scaled(events, factor, selection=NO_CUTS):
    return mem.select_objects(events, selection, jet_scale=factor)


def precise(**options):
    return Settings("integrate", precision=0.01, **options)


def assert_agree(logp, error, direct, name):
    assert np.all(
        np.abs(logp - direct[f"{name}_logp"]) < 4 * np.hypot(error, direct[f"{name}_logp_err"])
    )


def test_a_variation_by_nothing_moves_nothing_and_leaves_the_nominal_alone(reco):
    events = scaled(reco, 1.0)
    found = weigh(events, BOTH, variations={"null": Variation(scaled(reco, 1.000001))})
    assert np.all(found["llr"] > -999)
    assert np.abs(found["null_llr"] - found["llr"]).max() < 1e-3
    assert np.abs(found["null_tth_logw"] - found["tth_logw"]).max() < 0.01
    for name, values in weigh(events, BOTH).items():
        np.testing.assert_array_equal(found[name], values, err_msg=name)


def test_the_shift_has_far_less_noise_than_the_weight(pairs):
    up = {"up": Variation(scaled(pairs, 1.015))}
    runs = [
        weigh(scaled(pairs, 1.0), "tt_dilep", Settings(seed=n), variations=up) for n in range(6)
    ]
    shifts = [run["up_tt_dilep_logp"] - run["tt_dilep_logp"] for run in runs]
    assert np.sqrt(np.var(shifts, axis=0, ddof=1).mean()) < 0.015


@pytest.mark.parametrize(
    ("recoil", "jets", "changes", "parameters"),
    [
        ("none", 1.05, {}, {}),
        ("met", 0.95, {"met_resolution": 20.0}, {}),
        ("none", 1.0, {"transfer": "gaussian:0.13", "scale": "ht"}, {}),
        ("met", 1.0, {"scale": 400.0}, {"wt": 1.7, "alpha_s": 0.12}),
        ("none", 1.0, {}, {"mt": 185.0}),
        ("none", 1.0, {}, {"mb": 20.0}),
    ],
)
def test_a_variation_is_the_integral_with_those_changes(pairs, recoil, jets, changes, parameters):
    events = scaled(pairs, jets)
    variation = Variation(events, parameters=parameters, **changes)
    found = weigh(
        scaled(pairs, 1.0), "tt_dilep", precise(recoil=recoil), variations={"v": variation}
    )
    hypothesis = Hypothesis.parse("tt_dilep", parameters)
    direct = weigh(events, hypothesis, precise(recoil=recoil, seed=1, **changes))
    assert_agree(found["v_tt_dilep_logp"], found["v_tt_dilep_logp_err"], direct, "tt_dilep")
    assert np.abs(found["v_tt_dilep_logp"] - found["tt_dilep_logp"]).max() > 0.08


def test_another_pdf_member_scales_the_weight_by_its_partons(pairs, tmp_path, monkeypatch):
    """Member 1 has 1.1 times the partons of member 0, so a weight grows by 1.21."""
    shipped = Path(mem.__file__).with_name("pdfsets") / Settings.pdf
    folder = tmp_path / "two"
    folder.mkdir()
    info = (shipped / f"{Settings.pdf}.info").read_text()
    (folder / "two.info").write_text(re.sub(r"NumMembers: *\d+", "NumMembers: 2", info))
    lines = (shipped / f"{Settings.pdf}_0000.dat").read_text().splitlines()
    (folder / "two_0000.dat").write_text("\n".join(lines) + "\n")
    for n in range(lines.index("---") + 4, len(lines)):
        if lines[n].strip() not in ("---", ""):
            lines[n] = " ".join(repr(1.1 * float(x)) for x in lines[n].split())
    (folder / "two_0001.dat").write_text("\n".join(lines) + "\n")
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(tmp_path))
    variations = {"v": Variation(pdf="two/1")}
    found = weigh(pairs, "tt_dilep", Settings(pdf="two/0"), variations=variations)
    for key in ("logp", "logw"):
        shift = found[f"v_tt_dilep_{key}"] - found[f"tt_dilep_{key}"]
        np.testing.assert_allclose(shift, np.log(1.21), atol=1e-9 if key == "logp" else 0.02)


def test_a_balanced_event_recoils_against_its_varied_spare_jet(pairs):
    gluon = ak.zip({"px": 40.0, "py": -30.0, "pz": 5.0, "E": 50.3, "btag": False})
    jets = ak.zip({key: pairs.jets[key] for key in ak.fields(gluon)})
    extra = ak.Array([[gluon.to_list()]] * len(pairs))
    events = ak.with_field(pairs, ak.concatenate([jets, extra], axis=1), "jets")
    variations = {
        "null": Variation(scaled(events, 1.000001)),
        "up": Variation(scaled(events, 1.01)),
    }
    found = weigh(scaled(events, 1.0), "tt_dilep", precise(), variations=variations)
    assert np.abs(found["null_tt_dilep_logp"] - found["tt_dilep_logp"]).max() < 1e-3
    direct = weigh(variations["up"].events, "tt_dilep", precise(seed=1))
    assert_agree(found["up_tt_dilep_logp"], found["up_tt_dilep_logp_err"], direct, "tt_dilep")


def test_jets_that_swap_or_cross_a_cut_and_other_tagging_rates(reco):
    event, rates = reco[ak.num(reco.jets) == 5][:1], {"tag_efficiency": 0.6, "mistag_rate": 0.05}
    pt = event.jets.pt[0].to_numpy()
    cuts = mem.Selection(jet_pt_min=0.99 * pt[-1])
    closest = np.argmax(pt[1:] / pt[:-1])
    swap = np.ones(5)
    swap[closest + 1] = 1.001 * pt[closest] / pt[closest + 1]
    variations = {
        "swap": Variation(scaled(event, ak.Array([swap]), cuts), **rates),
        "cross": Variation(scaled(event, 0.98, cuts), **rates),
    }
    assert ak.num(variations["cross"].events.jets).tolist() == [4]
    found = weigh(scaled(event, 1.0, cuts), "tth", Settings("integrate"), variations=variations)
    for name, variation in variations.items():
        direct = weigh(variation.events, "tth", Settings("integrate", seed=1, **rates))
        assert_agree(found[f"{name}_tth_logp"], found[f"{name}_tth_logp_err"], direct, "tth")


@pytest.mark.parametrize("method", ["maximise", "integrate"])
def test_a_detailed_variation_has_the_fit_of_the_varied_event(pairs, method):
    events, settings = scaled(pairs, 1.03), Settings(method, precision=0.02)
    variations = {"up": Variation(events, detailed=True)}
    found = weigh(scaled(pairs, 1.0), "tt_dilep", settings, variations=variations)
    direct = weigh(events, "tt_dilep", settings)
    assert {f"up_{name}" for name in direct} <= found.keys()
    limits = {"logw": 0.03, "b1_jet": 0, "assignment_prob": 0.06, "fit_b1_E": 3.0}
    for name in limits.keys() & {name.removeprefix("tt_dilep_") for name in direct}:
        values = found[f"up_tt_dilep_{name}"], direct[f"tt_dilep_{name}"]
        np.testing.assert_allclose(*values, atol=limits[name], err_msg=name)


def test_each_variation_has_its_own_selection(pairs):
    first = np.arange(len(pairs)) == 0
    found = weigh(pairs, "tt_dilep", variations={"v": Variation(selected=~first)}, selected=first)
    assert (found["tt_dilep_status"] == Status.NOT_SELECTED).tolist() == (~first).tolist()
    assert (found["v_tt_dilep_status"] == Status.GOOD).tolist() == (~first).tolist()
    with pytest.raises(InputError, match="row for row"):
        weigh(pairs, "tt_dilep", variations={"v": Variation(pairs[:1])})


def test_a_grid_is_smooth_and_each_value_is_right(pairs):
    masses = np.arange(170, 176.1, 0.25)
    found = weigh_grid(pairs, "tt_dilep", Grid("mt", masses), Settings("integrate"))
    logp, error = found["tt_dilep_grid_logp"], found["tt_dilep_grid_logp_err"]
    # Separate integrals would have second differences of √6 × 3%.
    assert np.std(np.diff(logp, 2)) < 0.015
    assert error.max() < 0.03
    for n in (0, 9, -1):
        direct = weigh(pairs, Hypothesis.parse("tt_dilep", mt=masses[n]), precise(seed=1))
        assert_agree(logp[:, n], error[:, n], direct, "tt_dilep")


def test_the_jet_scale_of_a_grid_is_undone_by_scaling_the_jets(pairs):
    settings = precise(transfer="normalised-gaussian:0.15")
    found = weigh_grid(scaled(pairs, 1.04), "tt_dilep", Grid("jet_scale", [1, 1.04]), settings)
    logp = found["tt_dilep_grid_logp"][:, 1] + 2 * np.log(1.04)
    direct = weigh(scaled(pairs, 1.0), "tt_dilep", settings)
    assert_agree(logp, found["tt_dilep_grid_logp_err"][:, 1], direct, "tt_dilep")


def test_the_weight_is_the_same_without_the_fit(pairs):
    alone = weigh(pairs, "tt_dilep", Settings(fit=False))
    assert list(alone) == ["tt_dilep_logp", "tt_dilep_logp_err", "tt_dilep_status"]
    np.testing.assert_array_equal(alone["tt_dilep_logp"], weigh(pairs, "tt_dilep")["tt_dilep_logp"])


def test_events_with_nothing_to_integrate_get_what_the_integrator_gives():
    rng, rows = np.random.default_rng(0), []
    for codes in ([11, -11, 13, -13], [13, -13, 13, -13, 5], [11, -11, 11, -11, 11, 21], [11], []):
        p = rng.normal(size=(len(codes), 3)) * 25
        momenta = [dict(zip(("px", "py", "pz"), x, strict=True), E=np.linalg.norm(x)) for x in p]
        rows.append([x | {"pdgId": code} for x, code in zip(momenta, codes, strict=True)])
    events = mem.generator_events(ak.Array(rows), units="GeV")
    hypothesis, settings = Hypothesis.parse("zz=p p > z z, z > l+ l-, z > l+ l-"), Settings()
    found = weigh(events, hypothesis, settings)
    assert found["zz_status"].tolist() == [0, 0, 0, Status.WRONG_LEPTONS, Status.WRONG_LEPTONS]
    weigher = prepare(hypothesis, Settings(precision=1 / 256))["zz"]
    rows, transfer = np.arange(3), mem.load_transfer("gaussian:0.15")
    detector = weigher.settings.detector(transfer, reconstructed=False)
    with np.errstate(all="ignore"):
        batch = Batch.of(Observations(events), rows, detector, [], rows.astype(np.uint64))
        sampled = weigher(batch, rows).columns
    np.testing.assert_allclose(found["zz_logw"][:3], sampled["logw"], atol=1e-9)
    # Four times the error that the integrator was asked for.
    np.testing.assert_allclose(found["zz_logp"][:3], sampled["logp"], atol=1 / 64)
    for i in rows:
        assert found["zz_logp"][i] == weigh(events[i : i + 1], hypothesis)["zz_logp"][0]
