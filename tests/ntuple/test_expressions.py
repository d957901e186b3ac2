import json
from contextlib import suppress
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff.errors import InputError
from hepeff.expressions import parse
from hepeff.expressions.functions import ALONG_AXIS, FUNCTIONS, OPERATORS
from hepeff.ntuple import Source

DATA = Path(__file__).parents[2] / "data"
ANSWERS = json.loads((DATA / "ttreeformula/answers.json").read_text())

A = np.array([3.0, 0.5, 2.0, -1.5])
B = np.array([False, True, True, False])
FLAGS = np.array([6, 3, 4, 0], np.uint8)
JETS = ak.Array([[], [40.0, 20.0], [10.0, 50.0, 35.0], [31.0]])


@pytest.fixture(scope="module")
def reco():
    return Source(DATA / "events/tth_reco.root").chunk(0, 16)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("expressions") / "small.root"
    columns = {
        "a": A,
        "b": B,
        "flags": FLAGS,
        "jets": JETS,
        "index": ak.Array([[0], [1, -1], [2, 0], []]),
        "event": np.array([2**62 + 1, 2**60 + 1, 2**60, 7], np.uint64),
        "kind": ak.Array(["GT", "TT", "GT", "GG"]),
        "m(K,pi)<*$": A * 2,
    }
    with uproot.recreate(path) as file:
        file["t"] = columns
    return Source(path).chunk()


def test_root_has_answered_every_listed_expression():
    assert list(ANSWERS) == (DATA / "ttreeformula/expressions.txt").read_text().splitlines()


@pytest.mark.parametrize("text", ANSWERS)
def test_equals_ttreeformula(reco, text):
    for ours, theirs in zip(reco.array(text).to_list(), ANSWERS[text], strict=True):
        values = [value for value in np.atleast_1d(ours) if not np.isnan(value)]
        np.testing.assert_allclose(np.array(values, float), theirs, rtol=1e-13)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(a>1) & ~b", (A > 1) & ~B),
        ("~(a>1) | b", ~(A > 1) | B),
        ("a>1 && !b", (A > 1) & ~B),
        ("not a>1 and b or flags==0", ~(A > 1) & B | (FLAGS == 0)),
        ("flags & ~4", [2, 3, 0, 0]),
        ("flags - 4", [2, -1, 0, -4]),
        ("flags * 100", [600, 300, 400, 0]),
        ("flags // 4", FLAGS // 4),
        ("event % 2", [1, 1, 0, 1]),
        ("event == 1152921504606846977", [0, 1, 0, 0]),
        ("np.where(b, a, -a)", np.where(B, A, -A)),
        ("numpy.arctan2(a, 2) + np.pi", np.arctan2(A, 2) + np.pi),
        ("np.mod(a, 2)", np.mod(A, 2)),
        ("np.sqrt(a)", [3**0.5, 0.5**0.5, 2**0.5, np.nan]),
        ("1 / flags", [1 / 6, 1 / 3, 1 / 4, np.inf]),
        ("b == true", B),
        ("2.5f", [2.5] * 4),
        ("jets[:, 0]", [np.nan, 40, 10, 31]),
        ("jets[-1]", [np.nan, 20, 35, 31]),
        ("jets.size()", ak.num(JETS)),
        ("ak.num(jets)", ak.num(JETS)),
        ("ak.sum(jets > 30, axis=1)", ak.sum(JETS > 30, axis=1)),
        ("ak.all(jets > 30, axis=-1)", ak.all(JETS > 30, axis=1)),
        ("ak.fill_none(ak.max(jets, axis=1), -1)", [-1, 40, 50, 31]),
        ("Sum$(jets[index])", [0, 20, 45, 0]),
        ('kind == "GT"', [1, 0, 1, 0]),
        ("m(K,pi)<*$", A * 2),
        ("`m(K,pi)<*$` - a", A),
        (" a\n  + 1\u00a0", A + 1),
    ],
)
def test_numpy_spelling(small, text, expected):
    np.testing.assert_allclose(small.column(text), np.asarray(expected, float))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("flags&4 == 4", "add brackets"),
        ("b & a<1", "add brackets"),
        ("2^3^2", "add brackets"),
        ("a**-a**2", "add brackets"),
        ("!a^2", "add brackets"),
        ("flags%4*2", "add brackets"),
        ("flags<<1+1", "add brackets"),
        ("1<a<3", "cannot be chained"),
        ("b^(a>1)", "exclusive or"),
        ("~flags", "write !x"),
        ("a%2", "fmod"),
        ("a=3", "write =="),
        ("jets[jets>30]", "differently"),
        ("jets+index", "different lengths"),
        ("jets>30", r"has 0 values in entry 0 .* Sum\$"),
        ("a[0]", "not a list"),
        ("ak.sum(jets)", "needs axis=1"),
        ("sqrt(a, 2)", "takes 1 argument"),
        ("TMath::abs(a)", "did you mean 'TMath::Abs'"),
        ("flag > 1", "did you mean 'flags'"),
        ("(a>1", "character 5: expected '\\)'"),
        ("kind + 1", "text"),
        ("'a'", "is text"),
        ("__import__('os').getcwd()", "no function"),
    ],
)
def test_refusals(small, text, reason):
    with pytest.raises(InputError, match=reason):
        small.column(text)


