"""The groups of options that the commands of `hepeff eff` share."""

import functools
from collections.abc import Iterable
from typing import Any

import click

from hepeff.cli import options
from hepeff.cli.options import Callback, Decorator
from hepeff.cli.report_options import report_options


def joined(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """The items of a list option that was given several times."""
    return tuple(item for group in groups for item in group)


def sample(role: str, help: str, *, required: bool) -> Decorator:
    """`--ROLE SRC` with its cut, weight and names, passed on as the SampleFiles `ROLE`."""

    def decorate(function: Callback) -> Callback:
        @options.source_option(role, help, required=required)
        @click.option(f"--{role}-cut", metavar="EXPR", help=f"Cut on the {role} sample.")
        @click.option(f"--{role}-weight", metavar="EXPR", help="Its weight, which may be negative.")
        @click.option(
            f"--{role}-decay",
            type=options.CommaList(),
            help="The daughters' prefixes in this sample, if it names them otherwise.",
        )
        @functools.wraps(function)
        def with_sample(**values: Any) -> Any:
            from hepeff.workflows.eff.requests import SampleFiles

            cut, weight, prefixes = (
                values.pop(f"{role}_{key}") for key in ("cut", "weight", "decay")
            )
            values[role] = SampleFiles(values[role], cut, weight, prefixes or ())
            return function(**values)

        return with_sample

    return decorate


def samples(function: Callback) -> Callback:
    """Both samples, passed on as the SamplePair `pair`."""

    @sample("original", "The events before reconstruction and selection.", required=True)
    @sample("selected", "The events after them.", required=False)
    @click.option(
        "--passed",
        metavar="EXPR",
        help="Instead of --selected: the cut that the selected events among --original pass. "
        "Makes the efficiency absolute.",
    )
    @click.option(
        "--event-id",
        type=options.CommaList(),
        help="Rows that agree in these branches are one event, and are never split between "
        "training and test.  [default: the run and event numbers, if there are any]",
    )
    @functools.wraps(function)
    def with_pair(original: Any, selected: Any, passed: Any, event_id: Any, **values: Any) -> Any:
        from hepeff.workflows.eff.requests import SamplePair

        return function(pair=SamplePair(original, selected, passed, event_id or ()), **values)

    return with_pair


def _assignments(name: str, destination: str, metavar: str, help: str) -> Decorator:
    return click.option(
        name,
        destination,
        type=options.Assignment(),
        multiple=True,
        metavar=metavar,
        help=f"{help} May be repeated.",
    )


def checks(function: Callback) -> Callback:
    """Where closure is tested, passed on as the Checks `checks`."""

    @click.option(
        "--spectators",
        type=options.CommaList(),
        multiple=True,
        help="Variables in which closure is tested, but which are not trained on.",
    )
    @_assignments(
        "--slices",
        "slices",
        "VAR=EDGES",
        "Test closure between these edges, as in m12=0.6,1,1.6; q2=paper gives 19 bins from 0.1 "
        "to 19 GeV^2. By default every variable is sliced.",
    )
    @_assignments("--region", "regions", "NAME=CUT", "Test closure in this region.")
    @_assignments("--axis", "labels", "VAR=TEXT", "The label of a variable, with its unit.")
    @functools.wraps(function)
    def with_checks(spectators: Any, slices: Any, regions: Any, labels: Any, **values: Any) -> Any:
        from hepeff.workflows.eff.requests import Checks

        chosen = Checks(joined(spectators), dict(slices), dict(regions), dict(labels))
        return function(checks=chosen, **values)

    return with_checks


def run(function: Callback) -> Callback:
    """The output folder and how to fill it, passed on as the RunOptions `run`."""

    @options.output("The folder for the results.")
    @report_options
    @click.option("--no-report", is_flag=True, help="Write no report.html, which saves seconds.")
    @options.seed
    @options.jobs
    @options.force
    @options.dry_run
    @options.quiet
    @functools.wraps(function)
    def with_run(report: Any, no_report: bool, **values: Any) -> Any:
        from hepeff.workflows.eff.study import RunOptions

        names = ("output", "seed", "jobs", "force", "dry_run", "quiet")
        chosen = {name: values.pop(name) for name in names}
        return function(run=RunOptions(report=None if no_report else report, **chosen), **values)

    return with_run
