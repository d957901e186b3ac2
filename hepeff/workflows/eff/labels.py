"""The text on the axis of each variable."""

from collections.abc import Iterable, Mapping

from hepeff.plot.labels import axis_label
from hepeff.workflows.eff.reading import Reading
from hepeff.workflows.report import ReportOptions

# A mass above this is more likely in undeclared MeV than in GeV; its axis then names no unit.
_LARGEST_IN_GEV = 100.0


def axis_labels(
    reading: Reading,
    given: Mapping[str, str],
    variables: Iterable[str],
    report: ReportOptions | None,
) -> dict[str, str]:
    """The user's texts, now or in the fit, and symbols with units for hepeff's own names."""
    labels = {}
    large = [name for name, size in reading.sizes.items() if size.typical > _LARGEST_IN_GEV]
    for name in variables:
        is_sure = reading.unit == "MeV" or name not in large
        labels[name] = axis_label(name, reading.unit if is_sure else None)
    style = (report or ReportOptions()).style
    return labels | {
        name: style.text(text) for name, text in (reading.labels | dict(given)).items()
    }
