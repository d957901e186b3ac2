"""Table 2, Figs. 3 to 6 and the neutrino study of arXiv:1908.05286.

Usage: python macros/mem_paper.py TTH.lhe.gz TTBB.lhe.gz -o DIR [--quick]

The files hold unsmeared dileptonic events in MadGraph's particle order, as those in data/events.
DIR gets report.html and each figure as PNG and PDF; the tables are printed too.
"""

import argparse
from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np

from hepeff import kinematics, mem, plot
from hepeff.ntuple import Objects, Source

NAMES = ("tth", "ttbb")
LEGS = ("l1", "nu1", "b1", "l2", "nu2", "b2", "b3", "b4")
PAPERS_CHOICE = "GN_DIRECT_L_RAND"
SETTINGS = {
    PAPERS_CHOICE: mem.Settings(optimizer=PAPERS_CHOICE),
    "maximise": mem.Settings(),
    "integrate": mem.Settings(method="integrate"),
}
# The paper gives up on these as too slow, and states only their time.
SLOW = ("GN_ORIG_DIRECT", "GN_MLSL", "GN_MLSL_LDS", "GN_ISRES", "GN_ESCH")
QUICK = ("maximise", "integrate", PAPERS_CHOICE, "LN_BOBYQA")


def read(path, size):
    """The smeared events, and the true momenta with shape (events, legs, 4)."""
    source = Source(path)
    particles = Objects(source, ["particles"]).read(source.chunk(0, size)).particles
    kinds = [[11, 13], [12, 14], [5], [11, 13], [12, 14], [5], [5], [5]]
    if not ak.all(ak.num(particles) == len(LEGS)) or not all(
        np.isin(abs(particles.pdgId[:, i]).to_numpy(), kind).all() for i, kind in enumerate(kinds)
    ):
        msg = f"{path}: every final state must be l+ vl b l- vl~ b~ b b~, in that order"
        raise SystemExit(msg)
    true = np.stack([getattr(particles, key).to_numpy() for key in ("E", "px", "py", "pz")], -1)
    return mem.generator_events(particles, smear=0.15), true


def fitted(weights, name):
    parts = [
        [weights[f"{name}_fit_{leg}_{key}"] for key in ("E", "px", "py", "pz")] for leg in LEGS
    ]
    return np.transpose(parts, (2, 0, 1))


def draw_figure_3(samples, figure):
    found = mem.compare_samples(*samples, NAMES, yields=mem.Yields())["chi"]
    left, right = figure.subfigures(1, 2)
    points = [
        [np.ma.masked_equal(w[f"{n}_logw"], mem.MISSING).filled(np.nan) for n in NAMES]
        for w in samples
    ]
    labels = [f"ln w({name})" for name in NAMES]
    plot.plot_weights(*points, labels=labels, line=(1 / found.best_cut, 0), ax=left.subplots())
    plot.plot_cut(found, right)


