import numpy as np
import pytest
from correctionlib import CorrectionSet, schemav2

from hepeff import eff
from hepeff.eff.export import efficiency_map, map_to_correctionlib, to_correctionlib
from hepeff.eff.export.maps import category_edges
from hepeff.eff.prediction import Status
from hepeff.errors import InputError


def read(text):
    schemav2.CorrectionSet.model_validate_json(text)
    return CorrectionSet.from_string(text)


@pytest.mark.parametrize(
    "case", ["mlp-veto", "paper", "legendre", "paper-declared", "legendre-declared-relative"]
)
def test_correctionlib_equals_python_inside_the_range_and_is_nan_outside(fitted, case):
    model, events = fitted(case)
    python = model(events, cross_fit=False)
    expected = np.where(python.status == Status.OUTSIDE, np.nan, python.eff)
    found = read(to_correctionlib(model))["eff"].evaluate(*events.values())
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("case", ["xgboost", "auto-decay"])
def test_what_no_formula_holds_is_refused_with_the_alternatives(fitted, case):
    with pytest.raises(InputError, match="--bins, or exactly with --format cpp"):
        to_correctionlib(fitted(case)[0])


def test_a_map_of_any_model_is_looked_up_bin_by_bin(fitted):
    model, _ = fitted("xgboost")
    bins = dict(zip(model.variables, ([-1, 0, 1], [-1, -0.5, 0.5, 1]), strict=True))
    corrections = read(map_to_correctionlib(efficiency_map(model, bins)))
    centre = model(dict(zip(model.variables, ([0.5], [-0.75]), strict=True)))
    assert corrections["eff"].evaluate(0.1, -0.9) == pytest.approx(centre.eff[0])
    assert corrections["eff_err"].evaluate(0.1, -0.9) == pytest.approx(centre.eff_err[0], rel=0.1)


def test_a_map_takes_the_ends_of_its_range_in_single_precision_and_infinite_edges():
    phi, pt = np.random.default_rng(0).uniform([-np.pi, 1], [np.pi, 9], (2000, 2)).T
    model = eff.fit({"phi": phi, "pt": pt}, passed=pt % 0.1 < 0.01 * pt, variables=["phi", "pt"])
    binned = efficiency_map(model, {"phi": [-np.pi, 0, np.pi], "pt": [-np.inf, 3, 5, np.inf]})
    corrections = read(map_to_correctionlib(binned))

    def look_up(*point):
        return [corrections[name].evaluate(*point) for name in ("eff", "eff_err", "status")]

    pi = float(np.float32(np.pi))
    assert look_up(pi, 1e9) == look_up(1.0, 6.0)
    assert look_up(-pi, -1e9) == look_up(-1.0, 2.0)
    assert look_up(pi, 7.0) == pytest.approx([0.7, 0, 0], abs=0.1)
    value, error, status = look_up(3.2, 6.0)
    assert (value, status) == (look_up(1.0, 6.0)[0], Status.OUTSIDE)
    assert error >= value


def test_a_map_has_a_bin_for_each_category_and_none_for_a_year_between(fitted):
    model, events = fitted("paper-declared")
    bins = {name: category_edges(model, name) for name in ("gain", "year")}
    corrections = read(map_to_correctionlib(efficiency_map(model, bins, events)))
    assert [corrections["status"].evaluate(0.1, year) for year in (16.0, 17.0, 18.0)] == [0, 2, 0]
    rows = (events["gain"] == 0.3) & (events["year"] == 18) & (np.abs(events["x"]) < 1)
    expected = model(events, cross_fit=False).eff[rows].mean()
    assert corrections["eff"].evaluate(0.3, 18.0) == pytest.approx(expected)
