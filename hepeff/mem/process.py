"""A scattering process: its decay tree, its flavour channels and its squared matrix elements."""

import functools
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.amplitudes.channels import Channel, cached_channels
from hepeff.mem.amplitudes.peaks import Peaks, find_peaks
from hepeff.mem.amplitudes.syntax import Step, parse
from hepeff.mem.amplitudes.theory import specialise
from hepeff.mem.amplitudes.vocabulary import Vocabulary
from hepeff.mem.decay_tree import Leg, Resonance, decay_tree, without_idle_b_quarks
from hepeff.mem.models.built_in import absolute, load_model
from hepeff.mem.models.model import canonical
from hepeff.mem.models.standard import MASS, YUKAWA, BuiltInModel
from hepeff.mem.subprocess_choice import select_channel

__all__ = ["Channel", "Evaluator", "Leg", "Process", "Resonance"]

_FIXED_COUPLING = np.empty(0)
_STANDARD_ORIGIN = {"model": "sm", "restriction": "default", "card": None}
# So many points are transposed at a time, which keeps them in the processor's cache. A power of two
# would send all components of a point to the same line of it.
_BLOCK = 520


class Preset(float):
    """A parameter's value that hepeff has chosen in the user's place."""


class Evaluator(Protocol):
    def __call__(self, momenta: Floats, alpha_s: Floats | None = None) -> Floats:
        """|M|² of shape (channels, n) from momenta of shape (particles, 4, n).

        `alpha_s`, one value a point, replaces the process's parameter.
        """


