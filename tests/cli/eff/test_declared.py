"""Categories, vetoes, symmetries, generated counts and flat originals on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
import uproot

from hepeff import kinematics
from hepeff.eff.columns import column

PAIR = "--original original.root --selected selected.root"


def rms(values):
    return np.sqrt(np.mean(values**2))


def test_categories_with_their_own_counts_reach_the_summary_the_report_and_a_map(bench):
    sizes = {2016: 4000, 2018: 12_000}
    original = bench.box(8000) | {"year": bench.rng.choice(np.int32([*sizes]), 8000)}
    pool = bench.box(16_000) | {"year": np.repeat(np.int32([*sizes]), [*sizes.values()])}
    pool["tos"] = bench.rng.random(16_000) < 0.75
    selected = bench.select(pool)
    bench.write("original", original)
    bench.write(
        "selected", {name: values[selected["x"] > 0.5] for name, values in selected.items()}
    )
    options = f"{PAIR} --vars x,y --by year,tos --original-cut x>0.5 --method legendre"
    counts = "--generated year==2016:4000 --generated 2018:12000"
    printed = bench.run(f"eff fit {options} {counts} -o fit")
    assert "The original sample has no tos" in printed
    assert "Asymmetry in year, 2018 against 2016" in printed
    summary = json.loads(Path("fit/summary.json").read_text())
    assert summary["closure"]["passed"]
    for row in summary["categories"]["means"]:
        # The mean of the true efficiency above x = 0.5 is 0.65.
        assert (
            abs(row["value"] - 0.65 * (0.75 if row["category"]["tos"] else 0.25))
            < 3.5 * row["error"]
        )
    assert "year = 2016, tos = 1" in Path("fit/report.html").read_text()
    points = {"x": [0.75] * 3, "y": [0.5] * 3, "year": [2016, 2017, 2018], "tos": [1, 1, 0]}
    assert bench.apply(points)["status"].tolist() == [0, 2, 0]

    bins = "--bins year=each --bins tos=each --bins y=-inf,0.5,inf --original original.root"
    bench.run(f"eff export fit/model.json --format root {bins} -o map.root")
    with uproot.open("map.root") as file:
        values, edges = file["eff"].values(flow=True), file["eff"].axis(2).edges()
    assert np.isfinite(edges).all()
    assert not values[2].any()
    assert values[3, 2] == pytest.approx(0.75 * np.array([0.575, 0.575, 0.725, 0.725]), abs=0.04)
    assert "once for each category" in bench.refusal(
        f"eff fit {options} {counts} --generated 5 -o x"
    )


def test_a_veto_on_another_branch_and_a_symmetry(bench):
    events = bench.box(5000) | {"mass": bench.rng.random(5000)}
    chance = (0.2 + 0.6 * events["x"] * events["y"]) * (np.abs(events["mass"] - 0.5) > 0.1)
    bench.write("all", events | {"passed": bench.rng.random(5000) < chance})
    options = "--original all.root --passed passed --vars x,y --symmetry 'x <-> y'"
    summary = bench.fit(f"{options} --veto 'abs(mass-0.5)<0.1'")
    assert (summary["vetoes"], summary["symmetries"]) == (["abs(mass-0.5)<0.1"], ["x <-> y"])
    found = bench.apply({"x": [0.2, 0.7, 0.7], "y": [0.7, 0.2, 0.2], "mass": [0.1, 0.9, 0.5]})
    assert found["eff"][0] == found["eff"][1] == pytest.approx(0.284, abs=3 * found["eff_err"][0])
    assert (found["status"][2], found["eff"][2]) == (3, 0)
    assert "inside the veto" in bench.refusal(f"eff fit {options} --veto mass<0.5 -o wrong")


def test_a_flat_box_with_a_cut_and_a_region(bench):
    selected = bench.select(bench.box(8000))
    bench.write("selected", selected)
    flat = "--flat x=0:1 --flat y=0:pi/pi --selected selected.root"
    cuts = "--original-cut x<0.98 --selected-cut x<0.98 --region low=x+y<0.7"
    summary = bench.fit(f"{flat} {cuts} --vars x,y --generated 8000")
    assert summary["closure"]["passed"]
    assert rms(bench.pulls(mean=1)) < 2
    assert "passes" in bench.run(f"eff closure fit/model.json {flat} -o again --no-report")
    assert "only one" in bench.refusal(f"eff fit {flat} --original selected.root --vars x -o x")


def test_flat_phase_space_in_square_dalitz_variables(bench):
    names = ["K", "pi1", "pi2"]
    decays = kinematics.phase_space(5.28, [0.494, 0.14, 0.14], 8000, 1).transpose(1, 0, 2)
    events = dict(zip(names, decays, strict=True))
    m, theta, m12, m13 = (
        column(events, f"decay.{name}", "", names)
        for name in ("m_prime", "theta_prime", "m12", "m13")
    )
    # Back from the square, by the energies of the kaon and the second pion in the frame of m12.
    assert 0.634 + (5.14 - 0.634) * (1 + np.cos(np.pi * m)) / 2 == pytest.approx(m12)
    e1, e3 = (m12**2 + 0.494**2 - 0.14**2) / (2 * m12), (5.28**2 - m12**2 - 0.14**2) / (2 * m12)
    dot = e1 * e3 - np.sqrt((e1**2 - 0.494**2) * (e3**2 - 0.14**2)) * np.cos(np.pi * theta)
    assert 0.494**2 + 0.14**2 + 2 * dot == pytest.approx(m13**2)

    kept = bench.rng.random(8000) < 0.3 + 0.5 * theta
    bench.write("selected", {"m": m[kept], "theta": theta[kept]})
    definitions = "--original-branch m=decay.m_prime --original-branch theta=decay.theta_prime"
    flat = f"--flat-phase-space 5.28,0.494,0.14,0.14 {definitions} --selected selected.root"
    assert bench.fit(f"{flat} --vars m,theta --generated 8000")["closure"]["passed"]
    found = bench.apply({"m": m, "theta": theta})
    assert rms((found["eff"] - 0.3 - 0.5 * theta) / found["eff_err"]) < 2
