import json

import awkward as ak
import numpy as np
import pytest
import uproot

from hepeff.mem import fit_transfer, load_transfer, match_events, read_events

MASS_SCAN = "--smear", 0.15, "--grid", "mt=161:185:4", "--method", "integrate", "--precision", 0.1
NORMALISED = "--transfer", "normalised-gaussian:0.15"
CUTS = "--jet-pt-min", 35, "--jet-eta-max", 2.4, "--lepton-pt-min", 15, "--lepton-eta-max", 2.4


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def samples(weigh, events):
    return [weigh(events / f"{name}.lhe.gz", "--smear", 0.15) for name in ("tth", "ttbb")]


def test_report(mem, samples, tmp_path):
    signal, background = samples
    files = "--signal", signal["path"], "--background", background["path"]
    mem("report", *files, "-o", tmp_path, "--luminosity", 100, "--label", "<b>$x")
    summary = summary_in(tmp_path)
    assert summary["llr"]["auc"] == pytest.approx(
        np.mean(signal["llr"][:, None] > background["llr"])
    )
    assert min(summary[name]["auc"] for name in ("llr", "chi", "trees")) > 0.8
    assert summary["chi"]["direction"] == -1
    s, b = (
        100 * 0.025 * sigma * np.mean(sample["llr"] >= summary["llr"]["best_cut"])
        for sigma, sample in zip((13.45, 723.62), samples, strict=True)
    )
    assert summary["llr"]["significance"] == pytest.approx(s / np.sqrt(s + b))
    assert (tmp_path / "report.html").read_text().count("<img") == 5
    with uproot.open(tmp_path / "separation.root") as file:
        assert file["llr/signal"].values().sum() == pytest.approx(1)


def test_the_papers_yields_serve_no_other_processes(mem, refusal, samples, tmp_path):
    files = "--signal", samples[1]["path"], "--background", samples[0]["path"], "--no-trees"
    options = *files, "--hypotheses", "ttbb,tth", "-o", tmp_path
    assert "--signal-cross-section" in refusal("report", *options, "--luminosity", 140)
    mem("report", *options)
    assert "significance" not in summary_in(tmp_path)["llr"]


def test_the_significance_takes_the_efficiency_that_it_sees(mem, weigh, events, tmp_path):
    options = "--smear", 0.15, "--entries", ":20", "--prefix", "my_", "--cut"
    signal = weigh(events / "tth.lhe.gz", *options, "Entry$ < 4")["path"]
    background = weigh(events / "ttbb.lhe.gz", *options, "Entry$ < 10")["path"]
    rates = "--signal-cross-section", 50, "--background-cross-section", 400
    mem("report", "--signal", signal, "--background", background, *rates, "-o", tmp_path)
    # With ten background events the only cut that is allowed keeps them all.
    with uproot.open(signal) as file:
        kept = file["mem/my_llr"].array(library="np") >= summary_in(tmp_path)["llr"]["best_cut"]
    s, b = 50 * kept.mean(), 400 * 10 / 20
    assert summary_in(tmp_path)["llr"]["significance"] == pytest.approx(s / np.sqrt(s + b))


def test_likelihood_runs_a_plug_in_only_if_it_is_named(mem, refusal, weigh, events, tmp_path):
    code, trace = tmp_path / "flat.py", tmp_path / "imported"
    code.write_text(
        f"open({str(trace)!r}, 'w').close()\n"
        "def square(momenta, initial, final, parameters):\n"
        "    return 0 * momenta[:, 0, 0] + parameters['mh']\n"
    )
    named = f"mine=u u~ > z h, z > mu+ mu-, h > b b~ @ {code}:square"
    options = "--grid", "mh=120,125,130", *NORMALISED, *CUTS, "--min-jets", 2, "--entries", ":9"
    path = weigh(events / "zh.lhe.gz", *options, hypotheses=[named])["path"]
    trace.unlink()
    start = "likelihood", path, "-o", tmp_path / "out"
    assert "plug-in runs only" in refusal(*start)
    assert "plug-in runs only" in refusal(*start, "--hypothesis", "mine")
    mem(*start, "--cross-sections", "1,1,1")
    assert not trace.exists()
    code.write_text(code.read_text() + "# edited\n")
    assert "has changed" in refusal(*start, "--force", "--hypothesis", named)


def test_report_refuses_files_that_do_not_compare(refusal, weigh, samples, events, tmp_path):
    other = weigh(events / "ttbb.lhe.gz", "--scale", 173, "--entries", ":2")["path"]
    start = "report", "-o", tmp_path, "--signal", samples[0]["path"], "--background"
    assert "settings.scale (91.188 and 173.0)" in refusal(*start, other)
    assert "no matrix-element weights" in refusal(*start, events / "ttbb_reco.root")
    assert "both as signal and as background" in refusal(*start, samples[0]["path"])


def test_scan(mem, events, tmp_path):
    files = "--signal", events / "tth.lhe.gz", "--background", events / "ttbb.lhe.gz"
    mem(
        "scan", *files, "--smear", 0.15, "-n", 12, "--optimizer", "gn_direct_l_rand", "-o", tmp_path
    )
    methods = summary_in(tmp_path)["methods"]
    assert list(methods) == ["maximise", "integrate", "GN_DIRECT_L_RAND"]
    assert all(row["seconds"]["total"] > 0 and row["llr"]["auc"] > 0.6 for row in methods.values())
    assert "chi" not in methods["integrate"]


