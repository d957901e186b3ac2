"""The macros, in their quick modes or on the example events."""

import json
import re
import runpy
import sys

import pytest


@pytest.fixture
def macro(data_dir, monkeypatch, capsys):
    def run(name, samples, *options):
        files = [data_dir / f"events/{sample}.lhe.gz" for sample in samples]
        monkeypatch.setattr(sys, "argv", [name, *map(str, (*files, *options))])
        runpy.run_path(str(data_dir.parent / "macros" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_efficiency_paper(macro, tmp_path):
    macro("efficiency_paper.py", [], tmp_path, "--quick", "--case", "d0_tight")
    found = json.loads((tmp_path / "results.json").read_text())["d0_tight"]
    assert found["auto"]["error"] < 0.7 * found["uncorrected_error"]
    assert (tmp_path / "d0_tight_points.png").exists()


def test_mem_paper(macro, tmp_path):
    printed = macro("mem_paper.py", ["tth", "ttbb"], "--quick", "-o", tmp_path)
    assert float(re.search(r"maximise \| llr \| (\S+)", printed)[1]) > 0.7
    assert {"fig5_ttbb.png", "fig6.png", "mem_scan_llr.png"} < {p.name for p in tmp_path.iterdir()}


def test_higgs_strahlung(macro):
    printed = macro("mem_higgs_strahlung.py", ["wh", "wbb", "zh"], "--events", 40)
    assert float(re.search(r"llr: AUC (\S+)", printed)[1]) > 0.85
    assert "ZH: 40 of 40" in printed


def test_top_mass(macro):
    printed = macro("mem_top_mass.py", ["tt_dilep"], "--events", 40)
    mass, error = map(float, re.search(r"cross section: (\S+) ± (\S+)", printed).groups())
    assert abs(mass - 173) < 3 * error < 15


def test_efficiency_of_a_cut(macro, tmp_path):
    printed = macro("efficiency_of_llr_cut.py", ["tth"], "--cut", -1, "-o", tmp_path)
    assert 40 < float(re.search(r"keeps (\S+)%", printed)[1]) < 90
    assert (tmp_path / "model.json").exists()


def test_angular_fit(macro):
    printed = macro("angular_fit.py", [], "--events", 400, "--simulated", 3000)
    pulls = re.findall(r"\| ([+-]\d\.\d\d) \|", printed)
    assert len(pulls) == 3
    assert max(abs(float(pull)) for pull in pulls) < 3.5


def test_ditau_mass(macro):
    rows = re.findall(
        r"125 GeV \| \w+ \| (\S+)% \| \S+ \| (\S+)%", macro("mem_ditau.py", [], "--events", 100)
    )
    (_, collinear), (share, own) = ([float(x) for x in row] for row in rows)
    assert share == 100
    assert own < 2 / 3 * collinear


def test_kinematic_fit(macro, data_dir):
    sample = data_dir / "events/tth_1l.root"
    printed = macro("mem_kinematic_fit.py", [], sample, "--free", "h", "--events", 60)
    assert 90 < float(re.search(r"(\S+) ± ", printed)[1]) < 160