def test_an_absent_element_fails_a_cut(small):
    assert small.passes("jets[1] < 30").tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    "text",
    ["(" * 5000 + "a" + ")" * 5000, "-" * 9000 + "a", "abs(" * 900, "a[" * 900, "a?a:" * 900],
    ids=lambda text: text[:4],
)
def test_deep_nesting_is_refused(text):
    with pytest.raises(InputError, match="levels deep"):
        parse(text)


def test_length_is_limited_but_generous(small):
    assert small.column("+".join(["a"] * 5000)) == pytest.approx(5000 * A)
    with pytest.raises(InputError, match="longer than") as refusal:
        parse("a+" * 10**6)
    assert len(str(refusal.value)) < 300


LEAVES = st.sampled_from(
    ["a", "b", "flags", "jets", "index", "event", "kind", "0", "1", "2.5", "1e308", "'x'", "Entry$"]
)
BINARY = [name for name, operator in OPERATORS.items() if operator.arity == 2 and "[" not in name]


def _grow(inner):
    def call(name):
        arity = (FUNCTIONS | ALONG_AXIS)[name].arity
        axis = ",axis=1" if name in ALONG_AXIS else ""
        arguments = st.lists(inner, min_size=arity, max_size=arity)
        return arguments.map(lambda texts: f"{name}({','.join(texts)}{axis})")

    over_lists = [name for name in FUNCTIONS | ALONG_AXIS if "$" in name or name[:3] == "ak."]
    return st.one_of(
        st.builds("({}{}{})".format, inner, st.sampled_from(BINARY), inner),
        st.builds("{}{}".format, st.sampled_from("-!~"), inner),
        st.builds("{}[{}]".format, inner, inner),
        st.builds("({}?{}:{})".format, inner, inner, inner),
        st.sampled_from(sorted(FUNCTIONS)).flatmap(call),
        st.sampled_from(over_lists).flatmap(call),
    )


PIECES = [*OPERATORS, *"()[],?:`'\".$= ", "a", "jets", "1", "e", "0x", "Sum$", "not", "axis", ".M"]


@settings(max_examples=600)
@given(
    st.one_of(
        st.text(max_size=30),
        st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
        st.recursive(LEAVES, _grow, max_leaves=6),
    )
)
def test_any_text_gives_a_row_for_each_entry_or_an_input_error(small, text):
    with suppress(InputError):
        assert len(small.array(text)) == len(small)
        assert small.column(text).shape == small.passes(text).shape == (len(small),)
