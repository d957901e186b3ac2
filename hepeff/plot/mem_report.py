"""The sections of the reports of the matrix-element method."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hepeff.mem.analysis.boosting import MIN_EVENTS
from hepeff.mem.analysis.discriminants import MIN_BACKGROUND_EVENTS, Yields
from hepeff.mem.analysis.scan import ScanRow
from hepeff.mem.analysis.separation import Branches, Discriminant, has_both_weights
from hepeff.mem.status import Status
from hepeff.plot.mem_labels import CHI, LLR
from hepeff.plot.report import Plot, Section, Table, Verdict, decisions
from hepeff.plot.separation import SAMPLES, plot_cut, plot_roc, plot_scan, plot_weights

_Blocks = list[str | Verdict | Table | Plot | Section]


def separation_section(
    found: Mapping[str, Discriminant],
    samples: Mapping[str, Branches],
    hypotheses: Sequence[str],
    yields: Yields | None,
    config: Mapping[str, Any],
    title: str | None = None,
    names: Sequence[str] = SAMPLES,
    bins: Mapping[str, Any] | None = None,
    log: bool = False,
) -> Section:
    """Verdict, table and figures for the signal and background `samples`, which are by name.

    `names` are the samples' texts in the legends. `bins`, by discriminant, and `log` are those of
    `plot_discriminant`.
    """
    first, second = hypotheses
    llr = found["llr"]
    captions = {
        "llr": f"llr = ln P({first}) − ln P({second}).",
        "trees": "Trees on the weights, fitted momenta and resonance masses. Each event is "
        "scored by trees that have not seen it.",
    }
    if "chi" in found:
        side = "large" if found["chi"].direction > 0 else "small"
        captions["chi"] = (
            f"The paper's χ = ln w({first}) / ln w({second}). Signal lies at {side} χ."
        )
    labels = {"llr": LLR, "chi": CHI, "trees": "Log odds of signal from the trees"}

    def draw_cut(name: str, figure: Figure) -> None:
        ax = plot_cut(
            found[name],
            figure,
            names=names,
            label=labels.get(name),
            bins=(bins or {}).get(name),
            log=log,
        )
        ax.set_title(conditions(yields.luminosity if yields else None, config), loc="right")

    height = 1.25 if yields else 1
    legends = {"llr": "Likelihood ratio", "chi": "χ", "trees": "Trees"}
    curves = {legends[name]: each.roc for name, each in found.items()}
    blocks: _Blocks = [
        _verdict(llr, yields),
        decisions(_decisions(found)),
        merit_table(found),
        *([_yields_text(yields)] if yields else []),
        Plot(
            "mem_weights",
            partial(_draw_weights, list(samples.values()), hypotheses, llr, names),
            f"Each event's weight under the signal hypothesis {first} and under {second}.",
        ),
        Plot(
            "mem_roc", lambda f: plot_roc(curves, ax=f.subplots()), "All cuts on each discriminant."
        ),
        Section(
            "Discriminants",
            [
                Plot(f"mem_{name}", partial(draw_cut, name), captions[name], (1, height))
                for name in found
            ],
        ),
        Section(
            "Events",
            [
                _status_table(samples, hypotheses),
                "Events that fail the cuts are not counted. An event that lacks one of the two "
                "weights has no llr, and is left out of all curves and figures. The trees "
                f"need {MIN_EVENTS} events with both in each sample.",
            ],
        ),
    ]
    return Section(title or f"{first} against {second}", [*blocks, *settings_section(config)])


def conditions(luminosity: float | None, config: Mapping[str, Any]) -> str:
    """As in "138 fb⁻¹ (13 TeV)"."""
    sqrt_s = config.get("settings", {}).get("sqrt_s")
    energy = f" ({sqrt_s / 1000:g} TeV)" if sqrt_s else ""
    return f"{luminosity:g} fb$^{{-1}}${energy}" if luminosity else energy.strip(" ()")


def _verdict(llr: Discriminant, yields: Yields | None) -> Verdict:
    """Whether to cut, and where."""
    area = f"Area under the ROC curve of llr: {llr.roc.auc:.3f} ± {llr.roc.auc_error:.3f}."
    if llr.roc.auc < 0.5 - 2 * llr.roc.auc_error:
        headline = "Are the two samples swapped? The background looks more like signal"
        return Verdict(headline, area, "bad")
    if llr.roc.auc < 0.5 + 2 * llr.roc.auc_error:
        return Verdict("These events do not show that the weights separate", area, "warning")
    if not (llr.significance and yields):
        return Verdict("Cut on llr: larger is more like signal", f"{area} {_yields_text(None)}")
    uncut = yields.signal / np.sqrt(yields.signal + yields.background)
    if llr.significance.best_z <= uncut * (1 + 1e-9):
        return Verdict(f"No cut on llr raises S/√(S+B) above {uncut:.3g}", area)
    return Verdict(
        f"Cut on {_cut_text(llr)}: that takes S/√(S+B) from {uncut:.3g} to "
        f"{llr.significance.best_z:.3g} at {yields.luminosity:g} fb⁻¹",
        area,
    )


def _decisions(found: Mapping[str, Discriminant]) -> list[tuple[str, str, str]]:
    llr, trees = found["llr"], found.get("trees")
    areas = ", ".join(f"{each.roc.auc:.3f} for {each.label}" for each in found.values())
    is_better = trees and trees.roc.auc > llr.roc.auc + 2 * llr.roc.auc_error
    counts = [
        f"{np.isnan(values).sum():,} of {len(values):,} {name} events"
        for name, values in (("signal", llr.signal), ("background", llr.background))
        if np.isnan(values).any()
    ]
    lost = f"{' and '.join(counts)} lack one weight or both, and are left out."
    return [
        (
            "Which discriminant?",
            f"The area under the ROC curve is {areas}.",
            "Trees do better: `hepeff mem train` makes ones that you can apply."
            if is_better
            else "Take llr, which needs no training.",
        ),
        (
            "Are events lost?",
            lost if counts else "Every selected event has both weights.",
            "Their status, under Events below, gives the cause." if counts else "Nothing.",
        ),
    ]


def _cut_text(each: Discriminant) -> str:
    if each.best_cut is None:
        return "–"
    relation = "≥" if each.direction > 0 else "≤"
    return f"{each.label} {relation} {each.best_cut:.4g}" if np.isfinite(each.best_cut) else "none"


def _merits(each: Discriminant | None) -> list[str]:
    if each is None:
        return ["–", "–"]
    scan = each.significance
    z = f"{scan.best_z:#.3g}" if scan else "–"
    if scan and scan.best_z_error > 1e-9 * scan.best_z:  # Without a cut there is no error.
        z += f" ± {scan.best_z_error:#.2g}"
    return [f"{each.roc.auc:.3f} ± {each.roc.auc_error:.3f}", z]


def merit_table(found: Mapping[str, Discriminant]) -> Table:
    """Each discriminant's figures of merit."""
    rows = [[each.label, *_merits(each), _cut_text(each)] for each in found.values()]
    return Table(rows, ["Discriminant", "Area under the ROC curve", "Best S/√(S+B)", "Best cut"])


