import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hepeff.errors import InputError
from hepeff.mem.cross_section import visible_cross_section
from hepeff.mem.plugins import FunctionProcess, StandaloneProcess, load_processes
from hepeff.mem.process import Process

MOMENTA = np.array([[[500, 0, 0, 500], [300, 0, 0, -300], [400, 0, 0, 100], [400, 0, 0, 100.0]]])
MODULE = """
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


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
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


def test_without_gfortran(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs gfortran"):
        StandaloneProcess(folder).evaluator()
