"""Samples as analysts really have them, through the command line."""

from pathlib import Path

import numpy as np
import pytest
import uproot

PAIR = "--original original.root --selected selected.root --vars x,y"
SUBSET = "--original original.root --passed ok --vars x,y"


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_a_flat_efficiency_is_found_whole_or_in_pieces(bench):
    bench.write("original", bench.box(10_000) | {"ok": bench.rng.random(10_000) < 0.1})
    assert bench.fit(SUBSET)["normalisation"] == "absolute"
    whole = bench.apply("original")
    assert rms((whole["eff"] - 0.1) / whole["eff_err"]) < 2
    assert np.median(whole["eff_err"]) < 0.01
    assert whole["weight"] == pytest.approx(1 / whole["eff"])
    pieces = [bench.apply("original", f"--entries {part}") for part in (":3333", "3333:")]
    for name, values in whole.items():
        assert np.array_equal(np.concatenate([piece[name] for piece in pieces]), values)


def test_the_scale_of_the_weights_does_not_matter(bench):
    bench.write_pair()
    plain = bench.fit(PAIR, "plain")
    scaled = bench.fit(f"{PAIR} --original-weight 1e-6 --selected-weight 100", "scaled")
    assert plain["normalisation"] == "relative"
    assert scaled["closure"]["p_value"] == pytest.approx(plain["closure"]["p_value"], abs=0.02)
    first, second = (bench.apply("original", model=name) for name in ("plain", "scaled"))
    assert first["eff"].mean() == pytest.approx(1, abs=0.01)
    assert second["eff"] == pytest.approx(first["eff"], rel=2e-3)
    assert second["eff_err"] == pytest.approx(first["eff_err"], rel=2e-2)
    with uproot.open("plain/closure.root") as one, uproot.open("scaled/closure.root") as other:
        pulls = [file["projections/x/pulls"].values() for file in (one, other)]
    assert pulls[1] == pytest.approx(pulls[0], abs=0.02)


def test_negative_weights_subtract_a_background_and_widen_the_errors(bench):
    signal, background = bench.select(bench.box(12_000)), bench.box(4000)
    background["x"] = background["x"] ** 3
    weight = np.r_[np.ones(len(signal["x"]) + 2000), -np.ones(2000)]
    bench.write("original", bench.box(30_000))
    bench.write("selected", {v: np.r_[signal[v], background[v]] for v in "xy"} | {"sw": weight})
    bench.write("clean", signal)
    assert bench.fit(f"{PAIR} --selected-weight sw")["closure"]["p_value"] > 0.002
    assert rms(bench.pulls()) < 2
    # Errors compare only between models of one size: here a series of order 7 in x.
    errors = []
    for name, weighted in {"selected": "--selected-weight sw", "clean": ""}.items():
        samples = f"--original original.root --selected {name}.root {weighted}"
        bench.fit(f"{samples} --vars x --method legendre --orders 7", name)
        errors.append(bench.apply("points", model=name)["eff_err"].mean())
    assert errors[0] > 1.1 * errors[1]


def test_a_corner_with_a_negative_sum_is_flagged(bench):
    original, _ = bench.write_pair(8000, 8000)
    corner = (original["x"] > 0.8) & (original["y"] > 0.8)
    bench.write("original", original | {"w": np.where(corner, -1.0, 1.0)})
    bench.fit(f"{PAIR} --original-weight w")
    found = bench.apply("original")
    assert np.isfinite(found["weight"]).all()
    assert np.mean(found["status"][corner] != 0) > 0.8
    assert np.mean(found["status"][~corner] != 0) < 0.03


def test_a_dead_region_is_reported(bench):
    events = bench.box(10_000)
    bench.write("original", events | {"ok": (bench.rng.random(10_000) < 0.6) & (events["x"] < 0.9)})
    bench.run(f"eff fit {SUBSET} -o fit -q")
    found = bench.apply({"x": [0.5, 0.92, 0.99], "y": [0.5] * 3})
    assert found["eff"] == pytest.approx([0.6, 0, 0], abs=0.03)
    lost = Path("fit/report.html").read_text().split("No weight can recover</th><td>")[1]
    assert float(lost.partition("%")[0]) == pytest.approx(10, abs=1)


