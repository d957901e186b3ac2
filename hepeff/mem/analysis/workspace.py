"""The statistical model of some templates: a HistFactory workspace, and its Gaussian limit.

The workspace follows pyhf's JSON schema 1.0.0. pyhf itself is not needed to write it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import chi2

from hepeff._arrays import Floats
from hepeff.errors import InputError, suggest
from hepeff.mem.analysis.templates import NOMINAL, Templates

SIGNAL_STRENGTH, LUMINOSITY = "mu", "luminosity"


class Agreement(NamedTuple):
    """Pearson's χ² of the data against the simulation before a fit, with all its uncertainties."""

    chi2: float
    ndf: int
    p_value: float


@dataclass(frozen=True)
class BinnedModel:
    """Templates with their uncertainties, for a fit of the signal strength ``mu``.

    Two variations whose names differ in a final up and down, in any case, make one nuisance
    parameter. Any other variation is mirrored.

    Attributes
    ----------
    uncertainties
        The relative uncertainty of a sample's normalisation, or of "luminosity". It is log-normal:
        0.5 stands for a factor between 1/1.5 and 1.5.
    free
        Background samples whose normalisation is left to the fit.
    """

    templates: Templates
    uncertainties: Mapping[str, float] = field(default_factory=dict)
    free: Sequence[str] = ()

    def __post_init__(self) -> None:
        samples = self.templates.samples
        backgrounds = [name for name in samples if name not in self.templates.signal]
        for given, known in (self.uncertainties, [*samples, LUMINOSITY]), (self.free, backgrounds):
            for name in (name for name in given if name not in known):
                msg = f"{name!r} is none of {', '.join(known)}{suggest(name, known)}"
                raise InputError(msg)
        for name, value in self.uncertainties.items():
            if not 0 < value <= 1 or name in self.free:
                msg = (
                    f"the uncertainty of {name} must lie between 0 and 1, and the sample must not "
                    "be free too: write 0.05 for 5%"
                )
                raise InputError(msg)
        own = {SIGNAL_STRENGTH, "lumi", LUMINOSITY, *(f"{name}_norm" for name in samples)}
        for name in self.nuisances.keys() & own:
            msg = f"the workspace has its own parameter {name}; rename that variation"
            raise InputError(msg)

    @cached_property
    def nuisances(self) -> dict[str, tuple[str, str | None]]:
        """For each nuisance parameter of the variations, the one up and the one down, if any."""
        names, found = self.templates.variations[1:], dict[str, tuple[str, str | None]]()
        downs = {name.lower(): name for name in names if name.lower().endswith("down")}
        for name in names:
            if (stem := re.fullmatch("(.*)up", name, re.IGNORECASE)) and (
                down := downs.get(f"{stem[1].lower()}down")
            ):
                key = stem[1].rstrip("_")
                found[key if key and key not in {*names, *found} else f"{name}_{down}"] = name, down
        paired = {name for pair in found.values() for name in pair}
        return found | {name: (name, None) for name in names if name not in paired}

    def yields(self, region: str, variation: str = NOMINAL) -> Floats:
        """Of shape (samples, bins). A negative sum of weights stays, since zero would be biased."""
        return np.array(self.templates.simulation[region][:, variation, :].values())

    def variances(self, region: str) -> Floats:
        """Σ w², of shape (samples, bins). An empty bin has that of one of the sample's events."""
        variances = self.templates.simulation[region][:, NOMINAL, :].variances()
        typical = np.array(list(self.templates.typical_weights.values()))
        return np.where(variances > 0, variances, typical[:, None] ** 2)

    def shifts(self, region: str) -> dict[str, Floats]:
        """For each constrained parameter, what one standard deviation adds to each bin's total."""
        nominal, found = self.yields(region), {}
        for name, (up, down) in self.nuisances.items():
            change = self.yields(region, up) - self.yields(region, down or NOMINAL)
            found[name] = change.sum(axis=0) / (2 if down else 1)
        for name, value in self.uncertainties.items():
            rows = [name in (LUMINOSITY, each) for each in self.templates.samples]
            found[_parameter_of(name)] = np.log1p(value) * nominal[rows].sum(axis=0)
        return found

    def errors(self, region: str) -> tuple[Floats, Floats]:
        """Of each bin's total: that from the size of the simulation, and all together."""
        variance = self.variances(region).sum(axis=0)
        systematic = sum(each**2 for each in self.shifts(region).values())
        return np.sqrt(variance), np.sqrt(variance + systematic)

    def _joined(self) -> tuple[Floats, Floats, Floats]:
        """Over all fitted bins: the yields, the counts' covariance, and the free templates."""
        regions = self.templates.fitted
        yields = np.hstack([self.yields(each) for each in regions])
        variance = np.hstack([self.variances(each).sum(axis=0) for each in regions])
        by_region = [self.shifts(each) for each in regions]
        covariance = np.diag(np.abs(yields.sum(axis=0)) + variance)
        for name in by_region[0]:
            shift = np.hstack([each[name] for each in by_region])
            covariance += np.outer(shift, shift)
        return yields, covariance, yields[[name in self.free for name in self.templates.samples]]

    def expected_errors(self) -> tuple[float, float]:
        """The error of ``mu`` from the data's size alone, and with all uncertainties.

        Both are from the Fisher information at mu = 1. They are infinite without a signal.
        """
        yields, covariance, free = self._joined()
        signal = yields[: len(self.templates.signal)].sum(axis=0)
        poisson = np.diag(np.abs(yields.sum(axis=0)))
        found = _chi2(signal, poisson, free[:0]), _chi2(signal, covariance, free)
        with np.errstate(divide="ignore"):
            statistical, total = np.array(found) ** -0.5
        return float(statistical), float(total)

    def agreement(self) -> Agreement | None:
        """For mu = 1, with free normalisations at their best; None without data."""
        if not self.templates.data:
            return None
        yields, covariance, free = self._joined()
        observed = np.hstack([self.templates.data[each].values() for each in self.templates.fitted])
        value = _chi2(observed - yields.sum(axis=0), covariance, free)
        ndf = len(observed) - len(free)
        return Agreement(value, ndf, float(chi2.sf(value, ndf)) if ndf > 0 else 1.0)

    def workspace(self) -> dict[str, Any]:
        """For ``pyhf.Workspace``. Without data, the observations are the expectation for mu = 1."""
        templates = self.templates
        channels, observations = [], []
        for region in templates.fitted:
            samples = [self._sample(region, n) for n in range(len(templates.samples))]
            channels.append({"name": region, "samples": samples})
            seen = templates.data[region].values() if templates.data else self.yields(region).sum(0)
            observations.append({"name": region, "data": seen.tolist()})
        # pyhf's own upper bound of 10 would cut into the interval of a weak signal.
        error = self.expected_errors()[1]
        bounds = [0.0, float(np.ceil(max(10, 1 + 10 * error))) if np.isfinite(error) else 10.0]
        strength = {"name": SIGNAL_STRENGTH, "bounds": [bounds], "inits": [1.0]}
        config = {"poi": SIGNAL_STRENGTH, "parameters": [strength]}
        return {
            "channels": channels,
            "observations": observations,
            "measurements": [{"name": "signal_strength", "config": config}],
            "version": "1.0.0",
        }

    def _sample(self, region: str, n: int) -> dict[str, Any]:
        name, nominal = self.templates.samples[n], self.yields(region)[n]
        # One parameter in each bin for the size of all samples together (Barlow and Beeston).
        errors = np.sqrt(self.variances(region)[n]).tolist()
        modifiers: list[tuple[str, str, Any]] = [(f"staterror_{region}", "staterror", errors)]
        if name in self.templates.signal:
            modifiers.append((SIGNAL_STRENGTH, "normfactor", None))
        if name in self.free:
            modifiers.append((_parameter_of(name), "normfactor", None))
        for key in (key for key in self.uncertainties if key in (name, LUMINOSITY)):
            factor = 1 + self.uncertainties[key]
            modifiers.append((_parameter_of(key), "normsys", {"hi": factor, "lo": 1 / factor}))
        for key, (up, down) in self.nuisances.items():
            varied = self.yields(region, up)[n], self.yields(region, down)[n] if down else None
            modifiers += [(key, *each) for each in _varying(nominal, *varied)]
        listed = [dict(zip(("name", "type", "data"), each, strict=True)) for each in modifiers]
        return {"name": name, "data": nominal.tolist(), "modifiers": listed}


