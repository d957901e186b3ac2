"""A model as one C++11 header that needs only the standard library."""

import hashlib
import re
from collections.abc import Sequence
from importlib import resources

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from hepeff import __version__
from hepeff.eff.columns import LARGEST, PLACEHOLDERS
from hepeff.eff.export.steps import between, input_names, number, spell
from hepeff.eff.folds import MULTIPLIER
from hepeff.eff.model import Model
from hepeff.eff.prediction import Status
from hepeff.eff.recipe import Step
from hepeff.eff.regions import Interval
from hepeff.errors import InputError


def to_cpp(model: Model, namespace: str = "hepeff") -> str:
    """Return a header whose `evaluate` gives what the model gives in Python, errors included.

    Two models in one program need a namespace each.
    """
    if not re.fullmatch(r"[A-Za-z]\w*", namespace, flags=re.ASCII):
        msg = f"{namespace!r} cannot name a C++ namespace; use letters, digits and _"
        raise InputError(msg)
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(array=_array, literal=_literal, number=number, box=_box)
    template = resources.files(__package__).joinpath("header.hpp.jinja").read_text("utf-8")
    inputs = input_names(model)
    handed_on = model.declared.handed_on if model.declared else range(len(inputs))
    return environment.from_string(template).render(
        model=model,
        namespace=namespace,
        version=__version__,
        digest=hashlib.sha256(model.to_json().encode()).hexdigest()[:16],
        inputs=inputs,
        declared=_statements(model.declared.steps, len(inputs)) if model.declared else [],
        handed_on=handed_on,
        features=_statements(model.features, len(handed_on)),
        highest=min(model.highest, 1e30),
        calibration=_statements(model.calibration, 1),
        bands=[
            between(hole, _registers(len(handed_on) + len(model.features))) for hole in model.holes
        ],
        statuses=Status,
        multiplier=MULTIPLIER,
        largest=LARGEST,
        placeholders=PLACEHOLDERS,
    )


def _registers(count: int) -> list[str]:
    return [f"r[{index}]" for index in range(count)]


def _statements(steps: Sequence[Step], inputs: int) -> list[str]:
    names = _registers(inputs + len(steps))
    return [
        f"{name} = {spell(step, names)};" for name, step in zip(names[inputs:], steps, strict=True)
    ]


def _box(sides: Sequence[Interval]) -> str:
    tests = [f"within(r[{side.index}], {side.low!r}, {side.high!r})" for side in sides]
    return "\n      && ".join(tests) or "true"


def _array(values: ArrayLike) -> str:
    texts = list(map(repr, np.ravel(values).tolist()))
    lines = (",".join(texts[start : start + 16]) for start in range(0, len(texts), 16))
    return "{" + ",\n".join(lines) + "}"


def _literal(text: str) -> str:
    """A string literal that can neither end itself nor a comment, nor hold a trigraph."""
    plain = (
        chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in text.encode()
    )
    return f'"{"".join(plain)}"'
