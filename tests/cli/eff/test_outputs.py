import html
import json
import shlex
from pathlib import Path

import correctionlib
import numpy as np
import pytest
import uproot

from hepeff import eff
from hepeff.ntuple import read_provenance

PAIR = "--original original.root --selected selected.root"
TEXT = 'a<b> $\\x$ "q" */'


def test_fit_writes_a_report_that_opens_with_the_verdict(bench):
    bench.write_pair()
    text = shlex.quote(TEXT)
    checks = f"--spectators 'x*y' --region {text}='x<y' --axis x={text} --cross-check legendre"
    looks = f"--style LHCb --label {text} --plots pdf"
    said = bench.run(f"eff fit {PAIR} --vars x,y {checks} {looks} -o fit")
    assert "relative" in said

    page = Path("fit/report.html").read_text()
    order = ["Closure passes", "Largest discrepancy", "Worst region", "legendre", "<img"]
    assert sorted(order, key=page.index) == order
    assert TEXT not in page
    assert TEXT in html.unescape(page)
    assert Path("fit/plots/closure_1.pdf").read_bytes().startswith(b"%PDF")
    summary = json.loads(Path("fit/summary.json").read_text())
    assert 0 < summary["cross_checks"]["legendre"]["rms_difference"] < 0.3
    assert eff.load("fit/model-legendre.json").method == "legendre"
    with uproot.open("fit/closure.root") as file:
        assert file["spectators/x_y/original"].values(flow=True).sum() == pytest.approx(4000)
        (region,) = file["regions"].keys(recursive=False)
        assert file["regions"][region]["x/original"].values().sum() == pytest.approx(2000, abs=100)
    assert "--force" in bench.refusal(f"eff fit {PAIR} --vars x,y -o fit")


def test_closure_passes_on_fresh_events_and_fails_for_another_selection(bench):
    bench.write_pair()
    bench.fit(f"{PAIR} --vars x,y")
    bench.write_pair()
    p_values = []
    for output, cut in {"same": "1", "other": "x<0.6 || y>0.3"}.items():
        bench.run(
            f"eff closure fit/model.json {PAIR} --selected-cut '{cut}' -o {output} --no-report"
        )
        p_values.append(json.loads(Path(output, "summary.json").read_text())["closure"]["p_value"])
    assert p_values[0] > 0.002
    assert p_values[1] < 1e-6


def test_a_dry_run_lists_the_branches_and_writes_nothing(bench):
    bench.write_pair(100, 100)
    said = bench.run(f"eff fit {PAIR} --vars x --selected-cut 'y>0' -o fit --dry-run")
    assert "Branches read (1): x\n" in said
    assert "Branches read (2): x, y\n" in said
    assert not Path("fit").exists()


def test_a_config_file_stands_for_the_options(bench):
    bench.write_pair(1000, 1000)
    bench.fit(f"{PAIR} --vars x,y --method paper --slices x=0,0.5,1 --region low='y<0.5'", "typed")
    Path("fit.yaml").write_text(
        "original: original.root\nselected: selected.root\nvars: [x, y]\nmethod: paper\n"
        "slices:\n  x: [0, 0.5, 1]\nregion:\n  low: y<0.5\n"
    )
    assert bench.fit("--config fit.yaml") == json.loads(Path("typed/summary.json").read_text())


def test_variations_add_up_to_the_error(bench):
    bench.write_pair()
    bench.fit(f"{PAIR} --vars x,y")
    found = bench.apply("selected", "--variations")
    spread = np.linalg.norm(found["eff_var"] - found["eff"][:, None], axis=1)
    assert spread == pytest.approx(found["eff_err"], rel=0.1)
    assert read_provenance("applied.root")["config"]["normalisation"] == "relative"
    assert len(bench.apply({"x": np.zeros(0), "y": np.zeros(0)})["eff"]) == 0


