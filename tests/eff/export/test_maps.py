import numpy as np
import pytest

from hepeff.eff.export import efficiency_map
from hepeff.errors import InputError


def test_a_map_averages_over_the_weighted_events(fitted):
    model, _ = fitted("paper")
    x, y = np.random.default_rng(0).uniform(-0.99, 0.99, (2, 50_000))
    events = dict(zip(model.variables, (x, y), strict=True))
    binned = efficiency_map(model, {"x": [-1, 0, 1, 2]}, events, weight=y > 0)
    # The true efficiency is 0.5 + 0.3 x y + 0.1 x.
    errors = np.sqrt(binned.eff.variances())
    assert np.all(np.abs(binned.eff.values() - [0.375, 0.625, 0]) <= 3 * errors)
    assert 0.003 < errors[0] < 0.03
    assert binned.total.values().sum() == np.sum(y > 0)

    passed, total = binned.as_fraction()
    eff = passed.values()[:2] / total.values()[:2]
    # TEfficiency's formula for weighted histograms.
    variance = passed.variances()[:2] * (1 - 2 * eff) + total.variances()[:2] * eff**2
    assert eff == pytest.approx(binned.eff.values()[:2])
    assert np.sqrt(variance) / total.values()[:2] == pytest.approx(errors[:2])


@pytest.mark.parametrize(
    ("bins", "message"),
    [({"x": [0, 1]}, "original sample"), ({"x": [1, 0]}, "rising"), ({}, "at least one axis")],
)
def test_impossible_maps_are_refused(fitted, bins, message):
    with pytest.raises(InputError, match=message):
        efficiency_map(fitted("paper")[0], bins)
