import json
from contextlib import suppress

import click
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff.cli import options
from hepeff.cli.config import add_config_option
from hepeff.errors import InputError


@click.command()
@click.argument("files", nargs=-1)
@click.option("--vars", "variables", type=options.CommaList())
@click.option("--identical", type=options.CommaList(), multiple=True)
@click.option("--selected-cut")
@click.option("--hypothesis", multiple=True)
@click.option("--precision", type=float)
@click.option("--method", type=options.Choice(["maximise", "integrate"]))
@options.entries
@options.seed
@options.force
def show(**values):
    click.echo(json.dumps(values, default=str))


add_config_option(show)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.yaml"

    def invoke(content, *arguments):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        command = ["--config", str(path), *arguments]
        result = CliRunner().invoke(show, command, catch_exceptions=False)
        return json.loads(result.stdout)

    return invoke


CONFIG = """\
files: [a.root, b.root]
vars: [m12, "max(a,b)"]
identical: [pi1, pi2]
selected-cut: no && x>1
hypothesis:
  - tth
  - zh: p p > z h, z > mu+ mu-
precision: 1e-3
method: Integrate
entries: 10:20
seed: 010
force: yes
"""
TYPED = [
    *("a.root", "b.root", "--vars", "m12, max(a,b)", "--identical", "pi1,pi2", "--force"),
    *("--selected-cut", "no && x>1", "--precision", "0.001", "--method", "integrate"),
    *("--hypothesis", "tth", "--hypothesis", "zh=p p > z h, z > mu+ mu-"),
    *("--entries", "10:20", "--seed", "10"),
]


@pytest.mark.parametrize(
    "content",
    [
        CONFIG,
        CONFIG.replace("\n", "\r\n"),
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        f"# B → K*μμ\n---\n{CONFIG}\n\n...\n",
        CONFIG.replace("selected-cut", "selected_cut").replace("seed", "--seed"),
        CONFIG.replace("no && x>1", ">\n  no &&\n  x>1"),
        CONFIG.replace('[m12, "max(a,b)"]', "m12, max(a,b)"),
        CONFIG.replace("[pi1, pi2]", "[[pi1, pi2]]"),
        CONFIG.replace("[pi1, pi2]", "\n- pi1,pi2"),
    ],
)
def test_a_config_equals_the_command_line(run, content):
    assert run(content) == run("", *TYPED)


def test_the_command_line_overrides(run):
    values = run(CONFIG, "--seed", "5", "--hypothesis", "ttbb")
    assert (values["seed"], values["hypothesis"], values["force"]) == (5, ["ttbb"], True)


def test_empty_values_anchors_and_json(run):
    assert run("seed:\nselected-cut: null\nvars: []") == run("# nothing") == run("---\n")
    assert run("vars: &v [a, b]\nidentical: *v")["identical"] == [["a", "b"]]
    assert run('{"seed": 3, "force": false}') == run("", "--seed", "3")


BOMB = "a: &a [x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{new}: &{new} [{', '.join(['*' + old] * 9)}]\n"
    for old, new in zip("abcdefg", "bcdefgh", strict=True)
)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("seed: 1\nselected_cat: x", "line 2: .*'selected_cat'; did you mean 'selected-cut'"),
        ("seed: many", "line 1: seed: 'many' is not a valid integer"),
        ("method: maximize", "did you mean 'maximise'"),
        ("entries: 20:10", "stops before it starts"),
        ("seed: [1, 2]", "seed: expected one value, found a list"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is given twice"),
        ("selected-cut: a\nselected_cut: b", "given twice"),
        ("selected-cut: !b && x>1", "in quotes"),
        ("selected-cut: ! b", "in quotes"),
        ("selected-cut: a ? b : c", "in quotes"),
        ("files: *.root", "in quotes"),
        ("files:\n  - *.root", "in quotes"),
        ("seed: !!python/object/apply:int [1]", "tag"),
        ("hypothesis:\n\t- tth", "not tabs"),
        ("seed=1", "option: value"),
        ("seed: 1\n---\nforce: yes", "one set of lines"),
        (b"# \xe9\nseed: 1", "UTF-8"),
        ("vars: " + "[" * 20 + "]" * 20, "10 levels"),
        ("vars: " + "[" * 100_000, "(10 levels|nesting)"),
        ("seed:\u00a01", "no-break space"),
        (BOMB, "values at most"),
        ("#" * 2_000_000, "larger than"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_refusals_name_the_file_and_the_cause(run, content, reason):
    with pytest.raises(InputError, match=rf"config\.yaml.*{reason}"):
        run(content)


PIECES = [*"[]{},:-#&*!|>'\"\n\t ", ": ", "\n- ", "\n  ", "<<", "a", "1", "null"]
KEYS = st.sampled_from(["files", "vars", "identical", "hypothesis", "entries", "force"])


@settings(max_examples=300)
@given(key=KEYS, value=st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_value_is_taken_or_refused(run, key, value):
    with suppress(InputError):
        assert run(f"{key}: {value}")["seed"] == 0
