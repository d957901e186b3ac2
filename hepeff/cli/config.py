"""`--config`: every option of a command can stand in a YAML file.

Each value stays text until its option converts it, exactly as on the command line. YAML's own
types would turn `entries: 10:20` into 620 and a branch called `no` into False.
"""

from pathlib import Path
from typing import Any

import click

from hepeff.cli.types import CommaList
from hepeff.errors import InputError, suggest

__all__ = ["add_config_option", "config_key"]


def add_config_option(command: click.Command) -> None:
    """Give `--config` to a command, or to every command of a group."""
    if isinstance(command, click.Group):
        for member in command.commands.values():
            add_config_option(member)
        return
    click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        is_eager=True,
        expose_value=False,
        callback=_set_defaults,
        help="YAML file of options, by their long names. The command line overrides it.",
    )(command)


def config_key(parameter: click.Parameter) -> str:
    """The key that stands for an option or argument in a config file."""
    return _normal(max(parameter.opts, key=len))


def _normal(key: str) -> str:
    return key.lstrip("-").replace("_", "-").lower()


def _set_defaults(ctx: click.Context, config: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    from hepeff.cli.yaml_text import read_mapping

    parameters = {config_key(p): p for p in ctx.command.params if p is not config}
    defaults: dict[str, Any] = {}
    for key, line, value in read_mapping(path):
        place = f"{path}, line {line}"
        parameter = parameters.get(_normal(key))
        if parameter is None:
            hint = suggest(_normal(key), parameters) or f"; it takes {', '.join(parameters)}"
            msg = f"{place}: `{ctx.command_path}` has no option {key!r}{hint}"
            raise InputError(msg)
        if parameter.name in defaults:
            msg = f"{place}: {key!r} is given twice"
            raise InputError(msg)
        if value in (None, "", [], {}):
            continue
        try:
            typed = _as_typed(parameter, value)
            parameter.type_cast_value(ctx, typed)
        except click.BadParameter as error:
            msg = f"{place}: {key}: {error.message}"
            raise InputError(msg) from None
        defaults[str(parameter.name)] = typed
    ctx.default_map = defaults
    ctx.meta["hepeff.config"] = path


def _as_typed(parameter: click.Parameter, value: Any) -> str | list[str]:
    """The text that would follow the option on the command line, once or for each repeat."""
    takes_list = isinstance(parameter.type, CommaList)
    if not parameter.multiple and parameter.nargs == 1:
        return _text(value, takes_list)
    if isinstance(value, dict):
        return _assignments(value)
    if isinstance(value, str):
        return [value]
    if takes_list and all(isinstance(item, str) and "," not in item for item in value):
        return [_text(value, takes_list)]  # [pi1, pi2] is one list, not two lists of one
    return [
        text
        for item in value
        for text in (_assignments(item) if isinstance(item, dict) else [_text(item, takes_list)])
    ]


def _text(value: Any, takes_list: bool = False) -> str:
    if takes_list and isinstance(value, list):
        return ",".join(_text(item) for item in value)
    if not isinstance(value, str):
        found = {"list": "a list", "dict": "a mapping"}.get(type(value).__name__, "nothing")
        msg = f"expected one value, found {found}; put text with ': ' or brackets in quotes"
        raise click.BadParameter(msg)
    return value


def _assignments(mapping: dict[str, Any], prefix: str = "") -> list[str]:
    """{jets: {pt: x}} as ["jets.pt=x"]."""
    texts = []
    for key, value in mapping.items():
        if isinstance(value, dict):
            texts += _assignments(value, f"{prefix}{key}.")
        else:
            texts.append(f"{prefix}{key}={_text(value, takes_list=True)}")
    return texts
