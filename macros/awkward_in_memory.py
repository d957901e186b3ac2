"""Both halves of hepeff on awkward arrays in memory, as in a coffea processor.

Usage: python macros/awkward_in_memory.py
"""

from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from hepeff import eff, mem

EVENTS = Path(__file__).resolve().parents[1] / "data/events/tth_reco.root"


def efficiency_of_a_trigger():
    """A toy turn-on in pT that is lower in the endcaps, recovered from who passed."""
    rng = np.random.default_rng(1)
    muons = ak.zip({"pt": rng.uniform(10, 60, 20_000), "eta": rng.uniform(-2.4, 2.4, 20_000)})
    truth = ak.to_numpy((0.95 - 0.04 * muons.eta**2) / (1 + np.exp((24 - muons.pt) / 5)))
    passed = rng.random(len(muons)) < truth

    model = eff.fit(muons, variables=["pt", "eta"], passed=passed)

    found = model(muons)
    corrected = found.weight[passed].sum()
    print(f"efficiency: RMS difference from the truth {np.std(found.eff - truth):.3f}")
    print(f"{passed.sum():,} muons passed; corrected, they are {corrected:,.0f} of {len(muons):,}")


def weights_of_nanoaod_events():
    """Any records with these fields will do, such as those of NanoEvents."""
    with uproot.open(EVENTS) as file:
        stored = file["Events"].arrays(filter_name=["Jet_*", "Electron_*", "Muon_*", "MET_*"])

    def collection(prefix):
        names = [name for name in stored.fields if name.startswith(prefix)]
        return ak.zip({name.removeprefix(prefix): stored[name] for name in names})

    jets = collection("Jet_")
    events = mem.select_objects(
        mem.reconstructed_events(
            jets=jets,
            btag=jets.btag > 0.5,
            electrons=collection("Electron_"),
            muons=collection("Muon_"),
            met=collection("MET_"),
        )
    )
    events = events[(ak.num(events.leptons) == 2) & (ak.sum(events.jets.btag, axis=1) >= 3)]

    weights = mem.weigh(events, ["tth", "ttbb"])

    good = (weights["tth_status"] == 0) & (weights["ttbb_status"] == 0)
    median = np.median(weights["llr"][good])
    print(f"{good.sum()} of {len(events)} events have both weights; median llr {median:.2f}")


if __name__ == "__main__":
    efficiency_of_a_trigger()
    weights_of_nanoaod_events()