def test_scan_on_two_cores_gives_the_same_separation(mem, events, tmp_path):
    files = "--signal", events / "tth_reco.root", "--background", events / "ttbb_reco.root"
    results = []
    for jobs in (1, 2):
        options = "--min-btags", 3, "-n", 3, "--optimizer", "LN_BOBYQA", "--jobs", jobs
        mem("scan", *files, *options, "-o", tmp_path, "--force")
        results.append([row.get("llr") for row in summary_in(tmp_path)["methods"].values()])
    assert results[0] == results[1]


def test_fitted_transfer_function_serves_a_run(mem, weigh, events, tmp_path):
    mem("fit-transfer", events / "tt*_reco.root", "-o", tmp_path, "--name", "mine")
    fitted, samples = load_transfer(tmp_path / "transfer.json"), []
    for path in sorted(events.glob("tt*_reco.root")):
        stored = uproot.open(f"{path}:Events").arrays()
        partons = ak.zip({k[8:]: stored[k] for k in stored.fields if k.startswith("LHEPart_")})
        selected = read_events(stored, "tth")
        index = stored.Jet_partonIdx[selected.jets["index"]]
        samples.append(match_events(selected, partons, index=index))
    energies = np.linspace(40, 140, 11)
    in_python = fit_transfer(samples).cdf(energies, 90, 0.5, True)
    assert fitted.cdf(energies, 90, 0.5, True) == pytest.approx(in_python, abs=0.002)
    options = "--transfer", tmp_path / "transfer.json", "--entries", ":1"
    assert weigh(events / "tth_reco.root", *options)["tth_status"] == 0


def test_describe(mem):
    assert "ttz_semilep" in mem("describe")
    assert "h > b3 b4 (mass 120" in mem("describe", "--hypothesis", "tth", "--parameter", "mh=120")


def test_cross_section_sums_the_processes(mem):
    strings = {"plus": "w+ h, w+ > l+ vl", "minus": "w- h, w- > l- vl~"}
    named = [f"--hypothesis={name}=p p > {text}, h > b b~" for name, text in strings.items()]
    printed = mem("cross-section", *named, "--hypothesis", "wh", "--precision", 0.01, "--json")
    plus, minus, both = (row["cross_section_pb"] for row in json.loads(printed))
    assert both == pytest.approx(plus + minus, rel=0.04)
    assert plus > 1.2 * minus


def test_likelihood_finds_the_top_mass(mem, weigh, events, tmp_path):
    options = *MASS_SCAN, *NORMALISED, *CUTS, "--min-jets", 2
    weights = weigh(events / "tt_dilep.lhe.gz", *options, hypotheses=["tt_dilep"])
    mem("likelihood", weights["path"], "-o", tmp_path)
    summary = summary_in(tmp_path)
    assert summary["error"] < 3.5
    assert abs(summary["best"] - 173) < 2.5 * summary["error"]


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ((), "--grid"),
        ((*MASS_SCAN, *CUTS), "--transfer normalised-gaussian:0.15"),
        ((*MASS_SCAN, *NORMALISED), "--jet-pt-min"),
        ((*MASS_SCAN, *NORMALISED, *CUTS), "--min-jets 2"),
    ],
)
def test_likelihood_refuses_what_would_bias_it(refusal, weigh, events, tmp_path, options, cure):
    weights = weigh(
        events / "tt_dilep.lhe.gz", *options, "--entries", ":1", hypotheses=["tt_dilep"]
    )
    assert cure in refusal("likelihood", weights["path"], "-o", tmp_path)


def test_report_refuses_other_objects_but_not_another_cut(mem, refusal, weigh, events, tmp_path):
    def run(name, *options):
        return weigh(events / f"{name}_reco.root", "--entries", ":25", *options)["path"]

    start = "report", "-o", tmp_path, "--no-trees", "--signal", run("tth"), "--background"
    assert "events.btag" in refusal(*start, run("ttbb", "--btag", "Jet_btag>-1"))
    background = run("ttbb", "--cut", "MET_pt>10")
    assert "--keep" in refusal(*start, background, "--cut", "nJet>4")
    assert "Area under" in mem(*start, background)


def test_a_variation_keeps_the_yields_of_its_hypotheses(mem, refusal, weigh, events, tmp_path):
    options = "--smear", 0.15, "--entries", ":15", "--jet-variation", "same=1"
    signal, background = (weigh(events / f"{n}.lhe.gz", *options)["path"] for n in ("tth", "ttbb"))
    start = "report", "--signal", signal, "--background", background
    mem(*start, "-o", tmp_path / "nominal")
    mem(*start, "-o", tmp_path / "varied", "--hypotheses", "same_tth,same_ttbb")
    nominal, varied = (summary_in(tmp_path / name)["llr"] for name in ("nominal", "varied"))
    assert varied["significance"] == pytest.approx(nominal["significance"])
    assert "--hypotheses" in refusal(*start, "-o", tmp_path, "--signal-branch", "llr=same_llr")
