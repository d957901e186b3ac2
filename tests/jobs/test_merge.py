import shutil

import pytest
import uproot

from hepeff.errors import InputError, OutputError
from hepeff.jobs import merge_shards
from hepeff.ntuple import Source, read_provenance


@pytest.fixture
def shard(tasks, events, log, tmp_path):
    def make(start, stop, scale=1.0, source=events, **options):
        path = tmp_path / f"shard_{start}_{stop}.root"
        tasks.run(source, path, tasks.Task(log, scale), entries=slice(start, stop), **options)
        return path

    return make


def test_shards_in_any_order_equal_one_run(shard, events, tmp_path, log, bits):
    keep = {"keep": ("Jet_pt",)}
    whole = bits(shard(None, None, **keep).rename(tmp_path / "whole.root"))
    shard(0, 90, **keep), shard(300, 400, **keep), shard(120, 300, **keep)
    shard(90, 120, source=shutil.copy(events, log / "on_the_node.root"), **keep)
    assert merge_shards(f"{tmp_path}/shard_*.root", tmp_path / "out.root") == range(300)
    assert bits(tmp_path / "out.root") == whole
    assert len(read_provenance(tmp_path / "out.root")["merged"]) == 3


def test_merged_parts_merge_again(shard, tmp_path, bits, serial):
    merge_shards([shard(50, 100), shard(0, 50)], tmp_path / "part.root", entries=slice(0, 100))
    merge_shards([tmp_path / "part.root", shard(100, 300)], tmp_path / "out.root")
    assert bits(tmp_path / "out.root") == serial


@pytest.mark.parametrize(
    ("ranges", "reason"),
    [
        ([(10, 100), (120, 280)], "entries 0:10, 100:120, 280:300 are missing"),
        ([(0, 150), (140, 300)], "both have entries 140:150"),
        ([(0, 300), (10, 20)], "both have entries 10:20"),
    ],
)
def test_gaps_and_overlaps(shard, tmp_path, ranges, reason):
    with pytest.raises(InputError, match=reason):
        merge_shards([shard(*ends) for ends in ranges], tmp_path / "out.root")
    assert not (tmp_path / "out.root").exists()


def test_mixed_shards(shard, events, tmp_path):
    first = shard(0, 100)
    for other, reason in [
        ({"scale": 2.0}, r"config\.scale is 1\.0 and 2\.0"),
        ({"source": events.with_name("ttbb_reco.root")}, "different input files"),
        ({"source": Source(events, definitions={"nJet": "4"})}, "different configs"),
        ({"prefix": "new_"}, "prefix is '' and 'new_'"),
        ({"keep": ("MET_pt",)}, "only one of .* has MET_pt"),
    ]:
        with pytest.raises(InputError, match=reason):
            merge_shards([first, shard(100, 300, force=True, **other)], tmp_path / "out.root")


def test_files_that_are_no_shards(shard, events, tmp_path):
    path = shard(0, 300)
    with pytest.raises(OutputError, match="is an input"):
        merge_shards(path, path, force=True)
    with pytest.raises(InputError, match="not written by hepeff"):
        merge_shards([path, events], tmp_path / "out.root")
    with uproot.open(path) as old, uproot.recreate(tmp_path / "hadded.root") as new:
        new["hepeff_provenance"] = str(old["hepeff_provenance"])
        new.mktree("result", {"value": old["result/value"].array(library="np").repeat(2)})
    with pytest.raises(InputError, match="has 600 rows"):
        merge_shards(tmp_path / "hadded.root", tmp_path / "out.root")
