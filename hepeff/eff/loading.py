"""Reading model.json, which may come from anywhere: it is data, checked before it is used."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from hepeff.eff.model import Model
from hepeff.eff.stored import Stored
from hepeff.errors import InputError

# A model fitted to ten million events takes a few MB, nearly all of it in long lists of numbers.
MAX_BYTES = 64 * 2**20
MAX_NUMBERS = 3_000_000
MAX_CONTAINERS = 100_000

Kind = TypeVar("Kind", bound=Stored)


def load(path: str | Path) -> Model:
    """Read a model that `Model.save` or `hepeff eff fit` wrote."""
    return read_stored(path, Model, "the efficiency model", "hepeff eff fit", _from_version_1)


def read_stored(
    path: str | Path,
    kind: type[Kind],
    what: str,
    command: str,
    migrate: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> Kind:
    """Read a file that `command` wrote; `migrate` brings an older version up to date."""
    try:
        with Path(path).open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        return kind.model_validate(migrate(_parse(text, kind, command)))
    except OSError as error:
        reason = error.strerror
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        reason = f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg'][:200]}"
    except ValueError as error:
        reason = str(error)
    msg = f"cannot load {what} {path}: {reason}"
    raise InputError(msg)


def _parse(text: bytes, kind: type[Stored], command: str) -> dict[str, Any]:
    containers = text.count(b"[") + text.count(b":")
    if len(text) > MAX_BYTES or text.count(b",") > MAX_NUMBERS or containers > MAX_CONTAINERS:
        msg = (
            f"it is beyond the limits of {MAX_BYTES >> 20} MB, {MAX_NUMBERS:,} values "
            f"and {MAX_CONTAINERS:,} lists and keys"
        )
        raise ValueError(msg)
    try:
        data = from_json(text.decode("utf-8-sig"), allow_inf_nan=False)
    except ValueError as error:
        msg = f"it is not valid JSON ({error})"
        raise ValueError(msg) from error
    if not isinstance(data, dict) or data.get("format") != kind.model_fields["format"].default:
        msg = f"it is not a model.json of `{command}`"
        raise ValueError(msg)
    newest = kind.model_fields["version"].default
    if isinstance(version := data.get("version"), int) and version > newest:
        msg = f"its format is newer than version {newest}; upgrade hepeff"
        raise ValueError(msg)
    return data


def _from_version_1(data: dict[str, Any]) -> dict[str, Any]:
    """Version 2 only adds fields. One of them, the daughters, stood among the provenance."""
    if data.get("version") != 1:
        return data
    try:
        daughters = data["provenance"]["reading"]["daughters"]
    except (KeyError, TypeError):
        daughters = []
    return data | {"version": 2, "daughters": [] if data.get("decay") else daughters}
