"""What users stored with 0.2.0 opens whole: the files of data/format1, whose README lists them."""

import json
import shlex
import shutil
import tarfile
from pathlib import Path

import awkward as ak
import correctionlib
import numpy as np
import pytest
import uproot
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

from hepeff import eff, mem
from hepeff.cli.main import main
from hepeff.ntuple import read_provenance

GENERATED, RECO = "decays.root:generated", "decays.root:reco --units MeV"
PLAIN_MODELS = ["auto", "mlp", "xgboost", "legendre", "paper", "passed"]
SOURCES = dict.fromkeys([*PLAIN_MODELS, "daughters"], "decays.root:data")
SOURCES |= dict.fromkeys(["mev", "decay"], "decays.root:data_reco --units MeV")
UNSEEN = slice(13)  # The rows of `data` that are good, and in no training sample.
# Networks are evaluated in single precision, whose rounding follows the processor.
SINGLE = {"rtol": 1e-4, "atol": 1e-6}


@pytest.fixture(autouse=True)
def _in_a_copy(data_dir, tmp_path, monkeypatch):
    shutil.copytree(data_dir / "events", tmp_path / "events")
    monkeypatch.chdir(shutil.copytree(data_dir / "format1", tmp_path / "format1"))
    with tarfile.open("files.tar.xz") as archive:
        archive.extractall(filter="data")


def hepeff(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def read(path, tree):
    with uproot.open(path) as file:
        arrays = file[tree].arrays()
    return {name: ak.to_numpy(arrays[name]) for name in arrays.fields}


def read_json(path="out/summary.json"):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def assert_holds(found, stored):
    for name, values in stored.items():
        assert_allclose(found[name], values, err_msg=name, **SINGLE)


@pytest.mark.parametrize("name", SOURCES)
def test_a_model_gives_its_values(name):
    hepeff(f"eff apply models/{name}.json {SOURCES[name]} --variations -o out.root")
    assert_holds(read("out.root", "eff"), read(f"values/{name}.root", "eff"))


@pytest.mark.parametrize("name", PLAIN_MODELS)
def test_a_model_in_python_and_saved_again(name):
    stored, events = read(f"values/{name}.root", "eff"), read("decays.root", "data")
    eff.load(f"models/{name}.json").save("again.json")
    for path in (f"models/{name}.json", "again.json"):
        found = eff.load(path)({key: events[key] for key in "xy"}, variations=True)
        for branch in ("eff", "eff_err", "weight", "status"):
            assert_allclose(getattr(found, branch), stored[branch], err_msg=branch, **SINGLE)


def test_a_model_keeps_its_names_cuts_and_spectators():
    """The fit's cuts read friends, and its variables are defined for each sample."""
    options = (
        f"--original {GENERATED} --original-friend extra=decays.root:generated_extra "
        f"--selected {RECO} --selected-friend decays.root:reco_extra --no-report -o out"
    )
    hepeff(f"eff closure models/mev.json {options}")
    events, good = read("decays.root", "generated"), read("decays.root", "generated_extra")["good"]
    with uproot.open("out/closure.root") as file:
        original = file["spectators/y/original"]
        effective = original.values(flow=True).sum() ** 2 / original.variances(flow=True).sum()
    weight = events["w"][good].astype(float)
    # The cut removes a tenth of the events; the few beyond the model's range are left out too.
    assert effective == pytest.approx(weight.sum() ** 2 / (weight @ weight), rel=0.03)


def test_a_model_is_exported():
    hepeff("eff export --config configs/eff-export-cpp.yaml")
    assert "namespace mine" in Path("out.hpp").read_text(encoding="utf-8")
    hepeff("eff export --config configs/eff-export.yaml")
    with uproot.open("out.root") as found, uproot.open("values/eff-export.root") as stored:
        assert_allclose(found["eff"].values(), stored["eff"].values(), **SINGLE)
    hepeff("eff export models/legendre.json --format correctionlib -o out.json")
    events, stored = read("decays.root", "data"), read("values/legendre.root", "eff")
    correction = correctionlib.CorrectionSet.from_file("out.json")["eff"]
    found = correction.evaluate(*(events[key][UNSEEN].astype(float) for key in "xy"))
    assert_allclose(found, stored["eff"][UNSEEN], **SINGLE)


def test_the_transfer_function():
    point, stored = read_json("values/mem.json")["transfer"]
    assert_allclose(mem.load_transfer("transfer.json").logpdf(**point), stored, rtol=1e-12)
    hepeff("mem fit-transfer --config configs/mem-fit-transfer.yaml")
    refitted = mem.load_transfer("out/transfer.json")
    assert (refitted.name, refitted.eta_edges) == ("mine", (1.0,))
    assert refitted.provenance["pt_min"] == 25
    assert refitted.effects.working_point is not None


def test_weights_with_a_variation_are_reported():
    hepeff("mem report --config configs/mem-report.yaml")
    for name, stored in read_json("values/mem.json")["report"].items():
        assert {key: read_json()[name][key] for key in stored} == pytest.approx(stored)


def test_a_stored_llr_from_one_weight_is_not_believed():
    """0.2.0 wrote about ±950 there."""
    paths = [f"trees/one_weight_{sample}.root" for sample in ("tth", "ttbb")]
    hepeff(f"mem report --signal {paths[0]} --background {paths[1]} -o out")
    s, b = (llr[np.abs(llr) < 900] for llr in (read(path, "mem")["llr"] for path in paths))
    assert read_json()["llr"]["auc"] == pytest.approx(np.mean(s[:, None] > b))


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("likelihood", "--config configs/mem-likelihood.yaml", 1e-6),
        # The cross sections are integrated again, which leaves 0.03 GeV of noise in each result.
        ("computed likelihood", "trees/grid.root -o out", 0.2),
    ],
)
def test_weights_on_a_grid_give_their_likelihood(name, options, tolerance):
    hepeff(f"mem likelihood {options}")
    stored, found = read_json("values/mem.json")[name], read_json()
    assert found["events"] == stored["events"]
    assert found["best"] == pytest.approx(stored["best"], abs=tolerance)


