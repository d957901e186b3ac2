import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import trapezoid

from hepeff.errors import InputError
from hepeff.mem.transfer.loading import load_transfer

NORMALISED = ["normalised-gaussian:0.15", "normalised-gaussian:0.6", "delphes-cms"]


def test_paper_gaussian_takes_its_width_from_the_measured_energy():
    transfer = load_transfer("gaussian:0.15")
    true = np.array([60.0, 100.0, 130.0])
    assert transfer.logpdf(100.0, true, 0.0, True) == pytest.approx(
        stats.norm.logpdf(true, 100, 15)
    )
    assert (transfer.name, transfer.is_normalised) == ("gaussian:0.15", False)


@pytest.mark.parametrize("spec", NORMALISED)
@pytest.mark.parametrize(("e_true", "eta"), [(8.0, 0.0), (70.0, -1.0), (3000.0, 2.2)])
def test_density_distribution_and_sampling_agree(spec, e_true, eta):
    transfer = load_transfer(spec)
    e_obs = e_true * np.geomspace(1e-7, 1e3, 40001)
    density = np.exp(transfer.logpdf(e_obs, e_true, eta, True))
    assert trapezoid(density, e_obs) == pytest.approx(1, abs=1e-5)
    below = e_obs <= e_true
    assert trapezoid(density[below], e_obs[below]) == pytest.approx(
        transfer.cdf(e_obs[below][-1], e_true, eta, True), abs=1e-5
    )
    drawn = transfer.rvs(np.full(5000, e_true), eta, True, np.random.default_rng(1))
    assert stats.kstest(drawn, lambda e: transfer.cdf(e, e_true, eta, True)).pvalue > 0.01


@given(
    spec=st.sampled_from([*NORMALISED, "gaussian:0.15"]),
    e_obs=st.floats(1e-3, 1e5),
    e_true=st.floats(1e-200, 1e200),
    eta=st.floats(-6, 6),
    is_b=st.booleans(),
)
def test_log_density_is_finite(spec, e_obs, e_true, eta, is_b):
    assert np.isfinite(load_transfer(spec).logpdf(e_obs, e_true, eta, is_b))


def test_a_grid_equals_its_points():
    transfer = load_transfer("delphes-cms")
    e_obs, eta, is_b = np.array([[50.0], [200.0]]), np.array([[0.3], [-2.0]]), [[True], [False]]
    e_true = e_obs * np.linspace(0.5, 2, 7)
    grid = transfer.logpdf(e_obs, e_true, eta, is_b)
    assert grid[1, 4] == pytest.approx(transfer.logpdf(200.0, e_true[1, 4], 2.0, False))
    assert grid[0, 1] == pytest.approx(transfer.logpdf(50.0, e_true[0, 1], 0.3, True))


def test_file_round_trip_also_with_a_byte_order_mark(tmp_path):
    original = load_transfer("delphes-cms")
    (tmp_path / "t.json").write_text(original.to_json(), encoding="utf-8-sig")
    assert load_transfer(tmp_path / "t.json").to_json() == original.to_json()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gaussian:15", "write 0.15 for 15%"),
        ("gaussian", "gaussian:0.15"),
        ("gausian:0.15", "did you mean 'gaussian:0.15'"),
        ("missing.json", "neither a file"),
    ],
)
def test_bad_names_are_explained(spec, message):
    with pytest.raises(InputError, match=message):
        load_transfer(spec)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer hepeff"),
        ({"format": "other"}, "no transfer function"),
        ({"eta_edges": []}, "shape"),
        ({"pt_range": [50, 20]}, "rising"),
        ({"coefficients": {}}, "'light' is missing"),
    ],
)
def test_bad_files_are_named(tmp_path, change, message):
    path = tmp_path / "broken.json"
    path.write_text(json.dumps(json.loads(load_transfer("delphes-cms").to_json()) | change))
    with pytest.raises(InputError, match=f"broken.json.*{message}"):
        load_transfer(path)