def draw_figure_5(name, events, true, weights, figure):
    good = weights[f"{name}_status"] == mem.Status.GOOD
    best = fitted(weights, name)[good]
    masses = {
        "$m_t$ [GeV]": ([(0, 1, 2), (3, 4, 5)], 173, 4),
        "$m_W$ [GeV]": ([(0, 1), (3, 4)], 80.419, 5),
    }
    if name == "tth":
        masses["$m_H$ [GeV]"] = ([(6, 7)], 125, 0.016)
    *axes, last = figure.subplots(1, len(masses) + 1)
    for ax, (label, (groups, pole, reach)) in zip(axes, masses.items(), strict=True):
        bins = np.linspace(pole - reach, pole + reach, 32)
        for momenta, look in (
            (true[good], {"color": "0.8"}),
            (best, {"histtype": "step", "lw": 2}),
        ):
            ax.hist(kinematics.mass(momenta[:, groups].sum(axis=2)).ravel(), bins, **look)
        ax.set(xlabel=label, yscale="log", ylabel="Resonances")
        ax.ticklabel_format(axis="x", useOffset=False)
        ax.locator_params(axis="x", nbins=4)
    quarks = [i for i, leg in enumerate(LEGS) if leg.startswith("b")]
    jets = np.stack([weights[f"{name}_{LEGS[i]}_jet"][good] for i in quarks], axis=1)
    measured = np.take_along_axis(events.jets.E[good].to_numpy(), jets, axis=1)
    bins = np.linspace(0.4, 1.8, 36)
    # Smearing keeps a jet's direction, so the order in φ pairs it with its quark.
    partons, seen = true[good][:, quarks], events.jets[good]
    order = np.argsort(np.arctan2(partons[..., 2], partons[..., 1]))
    ratio = np.take_along_axis(partons[..., 0], order, 1) / seen.E[ak.argsort(seen.phi)].to_numpy()
    last.hist(ratio.ravel(), bins, color="0.8", label="True")
    last.hist((best[:, quarks, 0] / measured).ravel(), bins, histtype="step", lw=2, label="Maximum")
    last.set(xlabel="Quark energy / jet energy", ylabel="Jets")
    last.legend()


def log_matrix_element(process, final):
    """ln |M|² for two gluons along the beams."""
    energy, _, _, pz = final.sum(axis=1).T
    beams = np.zeros((len(final), 2, 4))
    beams[:, :, 0] = np.column_stack([energy + pz, energy - pz]) / 2
    beams[:, :, 3] = beams[:, :, 0] * [1, -1]
    momenta = np.concatenate([beams, final], axis=1)
    return np.log(process.matrix_element(momenta, (21, 21), (-11, 12, 5, 13, -14, -5, 5, -5)))


def true_and_maximised(process, true, weights):
    good = weights["tth_status"] == mem.Status.GOOD
    return [log_matrix_element(process, p[good]) for p in (true, fitted(weights, "tth"))]


def draw_figure_6(values, figure):
    ax = figure.subplots()
    for method, (true, best) in values.items():
        ax.scatter(true, best, s=12, alpha=0.6, linewidths=0, label=method)
    low, high = np.quantile(true, 0.01) - 1, best.max() + 1
    ax.plot([low, high], [low, high], ":", color="black")
    ax.set(xlim=(low, high), ylim=(low, high))
    ax.set(xlabel="True ln |M|²", ylabel="ln |M|² at the maximum")
    ax.legend(loc="lower right", markerscale=2.5)


def neutrino_row(method, true, weights):
    good = weights["tth_status"] == mem.Status.GOOD
    truth = np.concatenate([true[good, LEGS.index(leg), 1:].T for leg in ("nu1", "nu2")], axis=1)
    px, py, pz = (
        np.concatenate([weights[f"tth_{leg}_{axis}"][good] for leg in ("nu1", "nu2")])
        for axis in ("px", "py", "pz")
    )
    excess, shift = np.hypot(px, py) / np.hypot(*truth[:2]) - 1, pz - truth[2]
    return [
        method,
        *(f"{x:+.0%}" for x in (excess.mean(), np.median(excess))),
        f"{excess.std():.0%}",
        f"{shift.mean():+.1f}",
        f"{shift.std():.0f}",
    ]


