"""Repeat the studies of B. Viaud, arXiv:1602.03758, and set two more methods beside its own.

    python macros/efficiency_paper.py OUT [--quick] [--case d0 --case b0]

Each model is fitted on one pair of samples and tested on another, at the paper's sizes; --quick
takes a twentieth of them. OUT gets report.html, every figure as PNG and PDF, and results.json.
"""

import argparse
import json
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hepeff import eff, plot
from hepeff.samples import generate, true_efficiency

SIZES = {"d0": 230_000, "d0_tight": 230_000, "b0": 600_000}
TITLES = {"d0": "D⁰ → K⁻π⁺π⁺π⁻", "d0_tight": "D⁰, tight selection", "b0": "B⁰ → K*⁰μ⁺μ⁻"}
Q2_BINS = eff.slices("q2", [0.1, 0.98, *range(2, 20)])
COLOURS = {"uncorrected": "#e42536", "paper": "#f89c20", "legendre": "#23824a", "auto": "#1d5fc2"}


@dataclass
class Result:
    """One method on one case. `weight` belongs to the selected test events."""

    closure: eff.Closure
    weight: np.ndarray
    at_probes: np.ndarray
    cpu_seconds: float


def columns(events):
    """The events, with the two transformed angles that the paper gives to its B0 network."""
    named = {name: events[name] for name in events.fields}
    if "phi" in named:
        named["exp(-theta_l^2/4)"] = np.exp(-(np.arccos(named["cos_theta_l"]) ** 2) / 4)
        named["exp(-sin^2(phi)/4)"] = np.exp(-(np.sin(named["phi"]) ** 2) / 4)
    return named


def recipes(case, samples):
    """The arguments of `fit` for each method."""
    plain = {"variables": samples.variables}
    if case == "b0":
        transformed = ("q2", "exp(-theta_l^2/4)", "cos_theta_k", "exp(-sin^2(phi)/4)")
        paper = {"variables": transformed, "hidden": (14, 6), "gaussianise": True}
        # LHCb's orders make 2352 coefficients, too many for the small samples.
        orders = (7, 5, 6, 6) if len(samples.selected) == SIZES["b0"] else None
        return {"paper": paper, "legendre": plain | {"orders": orders}, "auto": plain}
    physics = {"decay": samples.daughters, "identical": [("pi1", "pi2")]}
    return {"paper": plain, "legendre": plain, "auto": plain | physics}


def regions_of(case, samples):
    """Groups of regions: the bins of q², or the quartiles of each mass."""
    if case == "b0":
        return {"q2": Q2_BINS}
    quartiles = np.linspace(0, 1, 5)
    return {
        name: eff.slices(name, np.quantile(np.asarray(samples.original[name]), quartiles))
        for name in samples.variables
    }


def run_method(method, recipe, training, test, regions, probes):
    start = time.process_time()
    model = eff.fit(columns(training.original), columns(training.selected), method=method, **recipe)
    cpu_seconds = time.process_time() - start
    closure = eff.closure(
        model,
        columns(test.original),
        columns(test.selected),
        spectators=[name for name in test.variables if name not in model.variables],
        regions={name: ranges for group in regions.values() for name, ranges in group.items()},
    )
    weight = model(columns(test.selected)).weight
    return Result(closure, weight, model(columns(probes)).eff, cpu_seconds)


def ratios(test, weight, variable, ranges, bins):
    """Edges, and weighted selected over original events with its error, within `ranges`."""

    def inside(events):
        tests = [(events[v] >= low) & (events[v] < high) for v, (low, high) in ranges.items()]
        return np.all([np.ones(len(events), bool), *tests], axis=0)

    original = np.asarray(test.original[variable])[inside(test.original)]
    chosen = inside(test.selected)
    selected, weight = np.asarray(test.selected[variable])[chosen], weight[chosen]
    counts, edges = np.histogram(original, bins, np.quantile(original, [0.001, 0.999]))
    total, squares = (np.histogram(selected, edges, weights=w)[0] for w in (weight, weight**2))
    counts = np.maximum(counts, 1)
    return edges, total / counts, np.sqrt(squares + total**2 / counts) / counts


