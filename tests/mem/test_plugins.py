import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hepeff.errors import InputError
from hepeff.mem.cross_section import visible_cross_section
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.pdf import PDF
from hepeff.mem.plugins import FunctionProcess, StandaloneProcess, load_processes
from hepeff.mem.probing import boosted_along_z, generic_points
from hepeff.mem.process import Process
from hepeff.mem.scales import PartonicDensity

needs_gfortran = pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")

MOMENTA = np.array([[[500, 0, 0, 500], [300, 0, 0, -300], [400, 0, 0, 100], [400, 0, 0, 100.0]]])
MODULE = """
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.pdf import PDF
from hepeff.mem.plugins import NewParticle

def square(momenta, initial, final, parameters):
    return parameters["coupling"] * parameters["mzp"] * momenta[:, 0, 0] * abs(initial[0])

square.particles = [NewParticle("zp", 32, mass=1000.0, width=30.0)]
square.parameters = {"coupling": 2.0}
"""
# The layout of MadGraph's output, around a made-up matrix element.
FOLDER = {
    "Cards/proc_card_mg5.dat": (
        "define q = u u~\ngenerate q q > zp NP=1, (zp > w+ w-, w+ > \\\ne+ ve)\n"
    ),
    "Cards/ident_card.dat": "ccc\nsminputs 3 aS\nmass 32 mdl_MZp\ndecay 32 mdl_WZp\n",
    "Cards/param_card.dat": (
        "Block mass\n 32 1.0e+03 # MZp\n 24 80.4 # w+\nBlock sminputs\n 3 1.0e-01 # aS\n"
        "DECAY 32 3.0e+01 # WZp\n 1.0 2 24 -24\nDECAY 24 2.0\nBlock QNUMBERS 32 # zp\n 1 0\n"
    ),
    "Source/MODEL/input.inc": "      double precision as, mdl_mzp, mdl_wzp\n"
    "      common /params/ as, mdl_mzp, mdl_wzp\n",
    "Source/MODEL/coupl.inc": "      double precision g\n      common /strong/ g\n",
    "Source/MODEL/couplings.f": """\
      subroutine coup()
      include 'input.inc'
      include 'coupl.inc'
      g = as * mdl_mzp
      end
""",
    "SubProcesses/P1_uux/nexternal.inc": "      integer nexternal\n      parameter (nexternal=5)\n",
    "SubProcesses/P1_uux/matrix.f": """\
      SUBROUTINE SMATRIX(P,ANS)
C     Process: u u~ > zp NP<=1
C      WEIGHTED<=2 @1
C     *   Decay: zp > w+ w- WEIGHTED<=2
C     *     Decay: w+ > e+ ve WEIGHTED<=2
C
      IMPLICIT NONE
      INCLUDE 'coupl.inc'
      REAL*8 P(0:3,5), ANS
      ANS = G * P(0,1) + P(3,5)
      END
""",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name, text in FOLDER.items():
        path = tmp_path / "my folder" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "my folder"


@needs_gfortran
def test_a_width_takes_the_sign_of_a_negative_mass(folder):
    (folder / "Source/MODEL/param_read.inc").write_text("      MDL_WZP = SIGN(MDL_WZP,MDL_MZP)\n")
    couplings = folder / "Source/MODEL/couplings.f"
    couplings.write_text(couplings.read_text().replace("as * mdl_mzp", "mdl_mzp * mdl_wzp"))
    positive, negative = (StandaloneProcess(folder, mzp=mass) for mass in (1e3, -1e3))
    points = np.ones((5, 4, 1))
    assert_allclose(negative.evaluator()(points), positive.evaluator()(points))


def test_a_function_can_stand_for_a_process():
    string = "p p > z j, z > l+ l-"

    def square(momenta, initial, final, parameters):
        return (
            Process(string).matrix_element(momenta, initial, final) * parameters["alpha_s"] / 0.118
        )

    square.flavours = [channel.flavours for channel in Process(string).channels]
    ours, plugged = (
        visible_cross_section(process, scale="ht", precision=0.1)
        for process in (Process(string), FunctionProcess(square, string))
    )
    assert plugged.value == pytest.approx(ours.value, rel=1e-6)


def test_new_particles_from_a_file(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    (process,) = load_processes("p p > zp NP=2, zp > t t~ @ model.py:square", {"coupling": 3.0})
    monkeypatch.chdir("/")
    process = pickle.loads(pickle.dumps(process.replace(mzp=800.0)))
    assert (process.resonances[0].mass, process.resonances[0].width) == (800, 30)
    assert len(process.channels) == 9
    assert_allclose(process.matrix_element(MOMENTA, (-2, 2)), 3 * 800 * 500 * 2)
    with pytest.raises(InputError, match="did you mean 'coupling'"):
        process.replace(couplng=1.0)


@pytest.mark.parametrize("result", [None, [1.0, 2.0], 1j])
def test_a_function_with_the_wrong_result(result):
    with pytest.raises(InputError, match="one real number for each"):
        FunctionProcess(lambda *_: result, "g g > t t~").matrix_element(MOMENTA)


@pytest.mark.parametrize("source", ["missing.py:f", "no_such_module:f", "math:pi", "nowhere", ""])
def test_sources_that_cannot_be_loaded(source):
    with pytest.raises(InputError, match=r"plug-in|standalone folder"):
        load_processes(f"g g > t t~ @ {source}", {})


def test_a_folder_gives_tree_flavours_and_parameters(folder):
    (process,) = load_processes(f"@ {folder}", {"mzp": 900.0})
    assert [(r.name, r.mass, r.width) for r in process.resonances] == [
        ("w+", 80.4, 2),
        ("zp", 900, 30),
    ]
    final = (-11, 12, -24)
    assert [c.flavours for c in process.channels] == [(((2, -2), final),), (((-2, 2), final),)]
    with pytest.raises(InputError, match="does not fit"):
        StandaloneProcess(folder, "p p > w- e+ ve")
    with pytest.raises(InputError, match="output standalone"):
        StandaloneProcess(folder / "Cards")


@needs_gfortran
def test_a_folder_is_compiled_and_left_untouched(folder):
    before = sorted(folder.rglob("*"))
    process = StandaloneProcess(folder)
    lighter = pickle.loads(pickle.dumps(process.replace(mzp=500.0)))
    momenta = np.arange(40.0).reshape(5, 4, 2)
    beams, last = momenta[:2, 0], momenta[4, 3]
    assert_allclose(lighter.evaluator()(momenta), 50 * beams + last)
    assert_allclose(process.evaluator()(momenta, np.array([0.2, 0.3])), [200, 300] * beams + last)
    assert_allclose(process.evaluator()(momenta), 100 * beams + last)
    assert sorted(folder.rglob("*")) == before


def write_subprocesses(folder, script, *headers, body="      ANS = G\n"):
    """Replace the folder's process by these, of which each has five legs."""
    (folder / "Cards/proc_card_mg5.dat").write_text(script)
    shutil.rmtree(folder / "SubProcesses")
    for i, header in enumerate(headers):
        place = folder / f"SubProcesses/P{i}_x"
        place.mkdir(parents=True)
        (place / "nexternal.inc").write_text(FOLDER["SubProcesses/P1_uux/nexternal.inc"])
        comments = header.replace(", ", "\nC     *   Decay: ")
        (place / "matrix.f").write_text(
            f"      SUBROUTINE SMATRIX(P,ANS)\nC     Process: {comments}\n      IMPLICIT NONE\n"
            f"      INCLUDE 'coupl.inc'\n      REAL*8 P(0:3,5), ANS\n{body}      END\n"
        )


def test_added_processes_are_grouped_by_their_decay_trees(folder):
    lines = ["u d~ > g w+, w+ > e+ ve", "d u~ > g w-, w- > e- ve~", "u d~ > g e+ ve"]
    script = "generate u u~ > g g\ngenerate {}\nadd process {} @7\nadd process {}\n".format(*lines)
    write_subprocesses(folder, script, *lines)
    resonant, plain = pickle.loads(pickle.dumps(Hypothesis.parse(f"w=@ {folder}"))).processes
    assert [c.flavours for c in resonant.channels] == [
        (((2, -1), (21, -11, 12)),),
        (((1, -2), (21, 11, -12)),),
    ]
    assert (len(resonant.resonances), len(plain.resonances), len(plain.channels)) == (1, 0, 1)
    assert len(StandaloneProcess(folder, lines[1]).channels) == 1
    for string in (None, "p p > g w+, w+ > l+ vl"):
        with pytest.raises(InputError, match="decay trees"):
            StandaloneProcess(folder, string)


def test_a_higgs_boson_of_another_name_and_an_edited_card(folder):
    line = "u u~ > g x0 QNP<=1, x0 > b b~"
    write_subprocesses(folder, f"generate {line}\n", line)
    card = folder / "Cards/param_card.dat"
    for mass in (125, 126):
        card.write_text(FOLDER["Cards/param_card.dat"] + f"Block mass\n 25 {mass}\nDECAY 25 0.1\n")
        (higgs,) = StandaloneProcess(folder).resonances
        assert (higgs.name, higgs.pdg, higgs.mass) == ("x0", 25, mass)


@needs_gfortran
def test_polarised_lines_add_up_in_the_partonic_frame(folder):
    lines = ["u u~ > g mu+{R} mu-", "u u~ > g mu+{L} mu-"]
    script = "generate {}\nadd process {}\n".format(*lines)
    headers = (f"{line} WEIGHTED<=5 @{i}" for i, line in enumerate(lines, 1))
    write_subprocesses(folder, script, *headers, body="      ANS = P(0,1) / P(0,2)\n")
    both, one = StandaloneProcess(folder), StandaloneProcess(folder, lines[1])
    points, pdf = boosted_along_z(generic_points(one, 3), 0.5), PDF()
    x1, x2 = points[:2, 0] / 6500
    assert_allclose(both.evaluator()(points)[0], 2 * x1 / x2)
    luminosity = pdf.xf(2, x1, 91) * pdf.xf(-2, x2, 91) / (x1 * x2)
    assert_allclose(PartonicDensity(one, pdf, 13000, 91)(points), luminosity)


@needs_gfortran
@pytest.mark.parametrize("cache", ["cache", "my folder/Cards/ident_card.dat"])
def test_no_helicity_is_lost_to_earlier_parameters(folder, monkeypatch, cache):
    """A filter like MadGraph's, over one helicity. The second cache cannot be written to."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder.parent / cache))
    body = """\
      INTEGER NTRY
      LOGICAL GOODHEL
      DATA NTRY/0/
      DATA GOODHEL/.FALSE./
      NTRY = NTRY + 1
      ANS = 0
      IF (GOODHEL .OR. NTRY .LT. 20) ANS = G
      IF (ANS .NE. 0) GOODHEL = .TRUE.
"""
    write_subprocesses(folder, "generate u u~ > g g g\n", "u u~ > g g g", body=body)
    process, points = StandaloneProcess(folder), np.ones((5, 4, 30))
    for mass in (0, 10, 0, 20):
        assert_allclose(process.replace(mzp=mass).evaluator()(points), 0.1 * mass)


def test_code_is_not_run_for_a_text_that_the_user_has_not_typed(tmp_path):
    (tmp_path / "model.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(InputError, match="only if you name it"):
        Hypothesis.parse(f"x=g g > t t~ @ {tmp_path}/model.py:f", plugins=False)
    assert not (tmp_path / "ran").exists()
    assert Hypothesis.parse("zh", plugins=False).name == "zh"


def test_without_gfortran(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs gfortran"):
        StandaloneProcess(folder).evaluator()


def test_a_plug_in_from_a_module_counts_by_its_file(tmp_path, monkeypatch):
    (tmp_path / "my_amplitudes.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    process = FunctionProcess("my_amplitudes:square", "u u~ > zp, zp > e+ e-")
    assert process.files == [tmp_path / "my_amplitudes.py"]
