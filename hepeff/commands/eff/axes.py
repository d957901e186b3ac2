"""From the options for axes to the bins of comparisons and the look of their plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hepeff._arrays import Floats
from hepeff.commands.eff.options import Axes
from hepeff.commands.results import style_of
from hepeff.eff.checks.binning import axis_for, bin_count
from hepeff.eff.checks.display import MOST_BINS, checked_bins
from hepeff.eff.checks.shapes import MOST_BINS as DEFAULT_BINS
from hepeff.eff.files.reading import Reading
from hepeff.errors import InputError, suggest
from hepeff.plot import Axis, axis_label

# A mass above this is more likely in undeclared MeV than in GeV; its axis then names no unit.
_LARGEST_IN_GEV = 100.0


def axes_of(options: Axes, reading: Reading, variables: Sequence[str]) -> dict[str, Axis]:
    """The user's texts, now or in the fit, and otherwise symbols with their units.

    `variables` are all that may be drawn. An option that names another is refused.
    """
    for option in ("axis", "value_names", "bins", "log_x", "log_y"):
        for name in sorted(set(getattr(options, option)) - set(variables)):
            hint = suggest(name, variables)
            msg = f"--{option.replace('_', '-')} {name}: no such variable{hint}"
            raise InputError(msg)
    style, texts = style_of(options), reading.labels | options.axis
    is_unit_known = reading.unit == "MeV" or reading.is_declared

    def label(name: str) -> str:
        if name in texts:
            return style.text(texts[name])
        is_large = name in reading.sizes and reading.sizes[name].typical > _LARGEST_IN_GEV
        unit = None if is_large and not is_unit_known else reading.unit
        power = reading.dimensions.get(name, 0)
        return axis_label(name, unit, daughters=reading.daughters, power=power)

    return {
        name: Axis(
            label(name),
            name in options.log_x,
            name in options.log_y,
            {value: style.text(text) for value, text in options.value_names.get(name, {}).items()},
        )
        for name in variables
    }


def bins_of(options: Axes, *samples: Mapping[str, Any]) -> dict[str, Floats]:
    """The edges for each variable that has --bins or --log-x, from the first sample that has it."""
    edges = {}
    for name in dict.fromkeys([*options.bins, *options.log_x]):
        if (column := next((each[name] for each in samples if name in each), None)) is None:
            msg = f"--bins and --log-x need a variable of both samples, which {name} is not"
            raise InputError(msg)
        values, is_log = np.asarray(np.ravel(column), np.float64), name in options.log_x
        values = values[np.isfinite(values)]
        text = options.bins.get(name, str(bin_count(len(values), DEFAULT_BINS)))
        edges[name] = found = _edges(name, text, values, is_log=is_log)
        if not np.any((values >= found[0]) & (values <= found[-1])):
            msg = (
                f"--bins {name}={text} holds no event: the values run from {values.min():.4g} to "
                f"{values.max():.4g}"
            )
            raise InputError(msg)
    return checked_bins(edges, list(edges))


def _edges(name: str, text: str, values: Floats, *, is_log: bool) -> Floats:
    try:
        if "," in text:
            edges = np.array(text.split(","), dtype=float)
        else:
            count, *limits = text.split(":")
            usual = values if is_log else axis_for(values, DEFAULT_BINS).edges
            low, high = map(float, limits or (usual.min(), usual.max()))
            spacing = np.geomspace if is_log and 0 < low < high else np.linspace
            edges = spacing(low, high, min(int(count), MOST_BINS + 1) + 1)
        lowest = edges[0]
    except (ValueError, IndexError):
        msg = f"--bins {name}={text}: give N, N:LOW:HIGH, or edges such as 0,1,2.5"
        raise InputError(msg) from None
    if is_log and lowest <= 0:
        msg = f"--log-x {name}: the axis starts at {lowest:.4g}; set a range above 0 with --bins"
        raise InputError(msg)
    return edges
