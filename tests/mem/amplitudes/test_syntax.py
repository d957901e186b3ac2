import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff.errors import InputError
from hepeff.mem.amplitudes.syntax import parse
from hepeff.mem.amplitudes.vocabulary import Vocabulary
from hepeff.mem.models.model import PARTICLES
from hepeff.mem.models.standard import STANDARD
from hepeff.mem.process import Process

CLEAN = "p p > t t~ QED=0, (t > w+ b, w+ > l+ vl)"


@pytest.mark.parametrize(
    "typed",
    [
        "p p>t t~ QED=0,(t>w+ b,w+>l+ vl)",
        "generate P P > T T~ qed <= 0 , ( t > W+ b , W+ > l+ vl )",
        "\tp\u00a0p > 6 -6 EW=0,\r\n (t > 24 b, (w+ > l+ vl))\n",
    ],
)
def test_spellings_agree(typed):
    assert Process(typed).channels == Process(CLEAN).channels
    assert Process(typed).resonances == Process(CLEAN).resonances


@pytest.mark.parametrize(
    ("string", "marked", "reason"),
    [
        ("p p > t tbar", "tbar", "unknown particle 'tbar'"),
        ("p p > z, z > mu+ muu-", "muu-", "did you mean 'mu-'"),
        ("p p > t t~, t > w- b", "t > w- b", "charge is not conserved: 2/3 before, -4/3 after"),
        ("p p > w+ w+", "p p > w+ w+", "charge is not conserved"),
        ("p p > z, z > e+ mu-", "z > e+ mu-", "lepton numbers"),
        ("g g > h", "g g > h", "no tree-level diagram"),
        ("p p > z h QED=1", "p p > z h QED=1", "no tree-level diagram"),
        ("p p > t t~, t > w+ b, w+ > e+ ve", "w+", "parentheses"),
        ("p p > z h, z > e+ e-, z > b b~", "z > b b~", "2 decays for 1 z"),
        ("p p > b b~, b > c w-", "b > c w-", "a mass and a width"),
        ("p p > z, z > z", "z > z", "two daughters"),
        ("t > w+ b", "t > w+ b", "two beams"),
        ("p p > t t~ [QCD]", "[", "loop corrections"),
        ("p p > z{x} h", "{x}", "a polarisation follows"),
        ("p p > z h{0}", "h", "spin 1/2 or 1"),
        ("p p > a{0} z", "a", "no longitudinal"),
        ("p p > z{0} z", "z", "equal polarisations"),
        ("p p > z{0+} h, z > e+ e-", "z", "one helicity"),
        ("p p > t{U} t~", "t", "needs both"),
        ("p p > z{U} z, z > e+ e-", "z", "equal polarisations"),
        ("p p > z h, z{0} > e+ e-", "z", "a beam or a product"),
        ("p p > z, z > j j QED^2==2", "z > j j QED^2==2", "squared orders"),
        ("p p > j j QED^3==2", "QED", "a squared order is written"),
        ("p p > j j NP=1", "NP=1", "no coupling order NP"),
        ("p p > e+ e- $ z", "$", "on-shell"),
        ("p p > z h, (h > b b~", "", "expected ')'"),
        ("p p > z h)", ")", "expected a comma or the end"),
        ("p p -> t t~", "-", "unknown particle"),
        ("", "", "expected a particle"),
    ],
)
def test_errors_point_at_the_place(string, marked, reason):
    with pytest.raises(InputError) as caught:
        Process(string)
    first, shown, marker = str(caught.value).split("\n")
    assert reason in first
    assert shown[marker.index("^") : len(marker)] == marked


@pytest.mark.parametrize(
    ("string", "reason"),
    [
        ("p p > " + "a " * 9, "the limit is 10"),
        ("p p > h h, (h > z z, z > a a e+ e-)", "the limit is 16"),
        ("p p > h" + ", (h > h h" * 90, "nested"),
        ("(" * 10**6, "at most 1000 characters"),
        ("p p > j j j j j j j j", "terms"),
        ("g g > g g g g g g", "terms"),
        ("p p > w+ j j j j j", "terms"),
        (None, "a process is a string"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_limits(string, reason):
    with pytest.raises(InputError, match=reason):
        Process(string)


WORDS = [*PARTICLES, *", , ( ) > > / $$ | QED=2 QCD>0 QED^2==2 = 21 -6 ^ ² @".split()]  # noqa: SIM905


@settings(max_examples=500)
@given(st.text(max_size=40) | st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join))
def test_fuzzed_text_only_raises_input_errors(text):
    for start in ("", "p p > ", "p p > z h, "):
        with contextlib.suppress(InputError):
            parse(start + text, Vocabulary.of(STANDARD))
