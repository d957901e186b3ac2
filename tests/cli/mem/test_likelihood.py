import json

import numpy as np
import pytest

from hepeff import commands

CUTS = "--jet-pt-min", 30, "--jet-eta-max", 2.4, "--lepton-pt-min", 15, "--lepton-eta-max", 2.4
SMEARED = "--smear", 0.15, "--transfer", "normalised-gaussian:0.15", "--no-fit", "--min-jets", 2
ZH = "zh=p p > z h, z > l+ l-, h > b b~ @ higgs"


@pytest.fixture(scope="module")
def zh(weigh, events):
    options = *SMEARED, *CUTS, "--couplings", "c_zz,c_zz_odd", "--entries", ":70", "--prefix", "my_"
    return weigh(events / "zh.lhe.gz", *options, hypotheses=[ZH, "zbb"])


def test_two_couplings_beside_a_background(mem, zh, tmp_path):
    good = zh["my_zh_status"] == 0
    assert zh["my_zh_poly"].shape == (70, 6)
    assert zh["my_zh_oo_c_zz"][good] == pytest.approx(zh["my_zh_poly"][good, 1])
    ranges = "--range", "c_zz=-9:9", "--range", "C_zz_odd=-9:9", "--axis", "c_zz=$<b>"
    mem("likelihood", zh["path"], *ranges, "--background", "zbb", "-o", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    # These are events of the Standard Model, and none is background.
    for intervals in summary["intervals"].values():
        assert any(low < 0 < high for low, high in intervals["95%"])
    assert summary["best"]["background_share"] < 0.2
    assert (tmp_path / "report.html").read_text().count("<img") == 3


def test_a_sample_that_normalises_itself_gives_the_nominal_couplings(zh, tmp_path):
    path, asked = zh["path"], {"range": {"c_zz_odd": (-0.3, 0.3)}, "output": tmp_path}
    fit = commands.mem_likelihood(path, simulation=path, **asked)
    assert fit.deviance_at(c_zz_odd=0) < 1
    assert np.gradient(fit.profile("c_zz_odd"))[500] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ((), "--range c_zz=-2:2"),
        (("--range", "c_zz=1"), "LOW:HIGH"),
        (("--range", "c_zz=0:1", "--background-share", 0.1), "needs --background"),
        (("--range", "c_zz=0:1", "--background", "zh"), "is the signal"),
        (("--range", "c_zz=0:1", "--hypothesis", "zbb"), "no polynomial for zbb"),
        (("--range", "c_zz=0:1", "--cross-sections", "1,2"), "has the terms 1, c_zz, c_zz_odd"),
        (("--range", "czz=0:1", "--cross-sections", "1,0,0,1,0,1"), "did you mean 'c_zz'"),
    ],
)
def test_refusals(refusal, zh, tmp_path, options, cure):
    assert cure in refusal("likelihood", zh["path"], *options, "-o", tmp_path)


def test_a_mass_and_the_jet_scale_together(weigh, events, tmp_path):
    grids = "--grid", "mz=90.2:92.2:1", "--grid", "jet_scale=0.9:1.1:0.1", "--entries", ":50"
    path = weigh(events / "zh.lhe.gz", *SMEARED, *CUTS, *grids, hypotheses=["zh"])["path"]
    fit = commands.mem_likelihood(path, output=tmp_path)
    assert fit.deviance_at(mz=91.188, jet_scale=1) < 9
    assert fit.errors["jet_scale"] < 0.04
    sigma = np.reshape(
        json.loads((tmp_path / "summary.json").read_text())["cross_sections"]["zh"], (3, 3)
    )
    assert np.all(np.diff(sigma, axis=1) > 0)
