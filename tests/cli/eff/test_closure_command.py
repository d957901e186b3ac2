import json
from pathlib import Path

PAIR = "--original original.root --selected selected.root"


def closure(bench, options=""):
    printed = bench.run(f"eff closure fit/model.json {PAIR} -o test --no-report --force {options}")
    return printed, json.loads(Path("test/summary.json").read_text())["closure"]


def test_the_scale_is_tested_against_a_generated_count_or_said_not_to_be(bench):
    bench.write_pair()
    bench.fit(f"{PAIR} --vars x,y --generated 8000 --method legendre")
    bench.write_pair()
    printed, found = closure(bench)
    assert "Only its shape was tested" in printed
    assert not found["tests_scale"]
    printed, found = closure(bench, "--generated 8000")
    assert "Only its shape" not in printed
    assert found["passed"]
    assert found["tests"]["normalisation"] > 0.01
    found = closure(bench, "--generated 9000")[1]
    assert not found["passed"]
    assert "generated count" in found["worst"]["region"]
    assert abs(found["worst"]["size"] + 1 / 9) < 3 * found["worst"]["error"] < 0.06


def test_a_relative_model_has_no_scale_to_test(bench):
    bench.write_pair(500, 500)
    bench.fit(f"{PAIR} --vars x --method legendre")
    assert "relative" in bench.refusal(f"eff closure fit/model.json {PAIR} -o t --generated 1000")


def test_the_fits_spectators_are_tested_again_or_named(bench):
    bench.write_pair()
    bench.fit(f"{PAIR} --vars y --spectators x --method legendre")
    original, selected = bench.write_pair()
    found = closure(bench)[1]
    assert [each["variable"] for each in found["spectators"]] == ["x"]
    assert not found["passed"]
    bench.write("original", {"y": original["y"]})
    bench.write("selected", {"y": selected["y"]})
    assert "--spectators ''" in bench.refusal(f"eff closure fit/model.json {PAIR} -o other")
    assert closure(bench, "--spectators ''")[1]["passed"]


def test_a_weight_of_the_fit_is_not_dropped_when_the_samples_are_given_in_another_way(bench):
    original, _ = bench.write_pair(500, 500)
    bench.write("both", original | {"ok": original["y"] > 0.5})
    bench.fit("--original both.root --passed ok --original-weight 1+x --vars x --method legendre")
    assert "--original-weight '1+x'" in bench.refusal(f"eff closure fit/model.json {PAIR} -o test")
    closure(bench, "--original-weight 1")
