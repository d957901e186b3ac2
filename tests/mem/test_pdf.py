import json
import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hepeff.errors import InputError
from hepeff.mem.pdf import DEFAULT_PDF, PDF, PartonLuminosity
from hepeff.mem.process import Process
from hepeff.mem.scales import PartonicDensity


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
    for pdg, values in toy["xf_beyond"][member].items():
        assert_allclose(pdf.xf(int(pdg), *np.transpose(toy["beyond"])), values, rtol=1e-9)
    assert_allclose(pdf.alpha_s(toy["alpha_s_q"]), toy["alpha_s"], rtol=1e-12)


def test_momentum_sum_rule():
    pdf, log_x = PDF(), np.linspace(np.log(1e-8), 0, 4000)
    total = sum(pdf.xf(pdg, np.exp(log_x), 100.0) for pdg in pdf.flavours)
    assert np.trapezoid(total * np.exp(log_x), log_x) == pytest.approx(1, abs=0.01)


def test_outside_the_grid(toy):
    pdf = PDF("toy")
    assert list(pdf.xf(21, [-1, 0, 1.01, np.nan], 10)) == [0, 0, 0, 0]
    assert pdf.xf(5, 0.1, 10) == 0


@pytest.mark.parametrize("name", [DEFAULT_PDF, "toy/1"])
@pytest.mark.parametrize("q", [0.7, 6.0, 91.188, 2000.0])
def test_luminosity_sums_number_densities(toy, name, q):
    pdf = PDF(name)
    x1, x2 = np.exp(np.random.default_rng(1).uniform(-11, -0.2, (2, 50)))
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


@pytest.fixture
def edited(data_dir, tmp_path, monkeypatch):
    """The toy set, with a text replaced in its files."""
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(tmp_path))

    def load(old, new):
        folder = shutil.copytree(data_dir / "pdf/toy", tmp_path / "toy", dirs_exist_ok=True)
        assert any(old in path.read_text() for path in folder.iterdir())
        for path in folder.iterdir():
            path.write_bytes(path.read_text().replace(old, new).encode())
        return PDF("toy")

    return load


@pytest.mark.parametrize("kept", [0, 30, 100, 1000, -6])
def test_truncated_grid(data_dir, edited, kept):
    text = (data_dir / "pdf/toy/toy_0000.dat").read_text()
    with pytest.raises(InputError, match="toy_0000"):
        edited(text, text[:kept])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("---", "  --- "),
        ("\n", "\n  # a remark\n"),
        ("\n", " \r\n"),
        ("\n---", " # the last line\n\n---"),
        (" ", "\t"),
        ("-1 2 21\n", "-1 2 0\n"),
        ("SetDesc", "\ufeff---\nInterpolator: LogCubic\nParticle: 2212\nSetDesc"),
    ],
)
def test_files_as_they_are_written(toy, edited, old, new):
    pdf = edited(old, new)
    assert_allclose(pdf.xf(21, toy["x"], toy["q"]), toy["xf"][0]["21"], atol=1e-12)
    assert_allclose(pdf.alpha_s(toy["alpha_s_q"]), toy["alpha_s"], rtol=1e-12)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("XMax: 1", "Interpolator: linear", "Interpolator: linear"),
        ("PdfType: central", "Interpolator: cubic", "Interpolator: cubic"),
        ("XMax: 1", "Extrapolator: flat", "Extrapolator: flat"),
        ("XMax: 1", "Particle: 211", "Particle: 211"),
        ("PdfType: central", "Particle: -2212", "Particle: -2212"),
        ("ForcePositive: 0", "ForcePositive: 3", "ForcePositive: 3"),
        ("lhagrid1", "lhagrid2", "Format"),
        ("[-1, 2, 21]", "[-1, 2, 3, 21]", "Flavors"),
        ("ipol", "ode", "fixed scale"),
        ("AlphaS_Type: ipol", "", "analytic"),
        ("[0.5, 0.3,", "[0.3,", "one length"),
        ("[1.0, 2.0,", "[2.0, 1.0,", "rising"),
        ("AlphaS_Vals", "Other", "AlphaS_Vals"),
        ("0.3 0.7", "0.7 0.3", "rising"),
        ("4.5 8.0", "2.0 8.0", "rising Q"),
        ("-1 2 21\n", "-1 2 21\n1 1 1\n", "lines of 3 values"),
    ],
)
def test_what_lhapdf_would_treat_otherwise_is_refused(edited, old, new, message):
    with pytest.raises(InputError, match=message):
        PartonicDensity(Process("g g > t t~"), edited(old, new), 13000, "ht")


def test_other_extrapolators(edited, tmp_path):
    (tmp_path / "lhapdf.conf").write_text("Extrapolator: nearest")
    pdf = edited("XMax", "XMax")
    assert pdf.xf(21, 1e-7, 1e5) == pytest.approx(pdf.xf(21, 1e-4, 1e3))
    pdf = edited("XMax: 1", "Extrapolator: error")
    with pytest.raises(InputError, match="no value"):
        pdf.xf(21, 1e-7, 10)
    with pytest.raises(InputError, match="no value"):
        PartonicDensity(Process("g g > t t~"), pdf, 13000, 2000.0)
    luminosity = PartonLuminosity(pdf, [[(21, 21)]])(np.array([1e-7, 0.1]), np.full(2, 0.1), 10.0)
    assert np.isnan(luminosity[0]).tolist() == [True, False]


def test_lhapath_stands_in_for_an_unset_data_path(data_dir, monkeypatch):
    monkeypatch.delenv("LHAPDF_DATA_PATH", raising=False)
    monkeypatch.setenv("LHAPATH", str(data_dir / "pdf"))
    assert PDF("toy").flavours == (-1, 2, 21)
    monkeypatch.setenv("LHAPDF_DATA_PATH", "")
    with pytest.raises(InputError, match="no PDF set"):
        PDF("toy")
