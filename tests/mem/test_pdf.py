import json
import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hepeff.errors import InputError
from hepeff.mem.pdf import DEFAULT_PDF, PDF, PartonLuminosity


@pytest.fixture
def toy(data_dir, monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", f"/no/such/folder:{data_dir / 'pdf'}")
    return json.loads((data_dir / "pdf/toy.json").read_text())


def test_shipped_set_equals_lhapdf(data_dir):
    reference, pdf = json.loads((data_dir / "pdf/nnpdf23.json").read_text()), PDF()
    for pdg, values in reference["xf"].items():
        assert_allclose(pdf.xf(int(pdg), reference["x"], reference["q"]), values, rtol=1e-12)
    assert_allclose(pdf.alpha_s(reference["q"]), reference["alpha_s"], rtol=1e-12)


@pytest.mark.parametrize("member", [0, 1])
def test_subgrids_and_members_equal_lhapdf(toy, member):
    pdf = PDF(f"toy/{member}")
    for pdg, values in toy["xf"][member].items():
        assert_allclose(pdf.xf(int(pdg), toy["x"], toy["q"]), values, atol=1e-12)
    assert_allclose(pdf.alpha_s(toy["alpha_s_q"]), toy["alpha_s"], rtol=1e-12)


def test_momentum_sum_rule():
    pdf, log_x = PDF(), np.linspace(np.log(1e-8), 0, 4000)
    total = sum(pdf.xf(pdg, np.exp(log_x), 100.0) for pdg in pdf.flavours)
    assert np.trapezoid(total * np.exp(log_x), log_x) == pytest.approx(1, abs=0.01)


def test_outside_the_grid(toy):
    pdf = PDF("toy")
    assert list(pdf.xf(21, [-1, 0, 1.01, np.nan], 10)) == [0, 0, 0, 0]
    assert pdf.xf(21, 1e-7, 1e5) == pytest.approx(pdf.xf(21, 1e-4, 1e3))
    assert pdf.xf(5, 0.1, 10) == 0


@pytest.mark.parametrize("name", [DEFAULT_PDF, "toy/1"])
@pytest.mark.parametrize("q", [6.0, 91.188])
def test_luminosity_sums_number_densities(toy, name, q):
    pdf = PDF(name)
    x1, x2 = np.exp(np.random.default_rng(1).uniform(-9, -0.2, (2, 50)))
    channels = [[(21, 21)], [(2, -1), (2, -1), (21, 2)]]
    expected = [
        sum(pdf.xf(a, x1, q) * pdf.xf(b, x2, q) for a, b in c) / (x1 * x2) for c in channels
    ]
    luminosity = PartonLuminosity(pdf, channels)
    for scale in (q, np.full(50, q)):
        assert_allclose(luminosity(x1, x2, scale), expected, rtol=1e-10)
        for bad in (0.0, 1.0, 2.0, np.nan):
            assert not luminosity(x1, np.full(50, bad), scale).any()


def test_pickles_by_name():
    assert len(pickle.dumps(PDF())) < 200


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("NNPDF23_lo_as_0130_qde", "did you mean"),
        ("CT18NNLO", "LHAPDF_DATA_PATH"),
        ("toy/7", "toy_0007.dat"),
        ("toy/central", "SET/MEMBER"),
    ],
)
def test_unknown_sets(toy, name, message):
    with pytest.raises(InputError, match=message):
        PDF(name)


@pytest.mark.parametrize("kept", [0, 30, 100, 1000])
def test_truncated_grid(data_dir, tmp_path, monkeypatch, kept):
    grid = shutil.copytree(data_dir / "pdf/toy", tmp_path / "toy") / "toy_0000.dat"
    grid.write_bytes(grid.read_bytes()[:kept])
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(tmp_path))
    with pytest.raises(InputError, match="toy_0000"):
        PDF("toy")
