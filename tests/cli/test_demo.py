import re

import uproot
from click.testing import CliRunner

from hepeff.cli.main import main
from hepeff.commands.demonstration import efficiency_demo
from hepeff.commands.options import Demo
from hepeff.ntuple import read_provenance


def test_the_efficiency_half_shows_the_laboratory_stage_and_names_its_inputs(tmp_path):
    section = efficiency_demo(Demo.parse({"quiet": True}), tmp_path, size=5000)
    verdict, _, against_truth, *_ = section.blocks
    model, network, constant = map(float, re.findall(r"by ([\d.]+)%", against_truth.blocks[0]))
    assert verdict.level == "good"
    # At 20,000 events the errors are about 1.2, 8 and 16%, and the first grows as 1 / √events.
    assert model < 0.5 * min(network, constant)
    with uproot.open(tmp_path / "eff.root") as file:
        assert file["eff"].num_entries == 5000
    assert read_provenance(tmp_path / "eff.root")["files"][0]["path"] == str(
        tmp_path / "model.json"
    )


def test_an_earlier_demo_is_not_replaced_unasked(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    result = CliRunner().invoke(main, ["demo", "-o", str(tmp_path)])
    assert "--force" in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
