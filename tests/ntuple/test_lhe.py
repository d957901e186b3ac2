import gzip
import pickle
import re

import awkward as ak
import numpy as np
import pylhe
import pytest

from hepeff.errors import InputError
from hepeff.ntuple import Objects, Source, lhe_file, lhe_index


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
    monkeypatch.setattr(lhe_index, "_BLOCK_BYTES", block_bytes)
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


def parts(text):
    """The header, and each event."""
    head, *events = re.split(rb"(?=<event[ >])", text[: text.rindex(b"</LesHouchesEvents>")])
    return head, events


def written(path, *files):
    path.write_bytes(b"".join(b"".join([*each, b"</LesHouchesEvents>\n"]) for each in files))
    return path


@pytest.mark.parametrize("block_bytes", [300, 1 << 18])
def test_comments_hold_no_events(text, tmp_path, data_dir, monkeypatch, block_bytes):
    monkeypatch.setattr(lhe_index, "_BLOCK_BYTES", block_bytes)
    head, events = parts(text)
    head = head.replace(b"<init>", b"<!-- <init> 1 2 </init> --><init>\n# beams\n<!-- 1 -->\n")
    inside = events[3].replace(b"\n", b"\n<!-- 1\n2 </event> -->\n\n# a remark\n", 2)
    hidden = b"<!--\n%b-->\n<![CDATA[%b]]>" % (events[1], events[2])
    path = written(tmp_path / "a.events", [head, events[0], hidden, inside])
    whole = data_dir / "events/tth.lhe.gz"
    assert final_state(path).to_list() == final_state(whole)[[0, 3]].to_list()
    assert Source(path).lhe == Source(whole).lhe


def test_joined_files(text, tmp_path, data_dir):
    head, events = parts(text)
    path = written(tmp_path / "a.lhe", [head, *events[:2]], [head, *events[2:5]])
    assert final_state(path).to_list() == final_state(data_dir / "events/tth.lhe.gz")[:5].to_list()
    other = head.replace(b"6.500000e+03", b"6.800000e+03")
    with pytest.raises(InputError, match=r"joined into .* different beams.*6800"):
        Source(written(path, [head, *events[:2]], [other, *events[2:5]]))
    with pytest.raises(InputError, match="is cut off"):
        Source(written(path, [head, events[0][:300], head, events[1]]))
    with pytest.raises(InputError, match="count double"):
        Source([data_dir / "events/tth.lhe.gz", written(path, [head, *events])])


DECLARED = b"<initrwgt><weight id='mu=2'>up</weight><weight id='1d2'/></initrwgt><init>"


@pytest.mark.parametrize(
    ("init", "weights", "names"),
    [
        (DECLARED, b"<rwgt><wgt id='1d2'>3</wgt><wgt id='mu=2'>.2D1</wgt></rwgt>", ["mu_2", "1d2"]),
        (DECLARED, b"<weights>\n2\n3\n</weights>", ["mu_2", "1d2"]),
        (b"<init>", b'<rwgt><wgt id="c=+1">2</wgt><wgt id="c=-1">3</wgt></rwgt>', ["c=+1", "c=-1"]),
        (b"<init>", b"<weights> 2 3 </weights>", ["0", "1"]),
    ],
)
def test_reweighting_weights_are_branches(text, tmp_path, init, weights, names):
    head, events = parts(text)
    first = events[0].replace(b"</event>", weights + b"</event>")
    source = Source(written(tmp_path / "a.lhe", [head.replace(b"<init>", init), first, events[1]]))
    branches = [f"LHEWeight_{name}" for name in names]
    columns = source.read(["genWeight", *branches]).columns
    np.testing.assert_array_equal([columns[name] for name in branches], [[2, np.nan], [3, np.nan]])


@pytest.mark.parametrize("name", ["pylhe-testfile-powheg-box-v2-hvq.lhe", "pylhe-testlhef3.lhe"])
def test_weights_of_other_generators(public_file, name):
    events = pylhe.LHEFile.fromfile(public_file(name), generator=False).events
    source = Source(public_file(name))
    assert len(events[0].weights) > 1
    for key in events[0].weights:
        ours = source.chunk().column(f"LHEWeight_{key.replace('.', '_')}")
        assert ours.tolist() == [event.weights[key] for event in events]
