"""From a model to a result, and from data to weights, as a user types it."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

from hepeff import eff, reweight


@pytest.fixture
def events(bench):
    """A model in fit/, and the events of physics.root."""
    original = bench.box(6000)
    bench.write("mc", original | {"ok": bench.rng.random(6000) < bench.truth(original)})
    bench.fit("--original mc.root --passed ok --vars x,y --method legendre --orders 1,1")
    events = bench.box(3000)
    bench.write("physics", events)
    return events


def result(bench, line):
    """What was printed, and the command's part of summary.json."""
    printed = bench.run(f"eff {line} -o out --force -q")
    summary = json.loads(Path("out/summary.json").read_text())
    return printed, summary[line.split()[0].replace("-", "_")]


def test_yield_and_average(bench, events):
    model, (x, y) = eff.load("fit/model.json"), events.values()
    regions = "--region 'high=y>0.5' --slices x=0,0.3,1"
    _, found = result(
        bench, f"yield fit/model.json physics.root --weight x --cut 'y>0.1' {regions}"
    )
    kept = {"x": x[y > 0.1], "y": y[y > 0.1]}
    masks = {"high": kept["y"] > 0.5, **eff.slices("x", [0, 0.3, 1])}
    expected = eff.corrected_yield(model, kept, kept["x"], regions=masks)
    assert list(found["quantities"]) == ["all", "high", "0 <= x < 0.3", "0.3 <= x < 1"]
    assert found["value"] == pytest.approx(expected.value)
    with uproot.open("out/results.root") as file:
        assert file["values"].axis().labels() == list(expected.names)
        assert file["values"].errors() == pytest.approx(expected.errors)
        assert file["covariance"].values() == pytest.approx(np.array(found["covariance"]))
        assert file["shifts"].values() == pytest.approx(expected.shifts.T)

    # Under the weight x, the mean of x is 2/3.
    _, found = result(bench, "average fit/model.json physics.root --weight x")
    assert abs(found["value"] - 0.6) < 3 * found["error"] < 0.04
    printed, found = result(bench, "average fit/model.json physics.root --branch 'x=y*1.25'")
    assert "outside the model's range" in printed
    assert found["status"]["outside"]["events"] == pytest.approx(600, abs=90)


def test_ratios(bench, events):
    model = eff.load("fit/model.json")
    tilted, flat = eff.Mode(model, events, events["x"]), eff.Mode(model, events)
    _, same = result(bench, "ratio fit/model.json physics.root --weight x")
    assert same["error"] == pytest.approx(eff.average_ratio(tilted, flat).error)
    assert abs(same["value"] - 1.2) < 3 * same["error"]
    _, found = result(bench, "ratio fit/model.json physics.root --over mc.root --over-cut 'x>0.5'")
    assert abs(found["value"] - 0.5 / 0.65) < 3 * found["error"]
    bench.fit("--original physics.root --passed 'y<0.25' --vars x --method legendre", "other")
    line = "ratio fit/model.json physics.root --over-model other/model.json --slices x=0,0.5"
    half = result(bench, f"{line} --same-regions")[1]["quantities"]["0 <= x < 0.5"]
    assert abs(half["value"] - 0.35 / 0.25) < 3 * half["error"]


def test_integrals_legendre_and_a_generator_cut(bench, events):
    box, basis = "--range x=0,1 --range y=0,1", "--basis one=1 --basis 'square=x^2'"
    for over in (box, "physics.root"):
        found = result(bench, f"integrals fit/model.json {over} {basis}")[1]["quantities"]
        for name, true in {"one": 0.5, "square": 0.2 / 3 + 0.15}.items():
            assert abs(found[name]["value"] - true) < 3 * found[name]["error"]
    for over in (box, "physics.root --range x=0,1"):
        found = result(bench, f"legendre fit/model.json {over} --orders x=2")[1]["quantities"]
        assert abs(found["c_1"]["value"] - 0.3) < 3 * found["c_1"]["error"]

    counted = result(bench, "generator-cut physics.root --passed 'x<0.2' --slices y=0,0.5")[1]
    given = result(bench, f"generator-cut --accepted {sum(events['x'] < 0.2)} --generated 3000")[1]
    assert counted["error"] == pytest.approx(given["error"])
    assert counted["intervals"]["all"] == pytest.approx(given["intervals"]["all"])


