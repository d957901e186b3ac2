"""The command `hepeff`: finds the subcommands, and turns errors into one message."""

import atexit
import functools
import gc
import logging
from typing import Any

import click

from hepeff import __version__
from hepeff._threads import default_to_one_thread
from hepeff.cli.options import as_click
from hepeff.commands import COMMANDS, GROUPS
from hepeff.errors import HepeffError, suggest

__all__ = ["main"]

_CITATION = f"""\
hepeff {__version__} builds on these papers. Please cite those whose method you use.

Efficiencies:
  B. Viaud, arXiv:1602.03758
Matrix-element maximisation:
  S. von Buddenbrock, O. Mattelaer and M. Spannowsky, arXiv:1908.05286
The built-in parton densities:
  NNPDF Collaboration, arXiv:1308.0598"""


@functools.cache
def _collect_garbage_less_often() -> None:
    """Searching the libraries' million objects, as they load and at exit, takes half a second."""
    gc.set_threshold(2000, 10, 100)
    atexit.register(gc.freeze)


class _Printer(logging.Handler):
    """Conclusions go to the standard output, and notes to the standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=record.name != "hepeff.conclusions")


_PRINTER = _Printer()


class _Group(click.Group):
    """The commands whose names begin with `words`."""

    def __init__(self, *arguments: Any, words: str = "", **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._words = words

    def list_commands(self, ctx: click.Context) -> list[str]:
        own = [name.removeprefix(self._words) for name in COMMANDS if name.startswith(self._words)]
        return list(dict.fromkeys(name.split()[0] for name in own))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = self._words + cmd_name
        if name in GROUPS:
            return _Group(cmd_name, words=f"{name} ", help=GROUPS[name])
        if name not in COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"no command {cmd_name!r}{suggest(cmd_name, self.list_commands(ctx))}")
        return as_click(cmd_name, COMMANDS[name]) if name in COMMANDS else None


class _Main(_Group):
    def invoke(self, ctx: click.Context) -> Any:
        default_to_one_thread()
        _collect_garbage_less_often()
        logging.getLogger("hepeff").addHandler(_PRINTER)
        for name in ("hepeff", "hepeff.conclusions"):
            logging.getLogger(name).setLevel(logging.INFO)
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
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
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
