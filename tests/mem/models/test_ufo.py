"""Reading UFO folders and cards, as they come and when they are broken."""

import contextlib
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hepeff.errors import InputError
from hepeff.mem import Hypothesis, Process
from hepeff.mem.probing import generic_points

TOY = Path(__file__).parents[3] / "data/models/toy"
TOPS = "g g > t t~ NP=1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(TOY, tmp_path / "my-model")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
    return text[: text.index(old)].count("\n") + 1


def values(process):
    return process.evaluator()(generic_points(process, 3))


def test_without_its_operators_the_toy_is_qcd():
    plain = Process(TOPS, model=TOY, restriction="plain")
    assert_allclose(values(plain), values(Process("g g > t t~")), rtol=1e-12)
    assert_array_equal(values(plain.replace(cd=1.3)), values(Process(TOPS, model=TOY)))


def test_nothing_is_run_and_python_2_does_not_matter(folder):
    (folder / "object_library.py").write_text("print 'two'\nraise UFOError, 'old'\n")
    (folder / "function_library.py").write_text(
        f"open({str(folder / 'ran')!r}, 'w')\n"
        "twice = Function(name='twice', arguments=('z',), expression='2*z.real')\n"
    )
    edit(folder / "parameters.py", "'2*cmath.sqrt(aS)", "'twice(cmath.sqrt(aS))")
    edit(folder / "parameters.py", "texname='aS'", "texname='\\alpha _s \\c'")
    edit(folder / "particles.py", "Param.MT", "'MT'")
    lorentz = (folder / "lorentz.py").read_text().replace("\n", "\r\n")
    optional = "try:\n\timport form_factors as ForFac\nexcept ImportError:\n\tpass\n"
    (folder / "lorentz.py").write_bytes(b"\xef\xbb\xbf# caf\xe9\n" + (optional + lorentz).encode())
    assert_array_equal(values(Process(TOPS, model=folder)), values(Process(TOPS, model=TOY)))
    assert not (folder / "ran").exists()


def test_a_model_that_madgraph_has_merged(folder):
    declared = "Particle(pdg_code=-6, name='t~', antiname='t', spin=2, color=-3, charge=-2/3, "
    edit(folder / "particles.py", "t.anti()", declared + "mass=MT, width=WT, propagator=None)")
    counterterm = "UV = Coupling(name='UV', value={-1: 'G'}, order={'QCD': 2})\n"
    edit(folder / "couplings.py", "GC_g =", counterterm + "GC_g =")
    assert_array_equal(values(Process(TOPS, model=folder)), values(Process(TOPS, model=TOY)))


def test_too_many_large_vertices_are_refused(folder):
    vertex = f"V = Vertex(particles=[{'P.s0, ' * 10}], color=[], lorentz=[], couplings={{}})\n"
    edit(folder / "vertices.py", "V_1 =", 1000 * vertex + "V_1 =")
    with pytest.raises(InputError, match=r"vertices.py, line 982: .*subsets"):
        Process(TOPS, model=folder)


def test_parameters_override_the_card_and_that_the_restriction(folder):
    card = folder / "card.dat"
    card.write_text(
        "BLOCK toy Q= 9.1E1\n 4 2.5D0 # c4, wrongly\n 5 3\nBlock QNUMBERS 45\n 1 0\n"
        "Block SMINPUTS\n 3 0.12\nDECAY 6 Auto\nDECAY 45 1.0\n 1.0 2 6 -6 # a branching ratio\n"
    )
    process = Process(TOPS, model=folder, restriction="plain", card=card, C4=4, wt=2, aS=0.1)
    expected = {"cD": 2.5, "c4": 4, "WT": 2, "WS0": 1, "alpha_s": 0.1, "MT": 173}
    assert expected.items() <= process.parameters.items()
    assert card in process.files
    assert pickle.loads(pickle.dumps(process)).parameters == process.parameters
    with pytest.raises(InputError, match="give a number for WT"):
        Process(TOPS, model=folder, card=card)
    (parsed,) = Hypothesis.parse(f"x={TOPS} @ {folder}-plain + {card}", wt=2).processes
    assert [parsed.parameters[name] for name in ("cD", "c4", "alpha_s")] == [2.5, 3, 0.12]


def test_a_hypothesis_takes_a_folder_with_a_restriction(folder):
    text = f"x=u u~ > zp, zp > e+ e- @ {folder}-plain"
    hypothesis = Hypothesis.parse(text, {"gz": 0.2, "c4": 1}, plugins=False)
    assert hypothesis.processes[0].resonances[0].width == pytest.approx(0.04 * 300 / (4 * np.pi))
    assert hypothesis.notes == [
        "gZ = 0.2 (WZp follows, from 3.81972 to 0.95493)",
        "c4 = 1 (no effect on this process)",
    ]


def test_a_folder_never_loses_silently_to_a_built_in_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(TOY, "sm")
    with pytest.raises(InputError, match=r"write \./sm"):
        Hypothesis.parse("x=g g > t t~ @ sm")
    assert Hypothesis.parse("x=g g > t t~ @ ./sm").processes[0].files


def test_running_follows_each_couplings_own_power(folder):
    process = Process("u u~ > t t~ g NP=1", model=TOY)
    points = generic_points(process, 3)
    running = process.evaluator()(points, np.full(3, 0.2))
    assert_allclose(running, process.replace(aS=0.2).evaluator()(points), rtol=1e-12)
    edit(folder / "couplings.py", "c4/Lambda**2", "c4*(1 + aS)/Lambda**2")
    with pytest.raises(InputError, match="not a power of αs"):
        Process(process.string, model=folder).evaluator()(points, np.full(3, 0.2))


