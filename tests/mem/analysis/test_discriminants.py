import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hepeff.errors import InputError
from hepeff.mem.analysis.boosting import boosted_scores
from hepeff.mem.analysis.discriminants import (
    Yields,
    chi_direction,
    roc_curve,
    significance_scan,
)
from hepeff.mem.analysis.separation import compare_samples
from hepeff.plot import separation_section

scores = st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 0.5, 2.0]), min_size=1, max_size=20)


@given(scores, scores)
def test_auc_is_the_mann_whitney_statistic(signal, background):
    s, b = np.meshgrid(signal, background)
    assert roc_curve(signal, background).auc == pytest.approx(np.mean((s > b) + (s == b) / 2))


def test_auc_error_covers_with_signed_weights():
    rng = np.random.default_rng(0)
    rocs = [
        roc_curve(
            rng.normal(1, 1, 400),
            rng.normal(0, 1, 300),
            signal_weights=rng.choice([-1e-6, 1e-6], 400, p=[0.2, 0.8]),
        )
        for _ in range(300)
    ]
    pulls = [(roc.auc - stats.norm.cdf(np.sqrt(0.5))) / roc.auc_error for roc in rocs]
    assert abs(np.mean(pulls)) < 0.2
    assert np.std(pulls) == pytest.approx(1, abs=0.12)


def test_perfect_separation_of_few_events_is_uncertain():
    assert roc_curve([2, 3], [0, 1]).auc_error > 0.1


def test_significance_follows_the_papers_equations():
    quantiles = stats.norm.ppf((np.arange(20000) + 0.5) / 20000)
    scan = significance_scan(roc_curve(quantiles + 1.5, quantiles), Yields(luminosity=4))
    cuts = np.linspace(-3, 3.2, 2000)
    s, b = 4 * 0.025 * 13.45 * stats.norm.sf(cuts - 1.5), 4 * 0.025 * 723.62 * stats.norm.sf(cuts)
    assert scan.best_z == pytest.approx(np.max(s / np.sqrt(s + b)), rel=0.005)
    assert scan.best_cut == pytest.approx(cuts[np.argmax(s / np.sqrt(s + b))], abs=0.1)


def test_best_cut_keeps_ten_background_events():
    scan = significance_scan(roc_curve(np.arange(100.0) + 1000, np.arange(100.0)))
    assert scan.best_cut == 90


def test_events_without_a_score_are_left_out():
    score = [1, -999, 999, np.nan, -1, 2]
    assert roc_curve(score, [0.0]).auc == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="none of the 1 background events"):
        roc_curve(score, [np.nan])


def test_an_event_with_one_weight_is_left_out_and_counted():
    def sample(s, b):
        logs = {"s": np.array(s, float), "b": np.array(b, float)}
        branches = {f"{name}_{kind}": x for name, x in logs.items() for kind in ("logp", "logw")}
        return branches | {f"{name}_status": 4 * (x == -999) for name, x in logs.items()}

    signal, background = sample([-1, -4, -1, -999], [-3, -3, -999, -1]), sample([-3], [-3])
    found = compare_samples(signal, background, ["s", "b"], signal_weights=[1, 1, 4, np.nan])
    for each in found.values():
        assert each.roc.auc == 0.5
        assert each.histograms()[0].sum().value == pytest.approx(1)
        assert "2 signal and 0 background events have no value" in repr(each)
    samples = {"signal": signal, "background": background}
    assert "2 of 4 signal events" in str(separation_section(found, samples, ["s", "b"], None, {}))
    with pytest.raises(InputError, match="under both s and b"):
        compare_samples(signal, sample([-3], [-999]), ["s", "b"])


@pytest.mark.parametrize("logw", [-30.0, 30.0])
def test_chi_direction_points_to_the_larger_signal_weight(logw):
    assert chi_direction([logw, -np.inf]) * ((logw + 1) / logw - 1) > 0


def boosted_auc(shift_of_llr, shift_of_mass):
    rng = np.random.default_rng(2)
    samples = [
        {"llr": rng.normal(is_signal * shift_of_llr, 1, 600)}
        | {"mass": rng.normal(is_signal * shift_of_mass, 1, 600)}
        | {f"noise{i}": rng.normal(size=600) for i in range(8)}
        for is_signal in (1, 0)
    ]
    return roc_curve(*boosted_scores(*samples)).auc


@pytest.mark.parametrize(("llr", "mass"), [(0, 0), (1, 0), (1, 1.5)])
def test_trees_find_what_is_there_and_no_more(llr, mass):
    assert boosted_auc(llr, mass) == pytest.approx(
        stats.norm.cdf(np.hypot(llr, mass) / 2**0.5), abs=0.035
    )