def test_shards_are_merged():
    hepeff("merge shards/eff_1.root shards/eff_0.root -o eff.root")
    assert_holds(read("eff.root", "eff"), read("values/mlp.root", "eff"))
    hepeff("merge --config configs/merge.yaml")
    merged, shards = read("out.root", "mem"), [read(f"shards/mem_{i}.root", "mem") for i in (0, 1)]
    for name in shards[0]:
        assert_array_equal(merged[name], np.concatenate([shard[name] for shard in shards]))
    assert read_provenance("out.root")["command"] == "mem run"


def test_trees_are_friends_of_their_inputs():
    hepeff(
        f"eff export models/mlp.json --format root --bins x=0,1 --original {GENERATED} "
        "--original-friend old=trees/eff.root --original-cut old.eff>0.4 -o out.root"
    )
    events, chosen = read("decays.root", "generated"), read("trees/eff.root", "eff")["eff"] > 0.4
    expected = eff.load("models/mlp.json")({key: events[key][chosen] for key in "xy"}).eff.mean()
    with uproot.open("out.root") as file:
        # The map averages the folds, where `apply` takes one. Without the cut it would hold 1.
        assert_allclose(file["eff"].values(), expected, rtol=0.01)
    hepeff("mem fit-transfer --config configs/mem-fit-transfer-friend.yaml")
    assert mem.load_transfer("out/transfer.json").eta_edges == (0.9,)


def test_config_of_apply():
    hepeff("eff apply --config configs/eff-apply.yaml")
    assert_holds(read("out.root", "eff"), read("values/eff-apply.root", "eff"))


def test_config_of_run():
    hepeff("mem run --config configs/mem-run.yaml")
    found, stored = read("out.root", "mem"), read_json("values/mem-run.json")
    assert set(found) >= set(stored)
    exact = ("tt_status", "up_tt_status", "grid_wt", "genWeight", "MET_pt")
    assert_holds(found, {name: stored[name] for name in exact})
    assert_allclose(found["tt_logw"], stored["tt_logw"], atol=0.01)


def test_config_of_cross_section():
    rows = json.loads(hepeff("mem cross-section --config configs/mem-cross-section.yaml"))
    for found, stored in zip(rows, read_json("values/mem.json")["cross-section"], strict=True):
        assert found == pytest.approx(stored, abs=4 * stored["error_pb"])


def test_config_of_demo():
    """The demo is slow, and has tests of its own: here it only gets as far as its output."""
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "--force" in hepeff("demo --config configs/demo.yaml", status=1)


@pytest.mark.parametrize(
    ("command", "config", "output"),
    [
        ("generate", "generate", "out/selected.root"),
        ("eff fit", "eff-fit", "out/model-xgboost.json"),
        ("eff fit", "eff-fit-decay", "out/model.json"),
        ("eff fit", "eff-fit-daughters", "out/model.json"),
        ("eff closure", "eff-closure", "out/plots"),
        ("eff closure", "eff-closure-passed", "out/closure.root"),
        ("mem run --entries 0:2", "mem-run-grid", "out.root"),
        ("mem scan", "mem-scan", "out/plots"),
        ("mem scan", "mem-scan-smear", "out/summary.json"),
    ],
)
def test_other_configs_write_their_output(command, config, output):
    hepeff(f"{command} --config configs/{config}.yaml")
    assert Path(output).exists()


@pytest.mark.parametrize(
    ("command", "config", "shown"),
    [
        ("eff apply", "eff-apply-scheduler", "inproc://cluster"),
        ("mem run", "mem-run-scheduler", "inproc://cluster"),
        ("mem describe", "mem-describe", "mass 171"),
    ],
)
def test_other_configs_print(command, config, shown):
    assert shown in hepeff(f"{command} --config configs/{config}.yaml")
    assert not Path("out.root").exists()