def draw_ratios(figure, test, results, cells, across, bins):
    """One panel for each (variable, region, ranges): the efficiency before and after correction."""
    weights = {"uncorrected": np.ones(len(test.selected))}
    weights |= {method: result.weight for method, result in results.items()}
    axes = figure.subplots(-(-len(cells) // across), across, squeeze=False).ravel()
    for ax, (variable, region, ranges) in zip(axes, cells, strict=False):
        for name, weight in weights.items():
            edges, ratio, error = ratios(test, weight, variable, ranges, bins)
            if name == "auto":
                centres = (edges[1:] + edges[:-1]) / 2
                ax.errorbar(centres, ratio, error, fmt="o", color=COLOURS[name], label=name)
            else:
                ax.stairs(ratio, edges, baseline=None, color=COLOURS[name], lw=2, label=name)
        ax.axhline(1, color="black", lw=0.8)
        ax.set(xlim=edges[[0, -1]], xlabel=plot.axis_label(variable, "GeV"))
        ax.set_ylabel("Selected / original")
        ax.set_title(region, loc="right")
    for ax in axes[len(cells) :]:
        ax.remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)


def draw_distributions(figure, closure, variables):
    comparisons = {c.variable: c for c in (*closure.projections, *closure.spectators)}
    for ax, variable in zip(figure.subplots(1, len(variables)), variables, strict=True):
        plot.plot_closure(comparisons[variable], ax=ax, label=plot.axis_label(variable, "GeV"))


def draw_score(figure, closure):
    left, right = figure.subplots(1, 2)
    plot.plot_score(closure, ax=left)
    plot.plot_score_efficiency(closure, ax=right, relative=True)


def draw_points(figure, truth, results, errors):
    limits = 0.9 * truth.min(), 1.05 * np.quantile(truth, 0.999)
    for ax, (method, result) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        ax.plot(truth, result.at_probes, ".", markersize=4, color=COLOURS[method])
        ax.plot(limits, limits, color="black", lw=1)
        ax.set(xlim=limits, ylim=limits, xlabel="True relative efficiency", ylabel="Estimate")
        ax.set_title(f"{method}: {errors[method]:.1%} RMS", loc="right")


def figures(case, test, results, regions, bins):
    """The counterparts of the paper's figures."""
    variables, drawn = test.variables, []

    def add(name, caption, draw, across, down, **arguments):
        drawn.append(
            plot.Plot(f"{case}_{name}", partial(draw, **arguments), caption, (across, down))
        )

    def add_ratios(name, caption, cells, across):
        draw = partial(draw_ratios, test=test, results=results, across=across, bins=bins)
        add(name, caption, draw, 0.9 * across, 0.8 * -(-len(cells) // across) + 0.1, cells=cells)

    for method in ("paper", "auto"):
        closure, wide = results[method].closure, 0.9 * len(variables)
        caption = f"Distributions before and after correction, method {method}."
        add(
            f"distributions_{method}",
            caption,
            draw_distributions,
            wide,
            1.25,
            closure=closure,
            variables=variables,
        )
        caption = f"The score and ε(s), method {method}."
        add(f"score_{method}", caption, draw_score, 2, 1, closure=closure)
    whole = [(variable, "", {}) for variable in variables]
    add_ratios(
        "ratios",
        "The efficiency before and after correction.",
        whole,
        len(variables) // 2 + len(variables) % 2,
    )
    for sliced, group in regions.items():
        others = [variable for variable in variables if variable != sliced]
        cells = [(variable, *region) for region in group.items() for variable in others]
        add_ratios(f"slices_{sliced}", f"The same in slices of {sliced}.", cells, len(others))
        if case == "b0":
            add_ratios("extreme_q2", "The lowest and highest q² alone.", cells[:3] + cells[-3:], 3)
    return drawn


def study(case, quick):
    size, points, trials = (
        (SIZES[case] // 20, 200, 100_000) if quick else (SIZES[case], 1500, 2_000_000)
    )
    training, test = generate(case, size, seed=1), generate(case, size, seed=2)
    probes, regions = generate(case, points, seed=3).original, regions_of(case, training)
    true, true_error = true_efficiency(case, probes, trials)
    truth = true / true.mean()
    results = {}
    for method, recipe in recipes(case, training).items():
        results[method] = run_method(method, recipe, training, test, regions, probes)
        print(f"{case}, {method}: {results[method].closure.verdict}", flush=True)

    estimates = {method: result.at_probes for method, result in results.items()}
    errors = {m: float(np.std(e / e.mean() - truth)) for m, e in estimates.items()}
    numbers = {
        "events": size,
        "uncorrected_error": truth.std(),
        "truth_precision": np.mean(true_error / true.mean()),
    }
    rows = [("uncorrected", f"{truth.std():.1%}", "", "", "", "", "")]
    for method, result in results.items():
        closure, seconds = result.closure, result.cpu_seconds
        furthest = max(
            np.abs(ratios(test, result.weight, v, {}, 20)[1] - 1).max() for v in test.variables
        )
        numbers[method] = {
            "error": errors[method],
            "fit_cpu_seconds": seconds,
            "furthest_projected_bin": furthest,
            "closure": closure.summary(),
        }
        p_values = (closure.tests["projections"], closure.tests["regions"], closure.p_value)
        cells = (f"{errors[method]:.1%}", f"{furthest:.1%}", *(f"{p:.2g}" for p in p_values))
        rows.append((method, *cells, f"{seconds:.0f}"))
    heads = (
        "Method",
        "Error point by point",
        "Furthest bin",
        "p, projections",
        "p, regions",
        "p, all",
        "Fit, CPU s",
    )
    draw = partial(draw_points, truth=truth, results=results, errors=errors)
    point_by_point = plot.Plot(f"{case}_points", draw, "The error point by point.", (2.6, 1))
    shown = dict(list(regions.items())[:1]) if quick else regions
    blocks = [
        plot.Table(rows, heads),
        point_by_point,
        *figures(case, test, results, shown, 8 if quick else 20),
    ]
    return plot.Section(f"{TITLES[case]}, {size:,} events in each sample", blocks), numbers


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--case", action="append", choices=list(SIZES))
    parser.add_argument("--style", default="plain", choices=["plain", "LHCb", "CMS", "ATLAS"])
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)

    studies = {case: study(case, options.quick) for case in options.case or SIZES}
    numbers = {case: found for case, (_, found) in studies.items()}
    (options.output / "results.json").write_text(json.dumps(numbers, indent=1))
    sections = [section for section, _ in studies.values()]
    formats = ["png"] if options.quick else ["png", "pdf"]
    report = plot.render_report(
        "arXiv:1602.03758, repeated", sections, plot.Style(options.style), formats
    )
    (options.output / "report.html").write_text(report.html, encoding="utf-8")
    for name, content in report.figures.items():
        (options.output / name).write_bytes(content)


if __name__ == "__main__":
    main()