def test_bad_and_distant_points_get_a_status_and_spare_their_neighbours(bench):
    bench.write_pair()
    bench.fit(PAIR)
    found = bench.apply({"x": [0.5, 1.5, np.nan, np.inf, -999, 0.5], "y": [0.5] * 6})
    assert found["status"].tolist() == [0, 2, 1, 1, 1, 0]
    assert found["eff_err"][1] >= found["eff"][1]
    assert not found["weight"][1:5].any()
    assert found["eff"][0] == found["eff"][5] == bench.apply({"x": [0.5], "y": [0.5]})["eff"][0]


@pytest.mark.parametrize("sizes", [(40_000, 800), (800, 40_000)])
def test_very_unequal_samples_have_honest_errors(bench, sizes):
    bench.write_pair(*sizes)
    bench.fit(PAIR)
    assert rms(bench.pulls()) < 2


@pytest.mark.parametrize(("branch", "value"), [("y", np.nan), ("y", -999), ("w", np.inf)])
def test_a_bad_value_is_named_with_a_cut_that_cures_it(bench, branch, value):
    _, selected = bench.write_pair(1000, 1000)
    selected["w"] = np.ones_like(selected["x"])
    selected[branch][321], selected["x"][321] = value, 0.5
    bench.write("selected", selected)
    options = f"{PAIR} --selected-weight w --selected-cut 'x>0.001'"
    message = bench.refusal(f"eff fit {options} -o fit")
    assert f"{branch} is {value:g} in entry 321 of {Path.cwd()}/selected.root" in message
    assert not Path("fit").exists()
    bench.fit(f"{options} {message[message.index('--selected-cut') :]}")


def test_constant_and_repeated_variables_change_nothing(bench):
    bench.write_pair()
    bench.fit(PAIR, "plain")
    bench.fit(f"{PAIR},x,1*y,0*x+3", "padded")
    first, second = (bench.apply("original", model=name) for name in ("plain", "padded"))
    assert second["eff"] == pytest.approx(first["eff"], rel=1e-6)


def test_candidates_of_one_event_do_not_pass_for_structure(bench):
    # Five near copies of each event: split between folds, they would be learnt by heart.
    events = {name: np.repeat(values, 5) for name, values in bench.box(2000).items()}
    events["x"] = events["x"] + bench.rng.normal(0, 1e-5, 10_000)
    passed = np.repeat(bench.rng.random(2000) < 0.5, 5)
    bench.write("original", events | {"ok": passed, "eventNumber": np.arange(10_000) // 5})
    bench.fit(f"{SUBSET} --method xgboost")
    found = bench.apply("original")["eff"]
    assert abs(found[passed].mean() - found[~passed].mean()) < 0.005


def test_a_selected_file_that_is_a_subset_is_recognised(bench):
    original = bench.box(8000)
    bench.write("original", original)
    bench.write("selected", bench.select(original))
    summary = bench.fit(f"{PAIR} --generated 8000")
    assert (summary["subset"], summary["normalisation"]) == (True, "absolute")
    assert rms(bench.pulls(mean=1)) < 2


def test_98_of_100_stays_below_one(bench):
    bench.write("original", bench.box(100) | {"ok": np.arange(100) >= 2})
    bench.fit(SUBSET)
    found = bench.apply("original", "--variations")
    assert found["eff"].mean() == pytest.approx(0.98, abs=0.005)
    assert np.all((found["eff_err"] > 0) & (found["eff"] + found["eff_err"] <= 1))
    assert np.all((found["eff_var"] >= 0) & (found["eff_var"] <= 1))


def test_the_same_command_gives_the_same_model_on_any_number_of_cores(bench):
    bench.write_pair()
    bench.fit(PAIR, "one")
    bench.fit(f"{PAIR} --jobs 2", "two")
    assert Path("one/model.json").read_bytes() == Path("two/model.json").read_bytes()


def test_two_muons_in_a_public_file(bench, public_file):
    path = public_file("uproot-HZZ.root")
    options = "--passed 'NMuon>=2' --vars MET_px,MET_py,NJet --original-weight EventWeight"
    assert bench.fit(f"--original {path} {options}")["closure"]["p_value"] > 0.002
    found = bench.apply(str(path.with_suffix("")))
    with uproot.open(path) as file:
        events = file["events"].arrays(["NMuon", "EventWeight"], library="np")
    passing = events["EventWeight"] * (events["NMuon"] >= 2)
    assert passing @ found["weight"] == pytest.approx(events["EventWeight"].sum(), rel=0.03)
