import re

import uproot
from click.testing import CliRunner

from hepeff.cli.main import main
from hepeff.commands.demonstration import efficiency_demo
from hepeff.commands.options import Demo


def test_the_efficiency_half_beats_a_constant_and_leaves_a_friend_tree(tmp_path):
    section = efficiency_demo(Demo.parse({"quiet": True}), tmp_path, size=5000)
    verdict, introduction, *_ = section.blocks
    model, _, constant = map(float, re.findall(r"by ([\d.]+)%", introduction))
    assert verdict.level == "good"
    assert model < 0.7 * constant
    with uproot.open(tmp_path / "eff.root") as file:
        assert file["eff"].num_entries == 5000


def test_an_earlier_demo_is_not_replaced_unasked(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    result = CliRunner().invoke(main, ["demo", "-o", str(tmp_path)])
    assert "--force" in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
