"""Write the files of data/format1, which every release must open. It needs hepeff 0.2.0.

Run it in a copy of data/format1, of which it reads `configs`. It is here to show how the files
were made: they are never written again.
"""

import json
import os
import shlex
import shutil
import tarfile
from pathlib import Path

import click
import numpy as np
import uproot
import yaml
from click.testing import CliRunner
from hepeff.cli.config import config_key

from hepeff import kinematics, mem
from hepeff.cli.main import main
from hepeff.ntuple import specs

MASSES = {"K": 0.493677, "pi1": 0.13957, "pi2": 0.13957}
RECO_NAMES = ("Kaon", "Pion1", "Pion2")
GENERATED, RECO = "decays.root:generated", "decays.root:reco"
DATA, DATA_IN_MEV = "decays.root:data", "decays.root:data_reco --units MeV"
OUT = Path("out")


def hepeff(line):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    if result.exit_code:
        raise SystemExit(line + "\n" + result.output)
    return result.stdout


def write_decays(path, size):
    """D+ -> K- pi+ pi+ in GeV, and in MeV under other names those decays that pass."""
    rng = np.random.default_rng(1)
    p = kinematics.phase_space(1.86966, list(MASSES.values()), size, rng)
    x, y = rng.random((2, size))
    m12 = np.sqrt((p[:, 0] + p[:, 1]) ** 2 @ [1, -1, -1, -1])
    passed = rng.random(size) < (0.05 + 0.9 * x) * (1 - 0.7 * y**2) * (2.5 - 1.9 * p[:, 0, 0])
    common = {"x": x, "y": y, "event": np.arange(size)}
    weight, good = rng.uniform(0.8, 1.2, size), rng.random(size) < 0.9
    generated = common | {"m12": m12, "w": weight, "passed": passed}
    reco = common | {"D_M12": 1000 * m12, "sim_weight": weight, "bad": rng.random(size) < 0.02}
    for i, (name, reco_name) in enumerate(zip(MASSES, RECO_NAMES, strict=True)):
        for k, part in enumerate(("E", "px", "py", "pz")):
            generated[f"{name}_{part}"] = p[:, i, k]
            reco[f"{reco_name}_{part.upper() if k else 'PE'}"] = 1000 * p[:, i, k]
    x[-2:] = 1.5, np.nan
    # The last 15 events are in no training sample. `data` has those and 15 that are.
    trained, data = np.arange(size - 15), np.arange(-15, 15)
    selected = trained[passed[trained]]
    chosen = {
        "generated": (generated, trained),
        "generated_extra": ({"good": good}, trained),
        "reco": (reco, selected),
        "reco_extra": ({"good": good}, selected),
        "data": (generated, data),
        "data_reco": (reco, data),
    }
    trees = {name: {k: v[rows] for k, v in tree.items()} for name, (tree, rows) in chosen.items()}
    with uproot.recreate(path) as file:
        for name, tree in trees.items():
            small = {k: v.astype("f4") if v.dtype == float else v for k, v in tree.items()}
            file.mktree(name, {k: v.dtype for k, v in small.items()}).extend(small)


def write_models():
    pair = f"--original {GENERATED} --selected {RECO} --vars x,y --no-report -o out"
    methods = ("auto", "mlp", "xgboost", "legendre", "paper")
    fits = {method: (f"{pair} --method {method}", DATA) for method in methods}
    fits["legendre"] = fits["legendre"][0].replace("decays.root", "large.root"), DATA
    fits["passed"] = (
        f"--original {GENERATED} --passed 'passed && y < 0.9' --vars x,y --no-report -o out",
        DATA,
    )
    fits["mev"] = "--config configs/eff-fit.yaml --method mlp", DATA_IN_MEV
    fits["decay"] = "--config configs/eff-fit-decay.yaml", DATA_IN_MEV
    fits["daughters"] = "--config configs/eff-fit-daughters.yaml --method mlp", DATA
    for name, (options, source) in fits.items():
        hepeff(f"eff fit {options}")
        model = shutil.copy(OUT / "model.json", f"models/{name}.json")
        hepeff(f"eff apply {model} {source} --variations -o values/{name}.root")
        shutil.rmtree(OUT)
    hepeff(f"eff apply models/passed.json {GENERATED} --keep event -o trees/eff.root")
    for shard, entries in enumerate(("0:10", "10:30")):
        hepeff(
            f"eff apply models/mlp.json {DATA} --variations --entries {entries} "
            f"-o shards/eff_{shard}.root"
        )


