import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import hepeff
from hepeff.cli.main import main


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def leaves(group=main):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from leaves(command) if isinstance(command, click.Group) else [command]


def python(code, **environment):
    clean = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=clean | environment, text=True).splitlines()[-1]


def test_version_and_citation():
    assert invoke("--version").stdout == f"hepeff {hepeff.__version__}\n"
    assert "arXiv:1602.03758" in invoke("--cite").stdout
    assert "arXiv:1908.05286" in invoke("--cite").stdout


def test_help_loads_no_numerical_library():
    code = """
import sys
from hepeff.cli.main import main
for arguments in (["-h"], ["eff", "fit", "-h"], ["mem", "run", "-h"]):
    main(arguments, standalone_mode=False)
print([name for name in ("numpy", "yaml", "matplotlib", "numba") if name in sys.modules])
"""
    assert python(code) == "[]"


@pytest.mark.parametrize(
    ("module", "unneeded"),
    [
        ("merging", "numba"),
        ("eff.fit", "matplotlib"),
        ("eff.estimates", "matplotlib"),
        ("reweight.actions", "matplotlib"),
        ("mem.run", "matplotlib"),
        ("mem.run", "scipy.stats"),
    ],
)
def test_a_command_does_not_wait_for_a_library_that_it_may_not_need(module, unneeded):
    code = f"import sys, hepeff.commands.{module}; print({unneeded!r} in sys.modules)"
    assert python(code) == "False"


def test_commands_start_no_idle_threads():
    code = """
from hepeff.cli.main import main
main(["merge", "-h"], standalone_mode=False)
import numpy, threadpoolctl
print(max((pool["num_threads"] for pool in threadpoolctl.threadpool_info()), default=1))
"""
    assert python(code) == "1"


def test_every_option_has_help():
    for command in leaves():
        assert all(p.help for p in command.params if isinstance(p, click.Option)), command.name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["merj"], "did you mean 'merge'"),
        (["eff", "aply"], "'apply'"),
        (["merge", "a.root", "--ouput", "b.root"], "--output"),
        (["merge", "a.root", "-o", "b.root", "--entries", "5"], "START:STOP"),
        (["merge", "absent.root", "-o", "b.root"], "Error: absent.root: no such file"),
    ],
)
def test_bad_input_gives_one_message(arguments, message):
    result = invoke(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr.splitlines()[-1]


def test_options_of_a_source_that_is_not_given(data_dir, tmp_path):
    given = ["--original", data_dir / "events/tth_reco.root", "--passed", "nJet>4", "-o", tmp_path]
    assert (
        "need --selected"
        in invoke("eff", "fit", *given, "--vars", "nJet", "--selected-units", "MeV").stderr
    )


def test_the_config_is_never_overwritten(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("shards: a.root\nforce: yes\n")
    assert "is the config" in invoke("merge", "--config", config, "-o", config).stderr
