import os
from pathlib import Path

import awkward as ak
import hist
import numpy as np
import pytest
import uproot

import hepeff
from hepeff.errors import InputError, OutputError
from hepeff.ntuple import (
    Provenance,
    Source,
    atomic,
    check_outputs,
    read_provenance,
    write_root,
    write_text,
)

X = np.arange(5.0)


def test_trees_histograms_and_provenance(make_tree, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    source = Source(make_tree(x=X))
    config = {"cut": 'x<1 && "$*/', "seed": np.int64(3), "model": tmp_path / "model.json"}
    provenance = Provenance("eff apply", config, {"input": source}, [tmp_path / "model.json"])
    columns = {
        "x": X,
        "ok": X > 2,
        "fixed": np.ones((5, 2)),
        "lists": ak.Array([[1], [], [2, 3], [], [4]]),
        "text": ak.Array(list("abcde")),
    }
    histogram = hist.Hist.new.Reg(5, 0, 5).Weight().fill(X, weight=2)
    path = tmp_path / "new" / "out.root"
    write_root(path, provenance, trees={"t": [columns, columns]}, objects={"a/h": histogram})
    with uproot.open(path) as file:
        assert file.classname_of("t") == "TTree"
        for name, column in columns.items():
            assert file["t"][name].array().to_list() == 2 * column.tolist()
        assert file["a/h"].variances().tolist() == [4] * 5
    record = read_provenance(path)
    assert record["config"] == {"cut": config["cut"], "seed": 3, "model": str(config["model"])}
    assert record["sources"]["input"]["files"][0]["path"] == str(source)
    assert record["versions"]["hepeff"] == hepeff.__version__
    with pytest.raises(InputError, match="not written by hepeff"):
        read_provenance(source.paths[0])


def test_a_folder_counts_by_its_content_despite_a_dangling_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "absent")
    identities = set()
    for content in "aab":
        (tmp_path / "matrix.f").write_text(content)
        identities.add(Provenance("test", files=[tmp_path]).record()["files"][0]["identity"])
    assert len(identities) == 2


def test_a_branch_is_never_cast_with_loss(tmp_path):
    batches = [{"event": np.array([1], np.int32)}, {"event": np.array([2**40])}]
    with pytest.raises(InputError, match="'event' is int32"):
        write_root(tmp_path / "out.root", Provenance("test"), trees={"t": batches})
    assert list(tmp_path.iterdir()) == []


def test_an_input_is_guarded_under_any_name(make_tree, tmp_path):
    path, friend = make_tree(x=X), make_tree("friend.root", y=X)
    provenance = Provenance("test", sources={"input": Source(path, friends=[friend])})
    (tmp_path / "soft.root").symlink_to(path)
    os.link(path, tmp_path / "hard.root")
    for name in ("in.root", "friend.root", "soft.root", "hard.root", f"../{tmp_path.name}/in.root"):
        with pytest.raises(OutputError, match="is an input"):
            check_outputs(tmp_path / name, provenance, force=True)


def test_an_existing_output_needs_force(tmp_path):
    write_text(tmp_path / "out.txt", "é")
    with pytest.raises(OutputError, match="--force"):
        check_outputs([tmp_path / "new.txt", tmp_path / "out.txt"])
    check_outputs(tmp_path / "out.txt", force=True)


def test_outputs_that_cannot_be_files(tmp_path):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    for path, reason in [
        (tmp_path, "is a folder"),
        (tmp_path / "out.root:eff", "fixed names"),
        (tmp_path / "pipe", "not a plain file"),
        (tmp_path / "file/out.root", "a file, not a folder"),
        (Path("memory://store/out.root"), "is remote"),
    ]:
        with pytest.raises(OutputError, match=reason):
            check_outputs(path, force=True)


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path):
    def interrupted():
        with atomic(tmp_path / "out.txt") as temporary:
            temporary.write_text("new")
            raise KeyboardInterrupt

    write_text(tmp_path / "out.txt", "old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
