"""The command line, the library and the help tell one story."""

import pickle
import re
import shutil
from dataclasses import asdict

import numpy as np
import pytest

from hepeff import mem
from hepeff.commands import COMMANDS
from hepeff.errors import InputError
from hepeff.ntuple import Objects, Source, read_provenance


@pytest.fixture(scope="module")
def unselected(events):
    source = Source(events / "tth_reco.root")
    stored = Objects(source, ["jets", "met", "electrons", "muons"]).read(source.chunk(0, 12))
    return mem.reconstructed_events(**{name: stored[name] for name in stored.fields})


def test_events_carry_their_jet_cuts_to_the_weights(weigh, events, unselected):
    cuts = "--jet-pt-min", 35, "--jet-eta-max", 2.2
    expected = weigh(events / "tth_reco.root", "--entries", ":12", *cuts, hypotheses=["tth"])
    selected = mem.select_objects(unselected, mem.Selection(jet_pt_min=35, jet_eta_max=2.2))
    good = expected["tth_status"] == 0
    assert good.sum() > 2
    # As a worker process would get them.
    sent = pickle.loads(pickle.dumps(selected[good]))
    assert np.array_equal(mem.weigh(sent, "tth")["tth_logp"], expected["tth_logp"][good])
    assert sent.jets.pt.tolist() == selected.jets.pt[good].tolist()
    other = mem.weigh(sent, "tth", mem.Settings(jet_pt_min=20))
    assert not np.array_equal(other["tth_logp"], expected["tth_logp"][good])


def test_usual_slips_in_python_get_their_cure(unselected):
    with pytest.raises(InputError, match=r"events\[i : i \+ 1\]"):
        mem.weigh(unselected[0], "tth")
    with pytest.raises(InputError, match="needs a name"):
        mem.weigh(unselected, mem.Hypothesis.parse("tth").processes)


@pytest.mark.parametrize(
    ("command", "defaults"),
    [
        ("mem run", mem.Settings(optimizer="LN_SBPLX").record() | asdict(mem.Selection())),
        ("mem cross-section", asdict(mem.Cuts())),
        ("mem report", asdict(mem.Yields())),
    ],
)
def test_the_options_are_the_librarys_with_its_defaults(command, defaults):
    options = COMMANDS[command].description.options()
    assert defaults.keys() <= options.keys()
    stated = {name: options[name].field.default for name in defaults}
    for name in defaults:
        if match := re.search(r"By default (\d+\.?\d+)", options[name].help):
            stated[name] = float(match[1])
    stated = {name: x for name, x in stated.items() if None not in (x, defaults[name])}
    assert len(stated) >= 3
    assert stated == {name: defaults[name] for name in stated}


def test_a_named_pdf_set_counts_by_its_content(weigh, events, tmp_path, monkeypatch):
    shipped = mem.PDF()
    copy = shutil.copytree(shipped.files[0].parent, tmp_path / shipped.name)
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(tmp_path))

    def identities():
        options = "--entries", ":1", "--pdf", shipped.name
        path = weigh(events / "zh.lhe.gz", *options, hypotheses=["zh"])["path"]
        return [file["identity"] for file in read_provenance(path)["files"]]

    before = identities()
    with (copy / shipped.files[1].name).open("a") as info:
        info.write("ForcePositive: 2\n")
    assert identities() != before
