"""The commands as Python functions, and the library's powers as options."""

import inspect
import pickle

import numpy as np
import pytest
import uproot
from click.testing import CliRunner

from hepeff import commands, eff, mem
from hepeff.cli.main import main
from hepeff.errors import InputError
from hepeff.ntuple import Source
from hepeff.samples import generate


def test_each_command_is_a_public_function_with_its_options():
    for name, (description, function) in commands.COMMANDS.items():
        assert function.__name__ in commands.__all__
        assert pickle.loads(pickle.dumps(function)) is function
        assert {*inspect.signature(function).parameters} == {*description.options(), "config"}
        assert all(option.help for option in description.options().values()), name


@pytest.mark.parametrize(
    ("function", "command"),
    [(eff.fit, "eff fit"), (eff.closure, "eff closure"), (mem.fit_transfer, "mem fit-transfer")],
)
def test_each_argument_of_the_library_is_an_option(function, command):
    spelt = {"variables": "vars", "regions": "region", "vetoes": "veto", "matched": "source"}
    spelt |= {"original_ids": "event_id", "selected_ids": "event_id", "symmetries": "symmetry"}
    for_programs = {"provenance", "progress", "check_units"}
    arguments = inspect.signature(function).parameters.keys() - for_programs
    options = commands.COMMANDS[command].description.options()
    assert {spelt.get(name, name) for name in arguments} <= options.keys()


def test_a_function_and_its_command_write_the_same_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = commands.generate("b0", events=1500, output="mc")
    variables = ["log(decay.q2)", "decay.cos_theta_l"]
    study = commands.eff_fit(
        original="mc/original.root",
        selected=tmp_path / "mc/selected.root",
        vars=variables,
        daughters=made.daughters,
        method="legendre",
        orders=[3, 2],
        no_report=True,
        output="python",
    )
    line = (
        f"eff fit --original mc/original.root --selected mc/selected.root --method legendre "
        f"--vars {','.join(variables)} --daughters {','.join(made.daughters)} --orders 3,2 "
        "--no-report -o typed"
    )
    assert CliRunner().invoke(main, line.split(), catch_exceptions=False).exit_code == 0
    assert eff.load("typed/model.json") == study.model
    assert study.model.members[0].parts[0].orders == (3, 2)

    # Its expressions and angles are evaluated on arrays as they are on files.
    commands.eff_apply("typed/model.json", "mc/selected.root", output="eff.root", prefix="acc_")
    with uproot.open("eff.root") as file:
        stored = file["eff/acc_eff"].array(library="np")
    assert study.model(made.selected).eff == pytest.approx(stored, rel=1e-5)


def test_expression_variables_on_arrays():
    made = generate("b0", 600)
    asked = {"method": "legendre", "orders": (2,)}
    by_text = eff.fit(made.original, made.selected, variables=["sqrt(q2)"], **asked)
    samples = [{"m": np.sqrt(events.q2)} for events in (made.original, made.selected)]
    by_hand = eff.fit(*samples, variables=["m"], **asked)
    assert np.array_equal(by_text(made.selected).eff, by_hand(samples[1]).eff)
    with pytest.raises(InputError, match=r"no column 'Q2'.*did you mean 'q2'"):
        eff.fit(made.original, made.selected, variables=["sqrt(Q2)"])


def test_a_grid_and_its_guards_in_the_library(data_dir, tmp_path):
    path, output = data_dir / "events/tt_dilep.lhe.gz", tmp_path / "grid.root"
    asked = {"method": "integrate", "precision": 0.2, "transfer": "normalised-gaussian:0.15"}
    grid = {"mt": [176, 170, 173]}
    commands.mem_run(path, hypothesis="tt_dilep", grid=grid, entries=":4", output=output, **asked)
    particles = mem.read_events(Source(path), ["tt_dilep"])[:4]
    grid, settings = mem.Grid("mt", grid["mt"]), mem.Settings(**asked)
    logp = mem.weigh_grid(particles, "tt_dilep", grid, settings)["tt_dilep_grid_logp"]
    with uproot.open(output) as file:
        assert np.array_equal(file["mem/tt_dilep_grid_logp"].array(library="np"), logp)

    logp[0, 1] = mem.MISSING
    found = mem.measure(logp, grid, settings, cross_sections=[1, 1, 1]).likelihood
    assert (found.events, found.events_left_out) == (3, 1)
    with pytest.raises(InputError, match="not normalised"):
        mem.measure(logp, grid, mem.Settings(transfer="gaussian:0.15"), cross_sections=[1, 1, 1])
    lossy = {
        "hypothesis": mem.Hypothesis.parse("tt_dilep"),
        "acceptance": mem.Acceptance(mem.Selection()),
    }
    with pytest.raises(InputError, match="--min-jets 2"):
        mem.measure(logp, grid, settings, **lossy)


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"parameter": {"mt": 170, "MT": 175}}, "given twice"),
        ({"parameter": {"alpha_s": 0.1}, "alpha_s": 0.2}, "given twice"),
        ({"sqrt_s": 13600}, "generated with p p at"),
    ],
)
def test_nothing_given_is_dropped(data_dir, tmp_path, options, cure):
    with pytest.raises(InputError, match=cure):
        commands.mem_run(
            data_dir / "events/zh.lhe.gz", hypothesis="zh", output=tmp_path / "o.root", **options
        )


def test_a_cross_section_drops_no_parameter_of_a_grid():
    with pytest.raises(InputError, match="one parameter"):
        commands.mem_cross_section(hypothesis="zh", grid={"mh": [120, 125], "mz": [90, 91]})
