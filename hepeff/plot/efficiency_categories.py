"""The part of a report that is about categories: their mean efficiencies and asymmetries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from hepeff.eff.categories import Mean, name_of
from hepeff.plot.labels import Labels, category_label
from hepeff.plot.report import Plot, Section, Table

if TYPE_CHECKING:
    from hepeff.eff import Model

_MOST_DRAWN = 40


def category_sections(model: Model, labels: Labels) -> list[Section]:
    """One section if the model has categories, and else none."""
    categories = model.categories
    if categories is None or len(categories.means) < 2:
        return []
    text = (
        "The mean efficiency of each category, from counting its events. The model has these means "
        "and errors, and shares between the categories only what their shapes have in common."
    )
    if categories.shared_out:
        text += (
            f" Only selected events have {', '.join(categories.shared_out)}: each efficiency is "
            "that to be selected and to fall in the category, so they add up to the total."
        )
    means = [
        (name_of(row.category), f"{row.value:.5g} ± {row.error:.2g}", f"{row.selected_events:,}")
        for row in categories.means
    ]
    asymmetries = [
        (row.of, f"{row.first:g} against {row.second:g}", name_of(row.within), row.text)
        for row in categories.asymmetries
    ]
    blocks: list[str | Plot | Table] = [
        text,
        Table(means, ("Category", f"Efficiency ({model.normalisation})", "Selected events")),
        "An asymmetry is (ε₁ − ε₂) / (ε₁ + ε₂). In a product, the higher value of each variable "
        "counts as +1 and the lower as −1.",
        Table(asymmetries, ("Of", "Values", "Among", "Asymmetry")),
    ]
    if len(means) <= _MOST_DRAWN:
        label = f"{model.normalisation.capitalize()} efficiency"
        size = (1.6, max(0.6, 0.3 + len(means) / 14))
        blocks.insert(
            1, Plot("categories", lambda f: _draw(f, categories.means, label, labels), "", size)
        )
    return [Section("Categories", blocks)]


def _draw(figure: Figure, means: Sequence[Mean], label: str, labels: Labels) -> None:
    ax, rows = figure.subplots(), np.arange(len(means))
    values, errors = [row.value for row in means], [row.error for row in means]
    ax.errorbar(values, rows, xerr=errors, fmt="o", color="black")
    ax.set_yticks(rows, [category_label(row.category, labels) for row in means], size="small")
    ax.tick_params(axis="y", which="minor", left=False, right=False)
    ax.set(xlabel=label, ylim=(len(means) - 0.5, -0.5))
