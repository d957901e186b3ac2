"""Compile a standalone folder into one library for each matrix.f, kept in the user's cache."""

import ctypes
import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from hepeff.errors import InputError, OutputError
from hepeff.mem.plugins._folder import read_folder

_FLAGS = ("-O2", "-fPIC", "-w", "-ffixed-line-length-132")
# The parameters come with every call, so the library keeps no state and reads no card.
_DRIVER = """\
      subroutine hepeff_evaluate(values, n, p, running, alphas_in, out) bind(c)
      implicit none
      include 'nexternal.inc'
      include 'coupl.inc'
      include 'input.inc'
      integer n, running, point
      double precision values(*), p(0:3, nexternal, n), alphas_in(n), out(n)
{assignments}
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
def load_libraries(path: Path) -> list[Callable[..., None]]:
    """The driver of each subprocess, in the folder's order."""
    folder = read_folder(path)
    names = [row[-1] for row in folder.parameters.values()]
    driver = _DRIVER.format(
        assignments="\n".join(f"      {name} = values({i})" for i, name in enumerate(names, 1)),
        running="as = alphas_in(point)" if "as" in names else "continue",
    )
    shared = sorted([*path.glob("Source/DHELAS/*.f"), *path.glob("Source/MODEL/*.f")])
    shared = [source for source in shared if source.name != "testprog.f"]
    digest = hashlib.sha256(repr((driver, _flags(), platform.machine())).encode())
    for source in [*shared, *sorted(path.glob("Source/MODEL/*.inc")), *folder.subprocesses]:
        digest.update(source.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hepeff"
    libraries = [
        cache / f"{digest.hexdigest()[:20]}-{i}.so" for i in range(len(folder.subprocesses))
    ]
    if not all(library.exists() for library in libraries):
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _build(
                    path,
                    shared,
                    driver,
                    dict(zip(folder.subprocesses, libraries, strict=True)),
                    Path(scratch),
                )
        except OSError as error:
            msg = f"cannot build {path} in {cache}: {error}; XDG_CACHE_HOME moves that folder"
            raise OutputError(msg) from error
    # PyDLL holds the GIL, which keeps threads out of each other's COMMON blocks.
    return [ctypes.PyDLL(str(library)).hepeff_evaluate for library in libraries]


def _flags() -> list[str]:
    return [*_FLAGS, *shlex.split(os.environ.get("FFLAGS", ""))]


def _build(
    path: Path, shared: list[Path], driver: str, targets: dict[Path, Path], scratch: Path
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
        gfortran("-shared", f"-I{matrix.parent}", "driver.f", matrix, *objects, "-o", "built.so")
        (scratch / "built.so").replace(library)
