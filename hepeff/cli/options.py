"""A command's description as a click command, which only collects the texts that were typed."""

import inspect
from typing import Any

import click

from hepeff.commands.description import Option, OptionError
from hepeff.commands.function import CONFIG_HELP, Command
from hepeff.commands.values import Repeats


def as_click(name: str, command: Command) -> click.Command:
    description, options = command.description, command.description.options()
    parameters = [_argument(options[each]) for each in description.arguments]
    required_first = sorted(options.values(), key=lambda option: not option.is_required)
    parameters += [_option(o) for o in required_first if o.name not in description.arguments]
    parameters.append(click.Option(["--config"], metavar="FILE", multiple=True, help=CONFIG_HELP))

    def run(**typed: Any) -> None:
        context = click.get_current_context()
        try:
            values = {
                key: _collected(key, value, key in options and options[key].spelling.repeats)
                for key, value in typed.items()
                if context.get_parameter_source(key) == click.core.ParameterSource.COMMANDLINE
            }
            command.function(**values)
        except OptionError as error:
            raise click.UsageError(str(error)) from None

    return click.Command(name, callback=run, params=parameters, help=inspect.getdoc(description))


def _collected(name: str, typed: Any, repeats: bool) -> Any:
    """Click would keep only the last value of an option, so each is declared as repeatable."""
    if not isinstance(typed, tuple):
        return typed
    if repeats:
        return Repeats(typed)
    if len(set(typed)) > 1:
        msg = f"it takes one value, but is given as {typed[0]!r} and as {typed[-1]!r}; give it once"
        raise OptionError(msg, name)
    return typed[0]


def _metavar(option: Option) -> str:
    choices = f"[{'|'.join(option.choices)}]" if option.choices else ""
    return option.spelling.metavar or choices or "TEXT"


def _argument(option: Option) -> click.Parameter:
    """Click requires none, since a config may give it."""
    metavar = _metavar(option) if option.is_required else f"[{_metavar(option)}]"
    dots, count = ("...", -1) if option.spelling.repeats else ("", 1)
    return click.Argument([option.name], metavar=metavar + dots, nargs=count, required=False)


def _option(option: Option) -> click.Parameter:
    spelling, default = option.spelling, option.field.default
    names = [f"-{spelling.short}"] * bool(spelling.short) + [f"--{option.key}"]
    if option.field.annotation is bool and not spelling.metavar:
        names[-1] += f"/--no-{option.key}" * default
        return click.Option(names, is_flag=True, help=option.help)
    text = option.help + " May be repeated." * spelling.repeats
    if option.is_required:
        text += "  [required]"
    elif default not in (None, "", (), {}):
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
        text += f"  [default: {shown}]"
    return click.Option(names, metavar=_metavar(option), multiple=True, help=text)