class Process:
    """A tree-level process, with MadGraph's syntax and conventions.

    Parameters
    ----------
    string
        For example ``"p p > t t~ h, (t > w+ b, w+ > l+ vl), (t~ > w- b~, w- > j j), h > b b~"``.
    model
        ``"sm"``, the Standard Model; ``"higgs"``, which adds effective and anomalous couplings of
        the Higgs boson; or a UFO folder, which is parsed and never run.
    restriction
        The ``NAME`` of a folder's ``restrict_NAME.dat``, or None for no such card. The built-in
        models have ``"no_b_mass"`` for five flavours, ``"ckm"`` and ``"no_b_mass-ckm"``.
    card
        An SLHA parameter card for a UFO folder. It overrides the restriction.
    **parameters
        In upper or lower case; they override the cards. Those of the Standard Model are
        ``alpha_s aewm1 gf mz mw mh mt mb mta wz ww wh wt wta ymt ymb ymtau``, in GeV.

    Attributes
    ----------
    parameters
        The values of all parameters, derived ones included.
    legs
        The final state after all decays, in MadGraph's order.
    resonances
        The particles that decay in the string, daughters before their mothers.
    channels
        One for each distinct |M|² as a function of the ordered momenta.
    """

    def __init__(
        self,
        string: str,
        *,
        model: str | Path = "sm",
        restriction: str | None = "default",
        card: str | Path | None = None,
        **parameters: float,
    ) -> None:
        self._origin: dict[str, Any] = {
            "model": absolute(model),
            "restriction": restriction,
            "card": card and Path(card).expanduser().resolve(),
        }
        self._model = load_model(*self._origin.values())
        self._set_up(string, parameters)

    def _set_up(self, string: str, parameters: dict[str, float]) -> None:
        self.string = string
        self._given = canonical(parameters, self._parameter_names(), self._model.derived)
        self.parameters = self._resolve(self._given)
        self._core = self._parse()
        self.beam_masses = tuple(self.pole(beam.pdgs[0])[0] for beam in self._core.initial)
        self.legs, self.resonances = decay_tree(self._core, self.pole)
        self.channels = self._find_channels()
        finals = [final for channel in self.channels for _, final in channel.flavours]
        self.legs = without_idle_b_quarks(self.legs, finals)
        self._evaluators: dict[tuple[tuple[int, ...], bool], Evaluator] = {}

    def __repr__(self) -> str:
        chosen = {k: v for k, v in self._origin.items() if v != _STANDARD_ORIGIN[k]} | self._given
        settings = "".join(f", {name}={value!r}" for name, value in chosen.items())
        return f"{type(self).__name__}({self.string!r}{settings})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(self._constructor(), **self._given), ()

    def replace(self, /, **parameters: float) -> Self:
        """The same process with other parameters. It reuses the plan, so it is cheap."""
        changed = canonical(parameters, self._parameter_names(), self._model.derived)
        return self._constructor()(**(self._given | changed))

    @property
    def given(self) -> dict[str, float]:
        """The parameters that the user has set."""
        return {name: x for name, x in self._given.items() if not isinstance(x, Preset)}

    def followers(self, name: str) -> dict[str, float]:
        """The parameters that have followed the given one, with the values they would have had."""
        with suppress(InputError):
            without = self._resolve({k: v for k, v in self._given.items() if k != name})
            return {k: v for k, v in without.items() if k != name and v != self.parameters[k]}
        return {}

    @property
    def is_interference(self) -> bool:
        """Whether the string keeps only a part of the square, so that |M|² can be negative."""
        return bool(self._core.squared_orders)

    @property
    def is_polarised(self) -> bool:
        """Whether the string fixes a helicity, which makes |M|² depend on the frame."""
        return bool(re.search(r"\{(?![ ,]*u[ ,]*\})", self.string, re.IGNORECASE))

    def evaluator(
        self, channels: Sequence[int] | None = None, *, single_precision: bool = False
    ) -> Evaluator:
        """A function that computes these channels (default: all) together, sharing their work.

        The momenta are the two beams and then `legs`, as (E, px, py, pz) in GeV. They must be on
        shell and balanced. A point's result does not depend on the other points, bit for bit.

        `single_precision` is twice as fast. Its relative error is typically 1e-6, but reaches 1e-2
        at rare points where diagrams cancel. It makes no difference to a plug-in.
        """
        key = tuple(range(len(self.channels)) if channels is None else channels)
        if (key, single_precision) not in self._evaluators:
            if not key or not all(0 <= index < len(self.channels) for index in key):
                msg = f"channels must be some of 0 to {len(self.channels) - 1}, not {key}"
                raise InputError(msg)
            compute, particles = self._compile(key, single_precision), 2 + len(self.legs)
            reference = self.parameters["alpha_s"]

            def evaluate(momenta: Floats, alpha_s: Floats | None = None) -> Floats:
                momenta = np.ascontiguousarray(momenta, np.float64)
                if momenta.shape[:-1] != (particles, 4):
                    msg = f"momenta must have shape ({particles}, 4, n), not {momenta.shape}"
                    raise InputError(msg)
                if alpha_s is None:
                    return compute(momenta, _FIXED_COUPLING)
                return compute(momenta, np.full(momenta.shape[2], alpha_s / reference))

            self._evaluators[key, single_precision] = evaluate
        return self._evaluators[key, single_precision]

    def matrix_element(
        self,
        momenta: ArrayLike,
        initial: Sequence[int] | None = None,
        final: Sequence[int] | None = None,
    ) -> Floats:
        """|M|² of one subprocess, as MadGraph's standalone code returns it.

        It is summed over helicities and colours, averaged over those of the beams, and divided by
        the permutations of identical particles and of identical decay chains.

        Parameters
        ----------
        momenta
            Shape (points, particles, 4): E, px, py, pz of the two beams and then of `legs`.
        initial, final
            PDG codes. Each may be left out if the rest fixes |M|²; `initial` then defaults to two
            gluons if the process has them.
        """
        points = np.asarray(momenta, np.float64)
        if points.shape[1:] != (2 + len(self.legs), 4):
            names = " ".join(leg.name for leg in self.legs)
            msg = (
                f"momenta must have shape (points, {2 + len(self.legs)}, 4), for the two beams and "
                f"{names}; they have {points.shape}"
            )
            raise InputError(msg)
        channel, order = select_channel(self.string, self.legs, self.channels, initial, final)
        _check_convention(points)
        evaluate, squares = self.evaluator([channel]), np.empty(len(points))
        own_order = slice(None) if order == sorted(order) else order
        for start in range(0, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            squares[block] = evaluate(points[block, own_order].transpose(1, 2, 0))[0]
        return squares

    # A plug-in replaces the methods below.

    def _parameter_names(self) -> Iterable[str]:
        return self._model.parameter_names()

    def _resolve(self, given: dict[str, float]) -> dict[str, float]:
        return self._model.resolve(given)

    def _parse(self) -> Step:
        return parse(self.string, Vocabulary.of(self._model, self._model.partons(self.parameters)))

    def pole(self, pdg: int) -> tuple[float, float]:
        """The mass and the width of a particle, in GeV."""
        particle = self._model.species.get(pdg)
        names = (particle.mass, particle.width) if particle else ("", "")
        mass, width = (abs(self.parameters.get(name, 0.0)) for name in names)
        return mass, width

    def peaks(self) -> set[Peaks]:
        """The sets of resonances, besides those of the string, that stand together in a diagram."""
        return set().union(*map(find_peaks, self._amplitudes.trees))

    @property
    def files(self) -> list[Path]:
        """The files or folders that its matrix element comes from."""
        return list(self._model.files)

    def _constructor(self) -> Callable[..., Self]:
        return functools.partial(type(self), self.string, **self._origin)

    def _find_channels(self) -> tuple[Channel, ...]:
        for pdg, yukawa in YUKAWA.items() if isinstance(self._model, BuiltInModel) else ():
            if (
                MASS[pdg] in self._given
                and not self.parameters[yukawa]
                and yukawa not in self._given
            ):
                _announce_zero(MASS[pdg], yukawa)
        theory, self._couplings = specialise(self._model, self.parameters)
        self._amplitudes = cached_channels(self.string, theory)
        return self._amplitudes.channels

    def _compile(
        self, channels: tuple[int, ...], single: bool
    ) -> Callable[[Floats, Floats], Floats]:
        """A function of the momenta and of each point's relative αs, which is empty if fixed."""
        return self._amplitudes.bind(channels, self._couplings, single)


@functools.cache
def _announce_zero(mass: str, yukawa: str) -> None:
    logging.getLogger(__name__).warning(
        "%s=0 also sets %s=0, which removes that coupling to the Higgs boson; set %s to keep it",
        *(mass, yukawa, yukawa),
    )


def _has_physical_point(points: Floats) -> bool:
    with np.errstate(all="ignore"):
        energy = points[:, :, 0]
        imbalance = np.abs(points[:, :2].sum(axis=1) - points[:, 2:].sum(axis=1)).max(axis=1)
        spacelike = energy < 0.99 * np.linalg.norm(points[:, :, 1:], axis=2)
        is_bad = spacelike.any(axis=1) | (imbalance > 0.01 * energy[:, :2].sum(axis=1))
    return not is_bad.all()


def _check_convention(points: Floats) -> None:
    """One bad point only spoils its own result. If all are bad, the layout was misunderstood."""
    blocks = (points[start : start + 64] for start in range(0, len(points), 64))
    if len(points) and not any(map(_has_physical_point, blocks)):
        msg = (
            "no point is physical: each row must be E, px, py, pz, the two beams come first, and "
            "their sum must be that of the other particles"
        )
        raise InputError(msg)
