"""The shared options, through the real commands."""

import numpy as np
import pytest
import uproot
from click.testing import CliRunner

from hepeff.cli.main import main


def hepeff(command, *more):
    result = CliRunner().invoke(main, [*command.split(), *map(str, more)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def bits(spec):
    with uproot.open(spec) as tree:
        return {name: array.tobytes() for name, array in tree.arrays(library="np").items()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_shards_of_a_chain_with_a_friend_merge_into_the_whole(folder):
    rng = np.random.default_rng(0)
    for name, rows in (("a", 1500), ("b", 0), ("c", 700)):
        with uproot.recreate(f"in_{name}.root") as file:
            file.mktree(
                "t", {"x": rng.random(rows), "eventNumber": rng.integers(10**12, size=rows)}
            )
    with uproot.recreate("friend.root") as file:
        file.mktree("f", {"u": rng.random(2200)})
    fit = "eff fit --original in_*.root --original-friend friend.root --passed f.u<0.2+0.7*x"
    hepeff(f"{fit} --vars x --method legendre --no-report -o fit")
    (folder / "apply.yaml").write_text(
        "model: fit/model.json\nsource: in_*.root:t\nfriend: friend.root\nkeep: [u, x]\n"
    )
    hepeff("eff apply --config apply.yaml -o whole.root")
    for shard, entries in enumerate(["1600:3200", "3200:", ":1600"]):
        hepeff(f"eff apply --config apply.yaml --entries {entries} -o shard{shard}.root")
    assert "0:2200" in hepeff("merge shard?.root -o merged.root --dry-run")
    hepeff("merge shard?.root -o merged.root")
    whole = bits("whole.root:eff")
    assert bits("merged.root:eff") == whole
    assert whole["u"] == bits("friend.root:f")["u"]
    assert {"eventNumber", "x", "eff"} < set(whole)


def test_a_layout_from_the_command_line(folder, data_dir):
    with uproot.open(data_dir / "events/tth_reco.root") as file:
        stored = file["Events"].arrays(filter_name=["Jet_*", "Muon_*", "MET_*"], entry_stop=5)
    with uproot.recreate("in.root") as file:
        file["t"] = {name.replace("Jet_", "ak4_"): stored[name] for name in stored.fields}
    plan = hepeff("mem run in.root --hypothesis tt_dilep --layout jets=ak4 -o o.root --dry-run")
    assert "ak4_pt, ak4_eta, ak4_phi, ak4_mass" in plan
    assert "ak4_partonIdx" not in plan


def test_the_example_configs(folder, data_dir, public_file):
    configs = data_dir / "configs"
    hepeff("generate d0 -n 200 -o d0")
    assert "pi3_PE" in hepeff("eff fit -o fit --dry-run --config", configs / "d0_fit.yaml")
    selected = uproot.open("d0/selected.root:events").arrays(filter_name="*_P?", library="np")
    names = {"K": "Kminus", "pi1": "piplus", "pi2": "piplus0", "pi3": "piminus"}
    (folder / "mc").mkdir()
    with uproot.recreate("mc/up.root") as file:
        flags = dict.fromkeys(["D0_BKGCAT", "D0_L0HadronDecision_TOS", "K_ProbNNk"], np.ones(200))
        file.mktree("Tuple/DecayTree", {key: 1e3 * x for key, x in selected.items()} | flags)
        true = {f"{names[key[:-3]]}_TRUEP_{key[-1]}": 1e3 * x for key, x in selected.items()}
        file.mktree("MCDecayTreeTuple/MCDecayTree", true)
    plan = hepeff("eff fit -o fit --dry-run --config", configs / "lhcb_tuples.yaml")
    assert "piplus0_TRUEP_X" in plan
    physlite = f"{public_file('uproot-issue-951.root')}:CollectionTree"
    plan = hepeff("mem run -o o.root --dry-run --config", configs / "atlas_physlite.yaml", physlite)
    assert "AnalysisMuonsAuxDyn.charge" in plan
