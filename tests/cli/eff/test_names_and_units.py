import json
from pathlib import Path

import numpy as np
import pytest
import uproot

from hepeff.samples import generate

PAIR = "--original original.root --selected selected.root"
TRUE = {"t": "TRUEP_E", "x": "TRUEP_X", "y": "TRUEP_Y", "z": "TRUEP_Z"}
RECO = {"t": "PE", "x": "PX", "y": "PY", "z": "PZ"}


@pytest.fixture(scope="module")
def b0():
    return generate("b0", 2500)


def tuple_of(events, prefixes, endings, unit):
    """As LHCb writes it: only momenta and IDs, and `muplus` holds the mu- of a conjugate decay."""
    conjugate = np.asarray(events.B_ID) < 0
    columns = {f"{prefixes[0]}_ID": events.K_ID, f"{prefixes[2]}_ID": np.where(conjugate, 13, -13)}
    pairs = [("K", "K"), ("pi", "pi"), ("mup", "mum"), ("mum", "mup")]
    for prefix, (usual, swapped) in zip(prefixes, pairs, strict=True):
        for axis, ending in endings.items():
            values = np.where(conjugate, events[swapped][axis], events[usual][axis])
            columns[f"{prefix}_{ending}"] = unit * np.asarray(values)
    return columns


def test_mev_against_gev_is_refused_unless_declared(bench):
    original, selected = bench.write_pair()
    options = f"{PAIR} --vars 'log(x+1),y' --region 'low=x<0.5'"
    expected = bench.fit(options, "in_gev")
    bench.write("original", original | {"x": original["x"] * 1000})
    assert "MeV" in bench.refusal(f"eff fit {options} -o fit")

    found = bench.fit(f"{options} --original-units MeV")
    assert found["closure"]["p_value"] == pytest.approx(expected["closure"]["p_value"], abs=0.02)
    in_gev = bench.apply(selected, model="in_gev")["eff"]
    in_mev = selected | {"x": selected["x"] * 1000}
    assert bench.apply(selected)["eff"] == pytest.approx(in_gev, rel=2e-3)
    assert bench.apply(in_mev, "--units MeV")["eff"] == pytest.approx(in_gev, rel=2e-3)
    assert "MeV" in bench.refusal("eff apply fit/model.json points.root -o out.root")


def test_undeclared_mev_throughout_works_but_refuses_gev(bench):
    original, selected = bench.write_pair(1000, 1000)
    for name, events in {"original": original, "selected": selected}.items():
        bench.write(name, events | {"x": events["x"] * 1000})
    bench.fit(f"{PAIR} --vars x,y")
    assert bench.apply("original")["eff"].mean() == pytest.approx(1, abs=0.02)
    bench.write("data", selected)
    assert "MeV" in bench.refusal("eff apply fit/model.json data.root -o out.root")


def test_a_corner_of_the_range_is_not_taken_for_another_unit(bench):
    original, selected = bench.write_pair(2000, 2000)
    for name, events in {"original": original, "selected": selected}.items():
        bench.write(name, events | {"x": 1e5 + 2e7 * events["x"]})
    bench.fit(f"{PAIR} --vars x,y --units MeV")
    corner = {"x": np.linspace(0.15, 0.25, 50), "y": np.linspace(0.005, 0.02, 50)}
    in_mev = bench.apply(corner | {"x": 1e6 * corner["x"]})
    assert not in_mev["status"].any()
    assert bench.apply(corner)["eff"] == pytest.approx(in_mev["eff"])
    alone = bench.apply({"x": [0.25], "y": [0.02]}, "--units GeV")
    assert alone["eff"] == pytest.approx(in_mev["eff"][-1:])


def test_closure_takes_over_the_cuts_and_weights_of_the_fit(bench):
    events = bench.box(3000)
    bench.write("original", events | {"ok": bench.rng.random(3000) < bench.truth(events)})
    options = "--passed ok --original-cut 'x<0.7' --original-weight 1+y"
    fitted = bench.fit(f"--original original.root --vars x,y {options}")
    bench.run("eff closure fit/model.json --original original.root -o again --no-report")
    assert json.loads(Path("again/summary.json").read_text())["closure"] == fitted["closure"]


def test_definitions_of_the_fit_carry_over(bench):
    original, selected = bench.write_pair(1000, 1000)
    bench.write("original", {"x_TRUE": original["x"], "y": original["y"]})
    bench.write("selected", {"x": 1 - selected["x"], "x_fit": selected["x"], "y": selected["y"]})
    bench.fit(f"{PAIR} --vars x,y --original-branch x=x_TRUE --selected-branch x=x_fit")
    for name, events in {"original": original, "selected": selected}.items():
        assert np.array_equal(bench.apply(name)["eff"], bench.apply(events)["eff"])
    overridden = bench.apply("selected", "--branch x=x")["eff"]
    assert np.array_equal(overridden, bench.apply(selected | {"x": 1 - selected["x"]})["eff"])
    assert "passes" in bench.run(f"eff closure fit/model.json {PAIR} -o again --no-report")