def write_weights():
    hepeff("mem fit-transfer --config configs/mem-fit-transfer.yaml")
    shutil.move(OUT / "transfer.json", "transfer.json")
    shutil.rmtree(OUT)
    for sample in ("tth", "ttbb"):
        hepeff(
            f"mem run ../events/{sample}_reco.root --hypothesis tth --hypothesis ttbb "
            "--transfer transfer.json --min-jets 4 --min-btags 3 --cut 'Entry$ < 100' "
            f"--jet-variation up=1.03 --keep genWeight -o trees/{sample}.root"
        )
    for sample in ("tth", "ttbb"):  # Some events have jets enough for the second hypothesis alone.
        hepeff(
            f"mem run ../events/{sample}_reco.root --hypothesis tth --hypothesis tt_dilep "
            f"--jet-pt-min 60 --entries 0:25 -o trees/one_weight_{sample}.root"
        )
    hepeff("mem run --config configs/mem-run-grid.yaml -o trees/grid.root")
    for shard, entries in enumerate(("0:3", "3:8")):
        hepeff(
            f"mem run ../events/zh.lhe.gz --hypothesis zh --entries {entries} "
            f"-o shards/mem_{shard}.root"
        )


def summary_of(line):
    hepeff(f"{line} -o out")
    summary = json.loads((OUT / "summary.json").read_text())
    shutil.rmtree(OUT)
    return {key: value for key, value in summary.items() if key != "provenance"}


def write_values():
    point = {"e_obs": [40, 90, 300], "e_true": [50, 80, 310], "eta": [0.2, -1.5, 2], "is_b": True}
    values = {
        "transfer": [point, mem.load_transfer("transfer.json").logpdf(**point).tolist()],
        "report": summary_of("mem report --config configs/mem-report.yaml"),
        "likelihood": summary_of("mem likelihood --config configs/mem-likelihood.yaml"),
        "computed likelihood": summary_of("mem likelihood trees/grid.root"),
        "cross-section": json.loads(
            hepeff("mem cross-section --config configs/mem-cross-section.yaml")
        ),
    }
    Path("values/mem.json").write_text(json.dumps(values, indent=1) + "\n")
    hepeff("mem run --config configs/mem-run.yaml -o out.root")
    with uproot.open("out.root") as file:
        branches = file["mem"].arrays()
    stored = {name: branches[name].tolist() for name in branches.fields}
    Path("values/mem-run.json").write_text(json.dumps(stored) + "\n")
    hepeff("eff apply --config configs/eff-apply.yaml -o values/eff-apply.root")
    hepeff("eff export --config configs/eff-export.yaml -o values/eff-export.root")


def check_keys(command=main, words=()):
    """Each key of each command has a value in one of its configs."""
    if isinstance(command, click.Group):
        for name, member in command.commands.items():
            check_keys(member, (*words, name))
        return
    paths = Path("configs").glob("-".join(words) + "*.yaml")
    used = {k for p in paths for k, v in yaml.safe_load(p.read_text()).items() if v is not None}
    keys = {config_key(parameter) for parameter in command.params} - {"config"}
    if lacking := keys - {key.replace("_", "-") for key in used}:
        raise SystemExit(" ".join([*words, "lacks", *lacking]))


if __name__ == "__main__":
    # The files record where their inputs were, which should not depend on who made them.
    absolute = specs._matches
    specs._matches = lambda pattern: list(map(os.path.relpath, absolute(pattern)))
    check_keys()
    for folder in ("models", "values", "trees", "shards"):
        Path(folder).mkdir(exist_ok=True)
    write_decays("decays.root", 1215)
    write_decays("large.root", 30_000)  # For Legendre series, which stay constant on few events.
    write_models()
    write_weights()
    write_values()
    with tarfile.open("files.tar.xz", "w:xz") as archive:
        for name in ("decays.root", "transfer.json", "models", "values", "trees", "shards"):
            archive.add(name)