def test_what_would_be_wrong_or_idle_is_refused(bench, events):
    for line, cure in [
        ("average fit/model.json physics.root --weight 'log(x-0.5)'", "--cut 'abs((log(x-0.5)))"),
        ("average fit/model.json physics.root --slices x=1000,2000", "holds no event"),
        ("ratio fit/model.json physics.root", "give --over"),
        ("ratio fit/model.json physics.root --over-cut 'x>0'", "would need --over"),
        ("integrals fit/model.json --basis f=x --range x=0,1 --weight x", "would need SRC"),
        ("integrals fit/model.json --basis f=z --range x=0,1 --range y=1", "'z'"),
        ("legendre fit/model.json --orders x=2 --range y=0,1", "range of x"),
        ("generator-cut physics.root --accepted 3 --generated 9", "give either"),
    ]:
        assert cure in " ".join(bench.refusal(f"eff {line} -o out").split())
        assert not Path("out").exists()


def test_reweight_fit_and_apply(bench):
    """The simulation is in MeV, with names and weights of its own."""
    pt, weights = bench.rng.exponential(4, 3000), bench.rng.uniform(1, 3, 3000)
    bench.write("mc", {"B_PT": 1000 * pt, "n": bench.rng.poisson(20, 3000), "w": weights})
    data = {"pt": bench.rng.exponential(3, 3000), "n": bench.rng.poisson(20, 3000)}
    bench.write("data", data | {"sw": bench.rng.normal(1, 0.7, 3000)})
    line = (
        "reweight fit --simulation mc.root --simulation-branch pt=B_PT --simulation-weight w "
        "--data data.root --data-weight sw --vars pt --spectators n -q -o rw"
    )
    assert "--simulation-units, --data-units" in bench.refusal(line)
    line += " --simulation-units MeV --dimension pt=1"
    assert "--data-cut" in bench.refusal(f"{line} --data-branch 'pt=log(n-20)'")
    assert "simulation agrees with the data" in bench.run(line)
    assert "Spectators" in Path("rw/report.html").read_text(encoding="utf-8")

    bench.run("reweight apply rw/model.json mc.root --units MeV --variations -q -o rw.root")
    with uproot.open("rw.root") as file:
        found = file["reweight"].arrays(library="np")
    assert {*found} == {"rw_weight", "rw_err", "rw_status", "rw_var"}
    assert np.average(found["rw_weight"], weights=weights) == pytest.approx(1)
    assert found["rw_weight"] == pytest.approx(reweight.load("rw/model.json")({"pt": pt}).weight)
    assert np.mean(np.abs(found["rw_weight"] - 4 / 3 * np.exp(-pt / 12))) < 0.08


def test_sums_over_jets_and_their_product(bench):
    counts = bench.rng.integers(0, 4, 2000)
    pt = ak.unflatten(bench.rng.uniform(20, 100, counts.sum()), counts)
    tagged = ak.unflatten(bench.rng.random(counts.sum()) < 0.7, counts)
    with uproot.recreate("jets.root") as file:
        file.mktree("events", {"pt": pt, "tagged": tagged, "w": np.full(2000, 2.0)})
    bench.fit("--original jets.root --passed tagged --vars pt --method legendre --orders 0")
    rate = ak.mean(tagged)
    line = "yield fit/model.json jets.root --cut tagged --weight w --slices pt=20,50"
    assert result(bench, f"{line} --region 'hard=pt>50'")[1]["value"] == pytest.approx(
        2 * counts.sum(), rel=0.01
    )
    found = result(bench, "average fit/model.json jets.root --product 'pt>60'")[1]
    assert found["value"] == pytest.approx(ak.mean(rate ** ak.sum(pt > 60, axis=1)), rel=0.01)
    found = result(bench, "ratio fit/model.json jets.root --weight pt")[1]
    assert found["value"] == pytest.approx(1)


def test_one_variation_carries_the_error_of_one_result(bench, events):
    found = result(bench, "yield fit/model.json physics.root")[1]
    few = "--variations-for out/summary.json"
    applied = bench.apply("physics", few)
    (varied,) = applied["weight_var"].sum(axis=0, dtype=float)
    assert abs(varied - applied["weight"].sum()) == pytest.approx(
        found["efficiency_error"], rel=0.1
    )

    export = "eff export fit/model.json --format root --bins x=5:0:1 --bins y=4:0:1 --force"
    bench.run(f"{export} --variations -o all.root")
    bench.run(f"{export} {few} -o few.root")
    with uproot.open("all.root") as file, uproot.open("few.root") as one:
        assert one.keys(filter_name="eff_var*", cycle=False) == ["eff_var_0"]
        shifts = [h.values() - file["eff"].values() for h in file.values(filter_name="eff_var*")]
        assert np.linalg.norm(shifts, axis=0) == pytest.approx(file["eff"].errors(), rel=0.02)

    bench.fit("--original physics.root --passed 'y<0.25' --vars x --method legendre", "other")
    assert "another model" in bench.refusal(
        f"eff apply other/model.json physics.root {few} -o x.root"
    )
    wrong = "eff apply fit/model.json physics.root --variations-for fit/summary.json -o x.root"
    assert "is not the summary.json" in bench.refusal(wrong)