def _yields_text(yields: Yields | None) -> str:
    if yields is None:
        return "For the significance, give --signal-cross-section and --background-cross-section."
    return (
        f"S and B are for {yields.luminosity:g} fb⁻¹, cross sections of "
        f"{yields.signal_cross_section:g} and {yields.background_cross_section:g} fb, and "
        f"efficiencies of {yields.signal_efficiency:g} and {yields.background_efficiency:g} to "
        f"reach the events with both weights. A cut must leave {MIN_BACKGROUND_EVENTS} simulated "
        "background events, and errors are those of the samples' size."
    )


def _draw_weights(
    samples: Sequence[Branches],
    hypotheses: Sequence[str],
    llr: Discriminant,
    names: Sequence[str],
    figure: Figure,
) -> None:
    points = []
    for sample in samples:
        both = has_both_weights(sample, hypotheses)
        x, y = (np.asarray(sample[f"{name}_logp"])[both] for name in hypotheses)
        points.append((x, y))
    plot_weights(
        points[0],
        points[1],
        line=(1, -llr.best_cut) if llr.best_cut is not None and np.isfinite(llr.best_cut) else None,
        names=names,
        ax=figure.subplots(),
    )


def _status_table(samples: Mapping[str, Branches], hypotheses: Sequence[str]) -> Table:
    statuses = {
        (sample, name): np.asarray(branches[f"{name}_status"])
        for sample, branches in samples.items()
        for name in hypotheses
    }
    present = [code for code in Status if any(code in each for each in statuses.values())]
    rows = [
        [*names, *(f"{np.sum(status == code):,}" for code in present)]
        for names, status in statuses.items()
    ]
    return Table(rows, ["Sample", "Hypothesis", *(f"{c.name} ({c:d})" for c in present)])