def test_generator_and_reconstructed_trees_each_have_their_names_and_unit(bench, b0):
    generated, reconstructed = ("Kplus", "piminus", "muplus", "muminus"), ("K", "Pi", "L1", "L2")
    bench.write("original", tuple_of(b0.original, generated, TRUE, 1000))
    bench.write("selected", tuple_of(b0.selected, reconstructed, RECO, 1))
    names = f"--decay {','.join(reconstructed)} --original-decay {','.join(generated)}"
    assert "MeV" in bench.refusal(f"eff fit {PAIR} {names} -o fit")
    assert bench.fit(f"{PAIR} {names} --original-units MeV")["closure"]["p_value"] > 0.002
    on_original = bench.apply("original", "--units MeV")["eff"]
    renamed = tuple_of(b0.original, "abcd", RECO, 1)
    assert bench.apply(renamed, "--decay a,b,c,d")["eff"] == pytest.approx(on_original, rel=1e-5)
    assert on_original.std() > 0.1


@pytest.mark.parametrize("option", ["--decay", "--vars decay.q2 --daughters"])
def test_candidates_without_a_true_particle_are_named(bench, b0, option):
    prefixes = ("K", "pi", "muplus", "muminus")
    selected = tuple_of(b0.selected, prefixes, TRUE, 1000)
    for ending in TRUE.values():
        selected[f"muplus_{ending}"][7] = 0
    bench.write("original", tuple_of(b0.original, prefixes, TRUE, 1000))
    bench.write("selected", selected)
    message = bench.refusal(f"eff fit {PAIR} {option} {','.join(prefixes)} -o fit")
    assert "muplus_TRUEP_E is 0 in entry 7" in message
    assert "--selected-cut 'muplus_TRUEP_E > 0'" in message


def test_angles_are_computed_from_the_daughters(bench, b0):
    prefixes = ("K", "pi", "muplus", "muminus")
    for name, events in {"original": b0.original, "selected": b0.selected}.items():
        stored = {variable: events[variable] for variable in b0.variables}
        bench.write(name, tuple_of(events, prefixes, RECO, 1000) | stored)
    computed = ",".join(f"decay.{name}" for name in b0.variables)
    options = f"--daughters {','.join(prefixes)} --units MeV --slices decay.q2=paper"
    bench.fit(f"{PAIR} --method legendre --vars {computed} {options}", "computed")
    bench.fit(f"{PAIR} --method legendre --vars {','.join(b0.variables)}", "stored")
    first, second = (bench.apply("selected", model=name)["eff"] for name in ("computed", "stored"))
    assert first == pytest.approx(second, abs=1e-3)
    with uproot.open("computed/closure.root") as file:
        assert len(file["regions"].keys(recursive=False)) == 19


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vars x,Y", "did you mean 'y'"),
        ("--vars decay.m12", "--decay or --daughters"),
        ("--vars x --original-decay a,b", "there is no --decay"),
        ("--vars x --passed 'x>0.5'", "either --selected, or --passed"),
        ("--vars x --selected-cut 'x>2'", "no entries that pass the cut 'x>2'"),
        ("--vars x --slices x=1,0", "rising edges"),
        ("--vars x --slices x=100,200", "holds no original event"),
        ("--vars x --region far='x>5'", "holds no original event"),
        ("--vars x --axis X=length", "did you mean 'x'"),
        ("", "--vars, --decay or both"),
    ],
)
def test_mistakes_are_named(bench, options, message):
    bench.write_pair(100, 100)
    assert message in bench.refusal(f"eff fit {PAIR} {options} -o fit")
    assert not Path("fit").exists()


def test_a_definition_may_use_the_variables_of_the_daughters(bench, b0):
    names = ["K", "pi", "muplus", "muminus"]
    bench.write("original", tuple_of(b0.original, names, TRUE, 1.0))
    bench.write("selected", tuple_of(b0.selected, names, RECO, 1.0) | {"DTF_Q2": b0.selected.q2})
    common = f"{PAIR} --daughters {','.join(names)} --method legendre"
    bench.fit(f"{common} --vars decay.q2", "plain")
    bench.fit(f"{common} --vars s --original-branch 's=decay.m34^2' --selected-branch s=DTF_Q2")
    for sample in ("original", "selected"):
        expected = bench.apply(sample, model="plain")["eff"]
        assert bench.apply(sample)["eff"] == pytest.approx(expected, rel=1e-3)
