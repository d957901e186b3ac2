import numpy as np
import pyhf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff import mem
from hepeff.errors import InputError
from hepeff.mem.analysis.binning import is_filled, merged_starts

# pyhf 0.7 validates with a class that jsonschema has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")


def weighed(llr, **variations):
    """Branches of one hypothesis; each variation is its own llr, with NaN where it is cut away."""
    branches = {}
    for prefix, values in {"": llr, **{f"{k}_": x for k, x in variations.items()}}.items():
        values = np.asarray(values, dtype=float)
        own = np.select([np.isnan(values), values == -999], [5, 4], 0)
        branches |= {f"{prefix}llr": np.nan_to_num(values, nan=-999), f"{prefix}h_status": own}
        branches[f"{prefix}h_logp"] = branches[f"{prefix}llr"]
    return branches


def toy(rng, mean, events, count=20_000):
    """Selected above −2, shifted by ±0.1 by the variations; a tenth of the weights negative."""
    x = rng.normal(mean, 1, count)
    nominal, up, down = (np.where(x + d > -2, x + d, np.nan) for d in (0, 0.1, -0.1))
    weights = mem.expected_events(rng.choice([3.0, -3.0], count, p=[0.9, 0.1]), events / 10, 10)
    branches = weighed(nominal, jesUp=up, jesDown=down)
    return mem.Sample(branches, weights, {"tilt": 1 + 0.02 * x})


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    return {"s": toy(rng, 1.5, 300)}, {"b": toy(rng, -1, 3000), "c": toy(rng, 0, 1000)}


def model_of(samples, data=None, **options):
    asked = {"data": data, "bins": 6, "variations": ["jesUp", "jesDown"]}
    return mem.BinnedModel(mem.make_templates(*samples, "llr", **asked), **options)


def test_each_event_is_counted_where_it_belongs():
    nan = np.nan
    nominal, up = [0.5, 0.5, 1.5, 9, -9, nan, -999, nan], [0.5, 0.5, 0.5, 9, nan, 1.5, 1.5, nan]
    weights = mem.expected_events([4, -1, 2, 3, 5, 6, 7, 14], cross_section=20, luminosity=4)
    weights[-1] = nan  # It is never selected.
    background = mem.Sample(weighed(nominal, up=up), weights, {"half": 0.5})
    signal = mem.Sample(weighed([1.5], up=[1.5]))
    data = weighed([0, 1, 2, -999, nan, -999])
    data["h_status"][-1] = mem.Status.WRONG_LEPTONS
    found = mem.make_templates(
        {"s": signal}, {"b": background}, "llr", data=data, bins=[0, 1, 2], variations=["up"]
    )
    each = found.histograms()
    assert each["all/b"].values().tolist() == [2 * (4 - 1 + 5), 2 * (2 + 3)]
    assert each["all/b"].variances().tolist() == [4 * (16 + 1 + 25), 4 * (4 + 9)]
    assert each["all/b_up"].values().tolist() == [2 * (4 - 1 + 2), 2 * (3 + 6 + 7)]
    assert each["all/b_half"].values().tolist() == [8, 5]
    assert each["all/s_half"] == each["all/s"]
    assert each["all/data"].values().tolist() == [1, 2]
    assert [each[f"all_no_value/{name}"].values()[0] for name in ("b", "b_up", "data")] == [
        14,
        0,
        1,
    ]
    assert found.fitted == ("all",)
    assert "14 expected and 1 observed events have no value" in found.notes[0]
    # The signal's empty bin has the error of one event.
    assert mem.BinnedModel(found).variances("all")[0].tolist() == [1, 1]


def test_many_events_without_a_value_are_a_bin_of_the_fit():
    sample = mem.Sample(weighed([-999] * 12 + [0.3] * 12))
    found = mem.make_templates({"s": sample}, {"b": sample}, "exp(llr)")
    assert found.fitted == ("all", "all_no_value")
    assert [x["data"] for x in mem.BinnedModel(found).workspace()["observations"]] == [[24], [24]]


def test_bins_without_a_positive_background_are_merged():
    background = mem.Sample(weighed([0.5, 1.5, 2.5, 3.5], up=[0.5, 1.5, 2.5, 3.5]), [5, 3, -1, 4])
    signal = mem.Sample(weighed([4.5], up=[4.5]))
    found = mem.make_templates({"s": signal}, {"b": background}, "llr", bins=range(6))
    assert found.simulation["all"].axes["value"].edges.tolist() == [0, 1, 3, 5]
    assert "The edges are 0, 1, 3, 5" in found.notes[0]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(-3, 9)] * 2, st.integers(1, 9)), min_size=1, max_size=9))
