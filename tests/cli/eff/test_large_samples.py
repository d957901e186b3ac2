import numpy as np
import pytest


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("hepeff.eff.chunks.WHOLE_EVENTS", 4000)
    monkeypatch.setattr("hepeff.eff.chunks.KEPT_EVENTS", 3000)


def test_large_files_are_read_in_chunks(bench):
    original, _ = bench.write_pair(30_000, 30_000)
    options = "--original original.root --selected selected.root --vars x,y --generated 60000"
    summary = bench.fit(options)
    assert summary["mean_efficiency"] == pytest.approx(0.5, abs=0.01)
    assert summary["closure"]["p_value"] > 0.003
    found = bench.apply({"x": [0.5], "y": [0.5]})
    assert abs(found["eff"][0] - 0.5) < 3 * found["eff_err"][0]

    original["y"][21_234] = np.nan
    bench.write("original", original)
    assert "entry 21234" in bench.refusal(f"eff fit {options} -o again").replace(",", "")


def test_a_flat_original_and_categories_go_in_chunks_too(bench):
    selected = bench.select(bench.box(60_000))
    count = len(selected["x"])
    bench.write("selected", selected | {"tos": (np.arange(count) % 4 == 0).astype(np.int32)})
    flat = "--flat x=0:1 --flat y=0:1"
    summary = bench.fit(f"{flat} --selected selected.root --vars x,y --by tos --generated 60000")
    assert summary["selected_events"] <= 3000
    means = [mean["value"] for mean in summary["categories"]["means"]]
    assert means == pytest.approx(np.array([0.75, 0.25]) * count / 60_000, rel=1e-3)
    assert summary["closure"]["p_value"] > 0.003
    found = bench.apply({"x": [0.9], "y": [0.9], "tos": [0]})
    assert abs(found["eff"][0] - 0.75 * 0.884) < 3 * found["eff_err"][0]