def _parameter_of(name: str) -> str:
    return name if name == LUMINOSITY else f"{name}_norm"


def _varying(nominal: Floats, up: Floats, down: Floats | None) -> list[tuple[str, Any]]:
    """Modifiers that give the varied templates at ±1: one for the total, and one for the shape.

    The total is then interpolated exponentially, and stays positive.
    """
    totals = [each.sum() for each in (nominal, up, up if down is None else down)]
    high, low = (each / totals[0] for each in totals[1:]) if min(totals) > 0 else (1.0, 1.0)
    above = up / high
    if down is None:
        low, below = 1 / high, np.maximum(2 * nominal - above, np.minimum(nominal, 0))
    else:
        below = down / low
    found: list[tuple[str, Any]] = []
    if not np.allclose([high, low], 1, rtol=1e-12, atol=0):
        found.append(("normsys", {"hi": float(high), "lo": float(low)}))
    if not np.allclose([above, below], nominal, rtol=1e-12, atol=0):
        found.append(("histosys", {"hi_data": above.tolist(), "lo_data": below.tolist()}))
    return found


def _chi2(residuals: Floats, covariance: Floats, free: Floats) -> float:
    """rᵀ C⁻¹ r, after the best multiples of the `free` templates have been taken off r."""
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), np.vstack([residuals, free]).T)
    target, basis = whitened[:, 0], whitened[:, 1:]
    left = target - basis @ np.linalg.lstsq(basis, target)[0]
    return float(left @ left)
