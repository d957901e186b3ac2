"""Lists in and lists out, and products over the tracks of an event."""

import awkward as ak
import numpy as np
import pytest

from hepeff import eff


def test_an_efficiency_for_each_jet_and_their_product(bench):
    counts = bench.rng.integers(0, 5, 2500)
    pt = ak.unflatten(bench.rng.uniform(10, 200, counts.sum()), counts)
    tagged = ak.unflatten(bench.rng.random(counts.sum()), counts) < 0.4 + pt / 500
    met = ak.unflatten(bench.rng.random(2500), 1)  # As Delphes has it.
    columns = {"Jet_pt": pt, "Jet_tag": tagged, "MET": ak.from_regular(met), "w": 1 + counts}
    bench.write("jets", columns)
    options = (
        "--passed Jet_tag --original-cut Jet_pt>20 --original-weight w --region hard=Jet_pt>99"
    )
    summary = bench.fit(f"--original jets.root --vars Jet_pt,MET {options}")
    assert summary["original_events"] == ak.sum(pt > 20)
    assert summary["closure"]["passed"]

    points = {"Jet_pt": ak.Array([[50.0, 120.0, 11.0], [], [80.0]]), "MET": np.full(3, 0.5)}
    found = bench.apply(points, "--variations --product Jet_pt>20")
    assert found["eff"][0][:2] == pytest.approx([0.5, 0.64], abs=0.05)
    assert [row.tolist() for row in found["status"]] == [[0, 0, 2], [], [0]]
    assert len(found["eff_var"][0]) == 3 * summary["variations"]
    assert found["event_eff"] == pytest.approx([found["eff"][0][:2].prod(), 1, found["eff"][2][0]])
    assert found["event_eff_err"][1:] == pytest.approx([0, found["eff_err"][2][0]])
    assert found["event_eff_var"].shape == (3, summary["variations"])
    single = bench.apply({"Jet_pt": ak.Array([[80.0]]), "MET": [0.5]})
    assert single["eff"][0].tolist() == found["eff"][2].tolist()
    bench.run(
        "eff export fit/model.json --format root --bins Jet_pt=4 --original jets.root -o m.root"
    )


def test_tracks_with_branches_of_their_own(bench):
    for name, slope in (("kaon", 0.4), ("pion", -0.3)):
        probes = {"P": bench.rng.random(2000), "nTracks": bench.rng.random(2000)}
        bench.write(name, probes | {"ok": bench.rng.random(2000) < 0.5 + slope * probes["P"]})
        bench.fit(f"--original {name}.root --passed ok --vars P,nTracks --method legendre", name)
    events = {"K_P": [0.2, 0.9], "pi1_P": [0.5, 0.4], "pi2_P": [0.5, 7.0], "nTracks": [0.5, 0.5]}
    found = bench.apply(events, "--track K=kaon/model.json --track pi1,pi2", model="pion")
    tracks = [
        eff.load(f"{model}/model.json")({"P": events[f"{track}_P"], "nTracks": events["nTracks"]})
        for track, model in (("K", "kaon"), ("pi1", "pion"), ("pi2", "pion"))
    ]
    assert found["K_eff"] == pytest.approx(tracks[0].eff)
    assert found["eff"] == pytest.approx(np.prod([track.eff for track in tracks], axis=0))
    kaon, pion = (track.eff_err[0] / track.eff[0] for track in tracks[:2])
    assert found["eff_err"][0] / found["eff"][0] == pytest.approx(np.hypot(kaon, 2 * pion))
    assert found["status"].tolist() == [0, 2]
    assert "none of mu_P" in bench.refusal(
        "eff apply pion/model.json points.root --track mu -o x.root"
    )
    assert "--track" in bench.refusal("eff apply pion/model.json pion.root --product 1 -o x.root")
