"""Compile a standalone folder into one library for each matrix.f, kept in the user's cache."""

import ctypes
import functools
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hepeff._atomic import atomic
from hepeff.errors import InputError, OutputError
from hepeff.mem.plugins._folder import Folder

_FLAGS = ("-O2", "-fPIC", "-w", "-ffixed-line-length-132")
# MadGraph sums over all helicities for this many points, and from then on only over those that
# have contributed. It never looks again, although other couplings may need other helicities.
LEARNING_POINTS = 20
# The parameters come with every call, so the library reads no card. With `learn` it starts the
# count of points again, which adds the helicities that these parameters need to those it has.
_DRIVER = """\
      subroutine hepeff_evaluate(values, n, p, running, alphas_in, learn, out) bind(c)
      implicit none
      include 'nexternal.inc'
      include 'coupl.inc'
      include 'input.inc'
      integer n, running, learn, point, hepeff_count
      common /hepeff_filter/ hepeff_count
      double precision values(*), p(0:3, nexternal, n), alphas_in(n), out(n)
{assignments}
      if (learn .ne. 0) hepeff_count = 0
      call coup()
      do point = 1, n
        if (running .ne. 0) then
          {running}
          call coup()
        endif
        call smatrix(p(0, 1, point), out(point))
      enddo
      end
"""


@functools.cache
def load_libraries(folder: Folder) -> list[Callable[..., None]]:
    """The driver of each matrix.f, in the folder's order."""
    path = folder.path
    names = [row[-1] for row in folder.parameters.values()]
    assignments = [f"      {name} = values({i})" for i, name in enumerate(names, 1)]
    # After reading a card, MadGraph gives a Majorana fermion's width the sign of its mass.
    for reader in path.glob("Source/MODEL/param_read.inc"):
        assignments += re.findall(r"(?im)^ +\w+ *= *SIGN\(\w+, *\w+\)", reader.read_text("latin-1"))
    driver = _DRIVER.format(
        assignments="\n".join(assignments),
        running="as = alphas_in(point)" if "as" in names else "continue",
    )
    shared = sorted([*path.glob("Source/DHELAS/*.f"), *path.glob("Source/MODEL/*.f")])
    shared = [source for source in shared if source.name != "testprog.f"]
    digest = hashlib.sha256(repr((driver, _flags(), platform.machine())).encode())
    for source in [*shared, *sorted(path.glob("Source/MODEL/*.inc")), *folder.matrices]:
        digest.update(source.read_bytes())
    names = [f"{digest.hexdigest()[:20]}-{i}.so" for i in range(len(folder.matrices))]

    def load(place: Path) -> list[Callable[..., None]]:
        # PyDLL holds the GIL, which keeps threads out of each other's COMMON blocks.
        return [ctypes.PyDLL(str(place / name)).hepeff_evaluate for name in names]

    # Without a home or a cache that works, the folder is compiled in every run.
    with suppress(OSError, RuntimeError):
        return load(_cache())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _build(path, shared, driver, dict(zip(folder.matrices, names, strict=True)), scratch)
        with suppress(OSError, RuntimeError, OutputError):
            _cache().mkdir(parents=True, exist_ok=True)
            for library in names:
                with atomic(_cache() / library) as partial:
                    shutil.copyfile(scratch / library, partial)
            return load(_cache())
        return load(scratch)


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "hepeff"


def _with_shared_count(matrix: Path) -> str:
    """The text of a matrix.f, with the helicity filter's count of points in the driver's reach."""
    source = matrix.read_text(errors="replace")
    shared = r"\g<0>\n      COMMON/HEPEFF_FILTER/NTRY"
    source, count = re.subn(r"(?im)^ +DATA +NTRY */ *0 */ *$", shared, source)
    if not count and "goodhel" in source.lower():
        msg = (
            f"{matrix} filters helicities in a way that hepeff cannot reset between parameters; "
            "write the folder with 'output standalone' of MadGraph 3.5"
        )
        raise InputError(msg)
    return source


def _flags() -> list[str]:
    return [*_FLAGS, *shlex.split(os.environ.get("FFLAGS", ""))]


def _build(
    path: Path, shared: list[Path], driver: str, targets: dict[Path, str], scratch: Path
) -> None:
    if not shutil.which("gfortran"):
        msg = f"the MadGraph folder {path} needs gfortran; install it and put it on the PATH"
        raise InputError(msg)

    def gfortran(*arguments: str | Path) -> None:
        command = ["gfortran", *_flags(), f"-I{path / 'Source/MODEL'}", *map(str, arguments)]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            msg = f"gfortran cannot compile {path}:\n{done.stderr[-1500:]}"
            raise InputError(msg)

    (scratch / "driver.f").write_text(driver)
    gfortran("-c", *shared)
    objects = sorted(scratch.glob("*.o"))
    for matrix, library in targets.items():
        (scratch / "matrix.f").write_text(_with_shared_count(matrix))
        gfortran("-shared", f"-I{matrix.parent}", "driver.f", "matrix.f", *objects, "-o", library)
