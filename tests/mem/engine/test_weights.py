import json

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff.errors import InputError
from hepeff.mem import (
    BUILT_IN,
    MISSING,
    OPTIMIZERS,
    PDF,
    FunctionProcess,
    Hypothesis,
    Settings,
    Status,
    Variation,
    describe,
    generator_events,
    read_events,
    reconstructed_events,
    select_objects,
    weigh,
)
from hepeff.mem.engine import cases, integral, survey
from hepeff.mem.transfer.gaussians import NormalisedGaussian
from hepeff.ntuple import Source

BOTH = ["tth", "ttbb"]
INTEGRATE = Settings(method="integrate")
TOPS = "(t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~)"


@pytest.fixture(scope="module")
def reference(data_dir):
    return json.loads((data_dir / "madweight" / "weights.json").read_text())


def particles(row):
    pairs = zip(row["pdg"], row["momenta"], strict=True)
    return [dict(zip(("E", "px", "py", "pz"), p, strict=True), pdgId=pdg) for pdg, p in pairs]


def events_of(*lists):
    return generator_events(ak.Array(list(lists)), units="GeV")


@pytest.fixture(scope="module")
def four_b(reference):
    return [particles(row) for row in reference if "tth" in row["weights"]]


@pytest.mark.parametrize("name", ["tt_dilep", "tth", "ttbb"])
def test_integrals_agree_with_madweight(reference, name):
    rows = [row for row in reference if name in row["weights"]]
    result = weigh(events_of(*map(particles, rows)), name, Settings("integrate", precision=0.008))
    expected = [row["weights"][name]["weight"] for row in rows]
    np.testing.assert_allclose(np.exp(result[f"{name}_logp"]), expected, rtol=0.05)


def test_one_and_no_neutrino_agree_with_a_plain_integral_and_with_madweight(data_dir):
    rows = json.loads((data_dir / "madweight" / "other_processes.json").read_text())
    options, agreeing = Settings("integrate", precision=0.008, recoil="none", fit=False), set()
    for row in rows:
        found = np.exp(
            weigh(events_of(particles(row)), f"x={row['process']}", options)["x_logp"][0]
        )
        error = np.hypot(row["plain_error"], 0.008 * found)
        assert found == pytest.approx(row["plain_weight"], abs=4 * error)
        # MadWeight itself is off in some events: see the folder's README.
        if row["weight"] == pytest.approx(row["plain_weight"], rel=0.035, abs=0):
            assert found == pytest.approx(row["weight"], rel=0.05, abs=0)
            agreeing.add(sum(abs(pdg) > 5 for pdg in row["pdg"]))
    assert agreeing == {0, 1}


def test_maximise_estimates_the_integral(reference, four_b):
    result, *others = (weigh(events_of(*four_b), BOTH, Settings(seed=seed)) for seed in range(8))
    for name in BOTH:
        expected = [row["weights"][name]["weight"] for row in reference if "tth" in row["weights"]]
        mean = np.mean([np.exp(each[f"{name}_logp"]) for each in (result, *others)], axis=0)
        # Three errors of a mean of eight at 12%, and MadWeight's own 5%.
        np.testing.assert_allclose(mean, expected, rtol=0.18)
    np.testing.assert_array_equal(result["llr"], result["tth_logp"] - result["ttbb_logp"])
    np.testing.assert_array_equal(result["chi"], result["tth_logw"] / result["ttbb_logw"])


def test_quoted_error_is_the_spread_over_seeds(four_b):
    runs = [weigh(events_of(*four_b), "tth", Settings("integrate", seed=n)) for n in range(12)]
    values, errors = (np.array([run[key] for run in runs]) for key in ("tth_logp", "tth_logp_err"))
    assert 0.6 < np.std((values - values.mean(axis=0)) / errors, ddof=len(four_b)) < 1.3


def log_transfer(events, result):
    """The paper's Eq. 3 at the fitted b quarks of the first event."""
    measured = np.array([events.jets.E[0, result[f"b{n}_jet"]] for n in range(1, 5)])
    pulls = ([result[f"fit_b{n}_E"] for n in range(1, 5)] - measured) / (0.15 * measured)
    return (-(pulls**2) / 2 - np.log(np.sqrt(2 * np.pi) * 0.15 * measured)).sum()


