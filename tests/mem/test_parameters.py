"""A parameter takes effect, or hepeff says that it does not."""

import pickle

import pytest

from hepeff.errors import InputError
from hepeff.mem import PDF, Hypothesis, Process, describe
from hepeff.mem.process import _announce_zero
from hepeff.mem.scales import PartonicDensity


def test_notes_say_what_followed():
    hypothesis = Hypothesis.parse("tt_dilep", MT=170, mz=91, wta=0.01, wt=2)
    assert hypothesis.notes == [
        "mt = 170 (ymt follows, from 173 to 170)",
        "mz = 91 (mw follows, from 80.419 to 80.1866)",
        "wta = 0.01 (no effect on this process)",
        "wt = 2",
    ]
    assert all(note in describe(hypothesis) for note in hypothesis.notes)
    assert Hypothesis.parse("tt_dilep").notes == []


def test_a_coupling_counts_although_it_moves_no_mass():
    assert Hypothesis.parse("zh", ymb=3, alpha_s=0.1).notes == [
        "ymb = 3",
        "alpha_s = 0.1 (no effect on this process)",
    ]


def test_a_width_lets_a_particle_decay():
    text = "x=p p > w+, (w+ > ta+ vt, ta+ > vt~ u d~)"
    assert "width 0.01 GeV" in describe(Hypothesis.parse(text, {"wta": 0.01}))


def test_a_massless_quark_does_not_lose_its_coupling_silently(caplog):
    _announce_zero.cache_clear()
    Process("g g > b b~", mb=0, ymb=3)
    assert not caplog.text
    assert Process("g g > b b~", mb=0).parameters["ymb"] == 0
    assert "mb=0 also sets ymb=0" in caplog.text


def test_a_later_spelling_replaces_an_earlier_one():
    hypothesis = Hypothesis.parse("zh", MH=120).replace("other", mh=126).replace(aS=0.1)
    assert (hypothesis.name, hypothesis.processes[0].given) == (
        "other",
        {"mh": 126, "alpha_s": 0.1},
    )


def test_only_the_users_alpha_s_must_agree_with_a_running_one(data_dir, monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(data_dir / "pdf"))
    (preset,) = pickle.loads(pickle.dumps(Hypothesis.parse("x=g g > t t~", mt=170))).processes
    PartonicDensity(preset, PDF("toy"), 13000, "ht")
    PartonicDensity(preset.replace(alpha_s=0.130), PDF(), 13000, "ht")
    with pytest.raises(InputError, match="would have no effect"):
        PartonicDensity(preset.replace(alpha_s=0.130), PDF("toy"), 13000, "ht")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hypothesis.parse("zh", {"mh": 1}, mh=2), "twice"),
        (lambda: Hypothesis.parse("zh", {"MH": 120}, mh=121), "same parameter"),
        (lambda: Hypothesis.parse("zh", {"string": 1}), "no parameter 'string'"),
        (lambda: Hypothesis.parse("zh", {"plugins": 1}), "no parameter 'plugins'"),
        (lambda: Hypothesis.parse("zh").with_parameters({"name": 1}), "no parameter 'name'"),
        (lambda: Hypothesis.parse("zh").replace(name=1.0), "branch names"),
        (lambda: Hypothesis.parse("zh").replace(name=""), "branch names"),
        (lambda: Hypothesis.parse("x=g g > t t~; g g>t t~"), "twice"),
        (lambda: Hypothesis("x", "g g > t t~"), "Hypothesis.parse"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