def study(paths, size, scan_size, slow_size, methods):
    hypotheses = [mem.Hypothesis.parse(name) for name in NAMES]
    events, true = zip(*(read(path, max(size, scan_size)) for path in paths), strict=True)
    rows = []
    for method in methods:
        samples = [sample[: slow_size if method in SLOW else scan_size] for sample in events]
        rows.append(
            mem.scan_method(*samples, hypotheses, mem.Settings(), method, yields=mem.Yields())
        )
        if method in SLOW and slow_size < scan_size:
            rows[-1].discriminants.clear()  # on other events than the rest, only the time compares
        print(f"{method}: {1e3 * rows[-1].total_time:.0f} ms an event", flush=True)

    events, true = ([sample[:size] for sample in both] for both in (events, true))
    maxima = {
        method: [mem.weigh(sample, hypotheses, SETTINGS[method]) for sample in events]
        for method in (PAPERS_CHOICE, "maximise")
    }
    on_signal = {method: weights[0] for method, weights in maxima.items()}
    process = hypotheses[0].processes[0]
    squares = {method: true_and_maximised(process, true[0], w) for method, w in on_signal.items()}
    on_signal["integrate"] = mem.weigh(events[0], hypotheses[0], SETTINGS["integrate"])
    figure_3 = [
        plot.Plot(f"fig3_{method}", partial(draw_figure_3, weights), method, (2, 1.15))
        for method, weights in maxima.items()
    ]
    merits = [
        [
            method,
            each.label,
            f"{each.roc.auc:.3f} ± {each.roc.auc_error:.3f}",
            f"{each.significance.best_z:.3f} ± {each.significance.best_z_error:.3f}",
        ]
        for method, weights in maxima.items()
        for each in mem.compare_samples(
            *weights, NAMES, yields=mem.Yields(), trees=size >= 100
        ).values()
    ]
    figure_5 = [
        plot.Plot(
            f"fig5_{name}",
            partial(draw_figure_5, name, events[i], true[i], maxima[PAPERS_CHOICE][i]),
            f"{name} events under their own hypothesis, with {PAPERS_CHOICE}",
            (2.6, 0.75),
        )
        for i, name in enumerate(NAMES)
    ]
    correlations = [
        [method, f"{np.corrcoef(x, y)[0, 1]:.2f}", f"{np.mean(y < x):.1%}"]
        for method, (x, y) in squares.items()
    ]
    neutrinos = [neutrino_row(method, true[0], weights) for method, weights in on_signal.items()]
    heads = ["Method", "pT excess: mean", "median", "spread", "pz error [GeV]: mean", "spread"]
    return [
        plot.Section("Table 2 and Fig. 4", plot.scan_section(rows, mem.Yields(), {}).blocks),
        plot.Section("Fig. 3", [*figure_3, plot.Table(merits, ["Method", "Cut on", "AUC", "Z"])]),
        plot.Section("Fig. 5", figure_5),
        plot.Section(
            "Fig. 6",
            [
                plot.Plot("fig6", partial(draw_figure_6, squares), "Signal events, gg amplitude"),
                plot.Table(correlations, ["Method", "Correlation", "Below the true value"]),
            ],
        ),
        plot.Section("Neutrinos", [plot.Table(neutrinos, heads)]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs=2, metavar="LHE", help="ttH and ttbb events")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--events", type=int, default=1000, help="of each sample")
    parser.add_argument("--scan-events", type=int, help="fewer, for Table 2 and Fig. 4")
    parser.add_argument("--slow-events", type=int, default=20, help=f"for {', '.join(SLOW)}")
    parser.add_argument("--quick", action="store_true", help="20 events and four methods")
    asked = parser.parse_args()
    size = 20 if asked.quick else asked.events
    scan_size = asked.scan_events or size
    methods = QUICK if asked.quick else mem.METHODS
    sections = study(asked.files, size, scan_size, min(asked.slow_events, scan_size), methods)

    title = "Matrix-element maximisation (arXiv:1908.05286)"
    report = plot.render_report(title, sections, formats=["png"] if asked.quick else ["png", "pdf"])
    asked.output.mkdir(parents=True, exist_ok=True)
    for name, content in {"report.html": report.html.encode(), **report.figures}.items():
        (asked.output / name).write_bytes(content)
    for section in sections:
        for table in (block for block in section.blocks if isinstance(block, plot.Table)):
            print(f"\n{section.title}")
            print("\n".join(" | ".join(row) for row in (table.columns, *table.rows)))


if __name__ == "__main__":
    main()