def test_the_maximum_is_the_papers_objective_at_the_fitted_point(four_b):
    events, hypothesis = events_of(four_b[0]), Hypothesis.parse("tth")
    result = {key[4:]: value[0] for key, value in weigh(events, hypothesis).items()}
    legs = ["l1", "nu1", "b1", "l2", "nu2", "b2", "b3", "b4"]
    p = np.array([[result[f"fit_{leg}_{k}"] for k in ("E", "px", "py", "pz")] for leg in legs])
    energy, px, py, pz = p.sum(axis=0)
    np.testing.assert_allclose([px, py], 0, atol=1e-9)
    plus, minus = (energy + pz) / 2, (energy - pz) / 2
    point = np.array([[[plus, 0, 0, plus], [minus, 0, 0, -minus], *p]])
    pdf, density = PDF("NNPDF23_lo_as_0130_qed"), 0.0
    for a, b in [(21, 21), *((q, -q) for q in (1, 2, 3, 4, -1, -2, -3, -4))]:
        partons = pdf.xf(a, plus / 6500, 91.188) * pdf.xf(b, minus / 6500, 91.188)
        squared = hypothesis.processes[0].matrix_element(point, initial=(a, b))[0]
        density += partons * squared / (plus * minus / 6500**2)
    assert result["log_me"] == pytest.approx(np.log(density), abs=1e-6)
    assert result["logw"] == pytest.approx(np.log(density) + log_transfer(events, result), abs=1e-6)
    assert result["h1_mass"] == pytest.approx(125, abs=0.01)
    assert result["t1_mass"] == pytest.approx(173, abs=1)


def test_the_default_maximum_is_as_high_as_a_long_global_search(four_b):
    events = events_of(*four_b[:3])
    long = weigh(events, "tth", Settings(optimizer="GN_CRS2_LM", budget=6000, tolerance=0))
    difference = weigh(events, "tth")["tth_logw"] - long["tth_logw"]
    assert difference.min() > -0.05
    assert np.median(difference) < 0.2


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_algorithm_ends_with_a_weight_or_a_status(four_b, optimizer):
    # The second event has no solution in most of the cube.
    distorted = [p | {k: 3 * p[k] for k in ("E", "px", "py", "pz")} for p in four_b[1]]
    events = events_of(four_b[0], distorted)
    result = weigh(events, "tth", Settings(optimizer=optimizer, budget=120))
    assert result["tth_status"][0] == Status.GOOD
    assert result["tth_status"][1] in (Status.GOOD, Status.NO_SOLUTION)
    assert all(np.isfinite(column).all() for column in result.values())
    # So short a search may miss the summit, but must keep its best point and report its height.
    start, summit = (
        weigh(events[:1], "tth", options)["tth_logw"][0]
        for options in (Settings(optimizer=optimizer, budget=1), Settings())
    )
    assert start <= result["tth_logw"][0] < summit + 0.05
    # A global algorithm may spend all of this budget on its first population.
    assert start < result["tth_logw"][0] or optimizer.startswith("G")
    first = {key[4:]: value[0] for key, value in result.items()}
    assert first["logw"] == pytest.approx(first["log_me"] + log_transfer(events, first), abs=1e-6)


@pytest.mark.parametrize("options", [Settings(), INTEGRATE, Settings(recoil="met")])
def test_a_row_depends_on_its_own_event_alone(four_b, options):
    broken = [four_b[2][0] | {"px": np.nan}, *four_b[2][1:]]
    together = weigh(events_of(four_b[0], broken, four_b[1]), BOTH, options)
    apart = weigh(events_of(four_b[1][::-1], four_b[0]), BOTH, options)
    for name, column in together.items():
        np.testing.assert_array_equal(column[[2, 0]], apart[name], err_msg=name)
    assert together["tth_status"][1] == Status.BAD_INPUT
    assert together["llr"][1] == together["tth_logp"][1] == MISSING


def test_a_row_is_the_same_in_any_batch(data_dir, monkeypatch):
    source = Source(data_dir / "events/ttbb_reco.root")
    events = read_events(source, BOTH, min_jets=3, min_btags=2)[:24]
    scaled = {"up": Variation(select_objects(events, jet_scale=1.03), detailed=True)}
    together = weigh(select_objects(events), BOTH, variations=scaled)
    assert (together["up_llr"] > MISSING).sum() > 4
    monkeypatch.setattr(cases, "_MOST_EVENTS", 3)
    monkeypatch.setattr(survey, "_CHUNK", 100)
    for name, column in weigh(select_objects(events), BOTH, variations=scaled).items():
        np.testing.assert_array_equal(column, together[name], err_msg=name)


