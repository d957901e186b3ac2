import functools
import http.server
import pickle
import re
import threading
from itertools import pairwise
from pathlib import Path

import awkward as ak
import fsspec
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from hepeff.errors import InputError
from hepeff.ntuple import Source
from hepeff.ntuple.blocks import BlockCache

X = np.arange(10.0)


def xs(source):
    return source.read(["x"]).columns["x"].tolist()


def test_ttree_and_rntuple_give_the_same_rows(make_tree, tmp_path):
    columns = {"x": X, "jets": ak.Array([[1.0 * i] * (i % 3) for i in range(10)])}
    with uproot.recreate(tmp_path / "rntuple.root") as file:
        file["t"] = {name: column[:4] for name, column in columns.items()}
        file["t"].extend({name: column[4:] for name, column in columns.items()})
    for path in (make_tree(basket=3, **columns), tmp_path / "rntuple.root"):
        table = Source(path).read({"sum": "Sum$(jets)"}, cut="x>2 && jets[0]<8")
        assert table.entries.tolist() == [4, 5, 7]
        assert table.columns["sum"].tolist() == [4, 10, 7]
        with pytest.raises(InputError, match=r"no branch 'jet'.*did you mean 'jets'"):
            Source(path).read(["x"], cut="jet[0]>1")


def test_folders_and_cycles(tmp_path):
    path = tmp_path / "cycles.root"
    with uproot.recreate(path) as file:
        file.mktree("Tuple/DecayTree", {"x": X[:2]})
        file.mktree("Tuple/DecayTree", {"x": X[:3]})
    assert xs(Source(path)) == xs(Source(f"{path}:Tuple/DecayTree")) == [0, 1, 2]
    assert xs(Source({str(path): "Tuple/DecayTree;1"})) == [0, 1]
    with pytest.raises(InputError, match="did you mean 'Tuple/DecayTree'"):
        Source(f"{path}:DecayTree")


def test_the_tree_is_named_unless_the_others_are_bookkeeping(tmp_path):
    with uproot.recreate(tmp_path / "nano.root") as file:
        for name in ("Runs", "LuminosityBlocks", "Events", "MetaData", "ParameterSets"):
            file.mktree(name, {"x": X if name == "Events" else X[:1]})
    assert xs(Source(tmp_path / "nano.root")) == X.tolist()
    with uproot.update(tmp_path / "nano.root") as file:
        file.mktree("Events_up", {"x": X})
    with pytest.raises(InputError, match="several trees: Runs, LuminosityBlocks, Events"):
        Source(tmp_path / "nano.root")


def test_empty_files_among_the_inputs_keep_rows_aligned(make_tree, tmp_path):
    uproot.recreate(tmp_path / "0.root").close()
    make_tree("1.root", x=X[:4])
    make_tree("2.root", other=X[:0])
    make_tree("3.root", x=X[4:])
    source = Source(f"{tmp_path}/*.root:t")
    assert xs(source) == X.tolist()
    assert source.chunk(3, 6).column("x").tolist() == [3, 4, 5]
    assert source.locate(4) == f"entry 0 of {tmp_path}/3.root:t"
    assert xs(Source(tmp_path / "0.root")) == []


@pytest.mark.parametrize(
    "text",
    [
        "a.root\nb c.root\n",
        "\ufeff# 2016\r\n\r\n  a.root:t  # first\r\nb c.root",
        '"a.root",\n"b c.root",\n',
        "{folder}/a.root\nb*.root\n",
    ],
)
def test_file_lists_as_people_save_them(make_tree, tmp_path, text):
    make_tree("a.root", x=X[:4])
    make_tree("b c.root", x=X[4:])
    (tmp_path / "files.txt").write_bytes(text.format(folder=tmp_path).encode())
    source = Source(f"{tmp_path}/files.txt:t")
    assert xs(source) == X.tolist()
    assert str(tmp_path / "files.txt") in source.paths


def test_a_list_names_its_bad_line(make_tree, tmp_path):
    make_tree("data.root", x=X)
    (tmp_path / "files.txt").write_text(f"data.root\n{tmp_path}/dta.root\n")
    with pytest.raises(InputError, match=r"line 2: .*did you mean 'data\.root'"):
        Source(tmp_path / "files.txt")


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda content: content[: len(content) // 2], "is truncated"),
        (lambda content: content[:10], "is truncated"),
        (lambda content: b"", "is empty"),
        (lambda content: b"x,y\n1,2\n", "is not a ROOT file"),
        (lambda content: content[:100] + bytes(len(content) - 100), "is damaged"),
    ],
)
def test_damaged_files_are_named(make_tree, damage, reason):
    path = Path(make_tree(x=X))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=reason) as refusal:
        xs(Source(path))
    assert str(path) in str(refusal.value)


def test_each_of_many_small_files_is_opened_twice_at_most(make_tree, monkeypatch):
    paths = [make_tree(f"{i}.root", x=X, y=X, z=X) for i in range(8)]
    opened, real_open = [], uproot.open
    monkeypatch.setattr(uproot, "open", lambda f, **k: opened.append(f) or real_open(f, **k))
    assert len(Source(paths).read(["x", "y", "z"])) == 80
    assert len(opened) <= 16


