import itertools

import awkward as ak
import pytest
import uproot
from click.testing import CliRunner

from hepeff.cli.main import main

COLLECTIONS = ("Jet", "Electron", "Muon")


def invoke(arguments):
    return CliRunner().invoke(main, ["mem", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="session")
def mem():
    """Run `hepeff mem ...`, which must succeed, and return what it printed."""

    def succeed(*arguments):
        result = invoke(arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    return succeed


@pytest.fixture(scope="session")
def refusal():
    """Run `hepeff mem ...`, which must fail, and return its message."""

    def fail(*arguments):
        result = invoke(arguments)
        assert result.exit_code != 0, result.output
        return result.stderr

    return fail


@pytest.fixture(scope="session")
def weigh(mem, tmp_path_factory):
    """Run `hepeff mem run`, and return its branches with the file under the key "path"."""
    folder, numbers = tmp_path_factory.mktemp("weights"), itertools.count()

    def run(source, *options, hypotheses=("tth", "ttbb")):
        path = folder / f"{next(numbers)}.root"
        named = [word for name in hypotheses for word in ("--hypothesis", name)]
        mem("run", source, *named, *options, "-o", path)
        with uproot.open(path) as file:
            assert file.classname_of("mem") == "TTree"
            return file["mem"].arrays(library="np") | {"path": path}

    return run


@pytest.fixture(scope="session")
def events(data_dir):
    return data_dir / "events"


@pytest.fixture(scope="session")
def reco_event(events):
    """Make a fresh copy of a ttH event with two leptons and four tagged jets, as plain Python."""
    with uproot.open(events / "tth_reco.root") as file:
        a = file["Events"].arrays(filter_name=[f"{name}_*" for name in (*COLLECTIONS, "MET")])
    is_clean = (ak.num(a.Jet_pt) == 4) & ak.all(
        (a.Jet_partonIdx >= 0) & (abs(a.Jet_eta) < 2.4), axis=1
    )
    stored = a[is_clean & (ak.num(a.Electron_pt) == 1) & (ak.num(a.Muon_pt) == 1)][0]
    return lambda **changes: stored.tolist() | {"Jet_btag": [1.0] * 4} | changes


@pytest.fixture
def ntuple(tmp_path):
    """Write events, given as dicts of branches, to a tree in single precision."""
    numbers = itertools.count()

    def write(*rows):
        table = ak.values_astype(ak.Array(rows), "float32")
        path = tmp_path / f"input{next(numbers)}.root"
        with uproot.recreate(path) as file:
            types = {name: table[name].type.content for name in table.fields}
            file.mktree("Events", types).extend({name: table[name] for name in table.fields})
        return path

    return write
