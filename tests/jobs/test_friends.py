"""Outputs as friends and as inputs, and the branches that they keep."""

import json
import shutil
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
import uproot

from hepeff.errors import InputError, OutputError
from hepeff.jobs import JobOptions, merge_shards, run_job
from hepeff.ntuple import Provenance, Source, read_provenance, write_root

X = np.arange(4.0)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Two files of one length without event numbers, which only provenance tells apart."""
    monkeypatch.chdir(tmp_path)
    write("a.root", x=X)
    write("b.root", x=X + 4)


def write(path, **columns):
    with uproot.recreate(path) as file:
        types = {
            k: v.dtype if isinstance(v, np.ndarray) else v.type.content for k, v in columns.items()
        }
        file.mktree("t", types).extend(columns)


def run(source, output, name="y", **options):
    run_job(
        lambda chunk: {name: chunk.column("Entry$")},
        source if isinstance(source, Source) else Source(source),
        JobOptions(output, quiet=True, **options),
        tree="out",
        provenance=Provenance("test"),
        chunk_size=3,
    )
    return output


def hadd(output, *parts):
    """As ROOT's hadd, which keeps one cycle of the provenance for each part."""
    with uproot.recreate(output) as file:
        file.mktree("out", {"y": np.concatenate([Source(p).chunk().column("y") for p in parts])})
        for part in parts:
            file["hepeff_provenance"] = json.dumps(read_provenance(part))
    return output


def fits(main, *friends):
    return len(Source(main, friends=friends).read(["y"])) == len(Source(main))


def test_friends_with_the_same_rows():
    both = ["a.root", "b.root"]
    shards = [
        run(both, f"s{i}.root", entries=slice(*ends)) for i, ends in enumerate([(0, 3), (3, 8)])
    ]
    merge_shards(shards[::-1], "merged.root")
    run("a.root", "each_a.root"), run("b.root", "each_b.root")
    for friend in ("s?.root", "merged.root", "each_?.root", hadd("added.root", *shards)):
        assert fits(both, friend)
    assert fits(shutil.copy("a.root", "moved.root"), "each_a.root")
    assert fits("a.root:t;1", "each_a.root")


def test_friends_with_other_rows():
    both = ["a.root", "b.root"]
    first, second = (
        run(both, "s0.root", entries=slice(4)),
        run(both, "s1.root", entries=slice(4, 8)),
    )
    for main, friend, reason in [
        (both, run(both[::-1], "reversed.root"), "in another order"),
        (both, hadd("added.root", second, first), "in another order"),
        ("a.root", run("b.root", "other.root"), r"was made from .*b\.root"),
        ("a.root", second, "was made from"),
        (first, second, "was made from"),
    ]:
        with pytest.raises(InputError, match=f"{reason}.*same-rows:"):
            fits(main, friend)


def test_a_rewritten_copy_needs_the_users_word():
    run("a.root", "friend.root")
    write("a.root", x=X, more=X)
    with pytest.raises(InputError, match="as it is now"):
        fits("a.root", "friend.root")
    assert fits("a.root", "f=same-rows:friend.root")


def test_friends_of_friends():
    run(run("a.root", "first.root", "w"), "second.root")
    assert fits("a.root", "second.root")
    assert fits("second.root", "a.root")
    assert fits(run("a.root", "sibling.root", "z"), "second.root")
    assert fits("b.root", run(Source("a.root", friends=["b.root"]), "of_both.root"))
    with pytest.raises(InputError, match="was made from"):
        fits("b.root", "second.root")


def test_foreign_friends_whose_files_come_in_another_order():
    write("c.root", x=X[:1]), write("f1.root", y=X[:1]), write("f2.root", y=X)
    assert fits(["c.root", "a.root"], "f?.root")
    with pytest.raises(InputError, match="in another order"):
        fits(["a.root", "c.root"], "f?.root")


def test_a_name_that_two_friends_have():
    write("f1.root", y=X), write("f2.root", y=-X)
    with pytest.raises(InputError, match="both have 'y'"):
        fits("a.root", "f1.root", "f2.root")
    with pytest.raises(InputError, match="two friends are called 'f'"):
        Source("a.root", friends=["f=f1.root", "f=f2.root"])
    named = Source("a.root", friends=["p=f1.root", "q=f2.root"])
    assert named.chunk().column("p.y - q.y").tolist() == (2 * X).tolist()


