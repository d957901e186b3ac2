import json

import awkward as ak
import numpy as np
import pytest
from scipy import stats

from hepeff import mem
from hepeff.errors import InputError
from hepeff.mem.analysis.boosting import folds_of
from hepeff.mem.analysis.discriminants import auc_difference

# Each process is a unit Gaussian in x, and each weight is its density times a cross section.
MEANS, CROSS_SECTIONS = {"s": 0.0, "b": -1.0, "c": 2.0}, {"s": 1.0, "b": 50.0, "c": 0.1}


def toy(rng, process, count, hidden=0.0):
    """`hidden` is the mean of event_y, of which the weights know nothing."""
    x = rng.normal(MEANS[process], 1, count)
    branches = {"event": rng.integers(2**62, size=count), "event_y": rng.normal(hidden, 1, count)}
    for name, mean in MEANS.items():
        branches[f"{name}_logp"] = stats.norm.logpdf(x, mean) + np.log(CROSS_SECTIONS[name])
        branches[f"{name}_status"] = np.zeros(count, dtype=int)
    return branches


@pytest.fixture(scope="module")
def trained():
    """Two thirds of the background are like signal in y, and cancel each other by their signs."""
    rng = np.random.default_rng(0)
    parts = toy(rng, "b", 600), toy(rng, "b", 600, 1.5), toy(rng, "b", 600, 1.5)
    joined = {key: np.concatenate([each[key] for each in parts]) for key in parts[0]}
    samples = mem.Sample(toy(rng, "s", 600, 1.5)), mem.Sample(joined, np.repeat([1, 1, -1], 600))
    return mem.train_classifier({"s": samples[0]}, {"b": samples[1]}, ["s", "b"]), *samples


def test_the_fitted_factors_are_the_shares_over_the_cross_sections():
    rng = np.random.default_rng(1)
    signal = {"s": mem.Sample(toy(rng, "s", 4000), 7.0)}
    background = {"b": mem.Sample(toy(rng, "b", 4000), 3.0), "c": mem.Sample(toy(rng, "c", 4000))}
    found = mem.train_classifier(signal, background, list(MEANS), trees=False)
    # The error of each is about 1/√4000 times 2.
    assert found.factors == pytest.approx({"b": 0.75 / 50, "c": 0.25 / 0.1}, rel=0.1)
    fixed = mem.train_classifier(signal, background, list(MEANS), factors={"c": 2.0}, trees=False)
    assert fixed.factors["c"] == 2


def test_the_discriminant_where_weights_are_missing():
    statuses = {"s": [0, 7, 0, 4, 0], "b": [0, 4, 4, 0, 6], "c": [0, 0, 3, 0, 0]}
    branches = {f"{name}_status": x for name, x in statuses.items()}
    branches |= {f"{k}_logp": np.where(np.isin(x, (0, 7)), -800, -999) for k, x in statuses.items()}
    found = mem.discriminant(branches, "s", {"b": 2.0, "c": 1.0})
    assert found == pytest.approx([1 / 4, 1 / 2, -999, -999, -999])


def test_the_trees_learn_the_signed_density(trained):
    classifier, rng = trained[0], np.random.default_rng(2)
    fresh = toy(rng, "s", 5000, 1.5), toy(rng, "b", 5000)
    best = stats.norm.cdf(np.hypot(1, 1.5) / np.sqrt(2))
    signal, background = map(classifier.score, fresh)
    assert mem.roc_curve(signal, background).auc == pytest.approx(best, abs=0.03)
    # A probability loses as much of the signal as it gives to the background. The scores' spread of
    # 0.25 in 2400 training events leaves an error of 0.02; dropping the signs would miss by 0.2.
    assert 1 - signal.mean() == pytest.approx(background.mean(), abs=0.06)
    assert next(iter(classifier.importances)) == "event_y"