def test_merged_bins_are_filled_and_lose_nothing(bins):
    *yields, variances = np.transpose(bins).astype(float)
    starts = merged_starts(np.array(yields), variances, 2)
    if len(starts):
        assert starts[0] == 0
        sums = np.add.reduceat([*yields, variances], starts, axis=1)
        assert all(is_filled(each[:2], each[2], 2) for each in sums.T)
    else:
        assert not is_filled(np.sum(yields, axis=1), variances.sum(), 2)


def test_the_workspace_gives_back_each_template(samples):
    model = model_of(samples, uncertainties={"c": 0.5, "luminosity": 0.02})
    assert model.nuisances == {"jes": ("jesUp", "jesDown"), "tilt": ("tilt", None)}
    pdf = pyhf.Workspace(model.workspace()).model()

    def expected(**values):
        point = np.array(pdf.config.suggested_init())
        for name, value in values.items():
            point[pdf.config.par_slice(name)] = value
        return pdf.expected_actualdata(point)

    s, b, c = model.yields("all")
    assert expected(mu=2, c_norm=1, luminosity=-1) == pytest.approx((2 * s + b + 1.5 * c) / 1.02)
    for name, values in {"jesUp": {"jes": 1}, "jesDown": {"jes": -1}, "tilt": {"tilt": 1}}.items():
        assert expected(**values) == pytest.approx(model.yields("all", name).sum(axis=0))
    assert expected(tilt=-1) + expected(tilt=1) == pytest.approx(2 * expected(), rel=0.005)
    # 3000 Φ(1) events pass, and the variation lets in 3000 φ(1) × 0.1 more.
    assert b.sum() == pytest.approx(3000 * 0.8413, abs=30)
    assert model.yields("all", "jesUp")[1].sum() - b.sum() == pytest.approx(69, abs=12)


def test_pyhf_finds_the_signal_strength_with_the_expected_error(samples):
    rng = np.random.default_rng(1)
    x = np.concatenate(
        [rng.normal(m, 1, rng.poisson(n)) for m, n in ((1.5, 600), (-1, 4500), (0, 1000))]
    )
    model = model_of(samples, weighed(x[x > -2]), uncertainties={"c": 0.1}, free=["b"])
    workspace = pyhf.Workspace(model.workspace())
    pdf, error = workspace.model(), model.expected_errors()[1]
    best = pyhf.infer.mle.fit(workspace.data(pdf), pdf)
    assert best[pdf.config.poi_index] == pytest.approx(2, abs=3 * np.sqrt(2) * error)
    assert model.agreement().p_value < 1e-3

    asimov = pdf.expected_data(pdf.config.suggested_init())
    at_one = pyhf.infer.mle.twice_nll(pdf.config.suggested_init(), asimov, pdf)[0]
    rises = [
        pyhf.infer.mle.fixed_poi_fit(1 + d, asimov, pdf, return_fitted_val=True)[1] - at_one
        for d in (-error, error)
    ]
    assert np.mean(rises) == pytest.approx(1, abs=0.05)


def test_data_like_the_simulation_agree_with_it(samples):
    rng = np.random.default_rng(2)
    x = np.concatenate(
        [rng.normal(m, 1, rng.poisson(n)) for m, n in ((1.5, 300), (-1, 3000), (0, 1000))]
    )
    assert model_of(samples, weighed(x[x > -2])).agreement().p_value > 0.01


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"regions": {"low": "llr<1", "high": "llr>0"}}, "in the regions low and high"),
        ({"variations": ["jerUp"]}, "s has no h_status under the variation jerUp"),
        ({"cut": "llr>50"}, "too little simulated background"),
        ({"cut": "lrr>0"}, "did you mean 'llr'"),
        ({"bins": [1, 0]}, "rising edges"),
        ({"regions": {"a/b": "1"}}, "names a histogram"),
    ],
)
def test_refusals(samples, options, cause):
    with pytest.raises(InputError, match=cause):
        mem.make_templates(*samples, "llr", **options)


def test_a_branch_that_does_not_follow_a_variation_is_refused_or_noted():
    llr = np.linspace(0, 1, 30)
    sample = mem.Sample(weighed(llr, up=llr) | {"h_t1_mass": llr, "nPV": llr})
    both = {"s": sample}, {"b": sample}
    with pytest.raises(InputError, match="--detailed-variations"):
        mem.make_templates(*both, "h_t1_mass", variations=["up"])
    assert "nPV did not follow" in mem.make_templates(*both, "nPV", variations=["up"]).notes[0]