def test_the_squared_orders_add_up():
    whole, *parts = (
        values(Process(f"g g > t t~ NP<=2 {square}", model=TOY))
        for square in ("", "NP^2==0", "NP^2==1", "NP^2>1")
    )
    assert_allclose(sum(parts), whole, rtol=1e-11)


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("particles", "spin=2, color=8", "spin=2, color=8, propagator=Prop.F", "of its own"),
        ("particles", "9000002, name='go'", "1000021, propagating=False, name='go'", "no propag"),
        ("couplings", "complexconjugate(yuk)", "polylog(yuk)", "function polylog"),
        ("couplings", "complexconjugate(yuk)", "1/ZERO", "no value"),
        ("lorentz", "'Gamma(3,2,-1)*Gamma5", "'FF*Gamma(3,2,-1)*Gamma5", "FF, a form factor"),
        ("lorentz", "Gamma5(-1,1)", "C(-1,1)", "C with 2 indices"),
        ("lorentz", "Gamma5(-1,1)", "Gamma5(-2,1)", "spinor indices"),
        ("lorentz", "Gamma5(-1,1)", "Gamma5(-1,1)*P(3,1)", "Lorentz indices"),
        ("lorentz", "Gamma5(-1,1)", "Gamma5(-1,1)" + "*(1+P(-3,1)**2)" * 30, "limits"),
        ("vertices", "T(1,2,3)", "K6(1,2,3)", "colour tensor K6"),
        ("vertices", "T(1,2,3)", "T(1,3,2)", "do not fit"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_supported_stops_only_a_process_that_needs_it(folder, file, old, new, reason):
    line = edit(folder / f"{file}.py", old, new)
    assert_array_equal(values(Process(TOPS, model=folder)), values(Process(TOPS, model=TOY)))
    with pytest.raises(InputError, match=rf"{file}.py, line {line}: .*{reason}"):
        Process("u u~ > go go QED=2", model=folder)


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("vertices.py", "V_3 = ", "V_3 = = ", "invalid syntax"),
        ("vertices.py", "V_3 = ", "import os; os.getcwd(); V_3 = ", "none is run"),
        ("vertices.py", "P.tbar", "P.top", "does not declare top"),
        ("vertices.py", "L.FFVD", "L.FFSL", "spins"),
        ("vertices.py", "(0, 2): C.GC_e", "(0, 3): C.GC_e", "not the place"),
        ("particles.py", "pdg_code=6", "pdg_code=2", "its own pdg_code"),
        ("particles.py", "pdg_code=6", "pdg_code='6'", "cannot be '6'"),
        ("particles.py", "name='Zp', antiname='Zp'", "name='g', antiname='g'", "two particles"),
        ("particles.py", "pdg_code=6", "pdg_code=-2", "opposite codes"),
        ("parameters.py", "'external'", "'extrnal'", "'external' or 'internal'"),
        ("lorentz.py", "'Gamma(3,2,1)'", "'1e308*1e308*Gamma(3,2,1)'", "belongs in the coupling"),
        ("couplings.py", "'-G'", "-" * 50_000 + "1", "nested"),
        ("couplings.py", "'-G'", "\0", "null bytes|not text"),
        ("couplings.py", "'-G'", "[" + "1," * 600_000 + "]", "words and signs"),
        ("particles.py", "charge=-1", "charge=" + "(" * 300, "nested"),
        ("couplings.py", "'-G'", "'-H'", "H is not a parameter"),
        ("couplings.py", "'-G'", "'__import__(\"os\").name'", "not arithmetic"),
        ("couplings.py", "'-G'", "'9**9**9**9'", "no value"),
        ("couplings.py", "'-G'", "'" + "-" * 50_000 + "G'", "nested"),
        ("couplings.py", "'-G'", "'" + "G+" * 60_000 + "G'", "at most 100,000"),
        ("parameters.py", "2*cmath.sqrt(aS)", "G", "refers to itself"),
        ("restrict_plain.dat", "4 0.0", "4 0,0", "expected BLOCK"),
        ("restrict_plain.dat", "5 0.0", "4 1.0", "given twice"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_folder_is_refused_with_its_file_and_line(folder, file, old, new, reason):
    line = edit(folder / file, old, new)
    with pytest.raises(InputError, match=rf"{file}, line {line}: .*({reason})"):
        Process(TOPS, model=folder, restriction="plain")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Process(TOPS, model=TOY, restriction="plane"), "did you mean 'plain'"),
        (lambda: Process(TOPS, model=TOY.parent), "not a UFO folder"),
        (lambda: Process(TOPS, model=TOY, card=TOY / "none.dat"), "must be a file"),
        (lambda: Process(TOPS, model=TOY, WZp=1), "WZp follows from"),
        (lambda: Process("g g > b b~", model=TOY), "unknown particle 'b'"),
        (lambda: Process("e+ e- > y zp", model=TOY, MY=0), "massless with spin 2"),
        (lambda: Hypothesis.parse(f"x={TOPS} NP^2==1 @ {TOY}"), "no probability"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


PIECES = [*"()[]{},.'=*/-#\n01", "", "-1", "**", "1e999", "None", "[]", "P.g", "'x'", "\0", "1j"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(sorted(each.name for each in TOY.glob("*.*"))), st.randoms())
def test_fuzzed_folders_only_raise_input_errors(folder, name, random):
    words = re.findall(r"\w+|\W", original := (TOY / name).read_text())
    for _ in range(random.randint(1, 2)):
        words[random.randrange(len(words))] = random.choice(random.choice([PIECES, words]))
    (folder / name).write_text("".join(words))
    with contextlib.suppress(InputError):
        Process("u u~ > t t~ NP=1 QED=2", model=folder, restriction="plain", cD=1, c4=1).evaluator()
    (folder / name).write_text(original)
