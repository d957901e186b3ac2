import numpy as np
import pytest
from correctionlib import CorrectionSet, schemav2

from hepeff.eff.export import efficiency_map, map_to_correctionlib, to_correctionlib
from hepeff.eff.prediction import Status
from hepeff.errors import InputError


def read(text):
    schemav2.CorrectionSet.model_validate_json(text)
    return CorrectionSet.from_string(text)


@pytest.mark.parametrize("case", ["mlp-veto", "paper", "legendre"])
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
