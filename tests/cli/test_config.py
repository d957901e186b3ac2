from contextlib import suppress
from pathlib import Path
from typing import Literal

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff.cli.options import as_click
from hepeff.commands import COMMANDS, command, shared, values
from hepeff.errors import InputError


class Show(shared.Seeded):
    """A command with one option of each kind."""

    arguments = ("files",)
    files: values.Texts = ()
    vars: values.NameSet = ()
    decay: values.Names = ()
    identical: values.Groups = ()
    selected_cut: values.Cut = None
    weight: values.Expression = None
    hypothesis: values.Texts = ()
    layout: values.Assignments = {}  # noqa: RUF012
    precision: values.Positive = None
    method: Literal["maximise", "integrate"] = "maximise"
    entries: values.Entries = None
    force: bool = False


@pytest.fixture(scope="module")
def show():
    """As a function, whose action returns the checked options, and as it is typed."""
    with pytest.MonkeyPatch.context() as patch:
        seen = []
        patch.setattr(values, "show", lambda x: seen.append(dict(x)) or seen[-1], raising=False)
        function = command("show", Show, "values:show")
        typed = as_click("show", COMMANDS.pop("show"))

        def invoke(*arguments):
            result = CliRunner().invoke(typed, arguments, catch_exceptions=False)
            return result.stderr if result.exit_code else seen[-1]

        yield function, invoke


@pytest.fixture(scope="module")
def run(show, tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.yaml"

    def invoke(content, *arguments):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return show[1]("--config", str(path), *arguments)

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
    assert (values["seed"], values["hypothesis"], values["force"]) == (5, ("ttbb",), True)


def test_python_values_equal_the_command_line(show):
    function, typed = show
    found = function(
        ["a.root", Path("b.root")],
        vars=["m12", "max(a,b)"],
        identical=["pi1", "pi2"],
        force=True,
        selected_cut="no && x>1",
        precision=1e-3,
        method="integrate",
        hypothesis=["tth", {"zh": "p p > z h, z > mu+ mu-"}],
        entries=slice(10, 20),
        seed=10,
    )
    assert found == typed(*TYPED)
    with pytest.raises(InputError, match="did you mean 'precision'"):
        function(precison=0.1)


def test_a_mapping_is_overridden_key_by_key(run):
    found = run("layout: {jets: {pt: x}, met: MET}", "--layout", "met=PuppiMET")
    assert found["layout"] == {"jets.pt": "x", "met": "PuppiMET"}


def test_repeated_options_are_combined(run):
    found = run("", "--selected-cut", "a || b", "--selected-cut", "c", "--vars", "x", "--vars", "y")
    assert (found["selected_cut"], found["vars"]) == ("(a || b) && (c)", ("x", "y"))


@pytest.mark.parametrize(
    ("option", "first", "second"),
    [
        ("--weight", "a", "b"),
        ("--seed", "1", "2"),
        ("--decay", "K,pi", "mu,nu"),
        ("--entries", "0:5", "5:9"),
        ("--layout", "met=A", "met=B"),
        ("--identical", "pi1", "pi2"),
        ("--config", "a.yaml", "b.yaml"),
    ],
)
def test_the_last_one_never_wins(show, option, first, second):
    assert f"Error: {option}: " in show[1](option, first, option, second)


def test_empty_values_anchors_and_json(run):
    assert run("seed:\nselected-cut: null\nvars: []") == run("# nothing") == run("---\n")
    assert run("vars: &v [a, b]\nidentical: *v")["identical"] == (("a", "b"),)
    assert run('{"seed": 3, "force": false}') == run("", "--seed", "3")


BOMB = "a: &a [x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{new}: &{new} [{', '.join(['*' + old] * 9)}]\n"
    for old, new in zip("abcdefg", "bcdefgh", strict=True)
)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("seed: 1\nselected_cat: x", "line 2: .*'selected_cat'; did you mean 'selected-cut'"),
        ("seed: many", "line 1: seed: 'many' should be a valid integer"),
        ("method: maximize", "did you mean 'maximise'"),
        ("entries: 20:10", "stops before it starts"),
        ("seed: [1, 2]", "seed: expected one value"),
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
        ("seed: 1\n---\nforce: yes", "expected a single document"),
        (b"# \xe9\nseed: 1", "UTF-8"),
        ("vars: " + "[" * 20 + "]" * 20, "10 levels"),
        ("vars: " + "[" * 100_000, "(10 levels|nesting)"),
        ("seed:\u00a01", "no-break space"),
        ("seed:\u00a01\nforce: yes", "no-break space"),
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