def test_missing_input(tmp_path):
    for spec, reason in [("*.root", "no file matches"), ("a.root:t", "no such"), ("", "a folder")]:
        with pytest.raises(InputError, match=reason):
            Source(f"{tmp_path}/{spec}")


def test_a_branch_that_a_later_file_lacks(make_tree):
    source = Source([make_tree("a.root", x=X), make_tree("b.root", y=X)])
    with pytest.raises(InputError, match=r"b\.root:t has no branch 'x'"):
        xs(source)


def test_a_file_replaced_during_the_run(make_tree):
    copy = pickle.loads(pickle.dumps(Source(make_tree(x=X))))
    make_tree(x=X + 1)
    with pytest.raises(InputError, match="has changed"):
        xs(copy)


def test_only_the_needed_branches_are_read(make_tree):
    path = Path(make_tree(x=X, y=np.zeros(10)))
    with uproot.open(path) as file:
        start, size = (file["t/y"].member(name)[0] for name in ("fBasketSeek", "fBasketBytes"))
    content = bytearray(path.read_bytes())
    content[start : start + size] = b"\xff" * size
    path.write_bytes(content)
    assert xs(Source(path)) == X.tolist()
    with pytest.raises(InputError, match="cannot read branch 'y'"):
        Source(path).read(["y"])


def test_friends_may_be_split_differently(make_tree):
    main = make_tree("main.root", x=X, event=np.arange(10))
    for name, rows in (("f1.root", slice(3)), ("f2.root", slice(3, None))):
        path = make_tree(name, "eff", x=-X[rows], w=2 * X[rows], event=np.arange(10)[rows])
    pattern = path.replace("f2", "f?")
    chunk = Source(main, friends=[pattern, f"again={pattern}"]).chunk(1, 5)
    assert chunk.column("x + w").tolist() == [3, 6, 9, 12]
    assert chunk.column("eff.x + again.x").tolist() == [-2, -4, -6, -8]


def test_friends_that_are_not_row_for_row(make_tree):
    main = make_tree("main.root", x=X, event=np.arange(10))
    with pytest.raises(InputError, match="has 9 entries"):
        Source(main, friends=[make_tree("short.root", w=X[:9])])
    shuffled = make_tree("shuffled.root", w=X, event=np.roll(np.arange(10), 3))
    with pytest.raises(InputError, match="in entry 0 its event is 7, not 0"):
        Source(main, friends=[shuffled]).read(["w"])


def test_definitions_can_swap_and_rescale(make_tree):
    source = Source(make_tree(x=X, y=-X), definitions={"x": "y", "y": "x/1000"})
    assert source.chunk(2, 3).column("x + y").tolist() == [-1.998]
    assert source.branches_of(["2*x"]) == ["y"]
    with pytest.raises(InputError, match="no branch 'z'"):
        Source(make_tree(x=X), definitions={"y": "z"})


def test_remote_files_through_fsspec(make_tree):
    memory = fsspec.filesystem("memory")
    for name, rows in (("a", X[:4]), ("b", X[4:])):
        memory.put(make_tree(x=rows), f"/store/{name}.root")
    assert xs(Source("memory://store/*.root:t")) == X.tolist()
    memory.rm("/store", recursive=True)
    with pytest.raises(InputError, match=r"cannot read memory://store/a\.root"):
        Source("memory://store/a.root")


class _Ranges(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        content = Path(self.translate_path(self.path)).read_bytes()
        first, last = map(int, re.findall(r"(\d+)-(\d+)", self.headers["Range"])[0])
        body = content[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_remote_files_over_http(make_tree, tmp_path):
    make_tree(x=X)
    handler = functools.partial(_Ranges, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            source = Source(f"http://127.0.0.1:{server.server_port}/in.root:t")
            assert xs(source) == X.tolist()
            source.close()
        finally:
            server.shutdown()
            thread.join()


CUTS = st.sets(st.integers(0, 50)).map(lambda cuts: sorted(cuts | {0, 50}))


@given(blocks=CUTS, chunks=CUTS, jumps=st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50))))
def test_blocks_are_decoded_once_and_any_range_is_right(blocks, chunks, jumps):
    decoded = []
    cache = BlockCache(blocks, lambda a, b: decoded.extend(range(a, b)) or np.arange(a, b))
    for start, stop in pairwise(chunks):
        assert cache.read(start, stop).tolist() == list(range(start, stop))
    assert decoded == list(range(50))
    for start, stop in map(sorted, jumps):
        assert cache.read(start, stop).tolist() == list(range(start, stop))


def test_the_cache_lets_go_of_lists_that_it_has_passed():
    def decode(start, stop):
        return ak.unflatten(np.zeros(10 * (stop - start)), 10)[:, 1:]

    cache = BlockCache(range(0, 1001, 10), decode)
    sizes = [cache.read(start, start + 7).nbytes for start in range(0, 990, 7)]
    assert max(sizes) <= 2 * max(sizes[:10])
