"""Chains of files that repeat, or that differ in their branches."""

import shutil
import uuid
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from hepeff.errors import InputError
from hepeff.ntuple import Source
from hepeff.ntuple.widening import ColumnType, widened, widest

X = np.arange(3.0)


@pytest.mark.parametrize(
    "again", ["a.root", "./a.root:t", "a.root:t;1", "a.*", "list.txt", "soft", "hard", "copy.root"]
)
def test_a_file_twice_in_any_spelling(make_tree, tmp_path, monkeypatch, again):
    monkeypatch.chdir(tmp_path)
    path = make_tree("a.root", x=X)
    Path("list.txt").write_text(f"{path}\n")
    Path("soft").symlink_to(path)
    Path("hard").hardlink_to(path)
    shutil.copy(path, "copy.root")
    with pytest.raises(InputError, match="count double"):
        Source(["a.root", make_tree("b.root", x=X), again])


def test_what_is_not_the_same_file_twice(make_tree, tmp_path):
    with uproot.recreate(tmp_path / "two.root") as file:
        file.mktree("up", {"x": X})
        file.mktree("down", {"x": -X})
    up, down, empty = f"{tmp_path}/two.root:up", f"{tmp_path}/two.root:down", make_tree(x=X[:0])
    assert len(Source([up, empty, down, empty])) == 6
    assert Source(up, friends=[down]).chunk().column("x + down.x").tolist() == [0, 0, 0]


def test_files_without_a_uuid_count_by_their_content(tmp_path):
    for name, values in (("a", X), ("b", -X)):
        options = {"uuid_function": lambda: uuid.UUID(int=0), "compression": None}
        with uproot.recreate(tmp_path / f"{name}.root", **options) as file:
            file.mktree("t", {"x": values})
    assert len(Source(tmp_path / "?.root")) == 6
    shutil.copy(tmp_path / "a.root", tmp_path / "c.root")
    with pytest.raises(InputError, match=r"c\.root:t has the events of .*a\.root"):
        Source(tmp_path / "?.root")


@pytest.mark.parametrize("order", [1, -1])
def test_alt_covers_a_branch_that_some_files_lack(make_tree, order):
    paths = [make_tree("a.root", x=X, b=X > 0, v=[[4.0], [], [5, 6]]), make_tree("b.root", x=X)]
    source = Source(paths[::order], definitions={"fired": "Alt$(b, 0)"})
    for text, parts in {
        "x==0 || Alt$(b, 0)": ([1, 1, 1], [1, 0, 0]),
        "fired": ([0, 1, 1], [0, 0, 0]),
        "Alt$(v[0], x)": ([4, 1, 5], [0, 1, 2]),
        "Alt$(Sum$(v), Alt$(b, -1))": ([4, 0, 11], [-1, -1, -1]),
    }.items():
        expected = np.concatenate(parts[::order]).tolist()
        assert source.read([text]).columns[text].tolist() == expected
        assert source.chunk().column(text).tolist() == expected
    for text in ("b", "b + Alt$(b, 0)", "Alt$(v[0], b)"):
        with pytest.raises(InputError, match=r"has no branch 'b'.*Alt\$\(b, 0\)"):
            source.read([text])
    with pytest.raises(InputError, match=r"no branch 'bb'.*at least one file"):
        source.read(["Alt$(bb, 0)"])


def test_event_numbers_that_a_file_lacks_or_stores_otherwise(make_tree):
    large = 2**60 + np.arange(3, dtype=np.uint64)
    source = Source(
        [
            make_tree("a.root", x=X, luminosityBlock=np.full(3, 7, "u4"), event=large),
            make_tree("b.root", x=X, event=np.arange(3, dtype="i4")),
            make_tree("c.root", x=X),
        ]
    )
    numbers = source.chunk().event_numbers()
    assert numbers["luminosityBlock"].tolist() == [7] * 3 + [0] * 6
    assert numbers["event"].tolist() == [*large.tolist(), 0, 1, 2, -7, -8, -9]


def test_belle_ii_counters(make_tree):
    names = ["__experiment__", "__run__", "__event__", "__production__"]
    path = make_tree(**dict.fromkeys([*names, "__candidate__"], np.arange(3)))
    assert Source(path).event_numbers == names


def test_a_number_in_one_file_and_a_list_in_another(make_tree):
    source = Source([make_tree("a.root", x=X), make_tree("b.root", x=[[1.0, 2.0], []])])
    assert source.chunk().column("Sum$(x)").tolist() == [0, 1, 2, 3, 0]
    with pytest.raises(InputError, match=r"one number in .*a\.root:t and a list in .*b\.root"):
        source.chunk().branch("x")
    with pytest.raises(InputError, match=r"2 values in entry 0 of .*b\.root"):
        source.read(["x"])


DTYPES = st.sampled_from(["?", "i1", "u1", "i4", "u4", "i8", "u8", "f4", "f8"])


@given(
    columns=st.lists(npst.arrays(DTYPES, 2, elements={"allow_nan": False}), min_size=2, max_size=3),
    as_lists=st.booleans(),
)
def test_widening_never_changes_a_value(columns, as_lists):
    # Only 64-bit integers can have no common type with another.
    may_fail = any(each.dtype.itemsize == 8 and each.dtype.kind != "f" for each in columns)
    columns = [ak.unflatten(each, [0, 2]) if as_lists else each for each in columns]
    wanted = widest("x", {ColumnType.of(each): "a file" for each in columns})
    for column in columns:
        try:
            result = widened("x", column, wanted)
        except InputError:
            assert may_fail
        else:
            assert (result.tolist(), ColumnType.of(result)) == (column.tolist(), wanted)
