"""The command `hepeff`: finds the subcommands, and turns errors into one message."""

import atexit
import functools
import gc
import importlib
import logging
from typing import Any

import click

from hepeff import __version__
from hepeff._threads import default_to_one_thread
from hepeff.cli.config import add_config_option
from hepeff.errors import HepeffError, suggest

__all__ = ["main"]

# Each is the attribute of that name in the module hepeff.cli.<name>.
_COMMANDS = ("demo", "generate", "eff", "mem", "merge")

_CITATION = f"""\
hepeff {__version__} builds on these papers. Please cite those whose method you use.

Efficiencies:
  B. Viaud, arXiv:1602.03758
Matrix-element maximisation:
  S. von Buddenbrock, O. Mattelaer and M. Spannowsky, arXiv:1908.05286
The built-in parton densities:
  NNPDF Collaboration, arXiv:1308.0598"""


@functools.cache
def _load(name: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(f"hepeff.cli.{name}"), name)
    add_config_option(command)
    return command


@functools.cache
def _collect_garbage_less_often() -> None:
    """Searching the libraries' million objects, as they load and at exit, takes half a second."""
    gc.set_threshold(2000, 10, 100)
    atexit.register(gc.freeze)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


_NOTES = _Notes()


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"no command {cmd_name!r}{suggest(cmd_name, _COMMANDS)}")
        return _load(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        default_to_one_thread()
        _collect_garbage_less_often()
        logging.getLogger("hepeff").addHandler(_NOTES)
        logging.getLogger("hepeff").setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click leaves quietly when the reader of its output has gone
        except (HepeffError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            msg = f"out of memory; use fewer events or --jobs. {error}"
            raise click.ClickException(msg) from error


def _cite(ctx: click.Context, _parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(_CITATION)
        ctx.exit()


@click.group(
    "hepeff",
    cls=_Main,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(__version__, prog_name="hepeff", message="%(prog)s %(version)s")
@click.option(
    "--cite",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_cite,
    help="Show the papers to cite and exit.",
)
def main() -> None:
    """Multidimensional efficiencies and the matrix-element method, for ROOT ntuples.

    Start with `hepeff demo -o demo`. Every option can also stand in a YAML file, given with
    --config.
    """
