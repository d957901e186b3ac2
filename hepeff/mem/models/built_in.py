"""The built-in models with their restrictions, and the choice between them and a UFO folder."""

import dataclasses
import functools
import itertools
import os
from pathlib import Path

from hepeff.errors import InputError
from hepeff.mem.models.higgs import HIGGS_MODEL
from hepeff.mem.models.model import Model, W
from hepeff.mem.models.standard import STANDARD, BuiltInModel, charged_current, is_quark
from hepeff.mem.models.ufo import is_ufo, read_ufo

BUILT_IN_MODELS = {"sm": STANDARD, "higgs": HIGGS_MODEL}
# Wolfenstein's parameters as in MadGraph's sm, and the matrix to their third order.
_WOLFENSTEIN = {"lamws": 0.2253, "aws": 0.808, "rhows": 0.132, "etaws": 0.341}
_CKM = (
    *("1 - lamws**2/2", "lamws", "aws*lamws**3*(rhows - 1j*etaws)"),
    *("-lamws", "1 - lamws**2/2", "aws*lamws**2"),
    *("aws*lamws**3*(1 - rhows - 1j*etaws)", "-aws*lamws**2", "1"),
)


def load_model(source: str | Path, restriction: str | None, card: str | Path | None) -> Model:
    """`source` is the name of a built-in model, or a UFO folder."""
    if source not in BUILT_IN_MODELS:
        return read_ufo(Path(source), restriction, Path(card) if card else None)
    if card:
        msg = f"a card needs a UFO folder: give the parameters of the model {source} by name"
        raise InputError(msg)
    return _restricted(str(source), restriction or "default")


def absolute(source: str | Path) -> str:
    """The same model, also for a worker that runs in another folder."""
    return str(source if source in BUILT_IN_MODELS else Path(source).expanduser().resolve())


def split_restriction(text: str) -> tuple[str, str] | None:
    """The model and the restriction of ``MODEL`` or ``MODEL-restriction``; None if it is none."""
    cuts = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "-" and at]
    for source, restriction in [(text, "default"), *reversed(cuts)]:
        folder = Path(os.path.expanduser(source))  # noqa: PTH111 (never raises, for any text)
        is_folder = bool(source) and is_ufo(folder)
        is_plugin = source == text and os.path.isdir(folder / "SubProcesses")  # noqa: PTH112
        if (is_folder or is_plugin) and source in BUILT_IN_MODELS:
            msg = f"{source} is a built-in model and a folder here: write ./{source} for the folder"
            raise InputError(msg)
        if is_plugin:
            break
        if is_folder or source in BUILT_IN_MODELS:
            return source, restriction
    return None


@functools.cache
def _restricted(name: str, restriction: str) -> BuiltInModel:
    model = BUILT_IN_MODELS[name]
    if restriction == "default":
        return model
    options = set(restriction.split("-"))
    if not options <= {"no_b_mass", "ckm"}:
        msg = f"the model {name} has no restriction {restriction!r}: take no_b_mass, ckm or both"
        raise InputError(msg)
    defaults, vertices = dict(model.defaults), list(model.vertices)
    if "no_b_mass" in options:
        defaults["mb"] = 0.0
    if "ckm" in options:
        defaults |= _WOLFENSTEIN
        vertices = [
            v for v in vertices if not (is_quark(v.particles[0]) and abs(v.particles[2]) == W)
        ]
        for (up, down), element in zip(itertools.product((2, 4, 6), (1, 3, 5)), _CKM, strict=True):
            vertices += charged_current(up, down, element)
    return dataclasses.replace(
        model,
        name=f"the model {name}-{restriction}",
        defaults=defaults,
        vertices=tuple(vertices),
        has_five_flavours="no_b_mass" in options,
    )