def test_statuses(four_b):
    leptons = [p for p in four_b[0] if abs(p["pdgId"]) > 5]
    jets = [p for p in four_b[0] if abs(p["pdgId"]) == 5]
    same_sign = [p | {"pdgId": abs(p["pdgId"])} for p in leptons]
    fifth = {"pdgId": 5, "E": 50.0, "px": 30.0, "py": 0.0, "pz": 39.0}
    soft_lepton = {"pdgId": -13, "E": 5.0, "px": 3.0, "py": 0.0, "pz": 4.0}
    listed = [
        (leptons + jets, Status.GOOD),
        ([*leptons, *jets, soft_lepton], Status.GOOD),
        (leptons + jets[:3], Status.GOOD),
        ([*leptons, *jets, fifth], Status.GOOD),
        (leptons + jets[:2], Status.GOOD),
        (leptons + jets[:1], Status.TOO_FEW_JETS),
        (same_sign + jets, Status.WRONG_LEPTONS),
        ([], Status.WRONG_LEPTONS),
    ]
    result = weigh(events_of(*(event for event, _ in listed)), "tth")
    assert result["tth_status"].tolist() == [status for _, status in listed]
    assert result["tth_logw"][1] == pytest.approx(result["tth_logw"][0], abs=0.05)
    assert sorted(result[f"tth_b{n}_jet"][2] for n in range(1, 5)) == [-1, 0, 1, 2]


def test_a_sharp_recoil_tends_to_none(reference):
    events = events_of(*map(particles, reference[:4]))
    options = {"method": "integrate", "precision": 0.01}
    balanced = weigh(events, "tt_dilep", Settings(**options))
    sharp = weigh(events, "tt_dilep", Settings(recoil="met", met_resolution=0.1, **options))
    np.testing.assert_allclose(sharp["tt_dilep_logp"], balanced["tt_dilep_logp"], atol=0.06)


def test_without_recoil_an_extra_jet_is_boosted_away(reference):
    gluon = {"pdgId": 21, "E": 50.0, "px": 30.0, "py": -40.0, "pz": 0.0}
    result = weigh(events_of([*particles(reference[0]), gluon]), "tt_dilep")
    legs = ["l1", "nu1", "b1", "l2", "nu2", "b2"]
    total = [sum(result[f"tt_dilep_fit_{leg}_{k}"][0] for leg in legs) for k in ("px", "py")]
    assert total == pytest.approx([-30, 40])


def test_explicit_flavours_must_match_and_built_ins_take_any(four_b):
    swapped = [p | {"pdgId": {-11: -13, 13: 11}.get(p["pdgId"], p["pdgId"])} for p in four_b[0]]
    result = weigh(events_of(four_b[0], swapped), ["tth", f"x=p p > t t~ h, {TOPS}, h > b b~"])
    assert result["x_status"].tolist() == [Status.GOOD, Status.WRONG_LEPTONS]
    np.testing.assert_allclose(result["tth_logp"], result["x_logp"][0], atol=1e-6)


def test_jets_far_from_a_narrow_resonance_still_get_a_weight():
    event = [
        {"pdgId": -11, "E": 50.0, "px": 30.0, "py": 40.0, "pz": 0.0},
        {"pdgId": 5, "E": 50.3, "px": -50.0, "py": 0.0, "pz": 0.0},
        {"pdgId": 5, "E": 41.5, "px": -40.0, "py": 10.0, "pz": 0.0},
    ]
    result = weigh(events_of(event), ["wh", "wbb"])
    assert result["wh_status"][0] == Status.GOOD
    assert result["wh_h1_mass"][0] < 30
    assert -40 < result["llr"][0] < -10


def test_reconstructed_events_get_their_own_defaults(four_b):
    seen = events_of(four_b[0])
    muons = ak.with_field(seen.leptons, -np.sign(seen.leptons.pdgId), "charge")
    events = reconstructed_events(jets=seen.jets, muons=muons, met=seen.met)
    explicit = weigh(events, "tth", Settings(transfer="delphes-cms", recoil="met"))
    assert weigh(events, "tth")["tth_logp"] == explicit["tth_logp"]


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from(sorted(BUILT_IN)), st.sampled_from([None, "met"]))
def test_any_event_gives_finite_numbers(seed, name, recoil):
    rng = np.random.default_rng(seed)
    codes = [-11, 13, -13, 11][: rng.integers(1, 5)] + rng.choice(
        [5, 5, 1], rng.integers(8)
    ).tolist()
    p = rng.normal(size=(len(codes), 3)) * 10 ** rng.uniform(0.5, 2.7, (len(codes), 1))
    p[:, 2] *= rng.integers(2)
    row = {"pdg": codes, "momenta": np.column_stack([np.linalg.norm(p, axis=1), p]).tolist()}
    result = weigh(events_of(particles(row)), name, Settings(recoil=recoil))
    assert all(np.isfinite(column).all() for column in result.values())
    assert result[f"{name}_status"][0] != Status.NOT_A_NUMBER
    assert (result[f"{name}_logp"][0] > MISSING) == (
        result[f"{name}_status"][0] in (Status.GOOD, Status.IMPRECISE)
    )


