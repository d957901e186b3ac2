import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.stats import norm

from hepeff import mem
from hepeff.errors import InputError

# The toy's weight is 1 + 2 c x + 2 c² x² for x between 0 and 1, and a background's is 6 (1 − x)².
SIGNAL, BACKGROUND = mem.Rates("s", [1, 1, 2 / 3]), mem.Rates("b", 2)
RANGE = {"c": (-0.5, 6)}


def density(x, c):
    return (1 + 2 * c * x + 2 * (c * x) ** 2) / (1 + c + 2 * c * c / 3)


def draw(rng, count, c, share=0.0):
    grid = np.linspace(0, 1, 4001)
    cdf = np.cumsum((1 - share) * density(grid, c) + share * 3 * (1 - grid) ** 2)
    return np.interp(rng.random(count), cdf / cdf[-1], grid)


def branches_of(x):
    return {
        "s_poly_logp": np.zeros(len(x)),
        "s_poly": np.column_stack([x**0, 2 * x, 2 * x * x]),
        "s_power_c": np.tile([0, 1, 2], (len(x), 1)),
        "b_logp": np.log(6 * (1 - x) ** 2),
    }


def covers(fit, name, truth):
    return any(low < truth < high for low, high in fit.intervals(name))


def test_estimate_and_curve_are_those_of_the_likelihood():
    x = draw(np.random.default_rng(0), 300, 1.0)
    fit = mem.fit_couplings(branches_of(x), SIGNAL, RANGE)

    def deviance(c):
        return -2 * np.log(density(x, c)).sum()

    best = minimize(deviance, 1.0).x[0]
    ends = [brentq(lambda c: deviance(c) - deviance(best) - 1, best, end) for end in RANGE["c"]]
    assert fit.best["c"] == pytest.approx(best, abs=1e-3)
    assert [fit.deviance_at(c=end) for end in ends] == pytest.approx([1, 1], abs=0.01)
    wide = mem.fit_couplings(branches_of(x), SIGNAL, {"c": (-500, 500)})
    assert wide.best["c"] == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(
    ("measured", "level", "expected"),
    [
        (-1, 0.6827, (0, 0.27)),
        (1, 0.6827, (0.24, 2)),
        (2, 0.9, (0.58, 3.64)),
        (9, 0.95, (7.04, 10.96)),
    ],
)
def test_a_gaussian_near_its_limit_has_the_intervals_of_feldman_and_cousins(
    measured, level, expected
):
    # The mean of 900 events has the error 1, and cannot be negative.
    x = measured + 30 * norm.ppf((np.arange(900) + 0.5) / 900)
    grid = mem.Grid("mean", [0, 10, 20])
    logp = -((x[:, None] - grid.values) ** 2) / (2 * 30**2)
    fit = mem.fit_grid({"g_grid_logp": logp}, mem.Rates("g", [1, 1, 1]), grid)
    assert fit.intervals("mean", level) == [pytest.approx(expected, abs=0.04)]


def test_intervals_cover_with_weights_that_follow_the_events():
    # Flat events, weighted to c = 0.5; a fifth of them with a negative sign.
    rng, covered = np.random.default_rng(1), []
    for _ in range(100):
        x = rng.random(1000) ** 0.7
        weights = density(x, 0.5) / x ** (1 / 0.7 - 1) * rng.choice([1, -1], 1000, p=[0.8, 0.2])
        fit = mem.fit_couplings(branches_of(x), SIGNAL, RANGE, weights=weights)
        covered.append(covers(fit, "c", 0.5))
    assert np.mean(covered) == pytest.approx(0.683, abs=3 * 0.047)


@pytest.mark.parametrize("fixed", [None, 0.3])
def test_a_background_share(fixed):
    x = draw(np.random.default_rng(2), 5000, 1.5, share=0.3)
    fit = mem.fit_couplings(
        branches_of(x), SIGNAL, RANGE, background=BACKGROUND, background_share=fixed
    )

    def deviance(point):
        share = fixed or point[1]
        return -2 * np.log((1 - share) * density(x, point[0]) + share * 3 * (1 - x) ** 2).sum()

    best = minimize(deviance, [1.5, 0.3], method="Nelder-Mead", tol=1e-8).x
    assert list(fit.best.values()) == pytest.approx(best[: 1 if fixed else 2], abs=2e-3)
    assert abs(fit.best["c"] - 1.5) < 3 * fit.errors["c"]
    ignoring = mem.fit_couplings(branches_of(x), SIGNAL, RANGE)
    assert ignoring.deviance_at(c=1.5) > 25


def test_events_without_a_weight():
    x = draw(np.random.default_rng(3), 200, 1.0, share=0.3)
    branches, weights = branches_of(x), np.r_[np.nan, np.ones(199)]
    branches["s_poly_logp"][:2] = branches["s_poly"][:2] = branches["b_logp"][0] = mem.MISSING
    alone = mem.fit_couplings(branches, SIGNAL, RANGE, weights=weights)
    assert alone.best == pytest.approx(mem.fit_couplings(branches_of(x[2:]), SIGNAL, RANGE).best)
    mixed = mem.fit_couplings(branches, SIGNAL, RANGE, background=BACKGROUND, weights=weights)
    assert (alone.events_left_out, mixed.events_left_out) == (2, 1)


