import json

import numpy as np
import pyhf
import pytest
import uproot

from hepeff import commands

# pyhf 0.7 validates with a class that jsonschema has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:jsonschema.RefResolver:DeprecationWarning")

OPTIONS = (
    *("--smear", 0.15, "--jet-pt-min", 25, "--min-jets", 2, "--no-fit", "--keep", "genWeight"),
    *("--jet-variation", "jesUp=1.05", "--variation", "high.scale=200", "--event-variables"),
)
RATES = "--cross-section", "wh=40", "--cross-section", "wbb=900", "--luminosity", 2


@pytest.fixture(scope="module")
def runs(weigh, events):
    def run(name, entries=":90"):
        return weigh(
            events / f"{name}.lhe.gz", *OPTIONS, "--entries", entries, hypotheses=["wh", "wbb"]
        )

    return {"wh": run("wh"), "wbb": run("wbb"), "shard": run("wh", "83:90")}


@pytest.fixture(scope="module")
def files(runs):
    return "--signal", f"wh={runs['wh']['path']}", "--background", f"wbb={runs['wbb']['path']}"


@pytest.fixture(scope="module")
def scores(mem, runs, files, tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("classifier"), {}
    assert "Use " in mem("train", *files, "-o", folder)
    for name, run in runs.items():
        commands.mem_score(folder / "classifier.json", run["path"], output=folder / f"{name}.root")
        with uproot.open(folder / f"{name}.root") as file:
            found[name] = file["classifier"].arrays(library="np") | {
                "path": folder / f"{name}.root"
            }
    return found


def test_an_event_keeps_its_fold_in_a_shard(runs, scores):
    for key in "score", "jesUp_score", "high_discriminant":
        assert np.array_equal(scores["shard"][key], scores["wh"][key][83:])
    assert np.array_equal(scores["wh"]["jesUp_score"] == -999, runs["wh"]["jesUp_llr"] == -999)


def test_from_scores_to_a_workspace(mem, runs, files, scores, tmp_path):
    friends = [f"--friend={name}={scores[name]['path']}" for name in ("wh", "wbb")]
    data = "--data", runs["shard"]["path"], "--friend", f"data={scores['shard']['path']}"
    binning = "--variable", "score", "--bins", "0,0.5,1", "--cut", "event_ht>100"
    printed = mem("templates", *files, *friends, *data, *RATES, *binning, "-o", tmp_path)
    assert "does not describe the data" in printed
    with uproot.open(tmp_path / "templates.root") as file:
        assert "all/wbb_high" not in file
        for start, end in ("", ""), ("jesUp_", "_jesUp"):
            score = scores["wbb"][f"{start}score"][runs["wbb"][f"{start}event_ht"] > 100]
            counts = np.histogram(score, [0, 0.5, 1])[0]
            assert file[f"all/wbb{end}"].values() == pytest.approx(counts * 900 * 2 / 90)
            assert file[f"all/wbb{end}"].variances() == pytest.approx(counts * (900 * 2 / 90) ** 2)
    workspace = pyhf.Workspace(json.loads((tmp_path / "workspace.json").read_text()))
    assert "jesUp" in workspace.model().config.parameters


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        (RATES[2:], "give that of wh in fb"),
        ((*RATES, "--cross-section", "wz=1"), "'wz' is none of wh, wbb"),
        ((*RATES, "--generator-weight", "Weight"), "--keep"),
        ((*RATES, "--generator-weight", "0/(Entry$!=3)"), "nan in entry 3 of"),
        ((*RATES, "--uncertainty", "wbb=50"), "write 0.05 for 5%"),
        ((*RATES, "--variation", "jerUp"), "under the variation jerUp"),
    ],
)
def test_refusals(refusal, files, tmp_path, options, cure):
    assert cure in refusal("templates", *files, "--variable", "llr", *options, "-o", tmp_path)


def test_a_skim_needs_its_sum_of_weights(refusal, weigh, ntuple, reco_event, tmp_path):
    paths = [ntuple(reco_event(genWeight=weight)) for weight in (2.0, 3.0)]
    with uproot.update(paths[0]) as file:
        counts = {"genEventCount": np.array([40]), "genEventSumw": np.array([76.0])}
        file.mktree("Runs", {key: x.dtype for key, x in counts.items()}).extend(counts)
    wh, wbb = (weigh(f"{x}:Events", "--keep", "genWeight", "--cut", "0")["path"] for x in paths)
    files = "--signal", f"wh={wh}", "--background", f"wbb={wbb}", "--variable", "llr"
    message = refusal("templates", *files, *RATES, "-o", tmp_path / "out")
    assert "1 of 40 events, whose weights sum to 76" in message
    assert "--sum-of-weights wh=" in message


def test_the_report_reads_only_the_weights_that_it_needs(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("hepeff.plot.style.Style.render", lambda *_: (b"", {}))
    samples = {"signal": runs["wh"]["path"], "background": runs["wbb"]["path"], "trees": False}
    asked = samples | {"weight": "(wh_status!=5)/(wh_status!=5)", "output": tmp_path, "force": True}
    assert commands.mem_report(**asked, bins="-6:2:4")["llr"].roc.auc > 0.85
    with uproot.open(tmp_path / "separation.root") as file:
        assert file["llr/signal"].axis().edges().tolist() == [-6, -2, 2]
    asked |= {"signal_cross_section": 40, "background_cross_section": 900}
    with pytest.raises(ValueError, match="give that with --signal-efficiency"):
        commands.mem_report(**asked)
    found = commands.mem_report(**asked, signal_efficiency=0.5, background_efficiency=0.5)
    assert found["llr"].significance