@pytest.mark.parametrize("hypotheses", [["tt_dilep", "tth"], ["tth", "tt_dilep"]])
def test_one_weight_of_two_gives_no_llr(reference, hypotheses):
    one_jet = [p for p in particles(reference[0]) if p["pdgId"] != 5]
    result = weigh(events_of(one_jet), hypotheses)
    assert (result["tt_dilep_status"][0], result["tth_status"][0]) == (0, Status.TOO_FEW_JETS)
    assert (result["llr"][0], result["chi"][0]) == (-999, 999)


def test_a_plain_top_pair_gets_no_weight_that_lacks_its_main_part(reference):
    """Under ttbb it has lost both b quarks of the production, which is not integrated."""
    result = weigh(events_of(particles(reference[0])), ["tth", "ttbb"])
    assert (result["tth_status"][0], result["ttbb_status"][0]) == (0, Status.TOO_FEW_JETS)
    assert result["llr"][0] == -999


@pytest.mark.parametrize("optimizer", [None, "GN_DIRECT_L"])
def test_a_precision_holds_for_every_method(reference, optimizer):
    rows = reference[:2]
    options = Settings(optimizer=optimizer, precision=0.008)
    result = weigh(events_of(*map(particles, rows)), "tt_dilep", options)
    assert np.all((result["tt_dilep_logp_err"] > 0) & (result["tt_dilep_logp_err"] < 0.008))
    expected = [row["weights"]["tt_dilep"]["weight"] for row in rows]
    np.testing.assert_allclose(np.exp(result["tt_dilep_logp"]), expected, rtol=0.05)


def test_budget_and_tolerance_limit_the_default_maximisers_last_step(four_b):
    short, long = (
        weigh(events_of(*four_b), "tth", Settings(budget=budget, tolerance=0))["tth_logw"]
        for budget in (1, 100)
    )
    assert np.all(long >= short)
    assert np.any(long > short)


@pytest.mark.parametrize("options", [Settings(), INTEGRATE, Settings(optimizer="LN_SBPLX")])
@pytest.mark.parametrize(
    ("value", "status"),
    [(0.0, Status.NO_SOLUTION), *((x, Status.NOT_A_NUMBER) for x in (np.nan, np.inf, -1.0))],
)
def test_a_plug_ins_failure_is_not_taken_for_no_solution(options, value, status):
    def square(momenta, initial, final, parameters):
        return value if 11 in final else 1.0

    momenta = [[50.0, 30, 40, 0], [50.0, -40, 30, 0], [130.0, 50, -120, 0]]
    rows = [particles({"pdg": [-pdg, pdg, 21], "momenta": momenta}) for pdg in (13, 11)]
    hypothesis = Hypothesis("x", FunctionProcess(square, "u u~ > l+ l- g"))
    result = weigh(events_of(*rows), hypothesis, options)
    assert result["x_status"].tolist() == [Status.GOOD, status]


def test_a_transfer_functions_nan_has_the_same_status(four_b):
    class Broken(NormalisedGaussian):
        def logpdf(self, e_obs, e_true, eta, is_b):
            return np.where(e_true > 2 * e_obs, np.nan, super().logpdf(e_obs, e_true, eta, is_b))

    result = weigh(events_of(four_b[0]), "tth", Settings(transfer=Broken()))
    assert result["tth_status"][0] == Status.NOT_A_NUMBER


def test_circles_and_blocks_agree(reference):
    """The missing momentum's resolution decides which of the two mappings is taken."""
    events = events_of(*map(particles, reference[:3]))
    options = {"method": "integrate", "precision": 0.015, "recoil": "met"}
    found, other = (
        weigh(events, "tt_dilep", Settings(met_resolution=x, **options))["tt_dilep_logp"]
        for x in (9.99, 10.0)
    )
    np.testing.assert_allclose(found, other, atol=4 * 0.015 * np.sqrt(2))