def test_shards_are_never_counted_twice():
    shards = [run("a.root", f"s{i}.root", entries=slice(2 * i, 2 * i + 2)) for i in (0, 1)]
    with pytest.raises(InputError, match="overlap"):
        merge_shards([*shards, "s?.root"], "merged.root")
    merge_shards(shards, "merged.root")
    with pytest.raises(InputError, match="count double"):
        Source(["merged.root", "s1.root"])
    assert len(Source([*shards, run("b.root", "other.root")])) == 8


def test_kept_branches_widen_in_a_run_and_in_a_merge():
    small, fixed = np.ones(4, "u1"), ak.Array(np.ones((4, 2), "i2"))
    write("a.root", n=small, v=ak.unflatten(small, 1), w=fixed, luminosityBlock=small)
    write("b.root", n=np.array([-0.5]), v=ak.Array([[-1, 300]]), w=ak.Array([[1.5, 2, 3]]))
    run("?.root", "whole.root", keep=("n", "v", "w"))
    for start, stop in ((0, 4), (4, 5)):
        run("?.root", f"shard{start}.root", keep=("n", "v", "w"), entries=slice(start, stop))
    merge_shards("shard?.root", "merged.root")
    for path in ("whole.root", "merged.root"):
        chunk = Source(path).chunk(3, 5)
        assert {
            name: chunk.branch(name).tolist() for name in ("n", "v", "w", "luminosityBlock")
        } == {
            "n": [1, -0.5],
            "v": [[1], [-1, 300]],
            "w": [[1, 1], [1.5, 2, 3]],
            "luminosityBlock": [1, 0],
        }


@pytest.mark.parametrize(
    ("keep", "definitions", "reason"),
    [
        ("HLT_*", {}, r"only one of .* has 'HLT_B'.*Alt\$"),
        ("v", {}, "holds one number in .* and a list in"),
        ("HLT_A", {"HLT_A": "!HLT_A"}, "ROOT would read the input's own"),
    ],
)
def test_what_cannot_be_kept(keep, definitions, reason):
    write("a.root", HLT_A=X > 0, v=X)
    write("b.root", HLT_A=X > 0, HLT_B=X > 0, v=ak.unflatten(X, [1, 1, 2, 0]))
    with pytest.raises(InputError, match=reason):
        run(Source("?.root", definitions=definitions), "out.root", keep=(keep,))


def test_a_name_that_only_a_later_file_would_hide():
    write("b.root", x=X, y=X)
    with pytest.raises(InputError, match="--prefix"):
        run("?.root", "out.root")


def test_a_first_file_without_luminosity_block():
    numbers = {"run": np.ones(4, "u4"), "event": np.arange(4, dtype="u8")}
    write("a.root", **numbers), write("b.root", luminosityBlock=np.full(4, 7, "u4"), **numbers)
    written = Source(run("?.root", "out.root")).chunk().branch("luminosityBlock")
    assert (written.tolist(), written.dtype) == ([0] * 4 + [7] * 4, np.uint32)
    assert fits("?.root", "out.root")


def test_a_later_batch_of_lists_is_never_cast():
    batches = [{"v": ak.values_astype(ak.Array([[1]]), "u1")}, {"v": ak.Array([[-1, 300]])}]
    with pytest.raises(InputError, match="'v' is uint8"):
        write_root("out.root", {}, trees={"t": batches})


def test_of_two_runs_into_one_file_one_succeeds(tasks, events, log, wait_for, bits, serial):
    with subprocess.Popen(
        [sys.executable, tasks.__file__, events, "out.root", log, "150", "1"]
    ) as first:
        try:
            wait_for(lambda: list(log.glob("140-*")))
            with pytest.raises(OutputError, match="another run is writing"):
                run("a.root", "out.root")
        finally:
            (log / "open").touch()
    assert first.returncode == 0
    assert bits("out.root") == serial


def test_an_output_that_appears_during_the_run_stays(tmp_path):
    def task(chunk):
        (tmp_path / "out.root").write_text("theirs")
        return {"y": chunk.column("x")}

    options = JobOptions("out.root", quiet=True)
    with pytest.raises(OutputError, match="another run"):
        run_job(task, Source("a.root"), options, tree="t", provenance=Provenance(""), chunk_size=9)
    assert (tmp_path / "out.root").read_text() == "theirs"