def settings_section(config: Mapping[str, Any]) -> list[Section]:
    """The hypotheses and settings in the config of a run, folded away; nothing if it is empty."""
    rows = [
        [name, "; ".join(hypothesis["processes"])]
        for name, hypothesis in config.get("hypotheses", {}).items()
    ]
    rows += [[key, str(value)] for key, value in config.get("settings", {}).items() if value]
    return [Section("Hypotheses and settings", [Table(rows)], folded=True)] if rows else []


def scan_tables(rows: Sequence[ScanRow]) -> tuple[Table, Table]:
    """The paper's Table 2, and the numbers of its Fig. 4."""
    hypotheses, speeds, merits = rows[0].hypotheses, [], []
    for row in rows:
        means, spreads = (*row.times, row.total_time), (*row.time_spreads, row.total_spread)
        times = [f"{1e3 * a:.1f} ± {1e3 * b:.1f}" for a, b in zip(means, spreads, strict=True)]
        speeds.append([row.method, *times, *(f"{100 * share:.2f}" for share in row.zero_shares)])
        if found := row.discriminants:
            merits.append([row.method, *_merits(found["llr"]), *_merits(found.get("chi"))])
    heads = [f"{name} [ms]" for name in (*hypotheses, "Total")]
    heads += [f"No {name} weight [%]" for name in hypotheses]
    return (
        Table(speeds, ["Method", *heads]),
        Table(merits, ["Method", "AUC of llr", "Z of llr", "AUC of χ", "Z of χ"]),
    )


def scan_section(
    rows: Sequence[ScanRow],
    yields: Yields | None,
    config: Mapping[str, Any],
) -> Section:
    """The paper's Table 2 and Fig. 4."""
    plots = [
        Plot(
            f"mem_scan_{name}",
            partial(_draw_scan, rows, name),
            f"Separation by {label} against the time for both hypotheses. Blue: NLopt's global "
            "algorithms; red: its local ones; black: the default maximiser and the integral.",
            (1.55, 1.3),
        )
        for name, label in (("llr", "llr"), ("chi", "the paper's χ"))
        if any(name in row.discriminants for row in rows)
    ]
    text = (
        "Times are CPU time per event ± its standard deviation, over both samples. All methods "
        "see the same events, so they differ by less than the errors of AUC and Z suggest."
    )
    blocks: _Blocks = [*plots, *scan_tables(rows), text, _yields_text(yields)]
    return Section(" against ".join(rows[0].hypotheses), [*blocks, *settings_section(config)])


def _draw_scan(rows: Sequence[ScanRow], discriminant: str, figure: Figure) -> None:
    plot_scan(rows, discriminant=discriminant, ax=figure.subplots())
