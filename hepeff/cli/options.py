"""The options that commands share, as decorators."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hepeff.cli.types import Assignment, Choice, CommaList, EntryRange

__all__ = [
    "Assignment",
    "Choice",
    "CommaList",
    "dry_run",
    "entries",
    "force",
    "job",
    "jobs",
    "layout",
    "output",
    "quiet",
    "seed",
    "source_argument",
    "source_option",
]

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]


def _hush(_ctx: click.Context, _parameter: click.Parameter, quiet: bool) -> bool:
    if quiet:
        logging.getLogger("hepeff").setLevel(logging.WARNING)
    return quiet


force: Decorator = click.option("--force", is_flag=True, help="Replace existing output.")
quiet: Decorator = click.option(
    "-q", "--quiet", is_flag=True, callback=_hush, help="Show no progress bars and no notes."
)
dry_run: Decorator = click.option(
    "--dry-run", is_flag=True, help="Show what would be read and done, and write nothing."
)
seed: Decorator = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="Random seed."
)
jobs: Decorator = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 1024),
    default=1,
    metavar="N",
    help="Cores to use. The result does not depend on it.",
)
entries: Decorator = click.option(
    "--entries",
    type=EntryRange(),
    help="Only these entries, counted from 0 through all input files; STOP is left out.",
)


def _checked_output(ctx: click.Context, _parameter: click.Parameter, path: Path) -> Path:
    path, config = path.expanduser(), ctx.meta.get("hepeff.config")
    if config and path.exists() and path.samefile(config):
        msg = f"{path} is the config, and inputs are never overwritten"
        raise click.BadParameter(msg)
    return path


def output(help: str) -> Decorator:
    """`-o`, passed on as the path `output`."""
    return click.option(
        "-o",
        "--output",
        type=click.Path(path_type=Path),
        callback=_checked_output,
        required=True,
        help=help,
    )


def _stack(function: Callback, *decorators: Decorator) -> Callback:
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def job(function: Callback) -> Callback:
    """The options of a command that writes a friend tree, passed on as the JobOptions `job`."""

    @functools.wraps(function)
    def with_job(**values: Any) -> Any:
        from hepeff.jobs import JobOptions

        names = ("output", "force", "dry_run", "entries", "jobs", "scheduler", "quiet")
        keep = tuple(name for group in values.pop("keep") for name in group)
        chosen = JobOptions(keep=keep, **{name: values.pop(name) for name in names})
        return function(job=chosen, **values)

    return _stack(
        with_job,
        output("The ROOT file to write."),
        click.option(
            "--keep",
            type=CommaList(),
            multiple=True,
            help="Input branches to copy to the output; * and ? are wildcards.",
        ),
        entries,
        jobs,
        click.option(
            "--scheduler",
            metavar="ADDRESS",
            help="Run on the workers of this dask scheduler, such as tcp://host:8786.",
        ),
        force,
        dry_run,
        quiet,
    )


def _for_all_sources(*declarations: str, **attributes: Any) -> Decorator:
    """An option that the command never sees: it goes into each of its sources."""

    def remember(ctx: click.Context, parameter: click.Parameter, value: Any) -> None:
        ctx.meta[f"hepeff.{parameter.name}"] = value

    def decorate(function: Callback) -> Callback:
        present = getattr(function, "__click_params__", [])
        if any(declarations[0] in parameter.opts for parameter in present):
            return function
        add = click.option(*declarations, expose_value=False, callback=remember, **attributes)
        return add(function)

    return decorate


_UNITS = Choice(["GeV", "MeV"])
_units = _for_all_sources(
    "--units", type=_UNITS, help="Unit of the energies and momenta in the input.  [default: GeV]"
)
layout = _for_all_sources(
    "--layout",
    type=Assignment(),
    multiple=True,
    metavar="KEY=VALUE",
    help="Where objects are, if not named as in NanoAOD or Delphes: a prefix, as in "
    "jets=AnalysisJetsAuxDyn, or an expression, as in jets.pt=jet_pt_nominal. May be repeated.",
)


def _opening(function: Callback, name: str, prefix: str, *declared: Decorator) -> Callback:
    """Add the options of one source, and hand `function` the open Source in their place."""

    @functools.wraps(function)
    def with_source(**values: Any) -> Any:
        from hepeff.ntuple import Source

        shared = click.get_current_context().meta
        specs, has_own_units = values.pop(name), values.get(f"{name}_units")
        reading = {
            "friends": values.pop(f"{name}_friends"),
            "definitions": dict(values.pop(f"{name}_definitions")),
            "units": values.pop(f"{name}_units", None) or shared["hepeff.units"],
            "layout": dict(shared.get("hepeff.layout", ())),
            "computed": shared.get("hepeff.computed"),
        }
        if not specs and (has_own_units or reading["friends"] or reading["definitions"]):
            msg = f"--{name}-units, --{name}-friend and --{name}-branch need --{name}"
            raise click.UsageError(msg)
        source = Source(specs, **reading) if specs else None
        return function(**{name: source}, **values)

    whose = f"--{name}" if prefix else "the input"
    return _stack(
        with_source,
        *declared,
        click.option(
            f"--{prefix}friend",
            f"{name}_friends",
            metavar="[NAME=]SRC",
            multiple=True,
            help=f"A friend tree, row for row with {whose}. May be repeated.",
        ),
        click.option(
            f"--{prefix}branch",
            f"{name}_definitions",
            type=Assignment(),
            metavar="NAME=EXPR",
            multiple=True,
            help=f"Define or rename a branch of {whose}. May be repeated.",
        ),
        _units,
    )


def source_argument(function: Callback) -> Callback:
    """The argument `SRC...` and how to read it, passed on as the Source `source`."""
    argument = click.argument("source", metavar="SRC...", nargs=-1, required=True)
    return _opening(function, "source", "", argument)


def source_option(name: str, help: str, *, required: bool = True) -> Decorator:
    """`--NAME SRC` and how to read it, passed on as the Source `NAME`, or None if not given."""
    files = click.option(f"--{name}", metavar="SRC", multiple=True, required=required, help=help)
    units = click.option(f"--{name}-units", type=_UNITS, help=f"--units for --{name} alone.")
    return lambda function: _opening(function, name, f"{name}-", files, units)