def test_an_event_is_scored_by_trees_that_know_nothing_of_its_fold(trained):
    classifier, signal, background = trained
    in_fold = folds_of(signal.branches["event"]) == 2
    spoilt = signal.branches | {"event_y": np.where(in_fold, -5, signal.branches["event_y"])}
    samples = {"s": mem.Sample(spoilt, np.where(in_fold, 3, 1))}, {"b": background}
    other = mem.train_classifier(*samples, ["s", "b"])
    same = other.score(signal.branches) == classifier.score(signal.branches)
    assert np.array_equal(same, in_fold)
    assert np.bincount(folds_of(np.arange(0, 50_000, 10))) == pytest.approx([1000] * 5, abs=100)


def test_a_saved_classifier_scores_alike_in_any_order_and_under_a_variation(trained, tmp_path):
    classifier, signal, _ = trained
    classifier.save(tmp_path / "model.json")
    loaded, scores = mem.load_classifier(tmp_path / "model.json"), classifier.score(signal.branches)
    some = {key: x[::-7].copy() for key, x in signal.branches.items()}
    some |= {f"up_{key}": x.copy() for key, x in some.items() if key != "event"}
    some["b_status"][0] = mem.Status.NO_SOLUTION
    assert np.array_equal(loaded.score(some), np.r_[-999, scores[::-7][1:]])
    assert np.array_equal(loaded.score(some, variation="up"), scores[::-7])
    with pytest.raises(InputError, match="give event_ids"):
        loaded.score({key: x for key, x in some.items() if key != "event"})

    stored = json.loads((tmp_path / "model.json").read_text())
    stored["folds"][0]["booster"] = {"learner": 1}
    for text in "[]", '{"kind": "hepeff cl', json.dumps(stored):
        (tmp_path / "model.json").write_text(text)
        with pytest.raises(InputError, match="not a whole classifier"):
            mem.load_classifier(tmp_path / "model.json")


def test_the_error_of_a_difference_of_areas():
    rng, found = np.random.default_rng(3), []
    for _ in range(300):
        first = rng.normal(1, 1, 100), rng.normal(0, 1, 150)
        second = tuple(x + rng.normal(0, 1, len(x)) for x in first)
        found.append(auc_difference(first, second, (rng.random(100), np.ones(150))))
    gains, errors = np.transpose(found)
    assert gains.mean() == pytest.approx(np.diff(stats.norm.cdf([0.5, 0.5**0.5]))[0], abs=0.006)
    assert errors.mean() == pytest.approx(gains.std(), rel=0.15)


def test_event_variables():
    def objects(*rows, **more):
        fields = dict(zip(("pt", "eta", "phi"), np.transpose(rows).tolist(), strict=True)) | more
        return ak.zip({k: [x, []] for k, x in (fields | {"mass": [0.0] * len(rows)}).items()})

    jets = objects((30, 0, 3), (50, 1, -3), (40, 0, 0), btag=[True, True, False])
    met = ak.zip({"pt": [20.0, 5.0], "phi": [np.pi, 0.0]})
    events = mem.reconstructed_events(jets=jets, muons=objects((45, 0, 0), charge=[1]), met=met)
    found = {key.removeprefix("event_"): x for key, x in mem.event_variables(events).items()}
    expected = {"jets": 3, "btags": 2, "ht": 120, "jet2_pt": 40, "btag2_pt": 30, "mt": 60}
    expected |= {"bb_dr_min": np.hypot(1, 2 * np.pi - 6), "lb_dr_min": 3, "jet4_pt": -999}
    expected["jj_closest_mass"] = np.sqrt(2 * 30 * 50 * (np.cosh(1) - np.cos(6)))
    assert {key: found[key][0] for key in expected} == pytest.approx(expected)
    empty = {key: x[1] for key, x in found.items() if x[1] != -999}
    assert empty == {"jets": 0, "btags": 0, "leptons": 0, "ht": 0, "met": 5}
