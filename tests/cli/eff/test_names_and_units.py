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


def test_names_of_the_two_samples_are_never_mixed(bench):
    original, selected = bench.write_pair(500, 500)
    bench.write("selected", {"x_fit": selected["x"], "y_fit": selected["y"]})
    bench.fit(
        f"{PAIR} --vars x,y --method legendre --selected-branch x=x_fit --selected-branch y=y_fit"
    )
    bench.write("data", {"x_fit": original["x"], "y": original["y"]})
    assert "no branch 'y_fit'" in bench.refusal("eff apply fit/model.json data.root -o out.root")
    assert np.array_equal(bench.apply("data", "--branch y=y")["eff"], bench.apply(original)["eff"])


def test_a_model_needs_no_daughters_where_its_variables_are_stored(bench, b0):
    names = ["K", "pi", "muplus", "muminus"]
    for name, events in {"original": b0.original, "selected": b0.selected}.items():
        bench.write(name, tuple_of(events, names, RECO, 1.0))
    defined = "--original-branch s=decay.q2 --selected-branch s=decay.q2"
    bench.fit(f"{PAIR} --daughters {','.join(names)} --method legendre --vars s {defined}")
    expected = bench.apply("selected")["eff"]
    assert bench.apply({"s": b0.selected.q2})["eff"] == pytest.approx(expected, rel=1e-3)
