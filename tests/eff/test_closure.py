import json

import awkward as ak
import numpy as np
import pytest

from hepeff import eff
from hepeff.errors import InputError


def cube(size, rng):
    return dict(zip("xyz", rng.uniform(-1, 1, (3, size)), strict=True))


def test_a_right_model_closes_on_its_own_and_on_new_events(toy):
    own = eff.closure(toy.model(), *toy.samples(8000))
    new = eff.closure(toy.model(), *toy.samples(8000, seed=1))
    assert (own.cross_fitted, new.cross_fitted) == (True, False)
    for result in (own, new):
        assert result.passed
        assert result.verdict.startswith("Closure passes")
        assert set(result.tests) == {"projections", "regions", "worst bins", "classifier"}
        assert (
            json.loads(json.dumps(result.summary(), allow_nan=False))["p_value"] == result.p_value
        )
    along_x = new.projections[0]
    assert along_x.corrected.sum().value == pytest.approx(along_x.original.sum().value)
    assert along_x.selected.values()[0] < 0.9 * along_x.original.values()[0]
    assert 0.5 < along_x.pulls.values().std() < 1.5
    assert "<table>" in new._repr_html_()


def test_the_score_ratio_follows_the_fitted_curve(toy):
    score = eff.closure(toy.model("paper"), *toy.samples(30_000, seed=1)).score
    curve = np.interp(score.ratio.axes[0].centers, *score.curve)
    assert np.ptp(curve) > 0.5
    assert np.average(np.abs(score.ratio.values() - curve), weights=score.original.values()) < 0.06


def test_the_models_own_covariance_is_allowed_for(toy):
    """Twelve times more events see the model's statistical error, which is no failure."""
    result = eff.closure(toy.model(), *toy.samples(100_000, seed=2))
    x = result.projections[0]
    variance = x.original.variances() + x.corrected.variances()
    assert np.mean((x.corrected.values() - x.original.values()) ** 2 / variance) > 1.3
    assert result.passed


def test_p_values_of_a_right_model_are_roughly_uniform(toy):
    p_values = []
    for seed in range(24):
        model = eff.fit(*toy.samples(2500, seed), variables=toy.variables, method="legendre")
        p_values.append(eff.closure(model, *toy.samples(2500, 100 + seed)).p_value)
    assert 0.25 < np.mean(p_values) < 0.7
    assert np.sum(np.array(p_values) < 0.05) <= 4


def test_another_selection_fails_and_the_worst_region_is_named(toy):
    def dented(events):
        return toy.efficiency(events) * (1 - 0.4 * ((events["x"] > 0.6) & (events["y"] < -0.5)))

    regions = eff.slices("y", [-1, -0.5, 1])
    result = eff.closure(toy.model(), *toy.samples(30_000, 1, dented), regions=regions)
    assert result.p_value < 1e-3
    assert result.verdict.startswith("Closure fails")
    assert [comparison.region for comparison in result.regions] == list(regions)
    assert -0.5 < result.worst.size < -0.2
    assert "< x <" in result.worst.region
    assert "-1 <= y < -0.5" in result.worst.region


def test_an_error_that_every_projection_hides_is_found(toy):
    def hidden(events):
        return 0.5 + 0.15 * np.sign(events["x"] * events["y"] * events["z"])

    model = eff.fit(*toy.samples(10_000, 0, lambda _: 0.5, cube), variables=list("xyz"))
    result = eff.closure(model, *toy.samples(20_000, 1, hidden, cube))
    assert min(result.tests["projections"], result.tests["regions"]) > 1e-3
    assert result.p_value < 1e-10


def test_a_variable_that_was_left_out_does_not_close(toy):
    samples = toy.samples(5000, 0, lambda events: 0.5 + 0.15 * events["z"], cube)
    model = eff.fit(*samples, variables=toy.variables)
    assert eff.closure(model, *samples).passed
    result = eff.closure(model, *samples, spectators=["z"])
    assert result.cross_fitted
    assert result.tests["spectators"] < 1e-6


def test_a_wrong_absolute_level_fails(toy):
    rng = np.random.default_rng(0)
    first, second = toy.draw(5000, rng), toy.draw(5000, rng)
    model = eff.fit(first, passed=rng.random(5000) < 0.95, variables=toy.variables)
    assert eff.closure(model, second, passed=rng.random(5000) < 0.95).passed
    assert not eff.closure(model, second, passed=rng.random(5000) < 0.9).passed


def test_events_selected_inside_a_veto_fail(toy):
    vetoed = toy.samples(5000, 0, lambda events: toy.efficiency(events) * (events["x"] < 0.9))
    model = eff.fit(*vetoed, variables=toy.variables)
    assert eff.closure(model, *toy.samples(5000, 1)).tests["no weight"] < 1e-6


def test_samples_in_another_unit_are_refused(toy):
    samples = [{name: 1000 * x for name, x in s.items()} for s in toy.samples(500)]
    with pytest.raises(InputError, match="units"):
        eff.closure(toy.model(), *samples)


def test_a_discrepancy_within_the_tolerance_does_not_fail(toy):
    rng = np.random.default_rng(0)
    first, second = toy.draw(20_000, rng), toy.draw(20_000, rng)
    model = eff.fit(first, passed=rng.random(20_000) < 0.9, variables=["x"], method="legendre")
    passed = rng.random(20_000) < 0.87
    assert not eff.closure(model, second, passed=passed, tolerance=0.005).passed
    assert "passes at a tolerance of 4%" in repr(
        eff.closure(model, second, passed=passed, tolerance=0.04)
    )


def test_jets_with_categories_a_veto_and_s_weights():
    def jets(seed, rates):
        rng = np.random.default_rng(seed)
        counts, background = rng.integers(0, 5, 3000), rng.random(3000) < 0.3
        year, pt = rng.choice([2016, 2018], 3000), rng.uniform(20, 100, counts.sum())
        chance = np.repeat(np.where(background, 0.1, np.where(year == 2016, *rates)), counts)
        passed = (rng.random(len(pt)) < chance) & (np.abs(pt - 50) >= 5)
        return {
            "original": {"pt": ak.unflatten(pt, counts), "year": year},
            "passed": ak.unflatten(passed, counts),
            "original_weight": np.where(background, rng.normal(0, 0.5, 3000), 1),
        }

    model = eff.fit(**jets(0, (0.6, 0.8)), variables=["pt"], by=["year"], vetoes=["abs(pt-50)<5"])
    own, new = (eff.closure(model, **jets(seed, (0.6, 0.8))) for seed in (0, 1))
    assert (own.passed, new.passed, own.cross_fitted) == (True, True, True)
    assert [comparison.region for comparison in own.regions] == ["year = 2016", "year = 2018"]
    assert own.unrecoverable == pytest.approx(10 / 80, abs=0.02)
    assert "2018" in eff.closure(model, **jets(1, (0.6, 0.65))).worst.region


def test_a_flat_original_sample_adds_no_variance(toy):
    """Counted as a sample, it would halve every χ²."""
    box = eff.FlatBox(dict.fromkeys("xyz", (-1, 1)))
    selected = [toy.samples(10, seed, draw=cube, selected_from=30_000)[1] for seed in (0, 1)]
    model = eff.fit(box, selected[0], variables=list("xyz"), method="legendre", orders=(1, 1, 1))
    regions = eff.closure(model, box, selected[1]).regions
    chi2, ndf = np.sum([(comparison.chi2, comparison.ndf) for comparison in regions], axis=0)
    assert chi2 / ndf == pytest.approx(1, abs=4 * np.sqrt(2 / ndf))
