"""A transfer function from its name or its file."""

from importlib.resources import files
from pathlib import Path

from hepeff.errors import InputError, suggest
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.mem.transfer.gaussians import NormalisedGaussian, PaperGaussian

DEFAULT_GENERATOR_TRANSFER = "gaussian:0.15"
DEFAULT_RECO_TRANSFER = "delphes-cms"
_MAX_FILE_BYTES = 32 << 20
_GAUSSIANS = {"gaussian": PaperGaussian, "normalised-gaussian": NormalisedGaussian}


def load_transfer(spec: str | Path | Transfer) -> Transfer:
    """From "gaussian:0.15", "normalised-gaussian:0.15", "delphes-cms" or a file's path."""
    if isinstance(spec, Transfer):
        return spec
    if spec == DEFAULT_RECO_TRANSFER:
        built_in = files("hepeff.mem") / "data" / f"{DEFAULT_RECO_TRANSFER}.json"
        return FittedTransfer.from_json(built_in.read_bytes())
    kind, _, resolution = str(spec).partition(":")
    if kind not in _GAUSSIANS:
        return _read_transfer(Path(spec))
    try:
        value = float(resolution)
    except ValueError:
        msg = f"transfer function {spec!r}: give the resolution as in '{kind}:0.15'"
        raise InputError(msg) from None
    return _GAUSSIANS[kind](value)


def _read_transfer(path: Path) -> FittedTransfer:
    if not path.is_file():
        known = [*(f"{kind}:0.15" for kind in _GAUSSIANS), DEFAULT_RECO_TRANSFER]
        msg = (
            f"transfer function {str(path)!r} is neither a file nor one of {', '.join(known)}"
            f"{suggest(str(path), known)}"
        )
        raise InputError(msg)
    if path.stat().st_size > _MAX_FILE_BYTES:
        msg = f"{path} is larger than 32 MB, so it is no transfer function"
        raise InputError(msg)
    try:
        return FittedTransfer.from_json(path.read_bytes())
    except KeyError as error:
        msg = f"cannot use {path} as a transfer function: the key {error} is missing"
        raise InputError(msg) from None
    except (OSError, ValueError, TypeError, OverflowError, RecursionError) as error:
        msg = f"cannot use {path} as a transfer function: {error}"
        raise InputError(msg) from None
