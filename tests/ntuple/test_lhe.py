import gzip
import pickle

import awkward as ak
import numpy as np
import pylhe
import pytest

from hepeff.errors import InputError
from hepeff.ntuple import Objects, Source, lhe_file


@pytest.fixture(scope="module")
def text(data_dir):
    return gzip.decompress((data_dir / "events/tth.lhe.gz").read_bytes())


def final_state(path):
    source = Source(path)
    return Objects(source, ["particles"]).read(source.chunk()).particles


def assert_equals_pylhe(path):
    reference = pylhe.LHEFile.fromfile(path, with_attributes=False, generator=False)
    source = Source(path)
    momenta = ak.concatenate([chunk.array("Particle_px") for chunk in source.chunks(7)])
    assert momenta.to_list() == [[p.px for p in event.particles] for event in reference.events]
    weights = source.read(["genWeight"]).columns["genWeight"]
    assert weights.tolist() == [event.eventinfo.weight for event in reference.events]
    expected = [[p.id for p in event.particles if p.status == 1] for event in reference.events]
    assert final_state(path).pdgId.to_list() == expected
    total = sum(process.xSection for process in reference.init.procInfo)
    assert source.lhe.cross_section == pytest.approx(total)
    assert source.lhe.beam_energies[0] == reference.init.initInfo.energyA


@pytest.mark.parametrize("block_bytes", [700, 5000, 1 << 18])
def test_madgraph_in_any_blocks(data_dir, monkeypatch, block_bytes):
    monkeypatch.setattr(lhe_file, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(lhe_file, "_EVENTS_AT_A_TIME", 30)
    assert_equals_pylhe(data_dir / "events/tth.lhe.gz")


@pytest.mark.parametrize(
    "name",
    [
        "pylhe-testfile-powheg-box-v2-hvq.lhe",
        "pylhe-testfile-pr29.lhe",
        "pylhe-testfile-pythia-6.413-ttbar.lhe",
        "pylhe-testfile-sherpa-3.0.1-eejjj.lhe",
        "pylhe-testlhef3.lhe",
    ],
)
def test_other_generators(public_file, name):
    assert_equals_pylhe(public_file(name))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"e+", b"D+").replace(b"e-0", b"D-0"),
        lambda text: text.replace(b"<init>", b"<!-- a < b & <event> \xe9 -->\n<init>"),
        lambda text: text.replace(b"</event>", b"#pdf 1 2\n<rwgt><wgt>1</wgt></rwgt>\n</event>"),
        lambda text: b'\xef\xbb\xbf<?xml version="1.0"?>\n' + text + b"# seeds 1 2\n",
        gzip.compress,
    ],
)
def test_dialects_give_the_same_events(text, tmp_path, data_dir, change):
    assert change(text) != text
    (tmp_path / "a.lhe").write_bytes(change(text))
    assert ak.array_equal(
        final_state(tmp_path / "a.lhe"), final_state(data_dir / "events/tth.lhe.gz")
    )


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda text: text[:-3000], r"truncated: it ends after 9\d whole events"),
        (lambda text: gzip.compress(text)[:-3000], "ended before"),
        (lambda text: b"hello", "not an LHE file"),
        (lambda text: b"", "not an LHE file"),
        (lambda text: text.replace(b"e+02", b"****"), "event 0 is damaged"),
    ],
)
def test_damage_is_named(text, tmp_path, damage, reason):
    (tmp_path / "bad.lhe").write_bytes(damage(text))
    with pytest.raises(InputError, match=rf"bad\.lhe.*{reason}"):
        final_state(tmp_path / "bad.lhe")


def test_a_file_without_events_and_a_pickled_chain(text, tmp_path, data_dir):
    (tmp_path / "none.lhe").write_bytes(text[: text.index(b"<event")] + b"</LesHouchesEvents>")
    assert len(final_state(tmp_path / "none.lhe")) == 0
    first, last = data_dir / "events/tth.lhe.gz", data_dir / "events/ttbb.lhe.gz"
    chain = pickle.loads(pickle.dumps(Source([first, tmp_path / "none.lhe", last])))
    apart = Source(first).chunk(95, 100), Source(last).chunk(0, 5)
    expected = np.concatenate([chunk.column("Particle_pz[0]") for chunk in apart])
    np.testing.assert_array_equal(chain.chunk(95, 105).column("Particle_pz[0]"), expected)


def test_other_beams_cannot_be_chained(text, tmp_path, data_dir):
    (tmp_path / "pbar.lhe").write_bytes(text.replace(b"2212 2212", b"2212 -2212"))
    with pytest.raises(InputError, match="different beams"):
        Source([data_dir / "events/tth.lhe.gz", tmp_path / "pbar.lhe"])
