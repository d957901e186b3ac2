"""The report of `hepeff mem train`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from hepeff.mem.analysis.classifier import ALL, Classifier
from hepeff.mem.analysis.discriminants import auc_difference
from hepeff.mem.analysis.separation import Discriminant
from hepeff.plot.mem_labels import variable_label
from hepeff.plot.mem_report import settings_section
from hepeff.plot.report import Plot, Section, Table, Verdict
from hepeff.plot.separation import plot_discriminant, plot_roc

Judged = Mapping[str, Mapping[str, Discriminant]]
_SHOWN_FEATURES = 15


def auc_table(found: Judged) -> Table:
    """The area under the ROC curve against all backgrounds, and against each."""
    rows = [
        [name, *(f"{x.roc.auc:.3f} ± {x.roc.auc_error:.3f}" for x in each.values())]
        for name, each in found.items()
    ]
    return Table(rows, ["Area under the ROC curve against", *found[ALL]])


def _verdict(found: Mapping[str, Discriminant]) -> Verdict:
    plain = found["discriminant"]
    area = f"{plain.roc.auc:.3f} ± {plain.roc.auc_error:.3f}"
    if plain.roc.auc < 0.5 - 2 * plain.roc.auc_error:
        detail = f"The discriminant's area under the ROC curve is {area}. Name the signal's first."
        return Verdict("The samples or the hypotheses seem to be swapped", detail, "bad")
    if "score" not in found:
        return Verdict(f"The discriminant has an area under the ROC curve of {area}")
    trees = found["score"]
    gain, error = auc_difference(
        (trees.signal, trees.background), (plain.signal, plain.background), plain.weights
    )
    detail = (
        f"The area under the ROC curve is {area} for the discriminant, and the trees change it by "
        f"{gain:+.3f} ± {error:.3f} on the same events. No event is scored by trees that saw it."
    )
    if gain > 2 * error:
        return Verdict("Use score: the trees improve on the discriminant", detail, "good")
    return Verdict("Use discriminant: the trees add nothing significant", detail)


def classifier_section(classifier: Classifier, found: Judged, config: Mapping[str, Any]) -> Section:
    """Which of the two outputs to use, their curves and distributions, and what went into them."""
    signal, together = classifier.hypotheses[0], found[ALL]
    terms = " + ".join(f"{x:.4g} P({name})" for name, x in classifier.factors.items())
    curves = {variable_label(name): each.roc for name, each in together.items()}

    def draw(name: str, figure: Figure) -> None:
        plot_discriminant(together[name], label=variable_label(name), ax=figure.subplots())

    blocks: list[Any] = [
        _verdict(together),
        auc_table(found),
        f"The discriminant is P({signal}) / [P({signal}) + {terms}]. It has a value for "
        f"{len(together['discriminant'].signal):,} signal and "
        f"{len(together['discriminant'].background):,} background events that pass the cuts.",
        Plot("mem_roc", lambda f: plot_roc(curves, ax=f.subplots()), "Against all backgrounds."),
        *(Plot(f"mem_{name}", partial(draw, name), f"The branch {name}.") for name in together),
    ]
    if gains := list(classifier.importances.items())[:_SHOWN_FEATURES]:
        table = Table([[name, f"{x:.1%}"] for name, x in gains], ["Input", "Share of the gain"])
        advice = f"The most used of {len(classifier.features)} inputs. Check them against data."
        blocks.append(Section("What the trees use", [advice, table]))
    return Section(
        f"{signal} against {', '.join(classifier.factors)}", [*blocks, *settings_section(config)]
    )
