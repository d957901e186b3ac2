"""Keep the numerical libraries from starting a thread on every core."""

import os


def default_to_one_thread() -> None:
    """Apply to libraries that load later, here and in child processes, unless the user chose.

    Idle BLAS and OpenMP threads spin, which a batch system bills as CPU time. hepeff works in
    parallel only where `--jobs` asks for it.
    """
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
