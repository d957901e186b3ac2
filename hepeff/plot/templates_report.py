"""The report of `hepeff mem templates`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hepeff.mem.analysis.templates import NO_VALUE
from hepeff.mem.analysis.workspace import BinnedModel
from hepeff.plot.mem_report import settings_section
from hepeff.plot.report import Plot, Section, Table, Verdict, decisions
from hepeff.plot.stack import Texts, plot_stack, plot_variation

# Below these p-values the data call the simulation in question, and contradict it.
_DOUBTFUL, _CONTRADICTED = 0.05, 0.003
# An error of the simulation below this share of the data's widens a bin's error by under 12%.
_SMALL = 0.5


def templates_verdicts(model: BinnedModel) -> list[Verdict]:
    """Whether the simulation describes the data, if there are any; and what a fit can expect."""
    statistical, total = model.expected_errors()
    own = [name for region in model.templates.fitted[:1] for name in model.shifts(region)]
    included = ["the size of the simulation", *own, *(f"the free {name}" for name in model.free)]
    expected = Verdict(
        f"A fit can measure the signal strength to ±{total:.2g}",
        f"The size of the data alone would allow ±{statistical:.2g}. The rest comes from "
        f"{', '.join(included)}.",
    )
    if not np.isfinite(statistical):
        expected = Verdict("No signal is selected", "Check the cuts and the signal samples.", "bad")
    if (found := model.agreement()) is None:
        return [expected]
    figures = f"χ² = {found.chi2:.1f} for {found.ndf} degrees of freedom, p = {found.p_value:.2g}"
    basis = (
        "This is before the fit, with the signal at its expected strength and all uncertainties."
    )
    if found.p_value >= _DOUBTFUL:
        return [Verdict(f"The simulation describes the data: {figures}", basis, "good"), expected]
    cure = "Before you fit, check the cross sections, the weights and the uncertainties."
    headline = f"The simulation does not describe the data well: {figures}"
    level = "bad" if found.p_value < _CONTRADICTED else "warning"
    return [Verdict(headline, f"{cure} {basis}", level), expected]  # type: ignore[arg-type]


def _decisions(model: BinnedModel) -> list[tuple[str, str, str]]:
    regions = model.templates.fitted
    totals = np.hstack([model.yields(each).sum(axis=0) for each in regions])
    worst = np.max(np.hstack([model.errors(each)[0] for each in regions]) / np.sqrt(np.abs(totals)))
    names = list(model.shifts(regions[0]))
    sizes = {x: sum(model.shifts(each)[x].sum() for each in regions) / totals.sum() for x in names}
    listed = ", ".join(f"{name} {abs(size):.1%}" for name, size in sizes.items())
    return [
        (
            "Is the simulation large enough?",
            f"In the worst bin its error is {worst:.2f} times that of the expected data.",
            "Yes." if worst < _SMALL else "It limits the fit: simulate more, or take fewer bins.",
        ),
        (
            "Are the uncertainties complete?",
            f"They change the total by: {listed}." if sizes else "There is no systematic one.",
            "Add any that is missing, with --uncertainty, --weight-variation or a run's variation.",
        ),
    ]


def yield_table(model: BinnedModel) -> Table:
    """The events of each sample in each region, with the error of the simulation's size."""
    templates, columns = model.templates, []
    for region, each in templates.simulation.items():
        yields, variances = (
            model.yields(region).sum(axis=1),
            each[:, "nominal", :].variances().sum(axis=1),
        )
        pairs = zip([*yields, yields.sum()], np.sqrt([*variances, variances.sum()]), strict=True)
        columns.append([_with_error(value, error) for value, error in pairs])
        if templates.data:
            columns[-1].append(f"{templates.data[region].sum():,.0f}")
    names = [*templates.samples, "Total", *["Data"] * bool(templates.data)]
    return Table(list(zip(names, *columns, strict=True)), ["Events", *templates.simulation])


def _with_error(value: float, error: float) -> str:
    digits = max(1 - int(np.floor(np.log10(error))), 0) if error else 0
    return f"{value:,.{digits}f} ± {error:,.{digits}f}"


def templates_section(
    model: BinnedModel, texts: Texts, config: Mapping[str, Any], *, log: bool = False
) -> Section:
    """The verdicts, the yields, each region's stack and each variation."""
    templates = model.templates
    regions = [name for name in templates.fitted if not name.endswith(NO_VALUE)]

    def draw_variation(nuisance: str, region: str, figure: Figure) -> None:
        plot_variation(model, nuisance, region, texts=texts, ax=figure.subplots())

    stacks = [
        Plot(
            f"mem_stack_{region}",
            partial(plot_stack, model, region=region, texts=texts, log=log),
            f"{templates.variable} in {region}, before a fit. The end bins hold the tails.",
            (1, 1.25),
        )
        for region in regions
    ]
    variations: list[Any] = [
        Plot(
            f"mem_variation_{n}_{nuisance}",
            partial(draw_variation, nuisance, region),
            f"{' and '.join(filter(None, pair))} in the region {region}.",
        )
        for nuisance, pair in model.nuisances.items()
        for n, region in enumerate(regions, 1)
    ]
    blocks: list[Any] = [
        *templates_verdicts(model),
        decisions(_decisions(model)),
        *templates.notes,
        *stacks,
        yield_table(model),
    ]
    if variations:
        advice = (
            "A change that jumps from bin to bin is the noise of events that cross an edge. A fit "
            "would constrain it wrongly: then take fewer bins."
        )
        blocks.append(Section("Variations", [advice, *variations]))
    return Section(f"Templates of {templates.variable}", [*blocks, *settings_section(config)])