def test_two_maxima_give_an_interval_in_two_pieces():
    x = draw(np.random.default_rng(4), 2000, 1.0)
    fit = mem.fit_couplings(branches_of(x), SIGNAL, {"root": (-2, 2)}, {"C": "root**2"})
    squared = mem.fit_couplings(branches_of(x), SIGNAL, RANGE).intervals("c")[0]
    ends = np.sqrt(squared)
    assert np.ravel(fit.intervals("root")) == pytest.approx(
        [*-ends[::-1], *ends], abs=0.05 * np.ptp(ends)
    )
    assert fit.is_bounded("root")
    assert not mem.fit_couplings(branches_of(x), SIGNAL, {"c": (2, 3)}).is_bounded("c")


def test_simulated_rates_and_their_error():
    rng = np.random.default_rng(5)
    data, simulation = (branches_of(rng.random(count)) for count in (2000, 8000))
    rates = mem.simulated_rates(simulation, "s")
    assert np.all(
        abs(rates.values - SIGNAL.values) <= 3 * np.sqrt(np.diag(rates.covariance)) + 1e-12
    )
    fit = mem.fit_couplings(data, rates, {"c": (-0.4, 1)})
    # The optimal observable 2x has the variance 1/3, and its mean is the slope of the rate.
    assert fit.errors["c"] == pytest.approx(np.sqrt(3 / 2000), rel=0.1)
    assert fit.normalisation_errors["c"] == pytest.approx(np.sqrt(3 / 8000), rel=0.1)


@pytest.mark.parametrize(
    ("ranges", "couplings", "cause"),
    [
        ({"d": (0, 1)}, {"c": 1}, "'d' is none of the couplings"),
        ({"c": (0, 1)}, {"c": 1}, "one range or value"),
        ({"d": (0, 1)}, {"c": "e"}, "'e' has no range"),
        ({"d": (-1, 1)}, {"c": "sqrt(d)"}, "not a number"),
        ({"c": (1, 0)}, {}, "the smaller first"),
    ],
)
def test_refusals(ranges, couplings, cause):
    with pytest.raises(InputError, match=cause):
        mem.fit_couplings(branches_of(np.linspace(0.1, 0.9, 9)), SIGNAL, ranges, couplings)


def test_a_common_factor_of_the_couplings_is_refused():
    branches = branches_of(np.linspace(0.1, 0.9, 9)) | {"s_power_k": np.tile([2, 1, 0], (9, 1))}
    with pytest.raises(InputError, match="changes only the rate"):
        mem.fit_couplings(branches, SIGNAL, {"c": (0.1, 1), "k": (0.1, 1)})


def test_a_grid_of_two_parameters_has_the_analytic_ellipse():
    # Each event measures m + 100 (s − 1) to ±12, and 100 (s − 1) to ±9.
    grids = [mem.Grid("m", np.arange(-6, 7, 2)), mem.Grid("s", [0.95, 0.98, 1, 1.02, 1.05])]
    m, s = (x.ravel() for x in np.meshgrid(*(each.values for each in grids), indexing="ij"))
    top, w = np.random.default_rng(6).normal(0, [12, 9], (900, 2)).T[:, :, None]
    logp = -(((top - m - 100 * (s - 1)) / 12) ** 2 + ((w - 100 * (s - 1)) / 9) ** 2) / 2
    sigma = np.exp(0.05 * m + 3 * s)
    fit = mem.fit_grid({"t_grid_logp": logp + np.log(sigma)}, mem.Rates("t", sigma), grids)
    assert fit.best["m"] == pytest.approx(top.mean() - w.mean(), abs=1e-3)
    assert fit.best["s"] == pytest.approx(1 + w.mean() / 100, abs=1e-5)
    assert np.ptp(fit.intervals("m")) / 2 == pytest.approx(15 / 30, rel=0.01)
    assert np.ptp(fit.intervals("s")) / 2 == pytest.approx(0.09 / 30, rel=0.01)
    assert fit.errors["m"] == pytest.approx(np.std(top - w) / 30, rel=0.01)
    assert fit.correlation[0, 1] == pytest.approx(np.corrcoef((top - w).T, w.T)[0, 1], abs=0.01)
    assert fit.deviance_at(m=fit.best["m"] + 0.8, s=fit.best["s"]) == pytest.approx(4, abs=0.03)

    noise = np.random.default_rng(7).normal(0, 1e-3, len(sigma))
    noisy = mem.Rates("t", sigma * (1 + noise), np.diag(1e-3 * sigma) ** 2)
    rough = mem.fit_grid({"t_grid_logp": logp + np.log(sigma)}, noisy, grids)
    assert 0 < rough.normalisation_errors["m"] < 0.2 * fit.errors["m"]
    assert abs(rough.best["m"] - fit.best["m"]) < 3 * rough.normalisation_errors["m"]


def test_three_jet_scales_find_that_of_a_gaussian_response():
    measured = 1.01 * (1 + 0.15 * norm.ppf((np.arange(4000) + 0.5) / 4000))
    grid = mem.Grid("jet_scale", [0.9, 1, 1.1])
    logp = norm.logpdf(measured[:, None], grid.values, 0.15 * np.array(grid.values))
    fit = mem.fit_grid({"j_grid_logp": logp}, mem.Rates("j", [1, 1, 1]), grid)
    # A parabola in the scale itself would be off by 0.01.
    assert fit.best["jet_scale"] == pytest.approx(1.01, abs=0.001)