def test_resonances_that_the_string_does_not_name_are_mapped(reference):
    events = events_of(*map(particles, reference[:2]))
    result = weigh(events, ["all=g g > e+ ve mu- vm~ b b~", f"tt=g g > t t~, {TOPS}"], INTEGRATE)
    assert result["all_status"].tolist() == [Status.GOOD] * 2
    # The other diagrams add about Γ/m, and each integral has an error of 3%.
    np.testing.assert_allclose(result["llr"], 0, atol=0.2)
    np.testing.assert_allclose(result["all_t1_mass"], result["tt_t1_mass"], atol=1)


def test_an_integral_that_misses_its_precision_says_so_and_keeps_its_numbers(four_b, monkeypatch):
    rounds = integral.TUNING.rounds._replace(budget=0.0, longest_search=3.0)
    monkeypatch.setattr(integral, "TUNING", integral.TUNING._replace(rounds=rounds))
    result = weigh(events_of(four_b[0]), BOTH, Settings("integrate", precision=0.001))
    assert result["tth_status"][0] == Status.IMPRECISE
    assert result["tth_logp_err"][0] > 0.001
    assert result["llr"][0] == result["tth_logp"][0] - result["ttbb_logp"][0] > MISSING


def test_errors_cover_on_reconstructed_events(data_dir):
    source = Source(data_dir / "events/ttbb_reco.root")
    events = read_events(source, BOTH, min_jets=4, min_btags=3)
    events = events[ak.num(events.leptons) == 2][:12]
    one, two = (weigh(events, BOTH, Settings("integrate", seed=n, fit=False)) for n in (1, 2))
    pulls = []
    for name in BOTH:
        assert np.all(one[f"{name}_status"] == Status.GOOD)
        error = np.hypot(one[f"{name}_logp_err"], two[f"{name}_logp_err"])
        pulls.append((one[f"{name}_logp"] - two[f"{name}_logp"]) / error)
    # Three standard deviations above an RMS of 1.1.
    assert np.sqrt(np.mean(np.square(pulls))) < 1.1 * (1 + 3 / np.sqrt(2 * np.size(pulls)))


def test_no_events(four_b):
    assert len(weigh(events_of(four_b[0])[:0], BOTH)["llr"]) == 0


def test_describe_names_what_was_chosen():
    text = describe("tth")
    for phrase in ("g g, u u~", "24 of 4 jets", "m²(h1), m²(w1), m²(t1), m²(w2), m²(t2) (block D)"):
        assert phrase in text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Hypothesis.parse("ttHH"), "did you mean 'tth'"),
        (lambda: Hypothesis.parse("p p > z h QED=2"), "give the process a name"),
        (lambda: Hypothesis.parse("a b=tth"), "branch names"),
        (lambda: describe(["tth", "tth"]), "different names"),
        (lambda: Settings(optimizer="GN_DIRECT_RAND"), "did you mean"),
        (lambda: Settings(method="integrate", optimizer="LN_SBPLX"), "drop one"),
        (lambda: Settings(precision=3), "write 0.03"),
        (lambda: Settings(met_resolution=0), "positive"),
        (lambda: Settings(recoil="none", met_resolution=10), "choose the recoil 'met'"),
        (lambda: describe("tth", Settings(met_resolution=10)), "choose the recoil 'met'"),
        (lambda: describe(Hypothesis.parse("tth", aS=0.118), Settings(scale="ht")), "drop one"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_the_recoil_boost_does_not_take_a_forward_jet_to_the_beams_pole():
    def objects(*rows):
        keys = "pt", "eta", "phi", "mass", "charge"
        return ak.Array([[dict(zip(keys, row, strict=True)) for row in rows]])

    # Boosting the event's 70 GeV away can take all of the jet's 40 GeV.
    events = reconstructed_events(
        jets=objects((40.0, 2.3, 0.0, 0.0, 0)),
        muons=objects((40.0, -1.0, 1.2, 0.0, 1)),
        met=ak.Array([{"pt": 40.0, "phi": -1.2}]),
    )
    process = "wj=p p > w+ j, w+ > mu+ vm"
    for method, branch in (("maximise", "wj_logw"), ("integrate", "wj_logp")):
        runs = [weigh(events, process, Settings(method, seed=seed)) for seed in range(6)]
        assert np.std([run[branch][0] for run in runs]) < 0.05