def test_a_model_saved_from_python_is_applied_and_exported(bench):
    events = bench.box(8000)
    bench.write("original", events)
    model = eff.fit(
        events, passed=bench.rng.random(8000) < bench.truth(events), variables=["x", "y"]
    )
    Path("fit").mkdir()
    model.save("fit/model.json")
    assert np.array_equal(bench.apply("original")["eff"], model(events).eff)

    export = "eff export fit/model.json --format"
    bench.run(f"{export} cpp --namespace mine -o eff.hpp")
    assert "namespace mine {" in Path("eff.hpp").read_text()
    bench.run(f"{export} correctionlib --bins x=0,0.5,1 --original original.root -o map.json")
    lookup = correctionlib.CorrectionSet.from_file("map.json")["eff"]
    assert lookup.evaluate(0.1) == pytest.approx(0.35, abs=0.03)
    bench.run(f"{export} root --bins x=2:0:1 --bins y=4:0:1 -o map.root")
    with uproot.open("map.root") as file:
        assert file.classnames(cycle=False)["efficiency"] == "TEfficiency"
        assert file["eff"].values()[1, 0] == pytest.approx(
            model({"x": [0.75], "y": [0.125]}).eff[0]
        )
    assert "original sample" in bench.refusal(f"{export} root --bins x=5 -o other.root")
    assert "N:LOW:HIGH" in bench.refusal(f"{export} root --bins x=five -o other.root")
    assert "is an input" in bench.refusal(f"{export} cpp -o fit/model.json --force")


@pytest.mark.parametrize("case", ["d0", "b0"])
def test_generate_writes_what_fit_takes(bench, case):
    said = bench.run(f"generate {case} -n 1500 -o .")
    for name in ("original", "selected"):
        with uproot.open(f"{name}.root:events") as tree:
            assert (tree.classname, tree.num_entries) == ("TTree", 1500)
    summary = bench.fit(f"{PAIR} {said.partition('`hepeff eff fit`:')[2]}")
    assert summary["normalisation"] == "absolute"
    assert 0.01 < summary["mean_efficiency"] < 0.2
    assert "--force" in bench.refusal(f"generate {case} -n 10 -o .")


def test_varied_weights_give_the_error_of_a_yield_despite_bad_events(bench):
    bench.write_pair()
    bench.fit(f"{PAIR} --vars x,y")
    data = bench.select(bench.box(2000))
    data["x"][:100], data["y"][100] = 1.5, np.nan
    found = bench.apply(data, "--variations")
    shifts = found["weight_var"].sum(axis=0, dtype=float) - found["weight"].sum()
    total, error = eff.load("fit/model.json")(data, variations=True).total()
    assert found["weight"].sum() == pytest.approx(total)
    assert np.linalg.norm(shifts) == pytest.approx(error, rel=0.1)


def test_bins_and_axes_are_the_users(bench):
    bench.write_pair(1000, 1000)
    fit = f"eff fit {PAIR} --vars x,y --method legendre --no-report -o fit"
    for options, complaint in {
        "--bins z=5": "--bins z: no such variable",
        "--bins x=many": "give N, N:LOW:HIGH",
        "--bins x=5:1000:2000": "holds no event",
        "--bins x=0,0.5,0.2": "rising",
        "--bins x=5:0:1 --log-x x": "above 0",
        "--value-names x=up": "VALUE:NAME",
    }.items():
        assert complaint in bench.refusal(f"{fit} {options}")
    bench.run(f"{fit} --bins x=2:0.01:1 --log-x x --bins y=0,0.2,1")
    with uproot.open("fit/closure.root") as file:
        assert file["projections/x/pulls"].axis().edges() == pytest.approx([0.01, 0.1, 1])
        assert file["projections/y/pulls"].axis().edges() == pytest.approx([0, 0.2, 1])


def test_formulas_are_drawn_only_on_request(bench):
    bench.write_pair(500, 500)
    fit = rf"eff fit {PAIR} --vars x --method legendre --axis 'x=$\nosuch$' --force -o fit"
    bench.run(fit)
    assert "nosuch" in bench.refusal(f"{fit} --tex")
