"""Write the reference of all commands and options from the command line's own definitions.

Usage: python macros/command_reference.py > docs/commands.md
"""

import inspect
import re
import sys

import click

from hepeff.cli.main import main
from hepeff.commands import COMMANDS

INTRODUCTION = """\
# Commands

`macros/command_reference.py` writes this page from the commands themselves; `-h` shows the same
text. Every option can stand in the YAML file of `--config`, by its long name, and every argument
by the name given here. [files.md](files.md) describes `SRC`, `EXPR` and configs.

An option that may be repeated takes all its values, and an event must pass every one of several
cuts. Any other option is refused if it is given twice.

Each command is a function in `hepeff.commands`, whose arguments are the options with `_` for `-`.
It takes the text that one would type, or numbers, lists and dicts. It writes the same files, and
returns what it found.

```python
from hepeff import commands

commands.generate("b0", events=2000, output="mc")
study = commands.eff_fit(
    original="mc/original.root",
    selected="mc/selected.root",
    vars=["q2", "cos_theta_l"],
    slices={"q2": [0.1, 6, 19]},
    no_report=True,
    output="fit",
)
print(study.model, study.closure.verdict)
```

`hepeff --version` prints the version, and `hepeff --cite` the papers to cite. The exit status is 0
on success, 1 for input that cannot be used and 2 for a mistake on the command line.
"""


def leaves(context):
    """The context of each command that is not a group."""
    for name in context.command.list_commands(context):
        command = context.command.get_command(context, name)
        inner = click.Context(command, context, name)
        yield from leaves(inner) if isinstance(command, click.Group) else [inner]


def as_text(words):
    """Escape what Markdown would take for markup, outside code spans."""
    pieces = re.split(r"(`[^`]*`)", " ".join(words.replace("\b", "").split()))
    pieces[::2] = [re.sub(r"([*<$~|])", r"\\\1", piece) for piece in pieces[::2]]
    return "".join(pieces)


def section(context):
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    lines = [f"## {context.command_path}\n", f"```text\n{usage}\n```\n"]
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        is_verbatim = paragraph.startswith("\b")
        lines.append(f"```text{paragraph[1:]}\n```\n" if is_verbatim else f"{as_text(paragraph)}\n")
    description, function = COMMANDS[context.command_path.removeprefix("hepeff ")]
    lines.append(f"In Python: `hepeff.commands.{function.__name__}`.\n")
    lines += ["| Option | Meaning |", "|---|---|"]
    for name in description.arguments:
        lines.append(f"| `{name}`, by position | {as_text(description.options()[name].help)} |")
    for parameter in command.params:
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
            spelling = record[0].replace("|", "\\|")
            lines.append(f"| `{spelling}` | {as_text(record[1])} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    top = click.Context(main, info_name="hepeff", **main.context_settings)
    page = "\n".join([INTRODUCTION, *map(section, leaves(top))])
    sys.stdout.buffer.write(page.encode())
